"""Draw continuous tables from random linear Gaussian networks, with or without knock-outs."""

import numpy as np
import pandas as pd

from bncore.arrays import Floats
from scripts.tables import BenchTable


def _weights(n_nodes: int, degree: int, rng: np.random.Generator) -> list[dict[int, float]]:
    """Draw each node's slopes by parent. All pairs are joined with the same probability.

    A slope is between 0.25 and 1 in size, with either sign.
    """
    rows = (np.flatnonzero(rng.random(node) < degree / (n_nodes - 1)) for node in range(n_nodes))
    return [{p: rng.uniform(0.25, 1) * rng.choice((-1, 1)) for p in row.tolist()} for row in rows]


def _draw(
    weights: list[dict[int, float]],
    set_in: Floats,
    rng: np.random.Generator,
    hidden: Floats | float = 0.0,
) -> Floats:
    """Draw values of shape (variables, rows), scaled to a standard deviation of 1.

    `set_in` holds, for each row, the variable that is knocked out in it, or NaN. `hidden` is
    added to the noise.
    """
    values = rng.normal(size=(len(weights), len(set_in)))
    values *= np.sqrt(rng.uniform(0.5, 2, (len(weights), 1)))
    values += hidden
    for node, slopes in enumerate(weights):
        values[node] += sum(slope * values[parent] for parent, slope in slopes.items())
        is_set = set_in == node
        values[node, is_set] = values[node].std() * rng.normal(-3, 0.3, is_set.sum())
    return values / values.std(axis=1, keepdims=True)


def confounded_frame(
    n_nodes: int, degree: int, n_rows: int, n_factors: int, seed: int
) -> tuple[pd.DataFrame, list[tuple[str, str]]]:
    """Return a table in which hidden factors act on every variable, and its true arcs."""
    rng = np.random.default_rng(seed)
    weights = _weights(n_nodes, degree, rng)
    loadings = rng.normal(0, 0.7, (n_nodes, n_factors))
    effects = loadings @ rng.normal(size=(n_factors, n_rows))
    names = [f"v{n}" for n in rng.permutation(n_nodes)]
    frame = pd.DataFrame(_draw(weights, np.full(n_rows, np.nan), rng, effects).T, columns=names)
    return frame, [(names[p], names[node]) for node, slopes in enumerate(weights) for p in slopes]


def linear_table(n_nodes: int, degree: int, n_rows: int, rows_per_knock_out: int = 0) -> BenchTable:
    """Return a linear Gaussian table, writing it and its true arcs on first use.

    With knock-outs, `n_rows` is the number of control rows, and the column `set` names the variable
    that each other row intervenes on.
    """
    name = f"{'knock-out' if rows_per_knock_out else 'linear'}-{n_nodes}-{degree}-{n_rows}"
    table = BenchTable.generated(name)
    rng = np.random.default_rng(1)
    if not table.true_file.exists():
        weights = _weights(n_nodes, degree, rng)
        names = [f"v{n}" for n in rng.permutation(n_nodes)]
        set_in = np.append(np.full(n_rows, np.nan), np.arange(n_nodes).repeat(rows_per_knock_out))
        frame = pd.DataFrame(_draw(weights, set_in, rng).T, columns=names).sort_index(axis=1)
        if rows_per_knock_out:
            frame["set"] = [""] * n_rows + np.repeat(names, rows_per_knock_out).tolist()
        arcs = [(names[p], names[node]) for node, slopes in enumerate(weights) for p in slopes]
        table.write(frame, arcs)
    return table

"""Draw tables that are not linear Gaussian: with curved effects, or with categories."""

import numpy as np
import pandas as pd

from scripts.tables import BenchTable

_MAX_PARENTS = 4
_STATES = (2, 3, 4)
_SHAPES = (np.positive, np.positive, np.abs, np.arctan)  # so that half of the effects are straight


def _parents(node: int, n_nodes: int, degree: int, rng: np.random.Generator) -> np.ndarray:
    return np.flatnonzero(rng.random(node) < degree / (n_nodes - 1))[:_MAX_PARENTS]


def curved_table(n_nodes: int, degree: int, n_rows: int) -> BenchTable:
    """Return a continuous table with additive effects, writing it and its arcs on first use."""
    name = f"curved-{n_nodes}-{degree}-{n_rows}"
    table = BenchTable.generated(name)
    if table.true_file.exists():
        return table
    rng = np.random.default_rng(1)
    names = [f"v{number}" for number in rng.permutation(n_nodes)]
    columns: dict[str, np.ndarray] = {}
    arcs = []
    for node, child in enumerate(names):
        values = rng.normal(size=n_rows)
        for parent in _parents(node, n_nodes, degree, rng):
            shape = _SHAPES[rng.integers(len(_SHAPES))]
            values += rng.uniform(0.5, 1.5) * rng.choice((-1, 1)) * shape(columns[names[parent]])
            arcs.append((names[parent], child))
        columns[child] = (values - values.mean()) / values.std()
    table.write(pd.DataFrame(columns).sort_index(axis=1), arcs)
    return table


def logistic_table(n_nodes: int, degree: int, n_rows: int) -> BenchTable:
    """Return a table that is half categorical, writing it and its true arcs on first use.

    The parents' effects add, in a continuous child's mean and in a categorical child's log odds.
    """
    name = f"logistic-{n_nodes}-{degree}-{n_rows}"
    table = BenchTable.generated(name)
    if table.true_file.exists():
        return table
    rng = np.random.default_rng(1)
    names = [f"v{number}" for number in rng.permutation(n_nodes)]
    features: list[np.ndarray] = []  # a column of standard values, or one for each state
    columns = {}
    arcs = []
    for node, child in enumerate(names):
        n_outputs = rng.choice(_STATES) if rng.random() < 0.5 else 1
        sums = np.zeros((n_rows, n_outputs))
        for parent in _parents(node, n_nodes, degree, rng):
            sums += features[parent] @ rng.normal(size=(features[parent].shape[1], n_outputs))
            arcs.append((names[parent], child))
        if n_outputs > 1:
            states = (sums + rng.gumbel(size=sums.shape)).argmax(axis=1)
            columns[child] = np.char.add("s", states.astype(str))
            features.append(np.eye(n_outputs)[states])
        else:
            values = sums + rng.normal(size=sums.shape)
            columns[child] = values[:, 0]
            features.append((values - values.mean()) / values.std())
    table.write(pd.DataFrame(columns).sort_index(axis=1), arcs)
    return table


def many_categories(n_categories: int, n_rows: int) -> pd.DataFrame:
    """Return four columns that form a chain, the first of which has many categories."""
    rng = np.random.default_rng(1)
    places = rng.permutation(n_rows) % n_categories
    price = rng.normal(size=n_categories)[places] + rng.normal(size=n_rows)
    is_sold = price + rng.logistic(size=n_rows) < 0
    return pd.DataFrame(
        {
            "place": np.char.add("p", places.astype(str)),
            "price": price,
            "sold": np.where(is_sold, "yes", "no"),
            "days": is_sold + rng.normal(size=n_rows),
        }
    )

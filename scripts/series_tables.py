"""Simulate time series from random linear dynamic networks."""

import numpy as np
import pandas as pd

from bncore.arrays import Floats
from islands.data.schema.arcs import Arc
from scripts.tables import BenchTable

MAX_LAG = 3
_BURN_IN = 200


def autoregressions(noise: Floats, memory: Floats | float) -> Floats:
    """Return series, along the first axis, that add the noise to `memory` times the last value."""
    values = noise.copy()
    for row in range(1, len(values)):
        values[row] += memory * values[row - 1]
    return values


def linear_series(n_series: int, n_rows: int, seed: int) -> tuple[pd.DataFrame, set[Arc]]:
    """Simulate persistent series that are joined by 1.5 arcs each, with lags from 0 to 3."""
    rng = np.random.default_rng(seed)
    pairs = np.column_stack(np.triu_indices(n_series, 1))
    arcs = rng.choice(pairs, 3 * n_series // 2, replace=False)
    values = rng.normal(size=(n_series, _BURN_IN + n_rows))
    for child in range(n_series):
        for parent in arcs[arcs[:, 1] == child, 0]:
            weight = rng.uniform(0.25, 0.6) * rng.choice([-1, 1])
            values[child] += weight * np.roll(values[parent], rng.integers(MAX_LAG + 1))
        values[child] = autoregressions(values[child], rng.uniform(0.3, 0.95))
        values[child] /= values[child].std()
    names = [f"x{number}" for number in rng.permutation(n_series)]
    frame = pd.DataFrame(values[:, _BURN_IN:].T, columns=names).assign(time=np.arange(n_rows))
    return frame, {(names[parent], names[child]) for parent, child in arcs}


def series_table(n_series: int, n_rows: int) -> BenchTable:
    """Return a table of such series, writing it and its true arcs on first use."""
    name = f"series-{n_series}-{n_rows}"
    table = BenchTable.generated(name)
    if not table.true_file.exists():
        frame, arcs = linear_series(n_series, n_rows, seed=0)
        table.write(frame, sorted(arcs))
    return table

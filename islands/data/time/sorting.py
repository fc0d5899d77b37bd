"""Remove from a table's features the likeness of neighbouring rows that sorting alone explains.

Independent rows that have been sorted by some columns, the *keys*, are still independent given the
keys. So it is enough to remove each feature's dependence on them. A *run* is a stretch of rows in
which the keys are constant.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.schema.dataset import Dataset
from islands.data.time.screening import Features

_MIN_TYPICAL_RUN = 3  # the mean length of a row's run; in shorter runs, any column looks sorted
_MIN_MEAN_RUN_OF_NUMBERS = 20  # a continuous key with shorter runs is given a smooth trend
_MAX_TREND_TERMS = 32


class Sorting(NamedTuple):
    """The keys by which a table is sorted."""

    keys: list[int]
    is_start: Bools  # (rows,) whether a run begins, by all keys but a continuous last one
    has_trend: bool  # whether the last key is continuous, and orders the rows within the runs


def _is_key(column: np.ndarray, n_states: int, is_start: Bools) -> bool:
    """Return whether a column varies within the runs, and is sorted within each of them."""
    is_within = ~is_start[1:]
    if not n_states:
        differences = np.diff(column)[is_within]
        return bool((differences > 0).any() != (differences < 0).any())
    # The states may come in any order, as long as each one's rows are together.
    n_changes = np.count_nonzero((column[1:] != column[:-1]) & is_within)
    n_runs = np.count_nonzero(is_start)
    if not 0 < n_changes <= n_runs * n_states:
        return False
    cells = np.cumsum(is_start) * (int(column.max()) + 1) + column
    return len(np.unique(cells)) == n_runs + n_changes


def find_sorting(dataset: Dataset, rows: slice) -> Sorting:
    """Find the keys of these rows, coarsest first. The experiments count as a key before all."""
    data = dataset.data
    columns = [column[rows] for column in data.columns()]
    n_rows = len(columns[0])
    is_start = np.arange(n_rows) == 0
    if len(data.targets) and _is_key(data.experiments[rows], n_rows, is_start):
        is_start[1:] = np.diff(data.experiments[rows]) != 0
    keys: list[int] = []
    while np.sum(np.bincount(np.cumsum(is_start)) ** 2) >= _MIN_TYPICAL_RUN * n_rows:
        starts = {
            node: is_start | np.append(True, np.abs(np.diff(column.astype(float))) > 0)
            for node, column in enumerate(columns)
            if _is_key(column, int(data.arity[node]), is_start)
        }
        if not starts:
            break
        key = min(starts, key=lambda node: np.count_nonzero(starts[node]))
        keys.append(key)
        kind = dataset.variables[key].kind
        has_short_runs = n_rows < _MIN_MEAN_RUN_OF_NUMBERS * np.count_nonzero(starts[key])
        if kind == "binned" or (kind == "measurement" and has_short_runs):
            # Whatever else only rises or falls is a function of the key.
            return Sorting([*keys[:-1], *starts], is_start, has_trend=True)
        is_start = starts[key]
    return Sorting(keys, is_start, has_trend=False)


def _without_trend(values: Floats, keys: Floats) -> Floats:
    """Return the residuals of features on cubics of the keys and slow cosines of the position."""
    n_rows = values.shape[1]
    n_terms = min(math.isqrt(n_rows) // 2, _MAX_TREND_TERMS)
    cosines = np.cos(np.outer(np.arange(n_terms + 1), np.pi * (np.arange(n_rows) + 0.5) / n_rows))
    design = np.vstack((cosines, keys, keys**2, keys**3))
    slopes = np.linalg.lstsq(design @ design.T, design @ values.T, rcond=1e-9)[0]
    return values - slopes.T @ design


def _centred_in_runs(values: Floats, starts: Ints) -> Floats:
    """Return features less their means in the runs that begin at `starts`. NaN stays NaN."""
    sums = np.add.reduceat(np.nan_to_num(values), starts, axis=1)
    counts = np.add.reduceat(~np.isnan(values), starts, axis=1, dtype=np.float32)
    lengths = np.diff(starts, append=values.shape[1])
    return values - np.repeat(sums / counts.clip(1), lengths, axis=1)


def without_sorting(features: Features, sorting: Sorting) -> Features:
    """Return the features of the variables that are not keys, less what the keys explain."""
    starts = np.flatnonzero(sorting.is_start)
    is_key = np.isin(features.owners, sorting.keys)
    centred = _centred_in_runs(features.values, starts)
    values = centred[~is_key]
    if sorting.has_trend:
        for start, end in pairwise([*starts.tolist(), values.shape[1]]):
            run = values[:, start:end]
            found = _without_trend(np.nan_to_num(run), np.nan_to_num(centred[is_key, start:end]))
            run[:] = np.where(np.isnan(run), np.nan, found)
    return Features(values, features.owners[~is_key])

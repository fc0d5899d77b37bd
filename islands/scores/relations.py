"""Columns that are copies, or exact sums, of others.

Such a column fits without error, and any of its relation could stand in for another as a parent.
So one of them is *derived*: it takes no arc but those with the others, its *sources*.
"""

import hashlib
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bncore.arrays import Floats
from bncore.scores.moments import EXACT_FIT
from islands.data.dataset import Dataset
from islands.scores.features import closest, normalise
from islands.scores.shaping import standardised

_SPARE_ROWS = 4  # with fewer than this beyond the columns, any of them fit by chance
_MOST_AT_ONCE = 3000
# In a wider table, a relation is sought among each column's closest, as a few rows show them.
_MOST_CLOSE, _LEAST_CORRELATION, _SCREENING_ROWS = 16, 0.28, 256
_SMALLEST_WEIGHT = 1e-5

Relation = dict[int, float]  # weights under which the normalised columns sum to zero


def _relations_among(features: Floats, columns: list[int]) -> list[Relation]:
    """Gram and Schmidt's process, which sets aside each column that those before it determine."""
    correlations = features @ features.T
    with suppress(np.linalg.LinAlgError):
        if np.linalg.cholesky(correlations).diagonal().min() ** 2 > EXACT_FIT:
            return []
    basis, relations = np.zeros_like(correlations), []  # row i makes column i's innovation
    for column, covariances in enumerate(correlations):
        earlier = basis[:column, :column]
        loadings = earlier @ covariances[:column]
        weights = np.append(-loadings @ earlier, 1.0)
        if (left := covariances[column] - loadings @ loadings) > EXACT_FIT:
            basis[column, : column + 1] = weights / np.sqrt(left)
        elif len(members := np.flatnonzero(np.abs(weights) > _SMALLEST_WEIGHT)) > 1:
            relations.append({columns[member]: weights[member] for member in members})
    return relations


def _find_relations(values: Floats) -> list[Relation]:
    is_complete = ~np.isnan(values).any(axis=0)
    if is_complete.sum() >= min(len(values) + _SPARE_ROWS, _SCREENING_ROWS, values.shape[1]):
        values = values if is_complete.all() else values[:, is_complete]
    np.nan_to_num(values, copy=False)
    n_columns, room = len(values), values.shape[1] - _SPARE_ROWS
    normalise(values)
    if n_columns <= min(room, _MOST_AT_ONCE):
        return _relations_among(values, list(range(n_columns)))
    sample = values[:, :: max(values.shape[1] // _SCREENING_ROWS, 1)].copy()
    normalise(sample)
    groups = closest(
        sample, np.arange(n_columns), min(_MOST_CLOSE, max(room, 0) // 2), _LEAST_CORRELATION
    )
    distinct = dict.fromkeys(tuple(group.tolist()) for group in groups if len(group) > 1)
    return [
        found for group in distinct for found in _relations_among(values[list(group)], list(group))
    ]


def _total_of(relation: Relation) -> int:
    """The one whose sign is against all the others', or else the last."""
    for sign in (1, -1):
        side = [column for column, weight in relation.items() if sign * weight > 0]
        if len(side) == 1 and len(relation) > 2:
            return side[0]
    return max(relation)


def _without(relation: Relation, column: int, by: Relation) -> Relation:
    factor = relation[column] / by[column]
    weights = {key: relation.get(key, 0.0) - factor * by.get(key, 0.0) for key in relation | by}
    return {key: weight for key, weight in weights.items() if abs(weight) > 10 * _SMALLEST_WEIGHT}


def _solve(relations: list[Relation]) -> dict[int, Relation]:
    """Gaussian elimination, shortest first: each derived column in terms of those that are not."""
    solved: dict[int, Relation] = {}
    for relation in sorted(relations, key=len):
        for column in [column for column in relation if column in solved]:
            relation = (
                _without(relation, column, solved[column]) if column in relation else relation
            )
        if len(relation) > 1:
            total = _total_of(relation)
            for column, other in solved.items():
                solved[column] = _without(other, total, relation) if total in other else other
            solved[total] = relation
    return solved


def mark_derived(dataset: Dataset) -> None:
    """Set each derived measurement's `sources`. A logarithm hides sums, and makes new ones."""
    variables = [dataset.variables[node] for node in dataset.cells.measured]
    transforms = [variable.transform for variable in variables if variable.transform]
    has_logs = any(transform.log_shift is not None for transform in transforms)
    free = list(range(len(variables)))
    for as_read in (True, False)[: 1 + has_logs]:
        values = np.empty((len(free), dataset.n_rows))
        for row, column in zip(values, free, strict=True):
            transform, raw = transforms[column], dataset.values[column]
            if as_read and transform.log_shift is not None:
                transform = standardised(replace(transform, log_shift=None), raw)
            # Beside a wild row, all columns would look alike.
            row[:] = np.where(transform.is_wild(raw), np.nan, transform.apply(raw))
        solved = _solve(_find_relations(values))
        for total, relation in solved.items():
            variables[free[total]].sources = [
                variables[free[c]].name for c in sorted(relation) if c != total
            ]
        free = [column for place, column in enumerate(free) if place not in solved]


def mark_copied_states(dataset: Dataset) -> None:
    """Set the `sources` of each column of states that is an earlier one under other labels."""
    originals: dict[bytes, str] = {}
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if len(variable.states) > 1:
            states = np.minimum(codes, len(variable.states))  # a missing cell is one more
            first_row = np.zeros(len(variable.states) + 1, np.uint32)
            first_row[states[::-1]] = np.arange(len(codes), 0, -1)
            first_row[-1] = 0
            key = hashlib.sha1(first_row[states].data).digest()
            if (original := originals.setdefault(key, variable.name)) != variable.name:
                variable.sources = [original]

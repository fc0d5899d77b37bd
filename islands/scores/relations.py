"""Find the exact linear relations among the columns of a matrix.

A matrix here has one row for each of the table's columns, as `Dataset.values` has.
"""

import math
from contextlib import suppress
from statistics import NormalDist

import numpy as np

from bncore.arrays import Floats
from bncore.scores.moments import EXACT_FIT
from islands.data.deadline import Deadline
from islands.scores.features import closest, normalise, row_blocks

Relation = dict[int, float]  # weights under which the standardised columns sum to zero

_SPARE_ROWS = 4  # with fewer rows than this beyond the columns, any columns fit by chance
_MOST_AT_ONCE = 3000
# In a wider table, a relation is sought among each column's closest, as a few rows show them.
_MOST_CLOSE = 16
_LEAST_CORRELATION = 0.28
_SCREENING_ROWS = 256
_SMALLEST_WEIGHT = 1e-5
_MOST_DEVIATIONS = 10.0  # a row that lies further out is scaled down to this


def spaced_rows(values: np.ndarray, n_rows: int) -> np.ndarray:
    """Return a view of evenly spaced rows of the table: at least `n_rows`, if it has so many."""
    return values[:, :: max(values.shape[1] // n_rows, 1)]


def _scale_by_medians(values: Floats) -> None:
    """Centre each column on its median, and divide it by its median nonzero deviation."""
    columns = np.arange(len(values))
    sample = np.sort(spaced_rows(values, _SCREENING_ROWS))  # missing values come last
    n_present = np.count_nonzero(~np.isnan(sample), axis=1)
    medians = np.nan_to_num(sample[columns, n_present // 2])[:, np.newaxis]
    values -= medians
    values[np.isnan(values)] = 0.0
    deviations = np.sort(np.abs(sample - medians))
    n_zeros = np.count_nonzero(deviations == 0, axis=1)
    scales = deviations[columns, (n_zeros + n_present - 1) // 2]
    largest = np.maximum(values.max(axis=1), -values.min(axis=1))
    scales = np.where(scales > 0, scales, largest)
    values /= np.where(scales > 0, scales, 1.0)[:, np.newaxis]


def robust_features(values: Floats) -> Floats:
    """Standardise the columns so that their dot products are correlations. Overwrites `values`.

    Beside one extreme row all columns would look alike, so such a row gets a small weight. Weighted
    rows satisfy the same linear relations. Incomplete rows are left out, if enough others remain.
    """
    is_complete = ~np.isnan(values).any(axis=0)
    enough = min(len(values) + _SPARE_ROWS, _SCREENING_ROWS)
    if enough <= is_complete.sum() < values.shape[1]:
        values = values.compress(is_complete, axis=1)
    _scale_by_medians(values)
    extents = np.maximum(values.max(axis=0), -values.min(axis=0))
    weights = _MOST_DEVIATIONS / np.maximum(extents, _MOST_DEVIATIONS)
    values -= (values @ weights**2 / (weights @ weights))[:, np.newaxis]
    values *= weights
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    values /= np.where(lengths > 1e-10, lengths, np.inf)[:, np.newaxis]
    return values


def _products(features: Floats, deadline: Deadline) -> Floats:
    products = np.zeros((len(features), len(features)))
    for rows in row_blocks(features.shape[1], len(features)):
        deadline.check()
        block = features[:, rows]
        products += block @ block.T
    return products


def _has_full_rank(products: Floats) -> bool:
    with suppress(np.linalg.LinAlgError):
        return bool(np.linalg.cholesky(products).diagonal().min() ** 2 > EXACT_FIT)
    return False


def _relations_among(features: Floats, columns: list[int], deadline: Deadline) -> list[Relation]:
    """Run the Gram-Schmidt process, and set aside each column that those before it determine."""
    # Columns that are linearly independent on some rows are so on all, which is the usual case.
    sample = spaced_rows(features, 2 * len(features) + _SCREENING_ROWS)
    if sample.shape != features.shape and _has_full_rank(_products(sample.copy(), deadline)):
        return []
    correlations = _products(features, deadline)
    if _has_full_rank(correlations):
        return []
    basis = np.zeros_like(correlations)  # row i gives the residual of column i on earlier ones
    relations = []
    for column, covariances in enumerate(correlations):
        deadline.check()
        earlier = basis[:column, :column]
        loadings = earlier @ covariances[:column]
        weights = np.append(-loadings @ earlier, 1.0)
        if (left := covariances[column] - loadings @ loadings) > EXACT_FIT:
            basis[column, : column + 1] = weights / np.sqrt(left)
        elif len(members := np.flatnonzero(np.abs(weights) > _SMALLEST_WEIGHT)) > 1:
            relations.append({columns[member]: weights[member] for member in members})
    return relations


def find_relations(features: Floats, deadline: Deadline) -> list[Relation]:
    """Return relations among `robust_features`, shortest first. Some may follow from others."""
    n_columns = len(features)
    room = features.shape[1] - _SPARE_ROWS
    if n_columns <= min(room, _MOST_AT_ONCE):
        return sorted(_relations_among(features, list(range(n_columns)), deadline), key=len)
    n_close = min(_MOST_CLOSE, room // 2)
    if n_close < 2:
        return []
    sample = spaced_rows(features, _SCREENING_ROWS).copy()
    normalise(sample)
    # Chance alone puts four times `n_close` columns above this, so weaker ones need no sorting.
    normal_score = NormalDist().inv_cdf(max(1 - 2 * n_close / n_columns, 0.5))
    least = max(math.tanh(normal_score / math.sqrt(sample.shape[1])), _LEAST_CORRELATION)
    relations = []
    seen = set()
    for group in closest(sample, np.arange(n_columns), n_close, least):
        deadline.check()
        if len(group) > 1 and group.tobytes() not in seen:
            seen.add(group.tobytes())
            relations += _relations_among(features[group], group.tolist(), deadline)
    return sorted(relations, key=len)


def eliminated(relation: Relation, column: int, by: Relation) -> Relation:
    """Return the combination of two relations in which `column` cancels."""
    factor = relation[column] / by[column]
    weights = {key: relation.get(key, 0.0) - factor * by.get(key, 0.0) for key in relation | by}
    return {key: weight for key, weight in weights.items() if abs(weight) > 10 * _SMALLEST_WEIGHT}

"""Find the linear relations that hold among continuous columns, exactly or up to rounding.

Arrays here have the shape (columns, rows), as `Dataset.values` has. The words "column" and "row"
always refer to the user's table.
"""

import math
from contextlib import suppress
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.moments import EXACT_FIT
from islands.data.knowledge.identities import MAX_ROUNDING
from islands.data.schema.deadline import Deadline
from islands.learning.scores.features import closest, normalise, row_blocks

# Maps columns to weights, such that the weighted sum of the standardised columns is zero.
Relation = dict[int, float]

# There must be this many more rows than columns, or some columns would be collinear by accident.
_SPARE_ROWS = 4
_SPARE_ROWS_IF_ROUNDED = 30  # the same, for a relation that holds only up to rounding
# Up to this many columns are searched together. In a wider table, each column is searched with
# those that are most correlated with it in a sample of the rows.
_MAX_COLUMNS_AT_ONCE = 3000
_MAX_NEIGHBOURS = 16
_MIN_CORRELATION = 0.28
_SCREENING_ROWS = 256
_MIN_WEIGHT = 1e-5  # a column with a smaller weight is not part of a relation
_MAX_DEVIATIONS = 10.0  # a row further from the median is scaled down to this many deviations
_ROWS_PER_OUTLIER = 200  # about one row in this many may be dropped as an outlier
_ROUNDING_MARGIN = 2.0  # the tolerance, as a multiple of the variance that rounding should add
_MAX_DECIMALS = 6  # a column with more decimals counts as not rounded


class UnitColumns(NamedTuple):
    """Standardised columns, whose dot products are their correlations."""

    columns: Floats
    tolerances: Floats  # the share of each one's variance that may be due to rounding


def spaced_rows(values: np.ndarray, n_rows: int) -> np.ndarray:
    """Return a view of evenly spaced rows of the table: at least `n_rows`, if it has so many."""
    return values[:, :: max(values.shape[1] // n_rows, 1)]


def rounding_errors(values: Floats) -> Floats:
    """Return the standard deviation of each column's rounding error, judging by its decimals."""
    sample = np.nan_to_num(spaced_rows(values, _SCREENING_ROWS))
    steps = np.zeros(len(values))
    remaining = np.flatnonzero(np.abs(sample).max(axis=1) >= 10.0**-_MAX_DECIMALS)
    for decimals in range(_MAX_DECIMALS, -1, -1):
        scaled = sample[remaining] % 1 * 10**decimals
        remaining = remaining[np.abs(scaled - scaled.round()).max(axis=1) < 1e-3]
        steps[remaining] = 10.0**-decimals
    return steps / math.sqrt(12)


def _scale_by_medians(values: Floats) -> Floats:
    """Centre each column on its median, and divide it by its median nonzero deviation.

    Returns those divisors. Missing values become zeros.
    """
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
    scales[scales == 0] = 1.0
    values /= scales[:, np.newaxis]
    return scales


def robust_features(values: Floats, errors: Floats) -> UnitColumns:
    """Standardise the columns robustly, given their rounding errors. Overwrites `values`.

    A single extreme row would make all columns look perfectly correlated. The few most extreme rows
    may be errors, and are dropped as outliers. Other extreme rows get small weights, which
    preserves any linear relation. Rows with missing values are dropped if enough others remain.
    """
    is_complete = ~np.isnan(values).any(axis=0)
    enough = min(len(values) + _SPARE_ROWS, _SCREENING_ROWS)
    if enough <= is_complete.sum() < values.shape[1]:
        values = values.compress(is_complete, axis=1)
    scales = _scale_by_medians(values)
    extents = np.maximum(values.max(axis=0), -values.min(axis=0))
    extreme = np.flatnonzero(extents > _MAX_DEVIATIONS)
    if len(extreme) and values.shape[1] > 1:
        outliers = extreme[np.argsort(-extents[extreme])[: 1 + len(extents) // _ROWS_PER_OUTLIER]]
        values = np.delete(values, outliers, axis=1)
        extents = np.delete(extents, outliers)
    weights = _MAX_DEVIATIONS / np.maximum(extents, _MAX_DEVIATIONS)
    values -= (values @ weights**2 / (weights @ weights))[:, np.newaxis]
    values *= weights
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
    lengths[lengths <= 1e-10] = np.inf  # a constant becomes all zeros
    values /= lengths[:, np.newaxis]
    relative_errors = np.minimum(errors / scales / lengths * math.sqrt(weights @ weights), 1.0)
    return UnitColumns(values, np.minimum(_ROUNDING_MARGIN * relative_errors**2, MAX_ROUNDING))


def _products(features: Floats, deadline: Deadline) -> Floats:
    """Return the matrix of the columns' dot products, checking the deadline between blocks."""
    products = np.zeros((len(features), len(features)))
    for rows in row_blocks(features.shape[1], len(features)):
        deadline.check()
        block = features[:, rows]
        products += block @ block.T
    return products


def _has_no_relation(correlations: Floats, tolerances: Floats) -> bool:
    """Tell whether every combination of the columns varies by more than their rounding explains."""
    with suppress(np.linalg.LinAlgError):
        factor = np.linalg.cholesky(correlations - np.diag(tolerances))
        return bool(factor.diagonal().min() ** 2 > EXACT_FIT)
    return False


def _rounded_relation(correlations: Floats, tolerances: Floats, members: Ints) -> Floats | None:
    """Regress the last member on the others. Return the weights if rounding explains the error."""
    among = correlations[np.ix_(members, members)]
    weights = np.append(-np.linalg.solve(among[:-1, :-1], among[:-1, -1]), 1.0)
    tolerance = min(weights**2 @ tolerances[members], MAX_ROUNDING)
    return weights if weights @ among @ weights <= tolerance else None


def _relations_among(features: UnitColumns, deadline: Deadline) -> list[Relation]:
    """Find, by the Gram-Schmidt process, a relation for each column that earlier ones determine."""
    columns, tolerances = features
    if columns.shape[1] < len(columns) + _SPARE_ROWS_IF_ROUNDED:
        tolerances = np.zeros(len(columns))
    # Columns that are linearly independent on some rows are so on all, which is the usual case.
    sample = spaced_rows(columns, 2 * len(columns) + _SCREENING_ROWS)
    share = sample.shape[1] / columns.shape[1]
    if share < 1 and _has_no_relation(_products(sample.copy(), deadline) / share, tolerances):
        return []
    correlations = _products(columns, deadline)
    if _has_no_relation(correlations, tolerances):
        return []
    basis = np.zeros_like(correlations)  # row i gives the residual of column i on earlier ones
    relations = []
    for column, covariances in enumerate(correlations):
        deadline.check()
        earlier = basis[:column, :column]
        loadings = earlier @ covariances[:column]
        weights = np.append(-loadings @ earlier, 1.0)
        left = covariances[column] - loadings @ loadings
        if left <= EXACT_FIT:
            members = np.flatnonzero(np.abs(weights) > _MIN_WEIGHT)
            relations.append(dict(zip(members.tolist(), weights[members], strict=True)))
            continue
        if left <= MAX_ROUNDING and tolerances.any():
            # The members are the columns without which the error would at least double.
            is_member = weights[:-1] ** 2 > left * (earlier**2).sum(axis=0)
            members = np.append(np.flatnonzero(is_member), column)
            if (refitted := _rounded_relation(correlations, tolerances, members)) is not None:
                relations.append(dict(zip(members.tolist(), refitted, strict=True)))
                continue
        basis[column, : column + 1] = weights / np.sqrt(left)
    return [relation for relation in relations if len(relation) > 1]


def find_relations(features: UnitColumns, deadline: Deadline) -> list[Relation]:
    """Return the relations among the columns, shortest first. Some may follow from others."""
    columns, tolerances = features
    n_columns = len(columns)
    max_columns = columns.shape[1] - _SPARE_ROWS
    if n_columns <= min(max_columns, _MAX_COLUMNS_AT_ONCE):
        return sorted(_relations_among(features, deadline), key=len)
    n_neighbours = min(_MAX_NEIGHBOURS, max_columns // 2)
    if n_neighbours < 2:
        return []
    sample = spaced_rows(columns, _SCREENING_ROWS).copy()
    normalise(sample)
    # Even among independent columns, about 4 * n_neighbours exceed this correlation in absolute
    # value, so weaker ones cannot be among the closest and need not be sorted.
    normal_score = NormalDist().inv_cdf(max(1 - 2 * n_neighbours / n_columns, 0.5))
    threshold = max(math.tanh(normal_score / math.sqrt(sample.shape[1])), _MIN_CORRELATION)
    relations = []
    seen = set()
    for group in closest(sample, np.arange(n_columns), n_neighbours, threshold):
        deadline.check()
        if len(group) > 1 and group.tobytes() not in seen:
            seen.add(group.tobytes())
            for found in _relations_among(UnitColumns(columns[group], tolerances[group]), deadline):
                relations.append({int(group[place]): weight for place, weight in found.items()})
    return sorted(relations, key=len)


def determines(relation: Relation, columns: Floats, member: int) -> bool:
    """Tell whether a relation predicts `member` closely, without magnifying rounding errors."""
    errors = np.array(list(relation.values())) @ columns[list(relation)]
    return bool(errors @ errors <= MAX_ROUNDING * relation[member] ** 2)


def eliminated(relation: Relation, column: int, by: Relation) -> Relation:
    """Return the combination of two relations in which `column` cancels."""
    factor = relation[column] / by[column]
    weights = {key: relation.get(key, 0.0) - factor * by.get(key, 0.0) for key in relation | by}
    return {key: weight for key, weight in weights.items() if abs(weight) > 10 * _MIN_WEIGHT}

"""Least squares from a correlation matrix, by a Cholesky factor that grows a feature at a time.

A *feature* is a column of the design matrix, centred and of length one. A family that leaves out
rows, or has a mean for each of some groups of rows, needs other sums of products than the matrix
holds. They are its entries less the product of two short vectors, the features' *deflations*:

    (the feature in each row left out; its sum over each group / sqrt(the group's size))
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.jit import inlined, routine, vectorised

# A feature with less of its variance left than this is a function of those before it.
EXACT_FIT = 1e-10
MOST_FEATURES = 256  # in one family
COMPACT_UNIT = 1 / 32767


class Moments(NamedTuple):
    """A large matrix is compact: it serves for estimates, and exact entries are worked out anew."""

    correlations: np.ndarray  # (features, features) float64, or int16 in COMPACT_UNIT
    features: Floats  # (features, rows); no rows if nothing needs them
    by_row: Floats  # (rows, features); no rows unless some are left out


class Rows(NamedTuple):
    """The rows of one family. With no groups, all that are not left out share a mean."""

    left_out: Unsigned
    n_kept: int
    grouped: Unsigned
    group_start: Ints  # (groups + 1,) index into `grouped`


class Factor(NamedTuple):
    """Scratch space. Row i of `lower` is member i in terms of the members' innovations."""

    members: Ints
    lower: Floats  # (members, members); the diagonal holds reciprocals
    deflations: Floats  # (members, the most rows left out + the most groups)
    whitened: Floats  # (members, features): each innovation's covariance with every feature
    unexplained: Floats  # (features,) the variance that the parents leave
    explained: Floats  # (features,) the share of the child's residual that each would explain
    left_sums: Floats  # (features,) over the rows left out
    listed: Ints  # (features,) those of some candidates


def new_factor(n_features: int, longest_deflation: int) -> Factor:
    width = min(n_features, MOST_FEATURES) + 1
    return Factor(
        np.zeros(width, np.int64),
        np.zeros((width, width)),
        np.zeros((width, longest_deflation)),
        np.zeros((width, n_features)),
        np.zeros(n_features),
        np.zeros(n_features),
        np.zeros(n_features),
        np.zeros(n_features, np.int64),
    )


@vectorised
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@vectorised
def add_multiple(target: Floats, weight: float, source: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] += weight * source[index]


@routine
def _deflate(values: Floats, rows: Rows, deflation: Floats) -> int:
    """Write a feature's deflation, and return its length."""
    length, left_sum = len(rows.left_out), 0.0
    for place in range(length):
        deflation[place] = values[rows.left_out[place]]
        left_sum += deflation[place]
    if len(rows.group_start) == 0:
        deflation[length] = -left_sum / math.sqrt(max(rows.n_kept, 1))
        return length + 1
    for group in range(len(rows.group_start) - 1):
        start, end, total = rows.group_start[group], rows.group_start[group + 1], 0.0
        for row in rows.grouped[start:end]:
            total += values[row]
        deflation[length + group] = total / math.sqrt(end - start)
    return length + len(rows.group_start) - 1


@routine
def residual_variance(
    moments: Moments, rows: Rows, factor: Factor, size: int, feature: int
) -> float:
    """What the first `size` members leave of a feature's variance. Writes row `size`."""
    row, length = factor.lower[size], 0
    if len(rows.left_out) or len(rows.group_start):
        length = _deflate(moments.features[feature], rows, factor.deflations[size])
    factor.members[size] = feature
    for member in range(size + 1):
        other = factor.members[member]
        if moments.correlations.itemsize == 8:
            covariance = moments.correlations[feature, other]
        else:
            covariance = dot(moments.features[feature], moments.features[other])
        if length:
            covariance -= dot(factor.deflations[size, :length], factor.deflations[member, :length])
        for earlier in range(member):
            covariance -= row[earlier] * factor.lower[member, earlier]
        if member == size:
            return max(covariance, EXACT_FIT)
        row[member] = covariance * factor.lower[member, member]
    return EXACT_FIT


@inlined
def admit(factor: Factor, size: int, residual: float) -> int:
    """Make row `size` a member, unless the others determine it; return the number of members."""
    factor.lower[size, size] = 1 / math.sqrt(residual)
    return size + (residual > EXACT_FIT)


@vectorised
def _add_squares(target: Floats, weight: float, source: Floats) -> None:
    for index in range(len(target)):
        target[index] += weight * source[index] * source[index]


@routine
def _add_entries(target: Floats, weight: float, source: np.ndarray, listed: Ints) -> None:
    if len(listed) == 0:
        add_multiple(target, weight, source)
    for place in range(len(listed)):
        target[place] += weight * source[listed[place]]


@routine
def explain_residual(
    moments: Moments, rows: Rows, factor: Factor, n_given: int, size: int, listed: Ints
) -> None:
    """Set `explained` to squared partial correlations with the members after `n_given`.

    It has an entry for each `listed` feature or, with none, for all. The factor has no groups.
    """
    length, n_left_out = len(listed) or len(factor.explained), len(rows.left_out)
    unexplained, explained = factor.unexplained[:length], factor.explained[:length]
    left_sums, unit = factor.left_sums[:length], 1.0
    if moments.correlations.itemsize < 8:
        unit = COMPACT_UNIT
    unexplained[:] = 1.0
    if n_left_out:
        left_sums[:] = 0.0
        for row in rows.left_out:
            explained[:] = 0.0
            _add_entries(explained, 1.0, moments.by_row[row], listed)
            add_multiple(left_sums, 1 / math.sqrt(rows.n_kept), explained)
            _add_squares(unexplained, -1.0, explained)
        _add_squares(unexplained, -1.0, left_sums)
    explained[:] = 0.0
    for member in range(size):
        whitened, scale = factor.whitened[member, :length], factor.lower[member, member]
        whitened[:] = 0.0
        _add_entries(whitened, scale * unit, moments.correlations[factor.members[member]], listed)
        if n_left_out:
            add_multiple(whitened, scale * factor.deflations[member, n_left_out], left_sums)
        for place, row in enumerate(rows.left_out):
            weight = -scale * factor.deflations[member, place]
            _add_entries(whitened, weight, moments.by_row[row], listed)
        for earlier in range(member):
            add_multiple(whitened, -scale * factor.lower[member, earlier], factor.whitened[earlier])
        if member < n_given:
            _add_squares(unexplained, -1.0, whitened)
        else:
            _add_squares(explained, 1.0, whitened)
    for feature in range(length):
        explained[feature] /= max(unexplained[feature], EXACT_FIT)

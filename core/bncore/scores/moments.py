"""Least squares from a correlation matrix, by a Cholesky factor that grows a feature at a time.

A *feature* is a column of the design matrix, centred and scaled to length one. The correlation
matrix holds the features' sums of products over all rows, about their overall means. A family needs
different sums if it leaves out the rows in which its child was intervened on, or if it has a
separate mean for each group of rows. Such a sum is the matrix's entry minus the dot product of two
short vectors, the two features' *deflations*. A feature's deflation consists of

    its value in each row that is left out, and
    for each group, its sum over the group divided by the square root of the group's size.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.jit import inlined, routine, vectorised
from bncore.references import by_reference

# A feature whose residual variance is below this is taken to be a linear function of the others.
EXACT_FIT = 1e-10
MAX_FEATURES = 256  # the maximum in one family
COMPACT_UNIT = 1 / 32767  # the correlation that 1 stands for in a 16-bit matrix


@by_reference
class Moments(NamedTuple):
    """The features and their correlation matrix.

    A large matrix is stored in 16-bit integers. It then serves only for estimates, and exact
    entries are recomputed from the features.
    """

    correlations: np.ndarray  # (features, features) float64, or int16 in COMPACT_UNIT
    features: Floats  # (features, rows); empty if the matrix alone is enough
    by_row: Floats  # (rows, features); the transpose, empty unless there are interventions


class KeptRows(NamedTuple):
    """The rows to which one family is fitted. Without groups, all kept rows share one mean."""

    left_out: Unsigned
    n_kept: int
    grouped: Unsigned  # the kept rows, sorted by group
    group_start: Ints  # (groups + 1,) index into `grouped`


@by_reference
class Cholesky(NamedTuple):
    """The Cholesky factor of one family's covariance matrix, with scratch space.

    Its *members* are the features added so far. A member's *innovation* is its residual on the
    earlier members, scaled to length one. Row i of `lower` expresses member i in those innovations.
    """

    members: Ints
    lower: Floats  # (members, members); the diagonal holds reciprocals
    deflations: Floats  # (members, maximum rows left out + maximum groups)
    whitened: Floats  # (members, features): each innovation's covariance with every feature
    unexplained: Floats  # (features,) the residual variance given the parents
    explained: Floats  # (features,) the share of the child's residual that each would explain
    left_sums: Floats  # (features,) sums over the rows left out, divided by sqrt(rows kept)
    listed: Ints  # (features,) room for a list of the candidate parents' features


def new_cholesky(n_features: int, longest_deflation: int) -> Cholesky:
    """Allocate a factor for any family of a table with `n_features`."""
    width = min(n_features, MAX_FEATURES) + 1
    return Cholesky(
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
    """Return the dot product of two vectors."""
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@vectorised
def add_multiple(target: Floats, weight: float, source: np.ndarray) -> None:
    """Add `weight` times `source` to `target`, in place."""
    for index in range(len(target)):
        target[index] += weight * source[index]


@routine
def _deflate(values: Floats, rows: KeptRows, deflation: Floats) -> int:
    """Write a feature's deflation, and return its length."""
    length = len(rows.left_out)
    left_sum = 0.0
    for place in range(length):
        deflation[place] = values[rows.left_out[place]]
        left_sum += deflation[place]
    if len(rows.group_start) == 0:
        deflation[length] = -left_sum / math.sqrt(max(rows.n_kept, 1))
        return length + 1
    for group in range(len(rows.group_start) - 1):
        start = rows.group_start[group]
        end = rows.group_start[group + 1]
        total = 0.0
        for row in rows.grouped[start:end]:
            total += values[row]
        deflation[length + group] = total / math.sqrt(end - start)
    return length + len(rows.group_start) - 1


@routine
def residual_variance(
    moments: Moments, rows: KeptRows, cholesky: Cholesky, size: int, feature: int
) -> float:
    """Return a feature's residual variance given the first `size` members, at least `EXACT_FIT`.

    This writes row `size` of the factor, so that `admit` can then make the feature a member.
    """
    row = cholesky.lower[size]
    length = 0
    if len(rows.left_out) or len(rows.group_start):
        length = _deflate(moments.features[feature], rows, cholesky.deflations[size])
    cholesky.members[size] = feature
    for member in range(size + 1):
        other = cholesky.members[member]
        if moments.correlations.itemsize == 8:
            covariance = moments.correlations[feature, other]
        else:
            covariance = dot(moments.features[feature], moments.features[other])
        if length:
            covariance -= dot(
                cholesky.deflations[size, :length], cholesky.deflations[member, :length]
            )
        for earlier in range(member):
            covariance -= row[earlier] * cholesky.lower[member, earlier]
        if member == size:
            return max(covariance, EXACT_FIT)
        row[member] = covariance * cholesky.lower[member, member]
    return EXACT_FIT


@inlined
def admit(cholesky: Cholesky, size: int, residual: float) -> int:
    """Make the feature in row `size` a member, and return the new number of members.

    `residual` is its residual variance. A feature that the members determine exactly is not added.
    """
    cholesky.lower[size, size] = 1 / math.sqrt(residual)
    return size + (residual > EXACT_FIT)


@vectorised
def _add_squares(target: Floats, weight: float, source: Floats) -> None:
    for index in range(len(target)):
        target[index] += weight * source[index] * source[index]


@routine
def _add_entries(target: Floats, weight: float, source: np.ndarray, listed: Ints) -> None:
    """Add `weight` times the `listed` entries of `source` to `target`, or all if none is listed."""
    if len(listed) == 0:
        add_multiple(target, weight, source)
    for place in range(len(listed)):
        target[place] += weight * source[listed[place]]


@routine
def explain_residual(
    moments: Moments, rows: KeptRows, cholesky: Cholesky, n_given: int, size: int, listed: Ints
) -> None:
    """Set `cholesky.explained` to the squared partial correlation of each feature with the child.

    The first `n_given` members are the parents, which are conditioned on. The remaining members, up
    to `size`, are the child's features. The result has an entry for each `listed` feature, or for
    every feature if the list is empty. `rows` must have no groups.
    """
    length = len(listed) or len(cholesky.explained)
    n_left_out = len(rows.left_out)
    unexplained = cholesky.unexplained[:length]
    explained = cholesky.explained[:length]
    left_sums = cholesky.left_sums[:length]
    unit = 1.0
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
        whitened = cholesky.whitened[member, :length]
        scale = cholesky.lower[member, member]
        whitened[:] = 0.0
        _add_entries(whitened, scale * unit, moments.correlations[cholesky.members[member]], listed)
        if n_left_out:
            add_multiple(whitened, scale * cholesky.deflations[member, n_left_out], left_sums)
        for place, row in enumerate(rows.left_out):
            weight = -scale * cholesky.deflations[member, place]
            _add_entries(whitened, weight, moments.by_row[row], listed)
        for earlier in range(member):
            add_multiple(
                whitened, -scale * cholesky.lower[member, earlier], cholesky.whitened[earlier]
            )
        if member < n_given:
            _add_squares(unexplained, -1.0, whitened)
        else:
            _add_squares(explained, 1.0, whitened)
    for feature in range(length):
        explained[feature] /= max(unexplained[feature], EXACT_FIT)

"""Least squares from a correlation matrix, by a Cholesky factor that grows a feature at a time.

A *feature* is a column of the design matrix, centred and of length one.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.jit import inlined, routine

# A feature with less of its variance left than this is a function of those before it.
EXACT_FIT = 1e-10
MOST_FEATURES = 512  # in one family


class Factor(NamedTuple):
    """Scratch space. Row i of `lower` is member i in terms of the members' innovations."""

    members: Ints
    lower: Floats  # (members, members); the diagonal holds reciprocals
    whitened: Floats  # (members, features): each innovation's covariance with every feature
    unexplained: Floats  # (features,) the variance that the parents leave
    explained: Floats  # (features,) the share of the child's residual that each would explain


def new_factor(n_features: int) -> Factor:
    width = min(n_features, MOST_FEATURES) + 1
    return Factor(
        np.zeros(width, np.int64),
        np.zeros((width, width)),
        np.zeros((width, n_features)),
        np.zeros(n_features),
        np.zeros(n_features),
    )


@routine
def residual_variance(correlations: Floats, factor: Factor, size: int, feature: int) -> float:
    """What the first `size` members leave of a feature's variance. Writes row `size`."""
    row, left = factor.lower[size], correlations[feature, feature]
    for member in range(size):
        covariance = correlations[feature, factor.members[member]]
        for earlier in range(member):
            covariance -= row[earlier] * factor.lower[member, earlier]
        row[member] = covariance * factor.lower[member, member]
        left -= row[member] ** 2
    return max(left, EXACT_FIT)


@inlined
def add_feature(correlations: Floats, factor: Factor, size: int, feature: int) -> int:
    """Make a feature a member, unless the others determine it; return the number of members."""
    left = residual_variance(correlations, factor, size, feature)
    factor.members[size], factor.lower[size, size] = feature, 1 / math.sqrt(left)
    return size + (left > EXACT_FIT)


@routine
def explain_residual(correlations: Floats, factor: Factor, n_given: int, size: int) -> None:
    """Set `explained` to each feature's squared partial correlation with the last members.

    The first `n_given` members are held fixed. Every loop is over all features, and vectorises.
    """
    unexplained, explained = factor.unexplained, factor.explained
    unexplained[:], explained[:] = 1.0, 0.0
    for member in range(size):
        row, source = factor.whitened[member], correlations[factor.members[member]]
        scale = factor.lower[member, member]
        for feature in range(len(row)):
            row[feature] = scale * source[feature]
        for earlier in range(member):
            weight, other = scale * factor.lower[member, earlier], factor.whitened[earlier]
            for feature in range(len(row)):
                row[feature] -= weight * other[feature]
        sign, sums = (-1.0, unexplained) if member < n_given else (1.0, explained)
        for feature in range(len(row)):
            sums[feature] += sign * row[feature] ** 2
    for feature in range(len(explained)):
        explained[feature] /= max(unexplained[feature], EXACT_FIT)

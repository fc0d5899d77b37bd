"""Represent variables as features, and compute the features' correlations.

A *feature* is a column of a design matrix. A continuous variable has one, and a categorical
variable has one for each state but the last. Arrays here have shape (features, rows of the table).
"""

from collections.abc import Iterator

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.scores.moments import COMPACT_UNIT

_FEATURES_PER_BLOCK = 2048
_MAX_PRODUCTS_PER_BLOCK = 1 << 23
_MAX_CONSTANT_VARIANCE = 1e-20  # a feature with no more variance than this counts as constant
_MAX_INT16 = 32767


def normalise(features: np.ndarray) -> Floats:
    """Centre each feature and scale it to length one, in place, so dot products are correlations.

    Return each feature's sum of squares about its mean, before the scaling. A constant feature,
    which a resample can produce, becomes zeros and has 1 in place of that sum.
    """
    features -= features.mean(axis=1, keepdims=True)
    squares = np.einsum("ij,ij->i", features, features)
    is_constant = squares <= _MAX_CONSTANT_VARIANCE * features.shape[1]
    features /= np.where(is_constant, np.inf, np.sqrt(squares))[:, np.newaxis]
    return np.where(is_constant, 1.0, squares)


def contrasts(codes: Unsigned, n_states: int) -> Floats:
    """Return a categorical variable's features, with shape (states - 1, rows).

    These are Helmert contrasts, weighted by the states' counts: each compares one state with all
    later ones. They are orthogonal, so the shares of a variance that they explain add up.
    """
    counts = np.bincount(codes, minlength=n_states)
    states = np.arange(n_states)
    contrasted = states[:-1, np.newaxis]
    n_in_later_states = len(codes) - counts.cumsum()[:-1, np.newaxis]
    by_state = (states == contrasted) * n_in_later_states
    by_state -= (states > contrasted) * counts[:-1, np.newaxis]
    return (by_state / len(codes))[:, codes]


def compact_correlations(features: Floats) -> np.ndarray:
    """Return the correlations of normalised features as 16-bit multiples of `COMPACT_UNIT`.

    The matrix is a quarter of the size of an exact one. It is built a block at a time in single
    precision, so that no larger matrix is ever held.
    """
    scaled = (features / np.sqrt(COMPACT_UNIT)).astype(np.float32)
    matrix = np.empty((len(features), len(features)), np.int16)
    for first_row in range(0, len(features), _FEATURES_PER_BLOCK):
        rows = slice(first_row, first_row + _FEATURES_PER_BLOCK)
        for first_column in range(0, first_row + 1, _FEATURES_PER_BLOCK):
            columns = slice(first_column, first_column + _FEATURES_PER_BLOCK)
            products = scaled[rows] @ scaled[columns].T
            block = np.rint(products).clip(-_MAX_INT16, _MAX_INT16).astype(np.int16)
            matrix[rows, columns] = block
            matrix[columns, rows] = block.T
    return matrix


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Divide the rows of a matrix of shape (n_rows, width) into blocks that fit in memory."""
    step = max(_MAX_PRODUCTS_PER_BLOCK // width, 1)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def closest(
    features: Floats, targets: Ints, max_found: int, min_correlation: float
) -> Iterator[Ints]:
    """Yield, for each target feature, the indices of the features most correlated with it.

    The features must be normalised. Each result is in ascending order, and has up to `max_found`
    features whose absolute correlation exceeds `min_correlation`. The target counts as one of them.
    """
    single = features.astype(np.float32)
    for block in row_blocks(len(targets), len(features)):
        for strengths in np.abs(single[targets[block]] @ single.T):
            found = np.flatnonzero(strengths > min_correlation)
            if len(found) > max_found:
                strongest = np.argsort(-strengths[found])[:max_found]
                found = np.sort(found[strongest])
            yield found


def one_feature_each(correlations: Floats, first_feature: Ints) -> Floats:
    """Reduce the features' correlation matrix to one with a row and a column for each variable.

    Variable v has the features from `first_feature[v]` up to `first_feature[v + 1]`. Where those
    are several contrasts, they are replaced by the linear combination that has the largest sum of
    squared correlations with all features.
    """
    widths = np.diff(first_feature)
    if (widths == 1).all():
        return correlations
    weights = np.ones(len(correlations))
    for node in np.flatnonzero(widths > 1).tolist():
        own = slice(first_feature[node], first_feature[node + 1])
        _, eigenvectors = np.linalg.eigh(correlations[own] @ correlations[own].T)
        weights[own] = eigenvectors[:, -1]  # that of the largest eigenvalue
    weighted = correlations * weights * weights[:, np.newaxis]
    starts = first_feature[:-1]
    return np.add.reduceat(np.add.reduceat(weighted, starts), starts, axis=1)

"""Variables as columns of a design matrix, and their correlations."""

from collections.abc import Iterator

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.scores.moments import COMPACT_UNIT

_BLOCK = 2048
_PRODUCTS_AT_ONCE = 1 << 23


def normalise(features: np.ndarray) -> Floats:
    """Centre each row and give it length one, in place. Returns the squared lengths before."""
    features -= features.mean(axis=1, keepdims=True)
    squares = np.einsum("ij,ij->i", features, features)
    is_constant = squares <= 1e-20 * features.shape[1]  # in a resample, say
    features /= np.where(is_constant, np.inf, np.sqrt(squares))[:, np.newaxis]
    return np.where(is_constant, 1.0, squares)


def contrasts(codes: Unsigned, n_states: int) -> Floats:
    """Each state but the last against all later ones. They are orthogonal, so their gains add."""
    counts = np.bincount(codes, minlength=n_states)
    later, states = len(codes) - counts.cumsum()[:-1, np.newaxis], np.arange(n_states)
    by_state = (states == states[:-1, np.newaxis]) * later
    by_state -= (states > states[:-1, np.newaxis]) * counts[:-1, np.newaxis]
    return (by_state / len(codes))[:, codes]


def compact_correlations(features: Floats) -> np.ndarray:
    """A quarter of the size, and built a block at a time in single precision."""
    single = (features / np.sqrt(COMPACT_UNIT)).astype(np.float32)
    matrix = np.empty((len(features), len(features)), np.int16)
    for start in range(0, len(features), _BLOCK):
        for other in range(0, start + 1, _BLOCK):
            rows, columns = slice(start, start + _BLOCK), slice(other, other + _BLOCK)
            block = np.rint(single[rows] @ single[columns].T).clip(-32767, 32767).astype(np.int16)
            matrix[rows, columns], matrix[columns, rows] = block, block.T
    return matrix


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """For a matrix of products that is too large to hold."""
    step = max(_PRODUCTS_AT_ONCE // width, 1)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def closest(features: Floats, of: Ints, most: int, least: float) -> Iterator[Ints]:
    """For each of some normalised features, those most correlated with it, itself among them."""
    single = features.astype(np.float32)
    for block in row_blocks(len(of), len(features)):
        for sizes in np.abs(single[of[block]] @ single.T):
            found = np.flatnonzero(sizes > least)
            yield found if len(found) <= most else np.sort(found[np.argsort(-sizes[found])[:most]])


def one_feature_each(correlations: Floats, first_feature: Ints) -> Floats:
    """Return the correlations of one summary of each variable.

    A categorical variable's is the combination of its contrasts that best correlates with others.
    """
    widths = np.diff(first_feature)
    if (widths == 1).all():
        return correlations
    weights = np.ones(len(correlations))
    for node in np.flatnonzero(widths > 1).tolist():
        own = slice(first_feature[node], first_feature[node + 1])
        weights[own] = np.linalg.eigh(correlations[own] @ correlations[own].T)[1][:, -1]
    weighted = correlations * weights * weights[:, np.newaxis]
    starts = first_feature[:-1]
    return np.add.reduceat(np.add.reduceat(weighted, starts), starts, axis=1)

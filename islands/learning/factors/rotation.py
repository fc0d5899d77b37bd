"""Choose directions in the space of the factors, which the likelihood leaves open."""

import numpy as np

from bncore.arrays import Floats

_REWEIGHTINGS = 10
_NEGLIGIBLE_SQUARE = 0.02  # of a loading, in standard deviations of the noise
_VARIMAX_STEPS = 50


def without_narrowest(signals: Floats) -> Floats:
    """Return orthonormal rows that span all directions but the one with the fewest children.

    `signals` has shape (children, factors). A surplus factor turns into the noise of one column,
    on which it has a huge loading. So the loadings are counted, by a logarithm, and not summed.
    """
    lengths = np.square(signals).sum(axis=1)
    basis = np.linalg.eigh(signals.T / (1 + lengths) @ signals)[1].T
    for _ in range(_REWEIGHTINGS):
        squares = _NEGLIGIBLE_SQUARE + (signals @ basis[0]) ** 2
        basis = np.linalg.eigh(signals.T / squares @ signals)[1].T
    return basis[1:]


def varimax(loadings: Floats) -> Floats:
    """Return the rotation that gives each factor a few large loadings (Kaiser 1958).

    Its rows are the new factors, from the strongest down, each with loadings of a positive sum.
    """
    rotation = np.linalg.eigh(loadings.T @ loadings)[1]
    for _ in range(_VARIMAX_STEPS):
        rotated = loadings @ rotation
        gradient = loadings.T @ (rotated**3 - rotated * np.square(rotated).mean(axis=0))
        left, _, right = np.linalg.svd(gradient)
        rotation = left @ right
    rotated = loadings @ rotation
    rotation = rotation * np.where(rotated.sum(axis=0) < 0, -1, 1)
    return rotation.T[np.argsort(-np.square(rotated).sum(axis=0))]

"""First values of the factors, from a convex problem that needs no graph.

Without the factors, the inverse covariance of the columns is a sparse matrix less one of low rank.
A penalised likelihood separates the two (Chandrasekaran, Parrilo and Willsky 2012), and the second
tells each row's factors. In a narrow table the principal components are a poor start instead, since
the graph shapes them as much as the factors do, and structural EM then keeps their errors.
"""

import numpy as np

from bncore.arrays import Floats
from islands.learning.factors.columns import standardised

_MAX_COLUMNS = 150  # the work grows as their cube, and the principal components improve
_ROWS_PER_COLUMN = 3
_PENALTY = 1.5  # in units of what sampling error gives an entry, or an eigenvalue
_STEPS = 80
_RIDGE = 1e-4


def _low_rank_part(covariance: Floats, n_rows: int) -> tuple[Floats, Floats]:
    """Return its eigenvalues and eigenvectors, by ADMM (Ma, Xue and Zou 2013)."""
    identity = np.eye(len(covariance))
    per_entry = _PENALTY / np.sqrt(n_rows) * (1 - identity)
    per_eigenvalue = _PENALTY * np.sqrt(len(covariance) / n_rows)
    sparse = identity
    low_rank = dual = 0 * identity
    sizes = np.zeros(len(covariance))
    for step in range(_STEPS):
        values, vectors = np.linalg.eigh(sparse - low_rank - dual - covariance)
        precision = vectors * (values + np.hypot(values, 2)) / 2 @ vectors.T
        target = precision + low_rank + dual
        sparse = target - target.clip(-per_entry, per_entry)
        values, vectors = np.linalg.eigh(sparse - precision - dual)
        # The penalty shrinks the factors, and a search would then add arcs for what they leave.
        # So in the later steps it is ln(1 + eigenvalue) instead (Fazel, Hindi and Boyd 2003).
        slopes = 1 / (1 + sizes) if 2 * step >= _STEPS else 1
        sizes = (values - per_eigenvalue * slopes).clip(0)
        low_rank = vectors * sizes @ vectors.T
        dual = dual + precision - sparse + low_rank
    return sizes, vectors


def low_rank_factors(values: Floats, most: int) -> tuple[Floats, Floats]:
    """Return the posterior means and variances of up to `most` factors behind some columns.

    `values` has shape (columns, rows). There are no factors if it is too wide for this method.
    """
    n_columns, n_rows = values.shape
    if n_columns > min(_MAX_COLUMNS, n_rows / _ROWS_PER_COLUMN):
        return values[:0], np.zeros(0)
    values = standardised(values)
    covariance = values @ values.T / n_rows + _RIDGE * np.eye(n_columns)
    # In these units, the entries of the inverse are partial correlations.
    scales = np.sqrt(np.linalg.inv(covariance).diagonal())
    sizes, vectors = _low_rank_part(covariance * np.outer(scales, scales), n_rows)
    kept = np.flatnonzero(sizes)[::-1][:most]
    signals = (vectors[:, kept] * np.sqrt(sizes[kept])).T * scales @ values
    strengths, directions = np.linalg.eigh(signals @ signals.T / n_rows)
    variances = 1 / (1 + strengths)
    return (directions * np.sqrt(variances)).T @ signals, variances

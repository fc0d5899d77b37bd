"""Fit lines and effects by least squares, in double precision."""

import math
from collections.abc import Sequence

import numpy as np

from bncore.arrays import Floats
from bncore.scores.moments import EXACT_FIT
from islands.model.families.terms import Effects, Line, Predictor

_ROWS_AT_ONCE = 20_000
# Residuals show the noise well enough from this many degrees of freedom, and this many for each
# coefficient.
_ENOUGH_FREEDOM = 5
_ENOUGH_FREEDOM_PER_COEFFICIENT = 2


def least_squares(
    own: Floats,
    terms: Sequence[Effects | Line],
    columns: dict[int, np.ndarray],
    prior_variance: float,
) -> tuple[Predictor, float]:
    """Return the maximum-likelihood mean and standard deviation, with a prior if the rows are few.

    A few rows are fitted almost exactly, whatever the noise. The prior is worth up to one row, and
    says that the parents have no effect and that the noise has the given variance.
    """
    products = np.zeros(())
    for start in range(0, max(len(own), 1), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        part = {member: column[rows] for member, column in columns.items()}
        stacked = np.vstack((np.ones_like(own[rows]), *(t.design(part) for t in terms), own[rows]))
        products = products + stacked @ stacked.T
    gram = products[:-1, :-1]
    coefficients, _, rank, _ = np.linalg.lstsq(gram, products[:-1, -1:], rcond=1e-13)
    enough = max(_ENOUGH_FREEDOM, _ENOUGH_FREEDOM_PER_COEFFICIENT * int(rank))
    prior_rows = max(1 - (len(own) - int(rank)) / enough, 0.0) ** 2
    if prior_rows:
        ridge = np.diag(prior_rows * (np.arange(len(gram)) > 0))
        coefficients = np.linalg.lstsq(gram + ridge, products[:-1, -1:], rcond=1e-13)[0]
    ends = np.cumsum([1, *(term.n_coefficients for term in terms)])
    constant, *parts = np.split(coefficients.astype(float), ends[:-1])
    predictor = Predictor(constant[0], list(terms), parts)
    squares = prior_rows * prior_variance + float(np.sum((own - predictor(columns)[:, 0]) ** 2))
    variance = squares / (len(own) + prior_rows * (1 - int(rank)))
    return predictor, math.sqrt(max(variance, EXACT_FIT))

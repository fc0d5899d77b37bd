"""Convert between standard normal scores, probabilities and a continuous family's values."""

from functools import cache
from statistics import NormalDist

import numpy as np

from bncore.arrays import Floats
from islands.models.families import Continuous
from islands.models.terms import Columns

_REACH = 8.0  # beyond this score, a probability cannot be told from 0 or 1
_BISECTIONS = 30


@cache
def _cdf_table() -> tuple[Floats, Floats]:
    scores = np.linspace(-_REACH, _REACH, 4097)
    return scores, np.array(list(map(NormalDist().cdf, scores)))


def normal_cdf(scores: Floats) -> Floats:
    """Return the standard normal distribution function, to within 1e-6."""
    grid, probabilities = _cdf_table()
    places = (scores.clip(-_REACH, _REACH) + _REACH) * ((len(grid) - 1) / (2 * _REACH))
    below = np.minimum(places.astype(np.intp), len(grid) - 2)
    low = probabilities[below]
    return low + (places - below) * (probabilities[below + 1] - low)


def normal_quantile(probabilities: Floats) -> Floats:
    """Return the inverse of `normal_cdf`."""
    grid, table = _cdf_table()
    return np.interp(probabilities, table, grid)


def normal_scores_of(
    family: Continuous, own: Floats, columns: Columns, rng: np.random.Generator
) -> Floats:
    """Return the normal scores at which the family's quantiles equal the values `own`.

    If a value has positive probability, as a count does, a whole interval of scores gives it.
    Bisection finds the ends of that interval, and a score is drawn from within it.
    """
    if form := family.linear_gaussian(()):
        return (form.transform.standardise(own) - form.mean(columns)) / form.deviation
    ends = []
    for is_before in (np.less, np.less_equal):
        scores = np.zeros(len(own))
        for step in _REACH / 2.0 ** np.arange(1, _BISECTIONS + 1):
            scores += np.where(is_before(family.quantile(scores, columns), own), step, -step)
        ends.append(normal_cdf(scores))
    return normal_quantile(ends[0] + rng.random(len(own)) * (ends[1] - ends[0]))

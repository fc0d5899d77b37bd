"""Choose the values of a continuous cause between which its effect is measured."""

import numpy as np

from bncore.arrays import Floats


def quantile_values(column: Floats, probabilities: tuple[float, ...]) -> Floats:
    """Return the distinct values of a column that lie at some of its quantiles."""
    return np.unique(np.quantile(column, probabilities, method="inverted_cdf"))


def usual_levels(column: Floats) -> tuple[float, float]:
    """Return a column's quartiles, or if they are tied, that value and the median of the rest."""
    levels = quantile_values(column, (0.25, 0.75))
    if len(levels) == 1 and len(rest := column[column != levels[0]]):
        levels = np.union1d(levels, quantile_values(rest, (0.5,)))
    return float(levels[0]), float(levels[-1])

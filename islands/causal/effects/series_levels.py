"""Covariates that stand for whatever is the same throughout each series of a panel."""

from collections.abc import Callable

import numpy as np

from bncore.arrays import Floats, Ints
from islands.causal.regression.design import Predictors
from islands.causal.regression.stack import indicators


def _means(values: Floats, total: Callable[[Floats], np.ndarray]) -> Floats:
    """Return the ratio of two totals: that of the values that are not NaN, and their number."""
    counts = total(1.0 - np.isnan(values))
    return total(np.nan_to_num(values)) / np.where(counts, counts, np.nan)


def series_means(predictors: Predictors, series: Ints) -> list[Floats]:
    """Return the series' means of the cause, and of each numeric or binary covariate.

    With these held fixed a linear regression is one with fixed effects (Mundlak 1978).
    """
    values, arity, _ = predictors
    columns = [*values[arity <= 2], *(indicators(values[0], arity[0]) if arity[0] > 2 else ())]
    return [_means(own, lambda terms: np.bincount(series, terms)[series]) for own in columns]


def means_so_far(values: Floats, series: Ints) -> Floats:
    """Return the mean up to and with each row, within runs of rows that have the same series."""
    is_first = np.diff(series, prepend=series[0] - 1) != 0
    firsts = np.flatnonzero(is_first)[is_first.cumsum() - 1]
    return _means(values, lambda own: own.cumsum() - (own.cumsum() - own)[firsts])

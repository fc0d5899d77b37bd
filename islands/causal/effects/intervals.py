"""An estimate with each row's influence on it, and the interval that follows."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.model.normal import normal_quantile

_LEVEL = 0.95
_TEST = 0.01  # the chance of taking independent rows for dependent


class Estimate(NamedTuple):
    """An estimate for each output, whose error is about the sum of the rows' influences."""

    value: Floats  # (outputs,)
    influence: Floats  # (outputs, rows)


class Interval(NamedTuple):
    """An estimate and its 95% interval, each with an entry for each output."""

    estimate: Floats
    low: Floats
    high: Floats


def cluster_sums(influence: Floats, clusters: Ints | None) -> Floats:
    """Return the influence of each independent unit."""
    if clusters is None:
        return influence
    numbers = np.unique(clusters, return_inverse=True)[1]
    return np.array([np.bincount(numbers, own) for own in influence])


def critical_values(sums: Floats) -> Floats:
    """Return the multiple of the root of the summed squares that is half of each interval.

    This is Student's t with Satterthwaite's degrees of freedom, which are few where a few units
    make up most of the variance.
    """
    from scipy.special import stdtrit

    n_units = sums.shape[1]
    squares = np.square(sums / np.abs(sums).max(axis=1, keepdims=True).clip(np.finfo(float).tiny))
    with np.errstate(divide="ignore", invalid="ignore"):
        freedom = 2 * squares.sum(axis=1) ** 2 / (n_units * squares.var(axis=1))
    freedom = np.fmin(freedom, max(n_units - 1, 1))
    return stdtrit(freedom, (1 + _LEVEL) / 2) * np.sqrt(n_units / max(n_units - 1, 1))


def interval_of(estimate: Estimate, clusters: Ints | None) -> Interval:
    """Return the estimate with its cluster-robust interval.

    Where the influences are skewed, a sample that lacks the long tail has both a biased estimate
    and a small standard error. So that side is lengthened by the first term of the Edgeworth
    expansion of a t statistic (Hall 1992).
    """
    sums = cluster_sums(estimate.influence, clusters)
    error = np.linalg.norm(sums, axis=1)
    skewness = np.sum((sums / np.where(error, error, 1)[:, np.newaxis]) ** 3, axis=1)
    shift = skewness * (2 * normal_quantile(np.array((1 + _LEVEL) / 2)) ** 2 + 1) / 6
    value, critical = estimate.value, critical_values(sums)
    low, high = shift.clip(max=0) - critical, shift.clip(min=0) + critical
    return Interval(value, value + low * error, value + high * error)


def are_dependent(estimate: Estimate, stretches: Ints) -> bool:
    """Return whether the influences vary more between stretches than those of independent rows."""
    from scipy.special import chdtri

    sums = cluster_sums(estimate.influence, stretches)
    freedom = sums.shape[1]
    independent = np.square(estimate.influence).sum(axis=1)
    return bool(
        (np.square(sums).sum(axis=1) > independent * chdtri(freedom, _TEST) / freedom).any()
    )


def group_means(values: Floats, groups: Ints, weights: Floats) -> Floats:
    """Return the weighted mean in each row's group, for values of shape (columns, rows)."""
    totals = np.bincount(groups, weights)
    sums = np.array([np.bincount(groups, weights * own) for own in values])
    return (sums / np.where(totals, totals, 1))[:, groups]


def weighted_mean(values: Floats, weights: Floats) -> Estimate:
    """Return the weighted mean of each output's values."""
    shares = weights / weights.sum()
    mean = values @ shares
    return Estimate(mean, (values - mean[:, np.newaxis]) * shares)


def regression(design: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Fit weighted least squares to a design of shape (columns, rows).

    Return the coefficients as (outputs, columns), what each row's target contributes to each of
    them as (columns, rows), and the residuals that each row would have if it were left out.
    """
    weighted = design * weights
    gains = np.linalg.pinv(weighted @ design.T, 1e-12, hermitian=True) @ weighted
    coefficients = targets @ gains.T
    leverage = np.einsum("ij,ij->j", design, gains)
    return coefficients, gains, (targets - coefficients @ design) / (1 - leverage).clip(0.1)

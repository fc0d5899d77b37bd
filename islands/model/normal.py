"""The standard normal distribution, precise far into its tails.

SciPy is imported on first use, since most ranks of a job never need it.
"""

import math

import numpy as np

from bncore.arrays import Floats

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


def normal_cdf(scores: Floats) -> Floats:
    """Return the probability below each score."""
    from scipy.special import ndtr

    return ndtr(scores)


def normal_quantile(probabilities: Floats) -> Floats:
    """Return the score below which each probability lies. It is infinite at 0 and at 1."""
    from scipy.special import ndtri

    return ndtri(probabilities)


def log_normal_density(scores: Floats) -> Floats:
    """Return the log density at each score."""
    return -scores * scores / 2 - LOG_ROOT_TWO_PI


def log_normal_between(low: Floats, high: Floats) -> Floats:
    """Return the log probability of each interval of scores."""
    from scipy.special import log_ndtr

    is_upper = low + high > 0  # such an interval is mirrored into the lower tail, which is precise
    outer = log_ndtr(np.where(is_upper, -high, low))
    inner = log_ndtr(np.where(is_upper, -low, high))
    with np.errstate(divide="ignore", invalid="ignore"):
        return inner + np.log(-np.expm1(outer - inner))


def lower_tail_score(scores: Floats, log_share: Floats) -> Floats:
    """Return the scores below which lies 1 / share times as much as below the given ones."""
    from scipy.special import log_ndtr, ndtri_exp

    return ndtri_exp(np.minimum(log_ndtr(scores) - log_share, 0.0))


def scores_between(scores: Floats, low: Floats, high: Floats) -> Floats:
    """Return the quantiles, at these scores, of a normal that is truncated to an interval."""
    from scipy.special import log_ndtr, ndtri_exp

    log_mass = log_normal_between(low, high)
    # Each half is worked out from its own tail, where probabilities are precise.
    lower = ndtri_exp(np.logaddexp(log_ndtr(low), log_ndtr(scores) + log_mass))
    upper = -ndtri_exp(np.logaddexp(log_ndtr(-high), log_ndtr(-scores) + log_mass))
    return np.where(lower < 0, lower, upper)


def even_scores(number: int) -> Floats:
    """Return the scores at the middles of so many intervals of equal probability."""
    return normal_quantile((np.arange(number) + 0.5) / number)


def normal_moments_between(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the variance of a standard normal within each finite interval."""
    with np.errstate(all="ignore"):
        logs = log_normal_between(low, high)
        at_low, at_high = (np.exp(log_normal_density(end) - logs) for end in (low, high))
        means = at_low - at_high
        variances = 1 + low * at_low - high * at_high - means**2
    is_wide = (high - low > 1e-4) & np.isfinite(variances)  # else the differences are all rounding
    return np.where(is_wide, means, (low + high) / 2), np.where(is_wide, variances.clip(0), 0.0)

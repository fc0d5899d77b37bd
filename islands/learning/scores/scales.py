"""A continuous column on each of the scales that its family may take."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from bncore.scores.regression.family_rows import NORMAL_SCORES, PREFERRED, UNTRANSFORMED
from islands.data.schema.transform import Profile, Transform
from islands.model.families.normal_scores import KNOT_PRICE
from islands.model.families.support import interval
from islands.model.normal import log_normal_between, log_normal_density, normal_moments_between

_FURTHEST = 1e6  # standard deviations, whose fourth power single precision still holds
_FAR_STAND_IN = 3.0


class OnScale(NamedTuple):
    values: Floats
    log_slopes: Floats  # turn a density of these values into one of the column's own


def scales_of(profile: Profile) -> list[int]:
    """Return the scales that differ for a column. An ordered category has only normal scores."""
    scales = [PREFERRED]
    if profile.untransformed:
        scales.append(UNTRANSFORMED)
    if profile.normal_scores and not profile.is_ordinal:
        scales.append(NORMAL_SCORES)
    return scales


def _interval_scores(transform: Transform, profile: Profile, values: Floats) -> Floats:
    assert profile.normal_scores
    ends = np.array(interval(values, profile.resolution, transform))
    return profile.normal_scores(transform.standardise(ends))


def as_normal_scores(transform: Transform, profile: Profile, values: Floats) -> OnScale:
    """Map a column to normal scores.

    A rounded value gets the mean score of its interval, and the slope with which a standard normal
    density gives that interval its probability.
    """
    assert profile.normal_scores
    standardised = transform.standardise(values)
    scores = profile.normal_scores(standardised)
    log_slopes = transform.log_slope(standardised) + profile.normal_scores.log_slope(standardised)
    if profile.resolution:
        distinct, places = np.unique(values, return_inverse=True)
        low, high = _interval_scores(transform, profile, distinct)
        means = normal_moments_between(low, high)[0]
        slopes = (
            log_normal_between(low, high) - np.log(profile.resolution) - log_normal_density(means)
        )
        is_interval = ((high - low > 1e-6) & ~profile.is_far(distinct))[places]
        scores = np.where(is_interval, means[places], scores)
        log_slopes = np.where(is_interval, slopes[places], log_slopes)
    return OnScale(scores, log_slopes)


def on_scale(transform: Transform, profile: Profile, values: Floats, scale: int) -> OnScale:
    """Return a column on one of its `scales_of`."""
    with np.errstate(over="ignore"):
        if scale == NORMAL_SCORES or profile.is_ordinal:
            standardised, log_slopes = as_normal_scores(transform, profile, values)
        else:
            own = profile.untransformed if scale == UNTRANSFORMED else transform
            assert own
            standardised = own.standardise(values).clip(-_FURTHEST, _FURTHEST)
            log_slopes = own.log_slope(standardised)
    return OnScale(standardised.clip(-_FURTHEST, _FURTHEST), log_slopes)


def for_correlations(transform: Transform, profile: Profile, values: Floats) -> OnScale:
    """Return a column on its preferred scale, with no value so far out as to hide a correlation."""
    found = on_scale(transform, profile, profile.held(values), PREFERRED)
    if profile.has_fences:
        is_far = profile.is_far(values)
        found.values[is_far] = found.values[is_far].clip(-_FAR_STAND_IN, _FAR_STAND_IN)
    return found


def fences_on(transform: Transform, profile: Profile, scale: int) -> Floats:
    """Return a column's two fences on one of its scales."""
    fences = np.array(profile.fences)
    is_there = np.isfinite(fences)
    fences[is_there] = on_scale(transform, profile, fences[is_there], scale).values
    return fences


def rounding_on(transform: Transform, profile: Profile, values: Floats, scale: int) -> float:
    """Return the step between recorded values, below which a fit must not see a shape.

    A curved scale stretches the steps unevenly. This is the one at which a tie stands out most.
    """
    if not (profile.resolution and len(values)):
        return 0.0
    distinct, counts = np.unique(profile.held(values), return_counts=True)
    own = profile.untransformed if scale == UNTRANSFORMED else transform
    assert own
    ends = own.standardise(np.array(interval(distinct, profile.resolution, own)))
    if profile.normal_scores and (scale == NORMAL_SCORES or profile.is_ordinal):
        ends = profile.normal_scores(ends).clip(-_FAR_STAND_IN, _FAR_STAND_IN)
    steps = ends[1] - ends[0]
    return float(steps[np.argmax(steps * counts)])


def coarseness_of(transform: Transform, profile: Profile, values: Floats) -> float:
    """Return the rows times the square of their median step, which is 0 where a row is untied."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return 0.0
    steps = np.gradient(on_scale(transform, profile, distinct, PREFERRED).values) * (counts > 1)
    return len(values) * float(np.median(steps.repeat(counts))) ** 2


def price_of(profile: Profile, scale: int) -> float:
    """Return what a scale pays for its knots, beyond the two that any normal density has."""
    if scale != NORMAL_SCORES or not profile.normal_scores:
        return 0.0
    return KNOT_PRICE * (len(profile.normal_scores.x) - 2)

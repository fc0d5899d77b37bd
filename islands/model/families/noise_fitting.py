"""Complete a regression, whose location and spread are fitted, with the shape of its noise."""

from functools import cache

import numpy as np

from bncore.arrays import Floats
from islands.model.families.family import Continuous
from islands.model.families.monotone import MonotoneMap, simplest_map
from islands.model.families.terms import Columns
from islands.model.normal import normal_cdf, normal_quantile

_MAX_CANDIDATES = 600  # for knots
_NOISE_STANDARD_ERRORS = 2.0  # by which the noise's distribution function may miss its residuals'
# The largest Kolmogorov distance from the column, in a long table and in units of 1 / √rows.
_MAX_DISTANCE = 0.012
_MAX_DISTANCE_PER_ROOT = 0.5
_MAX_PLAIN_DISTANCE = 0.03
_LILLIEFORS_BOUND = 0.85  # times 1 / √rows; normal residuals exceed it about 7 times in 100
_HEAVY_TAIL = 10.0  # the largest value, in means
_EXACT_TOP_KNOTS = 3
_DRAWS = 8192


def _thinned(scores: Floats) -> np.ndarray:
    """Return the places of some ascending normal scores that are about evenly spaced."""
    targets = np.linspace(scores[0], scores[-1], _MAX_CANDIDATES)
    return np.unique(np.searchsorted(scores, targets).clip(max=len(scores) - 1))


def fit_noise_scores(noise: Floats) -> MonotoneMap | None:
    """Estimate the map from the noise to normal scores, by its empirical distribution."""
    values, counts = np.unique(noise.round(9), return_counts=True)
    if len(values) < 3:
        return None
    levels = (counts.cumsum() - counts / 2) / len(noise)
    kept = _thinned(normal_quantile(levels))
    values = values[kept]
    levels = levels[kept]
    scores = normal_quantile(levels)
    # A tail goes on as it has run since its last tenth, which a single gap cannot upset.
    inner = np.searchsorted(levels, [0.1, 0.9]).clip(1, len(levels) - 2)
    end_slopes = (scores[[0, -1]] - scores[inner]) / (values[[0, -1]] - values[inner])
    tolerance = _NOISE_STANDARD_ERRORS * np.sqrt(levels * (1 - levels) / len(noise))
    # The few rows at each end decide the mean, where the tails are heavy.
    ends = [place for place in (0, 1, 3) if place < inner[0] or place == 0]
    ends += [len(levels) - 1 - p for p in (0, 1, 3) if len(levels) - 1 - p > inner[1] or p == 0]
    return simplest_map(
        MonotoneMap(values, scores, end_slopes),
        lambda mapped: np.abs(normal_cdf(mapped) - levels) / tolerance,
        ends,
    )


@cache
def _shuffled_scores() -> Floats:
    """Return normal scores in an order that covers them evenly, by the golden ratio."""
    return normal_quantile((0.5 / _DRAWS + np.arange(_DRAWS) * (np.sqrt(5) - 1) / 2) % 1)


def fit_calibration(family: Continuous, values: Floats, columns: Columns) -> MonotoneMap | None:
    """Return the map under which the family, over these rows, gives the column's distribution."""
    n_rows = len(values)
    rows = np.arange(_DRAWS) * n_rows // _DRAWS
    equation = family.equation
    assert equation
    location = np.broadcast_to(equation.location(columns)[:, 0], n_rows)[rows]
    spread = np.broadcast_to(equation.spread(columns), n_rows)[rows]
    latent = np.sort(location + spread * equation.noise(_shuffled_scores()))
    latent_levels = (np.arange(_DRAWS) + 0.5) / _DRAWS
    distinct = np.unique(values)
    low, high = family.interval(distinct)
    midpoints = distinct[:-1] / 2 + distinct[1:] / 2
    low[1:] = np.maximum(low[1:], midpoints)
    high[:-1] = np.minimum(high[:-1], midpoints)
    standardised, first = np.unique(
        family.transform.standardise(np.concatenate((low, high))).round(9), return_index=True
    )
    n_below = np.searchsorted(np.sort(values), np.concatenate((low, high))[first])
    # One further row is spread over all the intervals, so that none is impossible.
    levels = (n_below + np.arange(1, len(first) + 1) / (len(first) + 1)) / (n_rows + 1)
    targets = np.interp(levels, latent_levels, latent)
    # Candidates for knots are evenly spaced in normal scores, with both ends of each large jump.
    is_jump = np.diff(np.floor(100 * normal_quantile(levels))) > 0
    kept = np.flatnonzero(np.append(is_jump, True) | np.append(True, is_jump))
    kept = kept[np.diff(targets[kept], prepend=-np.inf) > 0]
    # A tail holds few rows but much of the mean, so there the tolerance is relative.
    tails = np.minimum(levels, 1 - levels)[kept]
    in_tails = (
        _NOISE_STANDARD_ERRORS * np.sqrt(tails / n_rows) + tails / 10 + 2 / min(n_rows, _DRAWS)
    )
    tolerance = np.minimum(max(_MAX_DISTANCE, _MAX_DISTANCE_PER_ROOT / np.sqrt(n_rows)), in_tails)
    # After a logarithm, the largest few values can hold most of the mean.
    has_heavy_tail = values.max() > _HEAVY_TAIL * np.abs(values).mean()
    required = range(len(kept))[-_EXACT_TOP_KNOTS:] if has_heavy_tail else ()
    return simplest_map(
        MonotoneMap(standardised[kept], targets[kept], np.ones(2)),
        lambda mapped: np.abs(np.interp(mapped, latent, latent_levels) - levels[kept]) / tolerance,
        required,
    )


def is_near_normal(noise: Floats) -> bool:
    """Return whether the Kolmogorov distance of some noise is small, or no more than chance."""
    levels = (np.arange(len(noise)) + 0.5) / len(noise)
    distance = np.abs(normal_cdf(np.sort(noise)) - levels).max()
    return bool(distance < max(_MAX_PLAIN_DISTANCE, _LILLIEFORS_BOUND / np.sqrt(len(noise))))

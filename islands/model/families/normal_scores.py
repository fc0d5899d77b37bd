"""Estimate a distribution as a map to standard normal scores, from the ranks of a sample.

The map is straight between knots, at which it has the sample's own normal scores. Each stretch is
split where that gains most likelihood, for as long as a knot gains more than its price.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.monotone import MonotoneMap
from islands.model.normal import normal_cdf, normal_quantile

# In nats: about what the best of many places for a knot gains by chance.
KNOT_PRICE = 3.0
_CANDIDATES_PER_UNIT = 100  # of the normal scores


def _split_gains(through: MonotoneMap, levels: Floats, knots: Ints) -> tuple[Floats, Ints]:
    """Return each point's gain in log-likelihood for a row, were it a knot too, and its stretch."""
    stretches = np.searchsorted(knots, np.arange(len(levels)), "right").clip(1, len(knots) - 1)
    first, last = knots[stretches - 1], knots[stretches]
    fitted = normal_cdf(np.interp(through.x, through.x[knots], through.y[knots]))
    gains = np.zeros(len(levels))
    for end in (first, last):
        share = np.abs(levels - levels[end]) + 1e-300
        gains += share * np.log(share / (np.abs(fitted - levels[end]) + 1e-18))
    gains[knots] = 0.0
    return gains, stretches


def fit_normal_scores(ordered: Floats, edges: Floats | None = None) -> MonotoneMap | None:
    """Return the map for some ascending values, or None if they hardly differ.

    If the values are rounded, the knots lie among the `edges` of the intervals that they stand for.
    """
    n_rows = len(ordered)
    points = np.unique(ordered if edges is None else edges)
    points = points[np.diff(points, prepend=-np.inf) > 1e-9]
    if len(points) < 3:
        return None
    ranks = (np.searchsorted(ordered, points) + np.searchsorted(ordered, points, "right")) / 2
    levels = ranks / n_rows
    if edges is not None:  # one further row is spread over all intervals, so none is impossible
        levels = (ranks + np.arange(1, len(points) + 1) / (len(points) + 1)) / (n_rows + 1)
    scores = normal_quantile(levels)
    # The candidates are evenly spaced in normal scores, with both ends of each larger jump.
    is_jump = np.diff(np.floor(_CANDIDATES_PER_UNIT * scores)) > 0
    is_kept = np.append(is_jump, True) | np.append(True, is_jump)
    points, levels, scores = points[is_kept], levels[is_kept], scores[is_kept]
    # A tail goes on as it has run since its last tenth, which a single gap cannot upset.
    inner = np.searchsorted(levels, [0.1, 0.9]).clip(1, len(levels) - 2)
    end_slopes = (scores[[0, -1]] - scores[inner]) / (points[[0, -1]] - points[inner])
    through = MonotoneMap(points, scores, end_slopes)
    knots = np.unique([0, *inner, len(points) - 1])
    while True:
        gains, stretches = _split_gains(through, levels, knots)
        by_gain = np.argsort(-gains, kind="stable")
        best = by_gain[np.unique(stretches[by_gain], return_index=True)[1]]
        best = best[n_rows * gains[best] > KNOT_PRICE]
        if not len(best):
            return MonotoneMap(points[knots], scores[knots], end_slopes)
        knots = np.union1d(knots, best)

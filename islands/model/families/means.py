"""Move a regression's location until its means are those of the rows.

The likelihood is governed by the bulk of the rows, and a mean by their tail. So where the noise is
not normal, a parent that lengthens a tail gets too small an effect on the mean. The location is
therefore refitted by quasi-likelihood (Wedderburn 1974), which asks only that the rows' departures
from their fitted means be unrelated to each term.

A value counts up to √N typical distances from its median, and the fitted mean is cut off alike.
That bounds the pull of a gross error, and still gives the mean as the rows grow (Catoni 2012).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.model.families.coefficients import fisher_errors
from islands.model.families.terms import ColumnDict, Effects, Line, Predictor, Spline, Term
from islands.model.normal import log_normal_density

_SCORES = np.linspace(-5, 5, 201)
_MIDDLE = np.searchsorted(_SCORES, [-1.001, -0.001, 0.999])  # the median, and a deviation each way
_N_LOCATIONS = 81
_N_SPREADS = 7
_MARGIN = 1.0  # by which a location may move, in standard deviations of the variable
_MAX_STEPS = 6
_CONVERGED = 0.01  # a χ² statistic

# Gives the values at some locations, spreads and normal scores, which broadcast.
Quantiles = Callable[[Floats, Floats, Floats], Floats]


class Working(NamedTuple):
    """The rows' departures from their means, as errors of the location."""

    residuals: Floats
    information: Floats  # their precisions


class MeanTable:
    """The mean, its slope and the variance of a family, over a grid of locations and spreads."""

    def __init__(
        self, quantiles: Quantiles, locations: Floats, spreads: Floats, resolution: float
    ) -> None:
        """Cover the rows, which have these locations and spreads."""
        even = np.linspace(locations.min() - _MARGIN, locations.max() + _MARGIN, _N_LOCATIONS)
        self._locations = even
        logs = np.log(spreads)
        grid = np.linspace(logs.min(), logs.max(), _N_SPREADS if np.ptp(logs) else 1)
        self._spread_places = np.interp(logs, grid, np.arange(len(grid)))
        with np.errstate(over="ignore"):
            values = quantiles(
                even[:, np.newaxis], np.exp(grid)[:, np.newaxis, np.newaxis], _SCORES
            )
        below, median, above = np.moveaxis(values[..., _MIDDLE], -1, 0)
        self._unit = float(np.median(above - below)) + resolution or 1.0  # squares might overflow
        reach = math.sqrt(len(locations)) * ((above - below) / 2 + resolution)
        low, high = median - reach, median + reach
        values = values.clip(low[..., np.newaxis], high[..., np.newaxis]) / self._unit
        weights = np.exp(log_normal_density(_SCORES))
        weights /= weights.sum()
        means = values @ weights
        variances = (values - means[..., np.newaxis]) ** 2 @ weights
        slopes = np.gradient(means, even, axis=1)
        self._table = np.array([low / self._unit, high / self._unit, means, slopes, variances])

    def working(self, own: Floats, locations: Floats) -> Working:
        """Return the rows' working residuals, now that they have these locations."""
        from scipy.ndimage import map_coordinates

        places = self._spread_places, np.interp(locations, self._locations, np.arange(_N_LOCATIONS))
        low, high, means, slopes, variances = (
            map_coordinates(table, places, order=1, mode="nearest") for table in self._table
        )
        slopes = np.maximum(slopes, 1e-12)
        residuals = ((own / self._unit).clip(low, high) - means) / slopes
        return Working(residuals, slopes**2 / np.maximum(variances, 1e-12))


def _solved(
    start: Predictor, free: Predictor, table: MeanTable, own: Floats, columns: ColumnDict
) -> tuple[Predictor, float]:
    """Return what the `free` terms must add to `start`, and the χ² statistic of its misfit."""
    locations = np.broadcast_to(start(columns)[:, 0], len(own))
    working = table.working(own, locations)
    blocks = fisher_errors(free, columns, working.information)
    added = Predictor(np.zeros(1), [], [])
    statistics = []
    for _ in range(_MAX_STEPS):
        statistics.append(0.0)
        for errors in blocks:
            gradient = errors.basis.weighted_sums(columns, working.residuals * working.information)
            whitened = errors.root.T @ gradient
            statistics[-1] += float(whitened @ whitened)
            change = (errors.root @ whitened).clip(-_MARGIN / 2, _MARGIN / 2)
            step = errors.as_predictor(change[:, np.newaxis])
            added += step
            locations = locations + step(columns)[:, 0]
            working = table.working(own, locations)
        if statistics[-1] < _CONVERGED:
            break
    return added, statistics[0]


def _in_terms_of(predictor: Predictor, added: Predictor, share: float) -> Predictor:
    """Return a share of what is `added`, with each coarse spline as the predictor's own."""
    splines = {term.parents[0]: term for term in predictor.terms if isinstance(term, Spline)}
    result = Predictor(share * added.constant, [], [])
    for term, coefficients in zip(added.terms, added.coefficients, strict=True):
        if isinstance(term, Spline):
            own = splines[term.parents[0]]
            result.add(own, share * np.interp(own.knots, term.knots, coefficients[:, 0])[:, None])
        else:
            result.add(term, share * coefficients)
    return result


def with_rows_means(
    predictor: Predictor, table: MeanTable, own: Floats, columns: ColumnDict
) -> Predictor:
    """Return the location with which the means are the rows'.

    Each state of a categorical parent gets its rows' mean. Slopes and curves are better known from
    the likelihood if the model is right, so they move by the share 1 - 2k / χ² for k coefficients,
    which is nothing where their misfit is chance and nearly all where it is not (Breiman 1995).
    """
    curved = {term.parents[0] for term in predictor.terms if isinstance(term, Spline)}
    groups: list[Term] = [term for term in predictor.terms if isinstance(term, Effects)]
    slopes: list[Term] = [
        term
        for term in predictor.terms
        if isinstance(term, Spline) or (isinstance(term, Line) and term.parents[0] not in curved)
    ]
    of_groups = Predictor(np.zeros(1), groups, [])
    predictor += _solved(predictor, of_groups, table, own, columns)[0]
    if not slopes:
        return predictor
    added, statistic = _solved(
        predictor, Predictor(np.zeros(1), groups + slopes, []), table, own, columns
    )
    n_slopes = sum(max(term.coarsened(columns).n_coefficients - 1, 1) for term in slopes)
    if statistic <= 2 * n_slopes:
        return predictor
    predictor += _in_terms_of(predictor, added, 1 - 2 * n_slopes / statistic)
    return predictor + _solved(predictor, of_groups, table, own, columns)[0]

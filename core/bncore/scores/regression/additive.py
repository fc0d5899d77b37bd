"""The location-scale additive model of a continuous child:

    child = mean(parents) + spread(parents) * noise

It is fitted at rising levels of flexibility. Each goes on from the last, and the best counts:

    LINES     least squares, with a line for each continuous parent and effects for the others
    SPLINES   each continuous parent may add a spline
    SPREAD    the logarithm of the spread is a second additive predictor
    WEIGHTED  the mean is fitted again, with less weight where the spread or the noise is large

At each level the noise is normal or has an estimated density, whichever scores better.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Singles
from bncore.float_simd import (
    WIDTH,
    accumulate,
    aligned_zeros,
    exp,
    filled,
    load,
    log,
    maximum,
    store,
    total,
)
from bncore.jit import inlined, routine
from bncore.scores.regression.backfitting import (
    TINY,
    AdditiveTerms,
    Workspace,
    backfit,
    clear,
    new_additive_terms,
    new_workspace,
    total_penalty,
    weigh_lines,
    weigh_splines,
)
from bncore.scores.regression.family_rows import FamilyRows
from bncore.scores.regression.noise import (
    Histogram,
    new_histogram,
    noise_likelihood,
    residual_moments,
)
from bncore.scores.regression.splines import SplinePriors, dot, spline_priors

LINES, SPLINES, SPREAD, WEIGHTED = range(4)

# Rounding gives a column steps, skew and a floor, which say nothing of its parents but would decide
# the directions between counts. So each departure from the plain form pays this many nats for each
# row, times the squared step between recorded values, in standard deviations of the child.
COARSENESS_PENALTY = 1.0
_COARSENESS_PENALTY_OF_SPLINES = 0.4

_MAX_SWEEPS = 12
_TOLERANCE = 0.5  # nats
# The size of a residual r is ln(r² + (offset · mean |r|)²) / 2, lest those near 0 dominate.
_SIZE_OFFSET = 0.35
_SIZE_TO_SPREAD = 1.4  # the offset flattens a change of ln(spread) by about this factor
_NARROWEST_SPREAD = 0.4  # in steps between recorded values; a normal density is then 1 at most
_HEAVY_TAILS = 1.0  # an excess kurtosis from which large residuals get less weight
_DOWNWEIGHTING = 0.2  # as under Student's t with about 5 degrees of freedom


class AdditiveFit(NamedTuple):
    """Scratch space, which holds the last fit."""

    mean: AdditiveTerms
    spread: AdditiveTerms
    residuals: Singles  # (slots,) before a fit, the child's values
    log_spread: Singles
    noise: Singles  # the residuals divided by the spread
    sizes: Singles  # the working residuals of the spread
    weights: Singles  # those with which the mean was last fitted
    space: Workspace
    histogram: Histogram


class LevelFit(NamedTuple):
    """The fit at one level. Its score has not yet paid for the lines or the mean's effects."""

    score: float
    level: int
    has_free_noise: bool


def _mean_priors() -> SplinePriors:
    """Beside a line, the first term is about a cubic and the second a parabola."""
    roughness = np.array([0.0, 0, 1, 2, 3, 4, 5, 6])
    return spline_priors(roughness, np.array([0.1, 0.4, 0.7]), choice_penalty=1.0)


def _spread_priors() -> SplinePriors:
    """The spread also picks up whatever the mean has missed, so it needs clearer evidence."""
    return spline_priors(np.arange(4.0), np.array([0.05, 0.5]), choice_penalty=6.0)


def new_additive_fit(rows: FamilyRows, n_effects: int, penalty_factor: float) -> AdditiveFit:
    residuals, log_spread, noise, sizes, weights = aligned_zeros(5, len(rows.source))
    return AdditiveFit(
        new_additive_terms(
            rows, n_effects, _mean_priors(), is_mean=True, penalty_factor=penalty_factor
        ),
        new_additive_terms(
            rows, n_effects, _spread_priors(), is_mean=False, penalty_factor=penalty_factor
        ),
        residuals,
        log_spread,
        noise,
        sizes,
        weights,
        new_workspace(rows, n_effects),
        new_histogram(len(rows.source)),
    )


@routine
def _standardise(fit: AdditiveFit, rows: FamilyRows, floor: float) -> float:
    """Divide the residuals by the spread, whose log is at least `floor`. Return the logs' sum."""
    present = rows.lines[0]
    logs = filled(0.0)
    for slot in range(0, rows.sizes[0].slots, WIDTH):
        log_spread = maximum(load(fit.log_spread, slot), floor) * load(present, slot)
        store(fit.noise, slot, load(fit.residuals, slot) * exp(0.0 - log_spread))
        logs += log_spread
    return total(logs)


@routine
def measure_sizes(fit: AdditiveFit, rows: FamilyRows) -> None:
    """Set the spread's working residuals from the noise, and centre them."""
    sizes = rows.sizes[0]
    present = rows.lines[0]
    _, size, _, _ = residual_moments(fit.noise, present, sizes.slots, sizes.rows)
    offset = (_SIZE_OFFSET * size) ** 2 + TINY
    logs = filled(0.0)
    for slot in range(0, sizes.slots, WIDTH):
        noise = load(fit.noise, slot)
        working = log(noise * noise + offset) * (_SIZE_TO_SPREAD / 2)
        store(fit.sizes, slot, working)
        logs += working * load(present, slot)
    shift = filled(-total(logs) / sizes.rows)
    for slot in range(0, sizes.slots, WIDTH):
        accumulate(fit.sizes, slot, shift)


@routine
def _refit_spread(fit: AdditiveFit, rows: FamilyRows) -> int:
    """Take one step of Fisher scoring from the present noise. Return the number of its sweeps."""
    n_slots = rows.sizes[0].slots
    measure_sizes(fit, rows)
    for slot in range(0, n_slots, WIDTH):
        accumulate(fit.log_spread, slot, load(fit.sizes, slot))
    n_sweeps = backfit(fit.spread, rows, rows.lines[0], True, 3, 3.0, fit.space, fit.sizes)
    for slot in range(0, n_slots, WIDTH):
        accumulate(fit.log_spread, slot, 0.0 - load(fit.sizes, slot))
    return n_sweeps


@routine
def _set_weights(fit: AdditiveFit, rows: FamilyRows, floor: float, downweighting: float) -> None:
    """Weigh each row by its precision, and less if its noise is large."""
    sizes = rows.sizes[0]
    present = rows.lines[0]
    _, size, _, _ = residual_moments(fit.noise, present, sizes.slots, sizes.rows)
    for slot in range(0, sizes.slots, WIDTH):
        noise = load(fit.noise, slot) * (1 / (size + TINY))
        log_spread = maximum(load(fit.log_spread, slot), floor) * load(present, slot)
        precision = load(present, slot) * exp(log_spread * -2.0)
        store(fit.weights, slot, precision / (1.0 + downweighting * noise * noise))


@inlined
def _begin(fit: AdditiveFit, rows: FamilyRows) -> None:
    clear(fit.mean, rows)
    clear(fit.spread, rows)
    for slot in range(0, rows.sizes[0].slots, WIDTH):
        store(fit.log_spread, slot, filled(0.0))
        store(fit.weights, slot, load(rows.lines[0], slot))


@routine
def _refit_mean(fit: AdditiveFit, rows: FamilyRows, has_splines: bool, precision: float) -> int:
    weigh_lines(fit.mean, rows, fit.weights, fit.space)
    if has_splines:
        weigh_splines(fit.mean, rows, fit.weights, fit.space)
    max_sweeps = int(_MAX_SWEEPS * precision)
    tolerance = _TOLERANCE / precision**2
    return backfit(
        fit.mean, rows, fit.weights, has_splines, max_sweeps, tolerance, fit.space, fit.residuals
    )


@routine
def fit_additive(
    fit: AdditiveFit,
    rows: FamilyRows,
    rounding: float,
    coarseness: float,
    noise_penalty: float,
    last_level: int,
    precision: float,
) -> tuple[LevelFit, float, int]:
    """Fit the child's values, which are in `fit.residuals`, up to a level.

    Returns the best level, the score of the first, and the number of sweeps over the parents.
    `rounding` is the step between the child's recorded values, and `coarseness` the unit of the
    penalty for that. A `precision` above 1 lets backfitting go on for longer.
    """
    sizes = rows.sizes[0]
    present = rows.lines[0]
    _begin(fit, rows)
    best = LevelFit(-np.inf, LINES, False)
    first_score = floor = -np.inf
    has_splines = has_spread = has_free_noise = False
    n_sweeps = 0
    for level in range(last_level + 1):
        downweighting = 0.0
        if level == WEIGHTED:
            kurtosis = residual_moments(fit.noise, present, sizes.slots, sizes.rows)[3]
            downweighting = _DOWNWEIGHTING * (has_free_noise and kurtosis > _HEAVY_TAILS)
            if not (has_spread or downweighting):
                break
            _set_weights(fit, rows, floor, downweighting)
        if level != SPREAD:
            n_sweeps += _refit_mean(fit, rows, level != LINES, precision)
            has_splines = total_penalty(fit.mean) > 0
        if level == SPREAD:
            deviation = math.sqrt(dot(fit.noise, fit.noise, present, sizes.slots) / sizes.rows)
            floor = min(math.log(_NARROWEST_SPREAD * rounding / (deviation + TINY) + 1e-4), 0.0)
            weigh_lines(fit.spread, rows, present, fit.space)
            weigh_splines(fit.spread, rows, present, fit.space)
            n_sweeps += _refit_spread(fit, rows)
            has_spread = total_penalty(fit.spread) > 0
        if has_spread:
            _standardise(fit, rows, floor)
            weigh_lines(fit.spread, rows, present, fit.space)
            n_sweeps += _refit_spread(fit, rows)
        elif level == SPREAD or (level == SPLINES and not has_splines):
            continue
        score = -_standardise(fit, rows, floor)
        likelihood, has_free_noise = noise_likelihood(
            fit.noise,
            present,
            sizes.slots,
            sizes.rows,
            rounding,
            noise_penalty + COARSENESS_PENALTY * coarseness,
            fit.histogram,
        )
        score += likelihood - total_penalty(fit.mean) - total_penalty(fit.spread)
        score -= coarseness * _COARSENESS_PENALTY_OF_SPLINES * has_splines
        score -= coarseness * COARSENESS_PENALTY * has_spread
        first_score = score if level == LINES else first_score
        if score > best.score and (level == LINES or has_splines or has_spread or has_free_noise):
            best = LevelFit(score, level, has_free_noise)
    return best, first_score, n_sweeps

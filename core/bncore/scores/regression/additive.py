"""The location-scale additive model of a continuous child:

    child = mean(parents) + spread(parents) * noise

It is fitted at rising levels of flexibility. Each goes on from the last, and the best counts:

    LINES     least squares, with a line for each continuous parent and effects for the others
    SPLINES   each continuous parent may add a spline
    PAIRS     pairs of parents may add interactions
    SPREAD    the logarithm of the spread is a second additive predictor
    WEIGHTED  the mean is fitted again, with less weight where the spread or the noise is large

At each level the noise is normal or has an estimated density, whichever scores better.
A row with a value that is far out in its column begins with next to no weight. It gets its weight
back at the last level, if the fit to the other rows explains it.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Singles
from bncore.float_simd import (
    CHUNK,
    WIDTH,
    accumulate,
    aligned_zeros,
    chunk,
    exp,
    filled,
    load,
    log,
    maximum,
    store,
    total,
)
from bncore.jit import inlined, routine
from bncore.references import by_reference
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
from bncore.scores.regression.family_rows import Covariates, FamilyRows
from bncore.scores.regression.interaction_choice import add_interaction, begin_selection
from bncore.scores.regression.interactions import (
    Interactions,
    interactions_penalty,
    interactions_work,
    new_interactions,
    weigh_interactions,
)
from bncore.scores.regression.noise import (
    Histogram,
    new_histogram,
    noise_likelihood,
    residual_moments,
)
from bncore.scores.regression.splines import SplinePriors, dot, spline_priors

LINES, SPLINES, PAIRS, SPREAD, WEIGHTED = range(5)

# Rounding gives a column steps, skew and a floor, which say nothing of its parents but would decide
# the directions between counts. So each departure from the plain form pays this many nats for each
# row, times the squared step between recorded values, in standard deviations of the child.
COARSENESS_PENALTY = 1.0
_COARSENESS_PENALTY_OF_SPLINES = 0.4

# No model is exactly right, and enough rows would find a use for every refinement of it. So with
# more rows than this, the refinements must gain as much for each row as they must with this many.
_ROWS_FOR_REFINEMENTS = 10_000
# A spline misses a small part of its curve, which any variable that goes with the parent can make
# up in part. So each parent also pays this share of what the curves gain.
_MISFIT_SHARE = 5e-4

_MAX_SWEEPS = 12
_TOLERANCE = 0.5  # nats
_BETWEEN_INTERACTIONS = 0.2  # the precision of the fit against which the next one is tested
# The size of a residual r is ln(r² + (offset · mean |r|)²) / 2, lest those near 0 dominate.
_SIZE_OFFSET = 0.35
_SIZE_TO_SPREAD = 1.4  # the offset flattens a change of ln(spread) by about this factor
_NARROWEST_SPREAD = 0.4  # in steps between recorded values; a normal density is then 1 at most
_HEAVY_TAILS = 1.0  # an excess kurtosis from which large residuals get less weight
_DOWNWEIGHTING = 0.2  # as under Student's t with about 5 degrees of freedom


@by_reference
class AdditiveFit(NamedTuple):
    """Scratch space, which holds the last fit."""

    mean: AdditiveTerms
    interactions: Interactions  # of the mean
    spread: AdditiveTerms
    trust: Singles  # (slots,) before a fit, each row's first weight
    residuals: Singles  # (slots,) before a fit, the child's values
    log_spread: Singles
    noise: Singles  # the residuals divided by the spread
    sizes: Singles  # the working residuals of the spread
    weights: Singles  # those with which the mean was last fitted
    space: Workspace
    histogram: Histogram
    # Multiplies the penalties of interactions, of the spread and of an estimated noise.
    tallness: float
    spread_floor: Floats  # (1,) the least value of the spread's logarithm in the last fit
    misfit_price: Floats  # (1,) what each parent paid in the last fit, for the misfit of its curves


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


def new_additive_fit(
    table: Covariates, rows: FamilyRows, n_effects: int, penalty_factor: float
) -> AdditiveFit:
    trust, residuals, log_spread, noise, sizes, weights = aligned_zeros(6, len(rows.source))
    tallness = max(table.codes.shape[1] / _ROWS_FOR_REFINEMENTS, 1.0)
    return AdditiveFit(
        new_additive_terms(
            rows, n_effects, _mean_priors(), is_mean=True, penalty_factor=penalty_factor
        ),
        new_interactions(table, rows),
        new_additive_terms(
            rows,
            n_effects,
            _spread_priors(),
            is_mean=False,
            penalty_factor=penalty_factor * tallness,
        ),
        trust,
        residuals,
        log_spread,
        noise,
        sizes,
        weights,
        new_workspace(rows, n_effects),
        new_histogram(len(rows.source)),
        tallness,
        np.zeros(1),
        np.zeros(1),
    )


@routine
def _standardise(fit: AdditiveFit, rows: FamilyRows, floor: float) -> float:
    """Divide the residuals by the spread, whose log is at least `floor`. Return the logs' sum."""
    present = rows.lines[0]
    n_slots = rows.sizes[0].slots
    sum_of_logs = 0.0
    for start in range(0, n_slots, CHUNK):
        logs = filled(0.0)
        for slot in chunk(start, n_slots):
            log_spread = maximum(load(fit.log_spread, slot), floor) * load(present, slot)
            store(fit.noise, slot, load(fit.residuals, slot) * exp(0.0 - log_spread))
            logs += log_spread
        sum_of_logs += total(logs)
    return sum_of_logs


@routine
def measure_sizes(fit: AdditiveFit, rows: FamilyRows) -> None:
    """Set the spread's working residuals from the noise, and centre them."""
    sizes = rows.sizes[0]
    present = rows.lines[0]
    _, size, _, _ = residual_moments(fit.noise, fit.trust, sizes.slots, sizes.rows)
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
    n_sweeps = backfit(
        fit.spread, fit.interactions, rows, rows.lines[0], True, 3, 3.0, fit.space, fit.sizes
    )
    for slot in range(0, n_slots, WIDTH):
        accumulate(fit.log_spread, slot, 0.0 - load(fit.sizes, slot))
    return n_sweeps


@routine
def _set_weights(fit: AdditiveFit, rows: FamilyRows, floor: float, downweighting: float) -> None:
    """Weigh each row by its precision, and less if its noise is large."""
    sizes = rows.sizes[0]
    present = rows.lines[0]
    _, size, _, _ = residual_moments(fit.noise, fit.trust, sizes.slots, sizes.rows)
    for slot in range(0, sizes.slots, WIDTH):
        noise = load(fit.noise, slot) * (1 / (size + TINY))
        log_spread = maximum(load(fit.log_spread, slot), floor) * load(present, slot)
        precision = load(present, slot) * exp(log_spread * -2.0)
        store(fit.weights, slot, precision / (1.0 + downweighting * noise * noise))


@inlined
def _sweep_work(rows: FamilyRows) -> float:
    """Return the work of one sweep over the additive terms."""
    sizes = rows.sizes[0]
    work = sizes.continuous * (400 + 0.4 * sizes.slots) + 0.3 * sizes.slots
    return work + sizes.categorical * sizes.cells * 12


@inlined
def _begin(fit: AdditiveFit, rows: FamilyRows) -> None:
    clear(fit.mean, rows)
    clear(fit.spread, rows)
    fit.interactions.n_terms[0] = 0
    for slot in range(0, rows.sizes[0].slots, WIDTH):
        store(fit.log_spread, slot, filled(0.0))
        store(fit.weights, slot, load(fit.trust, slot))


@routine
def _sweep_mean(fit: AdditiveFit, rows: FamilyRows, has_splines: bool, precision: float) -> float:
    """Backfit the mean under the weights that it was prepared for, and return the work."""
    n_sweeps = backfit(
        fit.mean,
        fit.interactions,
        rows,
        fit.weights,
        has_splines,
        int(_MAX_SWEEPS * precision),
        _TOLERANCE / precision**2,
        fit.space,
        fit.residuals,
    )
    return n_sweeps * (
        _sweep_work(rows) + interactions_work(fit.interactions)[0] * rows.sizes[0].slots
    )


@routine
def _refit_mean(fit: AdditiveFit, rows: FamilyRows, has_splines: bool, precision: float) -> float:
    """Fit the mean under new weights, and return the work."""
    weigh_lines(fit.mean, rows, fit.weights, fit.space)
    if has_splines:
        weigh_splines(fit.mean, rows, fit.weights, fit.space)
    weigh_interactions(fit.interactions, rows, fit.weights)
    work = interactions_work(fit.interactions)[1] * rows.sizes[0].slots
    return work + _sweep_mean(fit, rows, has_splines, precision)


@routine
def _add_interactions(fit: AdditiveFit, rows: FamilyRows, precision: float) -> float:
    """Add interactions to the mean, one at a time while they pay, and return the work."""
    sizes = rows.sizes[0]
    n_parents = sizes.continuous + sizes.listed
    if n_parents < 2:
        return 0.0
    factor = fit.mean.penalty_factor * fit.tallness
    work = 0.0
    begin_selection(fit.interactions, rows)
    while True:
        work += n_parents * (n_parents - 1) / 2 * (40 + 0.15 * sizes.slots + 10 * sizes.cells)
        squares = dot(fit.residuals, fit.residuals, fit.weights, sizes.slots) + TINY
        variance = factor * squares / sizes.rows
        is_added, of_trials = add_interaction(
            fit.interactions, rows, fit.weights, variance, factor, fit.residuals
        )
        work += of_trials
        if not is_added:
            break
        work += _sweep_mean(fit, rows, True, _BETWEEN_INTERACTIONS)
    if fit.interactions.n_terms[0]:
        work += _sweep_mean(fit, rows, True, precision)
    return work


@routine
def _begin_spread(fit: AdditiveFit, rows: FamilyRows, rounding: float) -> float:
    """Prepare the spread's terms, and return the least value that its logarithm may take."""
    sizes = rows.sizes[0]
    weigh_lines(fit.spread, rows, rows.lines[0], fit.space)
    weigh_splines(fit.spread, rows, rows.lines[0], fit.space)
    deviation = math.sqrt(dot(fit.noise, fit.noise, fit.trust, sizes.slots) / sizes.rows)
    return min(math.log(_NARROWEST_SPREAD * rounding / (deviation + TINY) + 1e-4), 0.0)


@routine
def fit_additive(
    fit: AdditiveFit,
    rows: FamilyRows,
    rounding: float,
    coarseness: float,
    noise_penalty: float,
    last_level: int,
    precision: float,
) -> tuple[LevelFit, float]:
    """Fit the child's values, which are in `fit.residuals`, up to a level.

    Returns the best level, and the work. `rounding` is the step between the child's recorded
    values, and `coarseness` the unit of the penalty for that. A `precision` above 1 lets
    backfitting go on for longer.
    """
    sizes = rows.sizes[0]
    present = rows.lines[0]
    _begin(fit, rows)
    best = LevelFit(-np.inf, LINES, False)
    fit.misfit_price[0] = 0.0
    floor = -np.inf
    is_curved = has_spread = has_free_noise = False
    work = _sweep_work(rows)
    for level in range(last_level + 1):
        if level == WEIGHTED:
            kurtosis = residual_moments(fit.noise, present, sizes.slots, sizes.rows)[3]
            has_outliers = has_free_noise and not kurtosis < _HEAVY_TAILS
            if not (has_spread or has_outliers):
                break
            _set_weights(fit, rows, floor, _DOWNWEIGHTING * has_outliers)
        if level == PAIRS:
            work += _add_interactions(fit, rows, precision)
            if not fit.interactions.n_terms[0]:
                continue
        elif level == SPREAD:
            floor = _begin_spread(fit, rows, rounding)
            fit.spread_floor[0] = floor
            work += _refit_spread(fit, rows) * _sweep_work(rows)
            has_spread = total_penalty(fit.spread) > 0
        else:
            work += _refit_mean(fit, rows, level != LINES, precision)
        curves_penalty = total_penalty(fit.mean)
        curves_penalty += (
            fit.mean.penalty_factor * fit.tallness * interactions_penalty(fit.interactions)
        )
        is_curved = curves_penalty > 0
        if has_spread:
            _standardise(fit, rows, floor)
            weigh_lines(fit.spread, rows, present, fit.space)
            work += _refit_spread(fit, rows) * _sweep_work(rows)
        elif level == SPREAD or (level == SPLINES and not is_curved):
            continue
        score = -_standardise(fit, rows, floor)
        likelihood, has_free_noise = noise_likelihood(
            fit.noise,
            present,
            fit.trust,
            sizes.slots,
            sizes.rows,
            rounding,
            noise_penalty * fit.tallness + COARSENESS_PENALTY * coarseness,
            fit.histogram,
        )
        work += 1.5 * sizes.slots
        score += likelihood - curves_penalty - total_penalty(fit.spread)
        score -= coarseness * _COARSENESS_PENALTY_OF_SPLINES * is_curved
        score -= coarseness * COARSENESS_PENALTY * has_spread
        if level == SPLINES:
            fit.misfit_price[0] = _MISFIT_SHARE * max(score - best.score, 0.0)
        score -= fit.misfit_price[0] * (sizes.continuous + sizes.listed)
        if score > best.score and (level == LINES or is_curved or has_spread or has_free_noise):
            best = LevelFit(score, level, has_free_noise)
    return best, work

"""Fit an additive predictor by weighted least squares, one part at a time.

This is modified backfitting (Buja, Hastie and Tibshirani 1989): each sweep refits all the lines
together, and then the effects of the categorical parents, each spline and each interaction. The
splines choose their own smoothness as they go, and may vanish.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Singles
from bncore.float_simd import CHUNK, WIDTH, aligned_zeros, chunk, filled, load, store, total
from bncore.jit import inlined, routine
from bncore.references import by_reference
from bncore.scores.regression.cholesky import factorise, solve_lower, solve_upper
from bncore.scores.regression.family_rows import FamilyRows
from bncore.scores.regression.interactions import (
    Interactions,
    interactions_penalty,
    refit_interactions,
)
from bncore.scores.regression.splines import (
    BLOCK,
    FIRST_TERM,
    SUMS,
    SplinePriors,
    best_prior,
    dot,
    factorise_block,
    project_on_block,
    subtract_block,
)

TINY = 1e-30  # keeps an exact fit from dividing by zero
_REDUNDANT_LINE = 1e-5
_EFFECT_PRIORS = 10  # variances to try, each four times the last
_UNSHRUNK = 1e9  # a variance of effects that leaves them at their least-squares values
_SWEEPS_OVER_EFFECTS = 4  # within one sweep; they pass over the cells alone


@by_reference
class AdditiveTerms(NamedTuple):
    """The mean of a child, or the logarithm of its spread.

    The mean has a line for each continuous parent and least-squares effects, whose number is its
    caller's to penalise. The spread has no lines, and its effects are shrunk as splines are.

    The marginal likelihoods of splines and shrunk effects are those of a likelihood that is raised
    to the power 1 / `penalty_factor`, which is the same as multiplying the variance by that factor.
    """

    is_mean: bool
    priors: SplinePriors
    penalty_factor: float
    slopes: Floats  # (1 + continuous,) the first is the constant
    splines: Floats  # (continuous, terms)
    effects: Floats  # of each state of each categorical parent, or else of each cell
    penalties: Floats  # (parents,) of each spline, and then of each parent's shrunk effects
    line_cholesky: Floats
    block_cholesky: Floats  # (continuous, block, block)


@by_reference
class Workspace(NamedTuple):
    """Scratch space. Residuals may hold anything in padding, where the weights are 0."""

    zeros: Singles  # (slots,) in the place of a line
    step: Floats  # a change in one part's coefficients
    coordinates: Floats
    by_cell: Floats  # (3, cells): the weight, the weighted residual, and the change of the fit
    by_effect: Floats  # (2, effects): the weight and the weighted residual


def new_additive_terms(
    rows: FamilyRows, n_effects: int, priors: SplinePriors, is_mean: bool, penalty_factor: float
) -> AdditiveTerms:
    n_continuous = len(rows.positions)
    return AdditiveTerms(
        is_mean,
        priors,
        penalty_factor,
        slopes=np.zeros(1 + n_continuous),
        splines=np.zeros((n_continuous, len(priors.lost))),
        effects=np.zeros(n_effects),
        penalties=np.zeros(len(rows.continuous)),
        line_cholesky=np.zeros((1 + n_continuous, 1 + n_continuous)),
        block_cholesky=np.zeros((n_continuous, BLOCK, BLOCK)),
    )


def new_workspace(rows: FamilyRows, n_effects: int) -> Workspace:
    return Workspace(
        zeros=aligned_zeros(len(rows.source)),
        step=np.zeros(max(SUMS, len(rows.lines))),
        coordinates=np.zeros(BLOCK),
        by_cell=np.zeros((3, len(rows.cell_effects))),
        by_effect=np.zeros((2, n_effects)),
    )


@routine
def sum_of(values: Floats) -> float:
    result = 0.0
    for value in values:
        result += value
    return result


@inlined
def total_penalty(predictor: AdditiveTerms) -> float:
    """Return the penalty of all splines and shrunk effects, on the scale of the log-likelihood."""
    return predictor.penalty_factor * sum_of(predictor.penalties)


@inlined
def clear(predictor: AdditiveTerms, rows: FamilyRows) -> None:
    sizes = rows.sizes[0]
    predictor.slopes[: 1 + sizes.continuous] = 0.0
    predictor.splines[: sizes.continuous] = 0.0
    predictor.effects[: rows.first_effect[sizes.categorical]] = 0.0
    predictor.penalties[:] = 0.0


@routine
def weigh_lines(
    predictor: AdditiveTerms, rows: FamilyRows, weights: Singles, space: Workspace
) -> None:
    """Prepare the lines and the effects for these weights."""
    sizes = rows.sizes[0]
    n_lines = 1 + sizes.continuous * predictor.is_mean
    for line in range(n_lines):
        for other in range(line + 1):
            predictor.line_cholesky[line, other] = dot(
                rows.lines[other], rows.lines[line], weights, sizes.slots
            )
    factorise(predictor.line_cholesky, n_lines, _REDUNDANT_LINE)
    if sizes.categorical:
        sum_by_cell(rows, weights, rows.lines[0], space.by_cell[0])


@routine
def weigh_splines(
    predictor: AdditiveTerms, rows: FamilyRows, weights: Singles, space: Workspace
) -> None:
    """Prepare the splines for these weights."""
    sizes = rows.sizes[0]
    for place in range(sizes.continuous):
        factorise_block(
            rows.lines[1 + place] if predictor.is_mean else space.zeros,
            rows.positions[place],
            rows.lines[0],
            weights,
            sizes.slots,
            predictor.splines.shape[1],
            space.step,
            predictor.block_cholesky[place],
        )


@routine
def _refit_lines(
    predictor: AdditiveTerms,
    rows: FamilyRows,
    weights: Singles,
    space: Workspace,
    residuals: Singles,
) -> None:
    sizes = rows.sizes[0]
    n_lines = 1 + sizes.continuous * predictor.is_mean
    step = space.step
    for line in range(n_lines):
        step[line] = dot(rows.lines[line], residuals, weights, sizes.slots)
    solve_lower(predictor.line_cholesky, n_lines, step)
    solve_upper(predictor.line_cholesky, n_lines, step)
    for line in range(n_lines):
        predictor.slopes[line] += step[line]
        values = rows.lines[line]
        change = filled(step[line])
        for slot in range(0, sizes.slots, WIDTH):
            store(residuals, slot, load(residuals, slot) - change * load(values, slot))


@routine
def sum_by_cell(rows: FamilyRows, first: Singles, second: Singles, sums: Floats) -> None:
    for cell in range(rows.sizes[0].cells):
        sums[cell] = 0.0
        end = rows.cell_start[cell + 1]
        for start in range(rows.cell_start[cell], end, CHUNK):
            products = filled(0.0)
            for slot in chunk(start, end):
                products += load(first, slot) * load(second, slot)
            sums[cell] += total(products)


@routine
def shrink_effects(weights: Floats, sums: Floats, variance: float) -> tuple[float, float]:
    """Return the likeliest variance of random effects, and its log Bayes factor against none.

    A state has a total weight and a weighted sum of residuals, in which a unit of weight has the
    given `variance`. That of the effects is returned as a multiple of it.
    """
    best = 0.0
    most = 0.0
    ratio = 4.0 * len(weights) / max(sum_of(weights), 1e-9)
    for _ in range(_EFFECT_PRIORS):
        gain = 0.0
        for state in range(len(weights)):
            spread = 1 + ratio * weights[state]
            gain += (ratio * sums[state] ** 2 / (variance * spread) - math.log(spread)) / 2
        if gain <= most and best > 0:
            break
        if gain > most:
            best = ratio
            most = gain
        ratio *= 4
    return best, most


@routine
def _refit_one_parent(
    predictor: AdditiveTerms, rows: FamilyRows, place: int, variance: float, space: Workspace
) -> None:
    """Refit one categorical parent's effects to the cells' sums, and bring those up to date."""
    sizes = rows.sizes[0]
    first = rows.first_effect[place]
    end = rows.first_effect[place + 1]
    weights = space.by_effect[0]
    sums = space.by_effect[1]
    weights[first:end] = 0.0
    sums[first:end] = 0.0
    for cell in range(sizes.cells):
        effect = rows.cell_effects[cell, place]
        weights[effect] += space.by_cell[0, cell]
        sums[effect] += space.by_cell[1, cell] + space.by_cell[0, cell] * predictor.effects[effect]
    ratio = _UNSHRUNK
    penalty = 0.0
    if not predictor.is_mean:
        ratio, gain = shrink_effects(weights[first:end], sums[first:end], variance)
        if gain > predictor.priors.choice_penalty:
            penalty = predictor.priors.choice_penalty
        else:
            ratio = 0.0
    for effect in range(first, end):
        fitted = ratio * sums[effect] / (1 + ratio * weights[effect])
        if ratio > 0 and not predictor.is_mean:
            penalty += (math.log1p(ratio * weights[effect]) + fitted**2 / (ratio * variance)) / 2
        sums[effect] = fitted - predictor.effects[effect]
        predictor.effects[effect] = fitted
    predictor.penalties[sizes.continuous + place] = penalty
    for cell in range(sizes.cells):
        change = sums[rows.cell_effects[cell, place]]
        space.by_cell[1, cell] -= space.by_cell[0, cell] * change
        space.by_cell[2, cell] += change


@routine
def _refit_effects(
    predictor: AdditiveTerms,
    rows: FamilyRows,
    weights: Singles,
    variance: float,
    space: Workspace,
    residuals: Singles,
) -> None:
    sizes = rows.sizes[0]
    if sizes.categorical == 0:
        return
    sum_by_cell(rows, weights, residuals, space.by_cell[1])
    space.by_cell[2, : sizes.cells] = 0.0
    for _ in range(_SWEEPS_OVER_EFFECTS if sizes.categorical > 1 else 1):
        for place in range(sizes.categorical):
            _refit_one_parent(predictor, rows, place, variance, space)
    for cell in range(sizes.cells):
        change = filled(space.by_cell[2, cell])
        for slot in range(rows.cell_start[cell], rows.cell_start[cell + 1], WIDTH):
            store(residuals, slot, load(residuals, slot) - change)


@routine
def _test_spline(
    predictor: AdditiveTerms,
    rows: FamilyRows,
    place: int,
    weights: Singles,
    variance: float,
    space: Workspace,
    residuals: Singles,
) -> tuple[int, float]:
    """Return the likeliest prior for one parent's spline, and its gain over having no spline."""
    n_slots = rows.sizes[0].slots
    line = rows.lines[1 + place] if predictor.is_mean else space.zeros
    positions = rows.positions[place]
    cholesky = predictor.block_cholesky[place]
    spline = predictor.splines[place]
    size = FIRST_TERM + len(spline)
    step = space.step
    project_on_block(line, positions, residuals, weights, n_slots, len(spline), step)
    solve_lower(cholesky, size, step)
    # The least-squares coordinates are those of the residuals plus those of the present spline.
    coordinates = space.coordinates
    for term in range(len(spline)):
        column = FIRST_TERM + term
        coordinates[term] = 0.0
        if cholesky[column, column] > 0:
            coordinates[term] = step[column] + spline[term] / cholesky[column, column]
            for later in range(term + 1, len(spline)):
                coordinates[term] += cholesky[FIRST_TERM + later, column] * spline[later]
    return best_prior(predictor.priors, coordinates, variance)


@routine
def _refit_spline(
    predictor: AdditiveTerms,
    rows: FamilyRows,
    place: int,
    weights: Singles,
    variance: float,
    space: Workspace,
    residuals: Singles,
) -> None:
    """Refit one parent's spline, under the prior that is likeliest now."""
    prior, gain = _test_spline(predictor, rows, place, weights, variance, space, residuals)
    if gain <= 0 and predictor.penalties[place] == 0:
        return
    spline = predictor.splines[place]
    size = FIRST_TERM + len(spline)
    step = space.step
    coordinates = space.coordinates
    penalty = predictor.priors.penalties[prior] if gain > 0 else 0.0
    for term in range(len(spline)):
        lost = predictor.priors.lost[term, prior] if gain > 0 else 1.0
        penalty += lost * (1 - lost) * coordinates[term] ** 2 / (2 * variance)
        step[FIRST_TERM + term] -= lost * coordinates[term]
    predictor.penalties[place] = penalty
    solve_upper(predictor.block_cholesky[place], size, step)
    predictor.slopes[0] += step[0]
    predictor.slopes[1 + place] += step[1]
    for term in range(len(spline)):
        spline[term] = spline[term] + step[FIRST_TERM + term] if gain > 0 else 0.0
    step[size:] = 0.0
    line = rows.lines[1 + place] if predictor.is_mean else space.zeros
    subtract_block(line, rows.positions[place], rows.sizes[0].slots, step, residuals)


@routine
def _fit_strongest_spline(
    predictor: AdditiveTerms,
    rows: FamilyRows,
    weights: Singles,
    variance: float,
    space: Workspace,
    residuals: Singles,
) -> bool:
    """Fit the spline that gains most by itself, and return whether any gains.

    The spread has no lines that are fitted together, so in a plain sweep the first of two
    correlated parents would take the effect of the second.
    """
    strongest = 0
    best = 0.0
    for place in range(rows.sizes[0].continuous):
        gain = _test_spline(predictor, rows, place, weights, variance, space, residuals)[1]
        if gain > best:
            strongest = place
            best = gain
    if best > 0:
        _refit_spline(predictor, rows, strongest, weights, variance, space, residuals)
    return best > 0


@routine
def backfit(
    predictor: AdditiveTerms,
    interactions: Interactions,
    rows: FamilyRows,
    weights: Singles,
    has_splines: bool,
    max_sweeps: int,
    tolerance: float,
    space: Workspace,
    residuals: Singles,
) -> int:
    """Sweep until that gains less than `tolerance` nats, and return the number of sweeps.

    The `residuals` are those of the predictor as it stands, and are kept so. The `interactions`
    are part of the mean alone.
    """
    sizes = rows.sizes[0]
    squares = dot(residuals, residuals, weights, sizes.slots) + TINY
    share = predictor.penalty_factor * predictor.is_mean
    penalty = total_penalty(predictor) + share * interactions_penalty(interactions)
    for sweep in range(1, max_sweeps + 1):
        variance = predictor.penalty_factor * squares / sizes.rows
        _refit_lines(predictor, rows, weights, space, residuals)
        _refit_effects(predictor, rows, weights, variance, space, residuals)
        has_any = has_splines
        is_first = sum_of(predictor.penalties[: sizes.continuous]) == 0
        if has_splines and is_first and not predictor.is_mean:
            has_any = _fit_strongest_spline(predictor, rows, weights, variance, space, residuals)
        for place in range(sizes.continuous if has_any else 0):
            _refit_spline(predictor, rows, place, weights, variance, space, residuals)
        if predictor.is_mean:
            refit_interactions(interactions, rows, weights, variance, residuals)
        squares_before = squares
        penalty_before = penalty
        squares = dot(residuals, residuals, weights, sizes.slots) + TINY
        penalty = total_penalty(predictor) + share * interactions_penalty(interactions)
        gain = sizes.rows / 2 * math.log(squares_before / squares) + penalty_before - penalty
        if gain < tolerance or not (has_splines or sizes.categorical):
            return sweep
    return max_sweeps

"""Multinomial logistic regression on a family's cells, by a quasi-Newton method.

Each state has a coefficient for each *regressor*: the constant, the other columns of `rows.lines`,
and each state of each categorical parent. The Hessian's block for each state is cheap to sum, cell
by cell. With two states that is Newton's method. With more, limited-memory BFGS (Nocedal 1980)
learns the blocks between states, which would cost as many times more as there are states. No state
is then a reference, since the diagonal blocks are a poor guide wherever the reference is rare.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Singles, Unsigned
from bncore.float_simd import (
    WIDTH,
    Vector,
    absolute,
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
from bncore.references import by_reference
from bncore.scores.moments import add_multiple, dot
from bncore.scores.regression.cholesky import factorise, solve_lower, solve_upper
from bncore.scores.regression.family_rows import FamilyRows

MAX_COEFFICIENTS = 2048
MAX_REGRESSORS = 256
_HISTORY = 6  # pairs of a step and the change of the gradient
_MAX_STEPS = 80
# A fit ends with this many nats left to gain or, if only its score is wanted, this share of its
# likelihood. A long table has many empty cells, whose odds approach 0 slowly and gain little.
_CONVERGED = 2e-3
_CONVERGED_SHARE = 4e-6
_LAST_GAIN = 10.0  # times as much
_DAMPING = 1e-7  # for each row; it bounds the step of a state that can be told without error
_FIRST_RADIUS = 8.0  # the most that a step may change a coefficient; it doubles with each success
_REDUNDANT = 1e-5
_BLOCK = 512  # slots at a time, so that their residuals and weights stay in the first-level cache
# The rows of `LogisticFit.vectors`; the history's steps and changes follow.
COEFFICIENTS, _GRADIENT, _LAST_GRADIENT, _STEP, _STEPS = range(5)
_CHANGES = _STEPS + _HISTORY


@by_reference
class LogisticFit(NamedTuple):
    """Scratch space, which holds the last fit. State s has coefficients s d to s d + d - 1."""

    states: Singles  # (slots,) the child's
    log_totals: Singles  # (slots,) the log of the sum of all states' odds
    vectors: Floats
    hessians: Floats  # (coefficients, regressors): the lower triangle of each state's block
    history_weights: Floats  # (2, history)
    cell_log_odds: Floats  # (states,) the constant plus the effects of the cell in hand
    odds: Singles  # a vector for each state
    residuals: Singles  # a block for each state, like the next
    weights: Singles
    weighted: Singles  # one column of a block, times one state's weights


def new_logistic_fit(rows: FamilyRows, max_states: int) -> LogisticFit:
    n_states = min(max_states, MAX_COEFFICIENTS // 2)
    states, log_totals = aligned_zeros(2, len(rows.source))
    return LogisticFit(
        states,
        log_totals,
        vectors=np.zeros((_CHANGES + _HISTORY, MAX_COEFFICIENTS)),
        hessians=np.zeros((MAX_COEFFICIENTS, MAX_REGRESSORS)),
        history_weights=np.zeros((2, _HISTORY)),
        cell_log_odds=np.zeros(n_states),
        odds=aligned_zeros(n_states * WIDTH),
        residuals=aligned_zeros(n_states * _BLOCK),
        weights=aligned_zeros(n_states * _BLOCK),
        weighted=aligned_zeros(_BLOCK),
    )


@inlined
def first_free_state(n_states: int) -> int:
    """Return the first state with coefficients. Of two states, the first is the reference."""
    return 1 if n_states == 2 else 0


@inlined
def count_regressors(rows: FamilyRows, n_columns: int) -> int:
    return n_columns + rows.first_effect[rows.sizes[0].categorical]


@inlined
def is_fittable(rows: FamilyRows, n_states: int, n_columns: int) -> bool:
    """A fit of the constant alone counts as two regressors, as the scratch space assumes."""
    width = max(count_regressors(rows, n_columns), 2)
    return width <= MAX_REGRESSORS and width * n_states <= MAX_COEFFICIENTS


@inlined
def _cell_log_odds(own: Floats, rows: FamilyRows, cell: int, n_columns: int) -> float:
    """Return the constant plus a cell's effects, from one state's coefficients."""
    log_odds = own[0]
    for place in range(rows.sizes[0].categorical):
        log_odds += own[n_columns + rows.cell_effects[cell, place]]
    return log_odds


@inlined
def _log_odds(own: Floats, lines: Singles, constant: float, slot: int, n_columns: int) -> Vector:
    log_odds = filled(constant)
    for column in range(1, n_columns):
        log_odds += own[column] * load(lines, column * lines.shape[1] + slot)
    return log_odds


@inlined
def _is_state(states: Vector, state: int) -> Vector:
    return maximum(1.0 - absolute(states - state), 0.0)


@routine
def _predict(
    fit: LogisticFit, lines: Singles, slots: tuple[int, int], shape: tuple[int, int, int]
) -> float:
    """Set the residuals and weights of some slots in one cell and block. Return the likelihood."""
    n_states, n_columns, width = shape
    coefficients = fit.vectors[COEFFICIENTS]
    likelihood = filled(0.0)
    for slot in range(slots[0], slots[1], WIDTH):
        present = load(lines, slot)
        states = load(fit.states, slot)
        top = filled(0.0 if first_free_state(n_states) else -np.inf)
        store(fit.odds, 0, top)
        for state in range(first_free_state(n_states), n_states):
            own = coefficients[state * width :]
            log_odds = _log_odds(own, lines, fit.cell_log_odds[state], slot, n_columns)
            store(fit.odds, state * WIDTH, log_odds)
            top = maximum(top, log_odds)
        all_odds = filled(0.0)
        for state in range(n_states):
            log_odds = load(fit.odds, state * WIDTH) - top
            likelihood += log_odds * _is_state(states, state) * present
            odds = exp(log_odds)
            store(fit.odds, state * WIDTH, odds)
            all_odds += odds
        log_total = log(all_odds)
        likelihood -= log_total * present
        store(fit.log_totals, slot, log_total + top)
        scale = present / all_odds
        for state in range(first_free_state(n_states), n_states):
            place = state * _BLOCK + slot % _BLOCK
            probability = load(fit.odds, state * WIDTH) * scale
            store(fit.residuals, place, _is_state(states, state) * present - probability)
            store(fit.weights, place, probability * (1.0 - probability))
    return total(likelihood)


@inlined
def _run_dot(first: Singles, at: int, second: Singles, other_at: int, length: int) -> float:
    """Return the product of two runs of slots, which begin at these places in their arrays."""
    sums = filled(0.0)
    for offset in range(0, length, WIDTH):
        sums += load(first, at + offset) * load(second, other_at + offset)
    return total(sums)


@routine
def _sum_effects(
    fit: LogisticFit,
    lines: Singles,
    effects: Ints,
    slots: tuple[int, int],
    shape: tuple[int, int, int],
    has_hessian: bool,
) -> None:
    """Add a run of slots in one cell to the derivatives that involve that cell's `effects`."""
    n_states, n_columns, width = shape
    length = slots[1] - slots[0]
    for state in range(first_free_state(n_states), n_states):
        place = state * _BLOCK + slots[0] % _BLOCK
        first = state * width + n_columns
        gradient = fit.vectors[_GRADIENT, first:]
        residual = _run_dot(fit.residuals, place, lines, slots[0], length)
        for effect in effects:
            gradient[np.uint32(effect)] += residual
        for column in range(n_columns if has_hessian else 0):
            weight = _run_dot(fit.weights, place, lines, column * lines.shape[1] + slots[0], length)
            for turn in range(len(effects)):
                hessian = fit.hessians[np.uint64(first + effects[turn])]
                hessian[column] += weight
                for other in range(turn + 1 if column == 0 else 0):
                    hessian[np.uint64(n_columns + effects[other])] += weight


@routine
def _sum_columns(
    fit: LogisticFit,
    lines: Singles,
    slots: tuple[int, int],
    shape: tuple[int, int, int],
    has_hessian: bool,
) -> None:
    """Add a block to the derivatives that involve only the columns."""
    n_states, n_columns, width = shape
    length = slots[1] - slots[0]
    stride = lines.shape[1]
    for state in range(first_free_state(n_states), n_states):
        for column in range(n_columns):
            own = column * stride + slots[0]
            index = state * width + column
            fit.vectors[_GRADIENT, index] += _run_dot(
                fit.residuals, state * _BLOCK, lines, own, length
            )
            if has_hessian:
                for offset in range(0, length, WIDTH):
                    weights = load(fit.weights, state * _BLOCK + offset)
                    store(fit.weighted, offset, weights * load(lines, own + offset))
                for other in range(column + 1):
                    product = _run_dot(fit.weighted, 0, lines, other * stride + slots[0], length)
                    fit.hessians[index, other] += product


@routine
def _differentiate(
    fit: LogisticFit, rows: FamilyRows, shape: tuple[int, int, int], ridge: float, has_hessian: bool
) -> float:
    """Set the gradient, and on request the Hessian's blocks. Return the penalised likelihood."""
    n_states, n_columns, width = shape
    sizes = rows.sizes[0]
    coefficients = fit.vectors[COEFFICIENTS]
    likelihood = 0.0
    for index in range(n_states * width):
        regressor = index % width
        pull = ridge * (regressor > 0)
        fit.vectors[_GRADIENT, index] = -pull * coefficients[index]
        likelihood -= pull / 2 * coefficients[index] ** 2
        if has_hessian:
            fit.hessians[index, :regressor] = 0.0
            fit.hessians[index, regressor] = pull + _DAMPING * sizes.rows
    start = 0
    for cell in range(sizes.cells):
        effects = rows.cell_effects[cell, : sizes.categorical]
        for state in range(n_states):
            own = coefficients[state * width :]
            fit.cell_log_odds[state] = _cell_log_odds(own, rows, cell, n_columns)
        while start < rows.cell_start[cell + 1]:
            block = start - start % _BLOCK
            end = min(block + _BLOCK, rows.cell_start[cell + 1])
            likelihood += _predict(fit, rows.lines, (start, end), shape)
            if len(effects):
                _sum_effects(fit, rows.lines, effects, (start, end), shape, has_hessian)
            if end in (block + _BLOCK, sizes.slots):
                _sum_columns(fit, rows.lines, (block, end), shape, has_hessian)
            start = end
    return likelihood


@routine
def _choose_step(
    fit: LogisticFit, shape: tuple[int, int, int], n_pairs: int, is_hessian_new: bool
) -> float:
    """Set the step by the two-loop recursion over the last pairs. Return the gain it forecasts."""
    n_states, _, width = shape
    size = n_states * width
    vectors = fit.vectors
    step = vectors[_STEP, :size]
    curvatures = fit.history_weights[0]
    shares = fit.history_weights[1]
    oldest = max(n_pairs - _HISTORY, 0)
    for index in range(size):
        step[index] = vectors[_GRADIENT, index]
    for pair in range(n_pairs - 1, oldest - 1, -1):
        place = pair % _HISTORY
        shares[place] = dot(step, vectors[_STEPS + place]) / curvatures[place]
        add_multiple(step, -shares[place], vectors[_CHANGES + place])
    # Each of several free states takes the others for fixed, so together they overshoot.
    caution = 1.0 if n_states == 2 else 1 - 1 / n_states
    for state in range(first_free_state(n_states), n_states):
        hessian = fit.hessians[state * width :]
        own = step[state * width :]
        if is_hessian_new:
            factorise(hessian, width, _REDUNDANT)
        solve_lower(hessian, width, own)
        solve_upper(hessian, width, own)
        for regressor in range(width):
            own[regressor] *= caution
    for pair in range(oldest, n_pairs):
        place = pair % _HISTORY
        share = shares[place] - dot(step, vectors[_CHANGES + place]) / curvatures[place]
        add_multiple(step, share, vectors[_STEPS + place])
    return dot(step, vectors[_GRADIENT]) / 2


@inlined
def _remember_step(fit: LogisticFit, size: int, n_pairs: int) -> int:
    """Add the last step to the history, and return the number of pairs."""
    place = n_pairs % _HISTORY
    vectors = fit.vectors
    for index in range(size):
        vectors[_STEPS + place, index] = vectors[_STEP, index]
        vectors[_CHANGES + place, index] = (
            vectors[_LAST_GRADIENT, index] - vectors[_GRADIENT, index]
        )
    curvature = dot(vectors[_STEP, :size], vectors[_CHANGES + place])
    fit.history_weights[0, place] = curvature
    return n_pairs + 1 if curvature > 1e-9 else 0


@inlined
def _longest(step: Floats) -> float:
    longest = 1e-9
    for change in step:
        longest = max(longest, abs(change))
    return longest


@routine
def copy_states(codes: Unsigned, rows: FamilyRows, n_states: int, fit: LogisticFit) -> None:
    """Put the child's states into the slots, and their logged counts into `cell_log_odds`."""
    counts = fit.cell_log_odds
    counts[:n_states] = 0.5
    for slot in range(rows.sizes[0].slots):
        state = codes[min(rows.source[slot], len(codes) - 1)]
        fit.states[slot] = state
    for slot in range(0, rows.sizes[0].slots, 1 + rows.sizes[0].slots // 4096):
        counts[int(fit.states[slot])] += rows.lines[0, slot]
    for state in range(n_states - 1, -1, -1):
        counts[state] = math.log(counts[state] / counts[0])


@routine
def begin_logistic(fit: LogisticFit, width: int, n_states: int) -> None:
    """Start from the states' own frequencies, straight after `copy_states`."""
    fit.vectors[COEFFICIENTS, : width * n_states] = 0.0
    for state in range(n_states):
        fit.vectors[COEFFICIENTS, state * width] = fit.cell_log_odds[state]


@routine
def insert_columns(fit: LogisticFit, shape: tuple[int, int, int], n_more: int) -> None:
    """Give each state coefficients of 0 for some further columns."""
    n_states, n_columns, width = shape
    coefficients = fit.vectors[COEFFICIENTS]
    for index in range(n_states * (width + n_more) - 1, -1, -1):
        state, regressor = divmod(index, width + n_more)
        old = state * width + regressor - n_more * (regressor >= n_columns)
        coefficients[index] = 0.0 if 0 <= regressor - n_columns < n_more else coefficients[old]


@routine
def maximise(
    fit: LogisticFit, rows: FamilyRows, shape: tuple[int, int, int], ridge: float
) -> tuple[float, float]:
    """Go on from the present coefficients. Return the log-likelihood, and the work done.

    `shape` is the number of states, of columns and of regressors. Where a state can be told without
    error there is no maximum, and this gives the supremum.
    """
    n_states, n_columns, width = shape
    sizes = rows.sizes[0]
    size = n_states * width
    coefficients = fit.vectors[COEFFICIENTS, :size]
    step = fit.vectors[_STEP, :size]
    best = -np.inf
    forecast = tolerance = work = 0.0
    n_pairs = 0
    radius = _FIRST_RADIUS
    has_overshot = False
    for turn in range(_MAX_STEPS):
        # The Hessian changes less and less, so it is summed again in turns 1, 2, 4, 8 and so on.
        has_hessian = n_states == 2 or turn & (turn - 1) == 0 or has_overshot
        likelihood = _differentiate(fit, rows, shape, ridge, has_hessian)
        by_cell = sizes.categorical * (2 + has_hessian * (n_columns + sizes.categorical / 2)) + 8
        by_slot = (6 + n_columns * (1 + has_hessian * n_columns / 3)) / WIDTH
        work += n_states * (sizes.cells * by_cell + sizes.slots * by_slot)
        work += size * width * (1 + has_hessian * width / 8)
        has_overshot = not likelihood >= best - 1e-6 * abs(best)  # by more than rounding
        if has_overshot:
            add_multiple(coefficients, -0.75, step)
            add_multiple(step, -0.75, step)
            radius = _longest(step)
            continue
        if turn > 1 and n_states > 2:
            n_pairs = _remember_step(fit, size, n_pairs)
        last_gain = likelihood - best
        best = likelihood
        tolerance = max(_CONVERGED, 0.0 if ridge else -_CONVERGED_SHARE * best)
        forecast = _choose_step(fit, shape, n_pairs, has_hessian)
        # Only Newton's forecast can be trusted by itself.
        if forecast < tolerance and (n_states == 2 or last_gain < _LAST_GAIN * tolerance):
            break
        add_multiple(step, min(radius / _longest(step), 1.0) - 1.0, step)
        radius *= 2
        for index in range(size):
            fit.vectors[_LAST_GRADIENT, index] = fit.vectors[_GRADIENT, index]
        add_multiple(coefficients, 1.0, step)
    return min(best + min(forecast, tolerance), 0.0), work


@routine
def working_residuals(
    fit: LogisticFit,
    rows: FamilyRows,
    shape: tuple[int, int, int],
    state: int,
    residuals: Singles,
    weights: Singles,
) -> None:
    """Set the residuals and weights of one state's step of iteratively reweighted least squares.

    A weight is the mean of the error's expected and its observed square. The expected one alone
    would let a single row with a very unlikely state pass any test.
    """
    _, n_columns, width = shape
    own = fit.vectors[COEFFICIENTS, state * width :]
    for cell in range(rows.sizes[0].cells):
        constant = _cell_log_odds(own, rows, cell, n_columns)
        for slot in range(rows.cell_start[cell], rows.cell_start[cell + 1], WIDTH):
            log_odds = _log_odds(own, rows.lines, constant, slot, n_columns)
            probability = exp(log_odds - load(fit.log_totals, slot))
            error = _is_state(load(fit.states, slot), state) - probability
            weight = maximum(0.5 * (probability * (1.0 - probability) + error * error), 1e-6)
            store(residuals, slot, error / weight)
            store(weights, slot, weight * load(rows.lines[0], slot))

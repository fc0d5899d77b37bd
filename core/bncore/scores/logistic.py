"""Multinomial logistic regression by Newton's method.

Rows are taken a block at a time, so that every loop runs over a short array in the first-level
cache. State 0 is the reference, and coefficient (s - 1) d + i is that of regressor i for state s.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.jit import inlined, kernel, routine, vectorised

MOST_COEFFICIENTS = 384
_BLOCK = 256
_MOST_STEPS = 50
_CONVERGED = 1e-4  # nats left to gain; the last step's forecast then errs by far less
_DAMPING = 1e-9


class Newton(NamedTuple):
    """Scratch space."""

    block: Floats  # (regressors, rows of a block); the first is the constant
    chances: Floats  # (states, rows of a block)
    by_row: Floats  # (3, rows of a block)
    vectors: Floats  # (3, coefficients): their values, the gradient and the step
    hessian: Floats


def new_newton(size: int = MOST_COEFFICIENTS) -> Newton:
    block, chances = np.zeros((2, size + 1, _BLOCK))
    return Newton(
        block, chances, np.zeros((3, _BLOCK)), np.zeros((3, size)), np.zeros((size, size))
    )


@inlined
def _exp(power: float) -> float:
    """For a power of 0 or less, to 11 digits. A call to the library's would not be vectorised."""
    x = max(power, -50.0) * (1 / 64)
    high = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320))))
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * high)))
    for _ in range(6):
        value *= value
    return value


@vectorised
def _predict(newton: Newton, states: Unsigned, n_states: int, width: int) -> float:
    """Set a block's chances, and return its log-likelihood. Rows of zeros count for nothing."""
    block, chances, coefficients = newton.block, newton.chances, newton.vectors[0]
    top, total, is_kept = newton.by_row[0], newton.by_row[1], block[0]
    chances[0], top[:], total[:] = 0.0, 0.0, 0.0
    likelihood = 0.0
    for state in range(1, n_states):
        log_odds = chances[state]
        log_odds[:] = 0.0
        for regressor in range(width):
            weight, values = coefficients[(state - 1) * width + regressor], block[regressor]
            for row in range(_BLOCK):
                log_odds[row] += weight * values[row]
        for row in range(len(states)):
            top[row] = max(top[row], log_odds[row])
            likelihood += log_odds[row] if states[row] == state else 0.0
    for state in range(n_states):
        chance = chances[state]
        for row in range(_BLOCK):
            chance[row] = _exp(chance[row] - top[row])
            total[row] += chance[row]
    for start in range(0, _BLOCK, 64):  # 64 totals cannot overflow, and share one logarithm
        product = 1.0
        for row in range(np.uint64(start), np.uint64(start + 64)):
            product *= 1.0 + is_kept[row] * (total[row] - 1.0)
            likelihood -= top[row]
            total[row] = 1 / total[row]
        likelihood -= math.log(product)
    for state in range(1, n_states):
        chance = chances[state]
        for row in range(_BLOCK):
            chance[row] *= total[row]
    return likelihood


@vectorised
def _add_derivatives(newton: Newton, states: Unsigned, n_states: int, width: int) -> None:
    """Add a block to the gradient, and to the lower triangle of minus the Hessian."""
    block, weights, weighted = newton.block, newton.by_row[0], newton.by_row[1]
    for state in range(1, n_states):
        chance, offset = newton.chances[state], (state - 1) * width
        for first in range(width):
            slope, values = 0.0, block[first]
            for row in range(len(states)):
                slope += ((states[row] == state) - chance[row]) * values[row]
            newton.vectors[1, offset + first] += slope
        for other in range(1, state + 1):
            rival, other_offset = newton.chances[other], (other - 1) * width
            for row in range(_BLOCK):
                weights[row] = chance[row] * ((state == other) - rival[row])
            for first in range(width):
                values = block[first]
                for row in range(_BLOCK):
                    weighted[row] = weights[row] * values[row]
                for second in range(first + 1):
                    total, values = 0.0, block[second]
                    for row in range(_BLOCK):
                        total += weighted[row] * values[row]
                    newton.hessian[offset + first, other_offset + second] += total
                    if other != state and second != first:
                        newton.hessian[offset + second, other_offset + first] += total


@routine
def _solve(hessian: Floats, gradient: Floats, step: Floats) -> float:
    """Newton's step by Cholesky's method, in place; returns the gain that it forecasts."""
    gain = 0.0
    for row in range(len(step)):
        for column in range(row + 1):
            entry = hessian[row, column]
            for earlier in range(column):
                entry -= hessian[row, earlier] * hessian[column, earlier]
            is_pivot = column == row
            hessian[row, column] = (
                math.sqrt(max(entry, _DAMPING)) if is_pivot else entry / hessian[column, column]
            )
        step[row] = gradient[row]
        for column in range(row):
            step[row] -= hessian[row, column] * step[column]
        step[row] /= hessian[row, row]
        gain += step[row] ** 2 / 2
    for row in range(len(step) - 1, -1, -1):
        step[row] /= hessian[row, row]
        for column in range(row):
            step[column] -= hessian[row, column] * step[row]
    return gain


@inlined
def _load_block(
    block: Floats, features: Floats, members: Ints, left_out: Unsigned, start: int
) -> None:
    """Features have length one, and are scaled to a variance of one."""
    size, scale = min(_BLOCK, features.shape[1] - start), math.sqrt(features.shape[1])
    is_kept = block[0]
    is_kept[:size], is_kept[size:] = 1.0, 0.0
    for row in left_out:
        if start <= row < start + size:
            is_kept[row - start] = 0.0
    for place, member in enumerate(members):
        source, target = features[member, start : start + size], block[place + 1]
        for row in range(size):
            target[row] = scale * is_kept[row] * source[row]
        target[size:] = 0.0


@routine
def fit_logistic(
    newton: Newton,
    features: Floats,
    members: Ints,
    states: Unsigned,
    n_states: int,
    left_out: Unsigned,
    ridge: float,
) -> tuple[float, float]:
    """Regress `states` on `features[members]`; return the log-likelihood, and the work done.

    Where a state can be told without error there is no maximum, and this gives the supremum.
    """
    width = len(members) + 1
    size = (n_states - 1) * width
    coefficients, gradient, step = (
        newton.vectors[0, :size],
        newton.vectors[1, :size],
        newton.vectors[2, :size],
    )
    counts = newton.hessian[0, :n_states]
    counts[:], coefficients[:] = 0.5, 0.0
    for state in states:
        counts[state] += 1
    for state in range(1, n_states):
        coefficients[(state - 1) * width] = math.log(counts[state] / counts[0])
    best, forecast, n_steps = -np.inf, np.inf, 0
    while forecast > _CONVERGED and n_steps < _MOST_STEPS:
        likelihood, n_steps = 0.0, n_steps + 1
        for index in range(size):
            newton.hessian[index, :index] = 0.0
            newton.hessian[index, index] = ridge + _DAMPING * len(states)
            gradient[index] = -ridge * coefficients[index]
            likelihood -= ridge / 2 * coefficients[index] ** 2
        for start in range(0, len(states), _BLOCK):
            _load_block(newton.block, features, members, left_out, start)
            likelihood += _predict(newton, states[start : start + _BLOCK], n_states, width)
            _add_derivatives(newton, states[start : start + _BLOCK], n_states, width)
        sign = 1.0
        if likelihood >= best:
            best, forecast = likelihood, _solve(newton.hessian, gradient, step)
        else:  # it overshot, and goes half the way back
            sign = -1.0
            for index in range(size):
                step[index] /= 2
        for index in range(size):
            coefficients[index] += sign * step[index]
    work = n_steps * (len(states) * (1 + n_states + size * size / 30) + size**3 / 6)
    return min(best + min(forecast, _CONVERGED), 0.0), work


@kernel
def _fit_all(
    newton: Newton, features: Floats, states: Unsigned, n_states: int, ridge: float
) -> None:
    nothing = np.zeros(0, np.uint32)
    fit_logistic(newton, features, np.arange(len(features)), states, n_states, nothing, ridge)


def logistic_coefficients(design: Floats, states: Unsigned, n_states: int, ridge: float) -> Floats:
    """Of shape (1 + regressors, states), for a constant and the rows of `design`."""
    size = (len(design) + 1) * (n_states - 1)
    newton, features = (
        new_newton(max(size, len(design), n_states)),
        design / math.sqrt(max(len(states), 1)),
    )
    _fit_all(newton, features, states, n_states, ridge)
    found = newton.vectors[0, :size].reshape(n_states - 1, len(design) + 1)
    return np.vstack((np.zeros(len(design) + 1), found)).T

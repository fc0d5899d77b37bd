"""Smoothing splines in a cosine basis, and the choice of how much to smooth one.

A cubic smoothing spline shrinks the coefficients of a basis that is close to cos(π k u), where u
runs from 0 to 1 over the variable's range (Demmler and Reinsch 1975). Term k of that basis is the
Chebyshev polynomial T_k of the first term, which is called the row's *position*. So only the
position is stored, and the terms come from the recurrence T_k = 2 T_1 T_(k-1) - T_(k-2).

A spline's *block* is the constant, the variable's line and then the terms. Made orthonormal in
that order, the terms get independent normal priors whose variances fall with k. The marginal
likelihood then has a closed form, and picks one prior from a small grid.
"""

from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Floats, Singles
from bncore.float_simd import CHUNK, WIDTH, Vector, accumulate, chunk, filled, load, store, total
from bncore.jit import inlined, routine
from bncore.references import by_reference
from bncore.scores.regression.cholesky import factorise

MAX_TERMS = 8
FIRST_TERM = 2  # in a block
BLOCK = FIRST_TERM + MAX_TERMS
SUMS = 2 * MAX_TERMS + 2
# At 0.5 the position would be nearly a cosine, which is flat at both ends and misfits a parabola.
_WARP = 0.35
_REDUNDANT = 4e-4  # far above the rounding errors of single precision


Four = tuple[Vector, Vector, Vector, Vector]


@by_reference
class SplinePriors(NamedTuple):
    lost: Singles  # (terms, priors): the share of a least-squares coefficient that is shrunk away
    penalties: Singles  # (priors,) Occam's factor, and the choice penalty
    choice_penalty: float  # for having chosen the best of the grid
    losses: Singles  # (priors,) scratch


def spline_priors(roughness: Floats, decays: Floats, choice_penalty: float) -> SplinePriors:
    """Tabulate the priors under which term k has the variance a * decay^roughness[k].

    Variances are in units of the coefficient's sampling variance, and a is a power of 3.
    """
    amplitudes = 3.0 ** np.arange(1, WIDTH + 1)
    shapes = decays ** roughness[:, np.newaxis]
    variances = (shapes[:, :, np.newaxis] * amplitudes).reshape(len(roughness), -1)
    penalties = (np.log1p(variances).sum(axis=0) / 2 + choice_penalty).astype(np.float32)
    lost = (1 / (1 + variances)).astype(np.float32)
    return SplinePriors(lost, penalties, choice_penalty, np.zeros_like(penalties))


@inlined
def warp(along: Any) -> Any:
    """Return the position of values that run evenly from -1 to 1 over the spline's range."""
    return along * (1 + _WARP - _WARP * along * along)


@inlined
def _next_four(twice: Vector, terms: Four) -> Four:
    """Go on with the recurrence from the last two of `terms`."""
    first = twice * terms[3] - terms[2]
    second = twice * first - terms[3]
    third = twice * second - first
    return first, second, third, twice * third - second


@inlined
def _added(sums: Four, terms: Four) -> Four:
    return sums[0] + terms[0], sums[1] + terms[1], sums[2] + terms[2], sums[3] + terms[3]


@inlined
def _finish(sums: Four, first: int, results: Floats) -> None:
    for place in range(4):
        results[first + place] += total(sums[place])


@routine
def project(
    positions: Singles, values: Singles, weights: Singles, n_slots: int, last: int, sums: Floats
) -> None:
    """Set `sums[k]` to the weighted sum of the values times T_k, for k up to `last`, at most 16.

    The sums are kept in groups of four, so that they stay in the processor's registers.
    """
    sums[: 1 + 2 * MAX_TERMS] = 0.0
    for start in range(0, n_slots, CHUNK):
        zero = plain = filled(0.0)
        first = second = third = fourth = (zero, zero, zero, zero)
        for slot in chunk(start, n_slots):
            position = load(positions, slot)
            twice = position + position
            value = load(values, slot) * load(weights, slot)
            plain += value
            terms = _next_four(twice, (zero, zero, value * position, value))  # T_-1 is T_1
            first = _added(first, terms)
            if last > 4:
                terms = _next_four(twice, terms)
                second = _added(second, terms)
            if last > 8:
                terms = _next_four(twice, terms)
                third = _added(third, terms)
                fourth = _added(fourth, _next_four(twice, terms))
        sums[0] += total(plain)
        _finish(first, 1, sums)
        _finish(second, 5, sums)
        _finish(third, 9, sums)
        _finish(fourth, 13, sums)


@routine
def dot(first: Singles, second: Singles, weights: Singles, n_slots: int) -> float:
    """Return the weighted sum of the products."""
    product = 0.0
    for start in range(0, n_slots, CHUNK):
        sums = filled(0.0)
        for slot in chunk(start, n_slots):
            sums += load(first, slot) * load(second, slot) * load(weights, slot)
        product += total(sums)
    return product


@routine
def project_on_block(
    line: Singles,
    positions: Singles,
    values: Singles,
    weights: Singles,
    n_slots: int,
    n_terms: int,
    projections: Floats,
) -> None:
    """Set `projections`, of length `SUMS`, to the values' weighted products with a block."""
    project(positions, values, weights, n_slots, n_terms, projections[1:])
    projections[0] = projections[1]
    projections[1] = dot(line, values, weights, n_slots)


@routine
def factorise_block(
    line: Singles,
    positions: Singles,
    constant: Singles,
    weights: Singles,
    n_slots: int,
    n_terms: int,
    sums: Floats,
    cholesky: Floats,
) -> None:
    """Set `cholesky` to the Cholesky factor of a block's weighted Gram matrix. `sums` is scratch.

    Since 2 T_j T_k = T_(j+k) + T_|j-k|, the sums of the terms up to twice `n_terms` give it.
    """
    project(positions, constant, weights, n_slots, 2 * n_terms, sums)
    cholesky[0, 0] = sums[0]
    for term in range(1, n_terms + 1):
        cholesky[1 + term, 0] = sums[term]
        for other in range(1, term + 1):
            cholesky[1 + term, 1 + other] = (sums[term + other] + sums[term - other]) / 2
    project_on_block(line, positions, line, weights, n_slots, n_terms, sums)
    cholesky[1, 0] = sums[0]
    for column in range(1, FIRST_TERM + n_terms):
        cholesky[column, 1] = sums[column]
    factorise(cholesky, FIRST_TERM + n_terms, _REDUNDANT)


@routine
def subtract_block(
    line: Singles, positions: Singles, n_slots: int, coefficients: Floats, values: Singles
) -> None:
    """Subtract a block's `BLOCK` columns times the coefficients from the values (Clenshaw 1955)."""
    constant = filled(coefficients[0])
    slope = filled(coefficients[1])
    c1, c2, c3, c4 = _filled_four(coefficients, FIRST_TERM)
    c5, c6, c7, c8 = _filled_four(coefficients, FIRST_TERM + 4)
    for slot in range(0, n_slots, WIDTH):
        position = load(positions, slot)
        twice = position + position
        odd = twice * c8 + c7
        even = twice * odd + (c6 - c8)
        odd = twice * even + (c5 - odd)
        even = twice * odd + (c4 - even)
        odd = twice * even + (c3 - odd)
        even = twice * odd + (c2 - even)
        odd = twice * even + (c1 - odd)
        fitted = position * odd + (slope * load(line, slot) + constant - even)
        store(values, slot, load(values, slot) - fitted)


@inlined
def _filled_four(numbers: Floats, first: int) -> Four:
    four = numbers[first:]
    return filled(four[0]), filled(four[1]), filled(four[2]), filled(four[3])


@routine
def best_prior(priors: SplinePriors, coordinates: Floats, variance: float) -> tuple[int, float]:
    """Return the likeliest prior for a spline, and its log Bayes factor against no spline.

    `coordinates` are least-squares coefficients of the orthonormal terms, with that `variance`.
    """
    # Summing what a prior loses, and not what it keeps, is precise for a strong spline too.
    losses = priors.losses
    for first in range(0, len(losses), WIDTH):
        store(losses, first, load(priors.penalties, first))
    explained = 0.0
    for term in range(len(priors.lost)):
        gain = coordinates[term] ** 2 / (2 * variance)
        explained += gain
        for first in range(0, len(losses), WIDTH):
            accumulate(losses, first, load(priors.lost[term], first) * gain)
    best = 0
    for prior in range(len(losses)):
        best = prior if losses[prior] < losses[best] else best
    return best, explained - losses[best]

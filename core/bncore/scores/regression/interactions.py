"""Interactions: terms of two parents, each a tensor product of the two parents' bases.

A continuous parent's basis is the constant, its line and the terms T_2 to T_4 of its spline. A
categorical parent's is an indicator of each state. So a term is one small *block* of products for
each *group* of rows, where a group is a combination of the states of its categorical members.

The products are made orthogonal to the columns that involve just one member, which the additive
terms have already. They then get independent normal priors whose variances fall with their degree,
and the term pays its marginal likelihood under the best of a few such priors, as a spline does.

Parents go by their *places*: p for the continuous one at place p, and -1 - p for a categorical one.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Singles, Unsigned
from bncore.float_simd import WIDTH, aligned_zeros, filled, load, store
from bncore.jit import inlined, routine, spliced, wide
from bncore.references import by_reference
from bncore.scores.regression.cholesky import factorise, solve_lower, solve_upper
from bncore.scores.regression.family_rows import Covariates, FamilyRows
from bncore.scores.regression.splines import dot

BASIS = 5  # columns of a continuous parent's basis
MAX_INTERACTIONS = 12  # in one family
MAX_GROUPS = 512  # in one term
_BLOCK = BASIS * BASIS
_DECAYS = (0.02, 0.3)  # of the prior variance with each degree: nearly bilinear, or curved
_PRIOR_STEP = 4.0  # the ratio between the variances that are tried
_WIDEST_PRIOR = 1e12  # times a coefficient's sampling variance
_CHOICE_PENALTY = 2.0  # for the prior, beside the logarithm of the number of pairs
_REDUNDANT = 1e-4

# Each interaction's members, its prior, and what it pays.
_TERM = np.dtype(
    [
        ("first", np.int64),
        ("second", np.int64),
        ("variance", np.float64),
        ("decay", np.float64),
        ("occam", np.float64),
        ("penalty", np.float64),
    ]
)


@by_reference
class Interactions(NamedTuple):
    """Scratch space, which holds the interactions of the last fit."""

    codes: Unsigned  # as in `Covariates`
    n_codes: Ints
    n_terms: Ints  # (1,)
    terms: np.ndarray  # records of _TERM
    coefficients: Floats  # (terms, groups * block), each block as `column_degrees` orders it
    choleskys: Floats  # (terms, groups * block, block)
    gram: Floats  # (groups * block, block) of the term in hand, like the next four
    projections: Floats  # (groups * block,)
    step: Floats
    sums: Floats  # (8, groups): of the lowest products, and of their squares
    bases: Singles  # (2 * BASIS + 1, slots): of each member, and one weighted product
    centres: Floats  # (continuous, 2): the mean of each parent's line and squared position
    promises: Floats  # (parents, parents) by their places: what screening expects of each pair


def new_interactions(table: Covariates, rows: FamilyRows) -> Interactions:
    n_coefficients = MAX_GROUPS * BASIS
    return Interactions(
        table.codes,
        table.n_codes,
        n_terms=np.zeros(1, np.int64),
        terms=np.zeros(MAX_INTERACTIONS, _TERM),
        coefficients=np.zeros((MAX_INTERACTIONS, n_coefficients)),
        choleskys=np.zeros((MAX_INTERACTIONS, n_coefficients, _BLOCK)),
        gram=np.zeros((n_coefficients, _BLOCK)),
        projections=np.zeros(n_coefficients),
        step=np.zeros(n_coefficients),
        sums=np.zeros((8, MAX_GROUPS)),
        bases=aligned_zeros(2 * BASIS + 1, len(rows.source)),
        centres=np.zeros((len(rows.positions), 2)),
        promises=np.zeros((len(rows.continuous),) * 2),
    )


@inlined
def count_states(found: Interactions, rows: FamilyRows, place: int) -> int:
    """Return a parent's number of states, or 1 if it is continuous."""
    return 1 if place >= 0 else found.n_codes[rows.categorical[-1 - place]]


@inlined
def count_groups(found: Interactions, rows: FamilyRows, first: int, second: int) -> int:
    return count_states(found, rows, first) * count_states(found, rows, second)


@inlined
def _state(found: Interactions, rows: FamilyRows, place: int, cell: int) -> int:
    if place >= 0:
        return 0
    return wide(found.codes[rows.categorical[-1 - place], rows.source[rows.cell_start[cell]]])


@routine
def next_run(
    found: Interactions, rows: FamilyRows, first: int, second: int, cell: int
) -> tuple[int, int]:
    """Return a cell's group, and the next cell that is in another."""
    n_cells = rows.sizes[0].cells
    if first >= 0:
        return 0, n_cells
    states = _state(found, rows, first, cell), _state(found, rows, second, cell)
    end = cell + 1
    while end < n_cells and states == (
        _state(found, rows, first, end),
        _state(found, rows, second, end),
    ):
        end += 1
    return states[0] * count_states(found, rows, second) + states[1], end


@inlined
def block_shape(first: int, second: int) -> tuple[int, int]:
    """Return a block's number of columns, and how many of them involve just one member.

    A categorical member always comes first.
    """
    if first >= 0:
        return _BLOCK, 2 * BASIS - 1
    return (BASIS, 1) if second >= 0 else (1, 0)


@inlined
def column_degrees(first: int, column: int) -> tuple[int, int]:
    """Return which column of each member's basis is in one column of a block."""
    if first < 0 or column < BASIS:
        return 0, column
    if column < 2 * BASIS - 1:
        return column - BASIS + 1, 0
    own, other = divmod(column - 2 * BASIS + 1, BASIS - 1)
    return own + 1, other + 1


@inlined
def choice_penalty(rows: FamilyRows) -> float:
    """Return what an interaction pays for having been chosen among the parents' pairs."""
    n_parents = rows.sizes[0].continuous + rows.sizes[0].listed
    return _CHOICE_PENALTY + math.log(n_parents * (n_parents - 1) / 2)


@routine
def _fill_bases(found: Interactions, rows: FamilyRows, first: int, second: int) -> None:
    for side, place in enumerate((first, second)):
        bases = found.bases[side * BASIS :]
        for slot in range(0, rows.sizes[0].slots, WIDTH):
            store(bases[0], slot, filled(1.0))
            if place >= 0:
                store(bases[1], slot, load(rows.lines[1 + place], slot))
                position = term = load(rows.positions[place], slot)
                before = filled(1.0)
                for degree in range(2, BASIS):
                    before, term = term, 2.0 * position * term - before
                    store(bases[degree], slot, term)


@spliced
def _factors(found: Interactions, first: int, column: int, start: int) -> tuple[Singles, Singles]:
    """Return the two columns whose product is a column of the block, from the slot `start` on."""
    own, other = column_degrees(first, column)
    return found.bases[own, start:], found.bases[BASIS + other, start:]


@routine
def multiply(first: Singles, second: Singles, third: Singles, n_slots: int, into: Singles) -> None:
    for slot in range(0, n_slots, WIDTH):
        store(into, slot, load(first, slot) * load(second, slot) * load(third, slot))


@routine
def _sum_gram(
    found: Interactions, rows: FamilyRows, first: int, second: int, weights: Singles
) -> None:
    """Set each group's weighted Gram matrix, once the bases have been filled."""
    size = block_shape(first, second)[0]
    n_groups = count_groups(found, rows, first, second)
    found.gram[: n_groups * size, :size] = 0.0
    weighted = found.bases[2 * BASIS]
    cell = 0
    while cell < rows.sizes[0].cells:
        group, end = next_run(found, rows, first, second, cell)
        start = rows.cell_start[cell]
        length = rows.cell_start[end] - start
        for column in range(size):
            left, right = _factors(found, first, column, start)
            multiply(left, right, weights[start:], length, weighted)
            for other in range(column + 1):
                left, right = _factors(found, first, other, start)
                found.gram[group * size + column, other] += dot(left, right, weighted, length)
        cell = end


@routine
def _project(
    found: Interactions,
    rows: FamilyRows,
    first: int,
    second: int,
    residuals: Singles,
    weights: Singles,
) -> None:
    """Set the residuals' weighted products with each group's block."""
    size = block_shape(first, second)[0]
    n_groups = count_groups(found, rows, first, second)
    found.projections[: n_groups * size] = 0.0
    weighted = found.bases[2 * BASIS]
    multiply(residuals, weights, rows.lines[0], rows.sizes[0].slots, weighted)
    cell = 0
    while cell < rows.sizes[0].cells:
        group, end = next_run(found, rows, first, second, cell)
        start = rows.cell_start[cell]
        for column in range(size):
            left, right = _factors(found, first, column, start)
            found.projections[group * size + column] += dot(
                left, right, weighted[start:], rows.cell_start[end] - start
            )
        cell = end


@routine
def _subtract(
    found: Interactions, rows: FamilyRows, first: int, second: int, residuals: Singles
) -> None:
    """Subtract the blocks, times the coefficients in `found.step`, from the residuals."""
    size = block_shape(first, second)[0]
    cell = 0
    while cell < rows.sizes[0].cells:
        group, end = next_run(found, rows, first, second, cell)
        start = rows.cell_start[cell]
        own = residuals[start:]
        for column in range(size):
            left, right = _factors(found, first, column, start)
            change = filled(found.step[group * size + column])
            for slot in range(0, rows.cell_start[end] - start, WIDTH):
                store(own, slot, load(own, slot) - change * load(left, slot) * load(right, slot))
        cell = end


@inlined
def _precision(first: int, column: int, variance: float, decay: float) -> float:
    """Return a product's prior precision, in units of that of a row with weight 1."""
    own, other = column_degrees(first, column)
    return 1 / (variance * decay ** (max(own - 1, 0) + max(other - 1, 0)))


@routine
def _factorise(found: Interactions, index: int, n_groups: int) -> float:
    """Factorise each group's Gram matrix plus its prior precision, and set Occam's factor.

    Returns the sum of squares that the posterior mean explains of the `projections`.
    """
    term = found.terms[index]
    size, n_plain = block_shape(term.first, term.second)
    term.occam = explained = 0.0
    for group in range(n_groups):
        cholesky = found.choleskys[index, group * size :]
        for row in range(size):
            for column in range(row + 1):
                cholesky[row, column] = found.gram[group * size + row, column]
            if row >= n_plain:
                cholesky[row, row] += _precision(term.first, row, term.variance, term.decay)
            found.step[row] = found.projections[group * size + row]
        factorise(cholesky, size, _REDUNDANT)
        solve_lower(cholesky, size, found.step)
        for row in range(n_plain, size):
            if cholesky[row, row] > 0:
                precision = _precision(term.first, row, term.variance, term.decay)
                term.occam -= math.log(precision * cholesky[row, row] ** 2) / 2
                explained += found.step[row] ** 2
    return explained


@routine
def _choose_prior(
    found: Interactions, index: int, n_groups: int, total_weight: float, variance: float
) -> float:
    """Give a term its likeliest prior, and return its log Bayes factor against no term."""
    term = found.terms[index]
    best = -np.inf, 0.0, 0.0
    for decay in _DECAYS:
        term.decay = decay
        term.variance = n_groups / total_weight
        last = -np.inf
        while term.variance * total_weight < _WIDEST_PRIOR:
            term.variance *= _PRIOR_STEP
            gain = _factorise(found, index, n_groups) / (2 * variance) - term.occam
            if not gain > last:
                break
            last = gain
            if gain > best[0]:
                best = gain, term.variance, decay
    if best[0] > 0:
        term.variance, term.decay = best[1:]
        _factorise(found, index, n_groups)
    return best[0]


@routine
def _update(
    found: Interactions, rows: FamilyRows, index: int, variance: float, residuals: Singles
) -> None:
    """Move a term to its posterior mean, given the residuals' `projections`."""
    term = found.terms[index]
    size, n_plain = block_shape(term.first, term.second)
    n_groups = count_groups(found, rows, term.first, term.second)
    term.penalty = term.occam + choice_penalty(rows)
    for group in range(n_groups):
        cholesky = found.choleskys[index, group * size :]
        coefficients = found.coefficients[index, group * size :]
        step = found.step[group * size :]
        for column in range(size):
            step[column] = found.projections[group * size + column]
            if column >= n_plain:
                precision = _precision(term.first, column, term.variance, term.decay)
                step[column] -= precision * coefficients[column]
        solve_lower(cholesky, size, step)
        step[:n_plain] = 0.0  # those columns only take out what the products share with them
        solve_upper(cholesky, size, step)
        for column in range(size):
            coefficients[column] += step[column]
            if column >= n_plain:
                precision = _precision(term.first, column, term.variance, term.decay)
                term.penalty += precision * coefficients[column] ** 2 / (2 * variance)
    _subtract(found, rows, term.first, term.second, residuals)


@routine
def refit_interactions(
    found: Interactions, rows: FamilyRows, weights: Singles, variance: float, residuals: Singles
) -> None:
    """Refit each term in turn, under the weights that it was last prepared for."""
    for index in range(found.n_terms[0]):
        term = found.terms[index]
        _fill_bases(found, rows, term.first, term.second)
        _project(found, rows, term.first, term.second, residuals, weights)
        _update(found, rows, index, variance, residuals)


@routine
def weigh_interactions(found: Interactions, rows: FamilyRows, weights: Singles) -> None:
    """Prepare the terms for new weights. They keep their priors."""
    for index in range(found.n_terms[0]):
        term = found.terms[index]
        n_groups = count_groups(found, rows, term.first, term.second)
        _fill_bases(found, rows, term.first, term.second)
        _sum_gram(found, rows, term.first, term.second, weights)
        _factorise(found, index, n_groups)


@routine
def try_interaction(
    found: Interactions,
    rows: FamilyRows,
    first: int,
    second: int,
    weights: Singles,
    variance: float,
    residuals: Singles,
) -> bool:
    """Add a pair's term if it pays its penalty, and return whether it does."""
    index = found.n_terms[0]
    term = found.terms[index]
    term.first, term.second = first, second
    n_groups = count_groups(found, rows, first, second)
    _fill_bases(found, rows, first, second)
    _sum_gram(found, rows, first, second, weights)
    _project(found, rows, first, second, residuals, weights)
    if _choose_prior(found, index, n_groups, rows.sizes[0].rows, variance) <= choice_penalty(rows):
        return False
    found.coefficients[index, : n_groups * block_shape(first, second)[0]] = 0.0
    _update(found, rows, index, variance, residuals)
    found.n_terms[0] += 1
    return True


@inlined
def interactions_penalty(found: Interactions) -> float:
    penalty = 0.0
    for term in found.terms[: found.n_terms[0]]:
        penalty += term.penalty
    return penalty


@inlined
def interactions_work(found: Interactions) -> tuple[float, float]:
    """Return the work for each slot of one sweep over the terms, and of preparing them."""
    n_columns = n_products = 0
    for term in found.terms[: found.n_terms[0]]:
        size = block_shape(term.first, term.second)[0]
        n_columns += size
        n_products += size * size
    return 0.1 * n_columns, 0.03 * n_products

"""The score of a categorical child that has a continuous parent, or of a point mass.

It is a logistic regression with a line for each continuous parent and effects for each categorical
one. Unless the forms are plain, a continuous parent may add spline terms, and its line
may be multiplied by another's line or states, each at BIC's penalty.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.float_simd import WIDTH, filled, load, store
from bncore.jit import inlined, routine
from bncore.references import by_reference
from bncore.scores.continuous import SCORE_LOGISTIC, ContinuousScorer, count_coefficients
from bncore.scores.interface import FAMILIES, WORK
from bncore.scores.penalties import parameter_penalty, rows_left_out
from bncore.scores.regression.family_rows import (
    PREFERRED,
    SPARE_LINES,
    FamilyRows,
    copy_parent,
    group_rows,
)
from bncore.scores.regression.interaction_choice import measure_centres, screen
from bncore.scores.regression.interactions import (
    choice_penalty,
    count_states,
    next_run,
)
from bncore.scores.regression.logistic import (
    COEFFICIENTS,
    LogisticFit,
    begin_logistic,
    copy_states,
    count_regressors,
    first_free_state,
    insert_columns,
    is_fittable,
    maximise,
    working_residuals,
)
from bncore.scores.regression.score_tests import block_coordinates
from bncore.scores.regression.splines import FIRST_TERM, MAX_TERMS
from bncore.shared_routines import shared

_CHOICE_PENALTY = 1.0  # for a spline's number of terms
# The precision of a kept coefficient's normal prior. It keeps the odds of a state that can be told
# without error finite. Splines and rare states need more of that than a plain model may have.
_PLAIN_RIDGE = 1e-3
_FLEXIBLE_RIDGE = 0.1


@by_reference
class LogisticScratch(NamedTuple):
    fit: LogisticFit
    shape: Ints  # (3,) the states, columns and regressors of the last fit
    n_terms: Ints  # (continuous,) in each parent's spline
    products: Ints  # (any, 2) the members of each, by the places that `interactions` uses
    n_products: Ints  # (1,)
    pair_gains: Floats  # (parents, parents) scratch


@inlined
def shape_of(logistic: LogisticScratch) -> tuple[int, int, int]:
    return logistic.shape[0], logistic.shape[1], logistic.shape[2]


@inlined
def first_spline_term(n_terms: int) -> int:
    """A spline of one term has the parabola, which is the second. Longer ones have them all."""
    return 2 if n_terms == 1 else 1


@routine
def test_continuous_parent(
    scorer: ContinuousScorer, logistic: LogisticScratch, place: int, penalty: float
) -> tuple[float, float, int]:
    """Test the line and the spline of the parent at `place` against the last fit.

    Returns what the line would gain, and what the best spline would after the `penalty` for each
    term, with its number of terms.
    """
    shape = shape_of(logistic)
    n_states = shape[0]
    rows = scorer.rows
    residuals = scorer.fit.noise
    weights = scorer.fit.weights
    coordinates = scorer.candidates.coordinates[0]
    gains = scorer.candidates.coordinates[1]
    max_terms = 0 if scorer.is_plain[0] else MAX_TERMS
    # Where no state is a reference, the states' tests overlap by one.
    share = 1.0 if n_states == 2 else 1 - 1 / n_states
    gains[:] = 0.0
    for state in range(first_free_state(n_states), n_states):
        working_residuals(logistic.fit, rows, shape, state, residuals, weights)
        cholesky = scorer.candidates.cholesky
        block_coordinates(rows, place, residuals, weights, max_terms, True, cholesky, coordinates)
        for column in range(FIRST_TERM + max_terms):
            gains[column] += share * coordinates[column] ** 2 / 2
        scorer.meter[WORK] += 600 + rows.sizes[0].slots
    best_terms = 0
    best = gain = 0.0
    choice_penalty = scorer.gaussian.penalties.factor * _CHOICE_PENALTY
    if gains[FIRST_TERM + 1] > penalty + choice_penalty:
        best_terms = 1
        best = gains[FIRST_TERM + 1] - penalty - choice_penalty
    for n_terms in range(2, max_terms + 1, 2):
        gain += gains[n_terms] + gains[n_terms + 1] - 2 * penalty
        if gain - choice_penalty > best:
            best_terms = n_terms
            best = gain - choice_penalty
    return gains[1], best, best_terms


@routine
def _append_terms(rows: FamilyRows, place: int, n_terms: int, first_column: int) -> None:
    """Write a parent's spline terms into the columns from `first_column` on."""
    first = first_spline_term(n_terms)
    for slot in range(0, rows.sizes[0].slots, WIDTH):
        position = present = load(rows.positions[place], slot)
        before = filled(1.0)
        for term in range(1, first + n_terms):
            if term >= first:
                store(rows.lines[first_column + term - first], slot, present)
            before, present = present, 2.0 * position * present - before


@routine
def _add_splines(
    scorer: ContinuousScorer, logistic: LogisticScratch, per_term: float
) -> tuple[int, float]:
    """Append the spline terms whose tests promise a gain. Return their number and their penalty."""
    rows = scorer.rows
    n_states = logistic.shape[0]
    n_columns = logistic.shape[1]
    penalty = 0.0
    for place in range(rows.sizes[0].continuous):
        n_terms = test_continuous_parent(scorer, logistic, place, per_term)[2]
        has_room = n_columns + n_terms < len(rows.lines)  # the last column is for candidates
        if n_terms and has_room and is_fittable(rows, n_states, n_columns + n_terms):
            _append_terms(rows, place, n_terms, n_columns)
            logistic.n_terms[place] = n_terms
            n_columns += n_terms
            penalty += per_term * n_terms + scorer.gaussian.penalties.factor * _CHOICE_PENALTY
    return n_columns - logistic.shape[1], penalty


@routine
def _test_products(scorer: ContinuousScorer, logistic: LogisticScratch) -> None:
    """Set what each pair of parents, of which one is continuous, would gain by its product."""
    rows = scorer.rows
    sizes = rows.sizes[0]
    found = scorer.fit.interactions
    shape = shape_of(logistic)
    n_states = shape[0]
    residuals = scorer.fit.noise
    weights = scorer.fit.weights
    share = 1.0 if n_states == 2 else 1 - 1 / n_states
    measure_centres(found, rows)
    for first in range(-sizes.listed, sizes.continuous):
        logistic.pair_gains[first, : sizes.continuous] = 0.0
    for state in range(first_free_state(n_states), n_states):
        working_residuals(logistic.fit, rows, shape, state, residuals, weights)
        for second in range(sizes.continuous):
            for first in range(-sizes.listed, second):
                if count_states(found, rows, first) < SPARE_LINES:
                    statistic = screen(found, rows, first, second, residuals, weights)[0]
                    logistic.pair_gains[first, second] += share * statistic / 2
                    scorer.meter[WORK] += 40 + 0.15 * sizes.slots + 10 * sizes.cells


@routine
def _append_products(
    scorer: ContinuousScorer, first: int, second: int, first_column: int, n_columns: int
) -> None:
    """Write a line's product with another line, or with each state but the first, as columns."""
    rows = scorer.rows
    for column in range(n_columns):
        target = rows.lines[first_column + column]
        cell = 0
        while cell < rows.sizes[0].cells:
            state, end = next_run(scorer.fit.interactions, rows, first, second, cell)
            for slot in range(rows.cell_start[cell], rows.cell_start[end], WIDTH):
                other = filled(1.0 if state == column + 1 else 0.0)
                if first >= 0:
                    other = load(rows.lines[1 + first], slot)
                store(target, slot, other * load(rows.lines[1 + second], slot))
            cell = end


@routine
def _add_products(
    scorer: ContinuousScorer, logistic: LogisticScratch, first_column: int, per_term: float
) -> tuple[int, float]:
    """Append the products whose tests promise a gain. Return their number and their penalty."""
    rows = scorer.rows
    sizes = rows.sizes[0]
    found = scorer.fit.interactions
    if sizes.continuous == 0 or sizes.continuous + sizes.listed < 2:
        return 0, 0.0
    _test_products(scorer, logistic)
    n_columns = first_column
    penalty = 0.0
    for second in range(sizes.continuous):
        for first in range(-sizes.listed, second):
            n_more = max(count_states(found, rows, first) - 1, 1)
            own = per_term * n_more + scorer.gaussian.penalties.factor * choice_penalty(rows)
            has_room = n_columns + n_more < len(rows.lines) and logistic.n_products[0] < len(
                logistic.products
            )
            has_room &= is_fittable(rows, logistic.shape[0], n_columns + n_more)
            if has_room and logistic.pair_gains[first, second] > own:
                _append_products(scorer, first, second, n_columns, n_more)
                members = logistic.products[logistic.n_products[0]]
                members[0], members[1] = first, second
                logistic.n_products[0] += 1
                n_columns += n_more
                penalty += own
    return n_columns - first_column, penalty


@routine
def _fit(
    scorer: ContinuousScorer, logistic: LogisticScratch, n_states: int, n_columns: int, ridge: float
) -> float:
    """Go on from the present coefficients, and return the log-likelihood."""
    logistic.shape[0] = n_states
    logistic.shape[1] = n_columns
    logistic.shape[2] = count_regressors(scorer.rows, n_columns)
    likelihood, work = maximise(logistic.fit, scorer.rows, shape_of(logistic), ridge)
    scorer.meter[WORK] += work
    return likelihood


@shared(SCORE_LOGISTIC)
def score_logistic(
    scorer: ContinuousScorer, logistic: LogisticScratch, child: int, parents: Ints
) -> float:
    """Return the score before the penalty for the arcs.

    The scratch space is left with the last fit, which has any further terms that were worth trying.
    If the scorer keeps fits, that is the best form, under a weak prior on its coefficients.
    """
    table = scorer.table
    rows = scorer.rows
    sizes = rows.sizes[0]
    n_states = table.n_codes[child]
    left_out = rows_left_out(scorer.gaussian.intervention_rows, child)
    scorer.meter[WORK] += 1000 + 4 * scorer.gaussian.n_rows
    scorer.meter[FAMILIES] += 1
    has_room = group_rows(table, child, parents, left_out, False, rows)
    n_columns = 1 + sizes.continuous
    if not (has_room and is_fittable(rows, n_states, n_columns)):
        return -np.inf
    for place in range(sizes.continuous):
        copy_parent(table, place, PREFERRED, True, rows)
    copy_states(table.codes[child], rows, n_states, logistic.fit)
    begin_logistic(logistic.fit, count_regressors(rows, n_columns), n_states)
    per_term = parameter_penalty(scorer.gaussian.penalties, sizes.rows) * (n_states - 1)
    score = _fit(scorer, logistic, n_states, n_columns, 0.0)
    logistic.n_terms[:] = 0
    logistic.n_products[0] = 0
    n_more, penalty = 0, 0.0
    if not scorer.is_plain[0]:
        n_more, penalty = _add_splines(scorer, logistic, per_term)
        n_products, of_products = _add_products(scorer, logistic, n_columns + n_more, per_term)
        n_more, penalty = n_more + n_products, penalty + of_products
    if n_more:
        insert_columns(logistic.fit, shape_of(logistic), n_more)
        flexible = _fit(scorer, logistic, n_states, n_columns + n_more, 0.0) - penalty
        if flexible > score:
            score = flexible
            n_columns += n_more
        else:
            logistic.n_terms[:] = 0
            logistic.n_products[0] = 0
    if scorer.keeps_fit[0]:
        logistic.fit.vectors[COEFFICIENTS] = 0.0
        ridge = _PLAIN_RIDGE if scorer.is_plain[0] else _FLEXIBLE_RIDGE
        _fit(scorer, logistic, n_states, n_columns, ridge)
    return score - per_term * count_coefficients(table, rows, False)

"""The score of a continuous child: the best of its forms, each less its penalty.

The *plain* form is least squares with normal noise, and is worked out from the correlation matrix.
Its categorical parents add their effects or give a mean for each of their cells. The *flexible*
forms are those of `regression.additive`, and each takes some passes over the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.jit import inlined, routine, separate
from bncore.references import by_reference
from bncore.scores.gaussian import GaussianScorer, regress, score_additive, ungrouped_rows
from bncore.scores.interface import FAMILIES, WORK
from bncore.scores.memo import Memo
from bncore.scores.moments import KeptRows
from bncore.scores.partition import count_configurations
from bncore.scores.penalties import parameter_penalty, rows_left_out
from bncore.scores.prior import ArcPrior
from bncore.scores.regression.additive import (
    COARSENESS_PENALTY,
    LINES,
    PAIRS,
    SPREAD,
    WEIGHTED,
    AdditiveFit,
    fit_additive,
)
from bncore.scores.regression.backfitting import clear
from bncore.scores.regression.family_rows import (
    NORMAL_SCORES,
    PREFERRED,
    UNTRANSFORMED,
    Covariates,
    FamilyRows,
    copy_column,
    copy_parent,
    distrust_far_values,
    group_rows,
    has_far_values,
    hold_within,
    join_effects,
    list_parents,
    parent_line,
)
from bncore.scores.regression.noise import LONE_ROW
from bncore.shared_routines import shared

MAX_CELLS = 10_000  # that each have a mean
_ROWS_PER_COEFFICIENT = 4  # with fewer, a flexible form fits nearly anything
_PRECISE = 30.0  # times the sweeps that a score may take
_NEARLY_EXACT = 1e-8  # a share of the variance below which single precision shows nothing

N_SHARED_ROUTINES = 4
SCORE_CONTINUOUS, TEST_FOR_CONTINUOUS, SCORE_LOGISTIC, TEST_FOR_LOGISTIC = range(N_SHARED_ROUTINES)

KEPT_FORM = np.dtype(
    [
        ("is_by_cell", np.bool_),
        ("scale", np.int64),
        ("holds_parents", np.bool_),
        ("level", np.int64),
        ("has_free_noise", np.bool_),
    ]
)


@by_reference
class Scales(NamedTuple):
    """What the likelihood needs to know of the variables' scales."""

    # For each row of `Covariates.lines`: the log Jacobian, summed over the rows of the variable's
    # own regression and less the price of any knots, and the step between its recorded values.
    constant: Floats
    rounding: Floats
    coarseness: Floats  # (nodes,) the unit of the penalty for rounding
    is_ordinal: Bools  # (nodes,) then the noise is normal, with one spread
    n_far: Ints  # (nodes,) the values beyond the fences
    furthest: Floats  # (nodes,) the largest size of a value, on the preferred scale


@by_reference
class Candidates(NamedTuple):
    """The possible parents whose estimates come from the rows, and scratch space for those."""

    suspects: Ints  # (nodes, any): those with a nonlinear association; NONE pads a row
    pairs: Ints  # (nodes, any, 2): those whose product goes with the node, padded likewise
    tested: Ints
    unexplained: Floats  # for each of those, the share that the parents do not explain linearly
    gains: Floats  # (nodes,)
    by_state: Floats  # (2, states)
    cholesky: Floats  # of a spline's block
    coordinates: Floats  # (2, any)


@by_reference
class ContinuousScorer(NamedTuple):
    gaussian: GaussianScorer
    table: Covariates  # no rows if every family is plain and has no categorical parent
    scales: Scales
    prior: ArcPrior
    is_plain: Bools  # (1,) whether only the plain forms count, as under BIC or early in a search
    keeps_fit: Bools  # (1,) whether scoring a family is to leave its fitted model behind
    kept_form: np.ndarray  # one record of KEPT_FORM
    rows: FamilyRows
    fit: AdditiveFit
    group_start: Ints  # scratch
    candidates: Candidates
    memo: Memo
    meter: Floats
    addresses: Ints  # of the shared routines


class Form(NamedTuple):
    """The form in which a continuous child scores best."""

    score: float  # before the penalty for its arcs
    is_by_cell: bool
    scale: int
    holds_parents: bool  # whether their lines stop at their fences
    level: int
    has_free_noise: bool


@inlined
def _plain(score: float, is_by_cell: bool) -> Form:
    return Form(score, is_by_cell, PREFERRED, True, LINES, False)


@inlined
def _fullest(plain: Form, scale: int, holds_parents: bool) -> Form:
    """Return the form that asks for every level to be tried on one scale."""
    return Form(-np.inf, plain.is_by_cell, scale, holds_parents, WEIGHTED, False)


@inlined
def _scored(form: Form, score: float) -> Form:
    return Form(
        score, form.is_by_cell, form.scale, form.holds_parents, form.level, form.has_free_noise
    )


@inlined
def has_point_mass(table: Covariates, child: int) -> bool:
    return bool(table.n_codes[child] > 1)


@routine
def _score_by_cell(scorer: ContinuousScorer, child: int) -> float:
    """Score least squares with a mean for each cell, once the rows have been grouped."""
    gaussian = scorer.gaussian
    sizes = scorer.rows.sizes[0]
    partition = scorer.rows.partition
    n_cells = count_configurations(
        scorer.table.n_codes, scorer.rows.categorical[: sizes.categorical]
    )
    kept = ungrouped_rows(gaussian, child)
    if n_cells > min(MAX_CELLS, kept.n_kept):
        return -np.inf
    n_seen = 0
    while scorer.group_start[n_seen] < kept.n_kept:
        n_seen += 1
        scorer.group_start[n_seen] = partition.cell_start[partition.configuration_start[n_seen]]
    grouped = KeptRows(kept.left_out, kept.n_kept, partition.rows, scorer.group_start[: n_seen + 1])
    score = regress(gaussian, grouped, child, scorer.rows.continuous[: sizes.continuous])[0]
    return score - parameter_penalty(gaussian.penalties, kept.n_kept) * n_cells


@routine
def _group(scorer: ContinuousScorer, child: int, parents: Ints) -> bool:
    left_out = rows_left_out(scorer.gaussian.intervention_rows, child)
    has_room = group_rows(scorer.table, child, parents, left_out, True, scorer.rows)
    scorer.meter[WORK] += scorer.gaussian.n_rows * (0.3 + 2.5 * scorer.rows.sizes[0].is_sorted)
    return has_room


@inlined
def count_coefficients(table: Covariates, rows: FamilyRows, is_by_cell: bool) -> float:
    """Count the constant, the lines and the effects of the parents that are listed in `rows`."""
    sizes = rows.sizes[0]
    if is_by_cell:
        n_cells = count_configurations(table.n_codes, rows.categorical[: sizes.categorical])
        return sizes.continuous + n_cells
    return 1.0 + sizes.continuous + rows.first_effect[sizes.categorical] - sizes.categorical


@separate
def _copy_family(scorer: ContinuousScorer, child: int, form: Form) -> None:
    """Fill the slots with the child, its continuous parents, and each row's first weight."""
    table = scorer.table
    rows = scorer.rows
    fit = scorer.fit
    sizes = rows.sizes[0]
    for slot in range(sizes.slots):
        fit.trust[slot] = rows.lines[0, slot]
    for place in range(sizes.continuous):
        copy_parent(table, place, form.scale, False, rows)
        if has_far_values(table, rows.continuous[place]):
            fences = table.fences[parent_line(table, rows.continuous[place], form.scale)]
            distrust_far_values(rows.lines[1 + place], fences, sizes.slots, fit.trust)
            if form.holds_parents:
                hold_within(rows.lines[1 + place], fences, sizes.slots)
    line = table.line_of[form.scale, child]
    copy_column(table.lines[line], sizes, rows.source, fit.residuals)
    if has_far_values(table, child):
        distrust_far_values(fit.residuals, table.fences[line], sizes.slots, fit.trust)


@separate
def _fit_form(scorer: ContinuousScorer, child: int, form: Form, precision: float) -> Form:
    """Fit the grouped rows on a form's scale, and return the best form up to its level.

    Its score has not yet paid for the lines, the effects or the deviation.
    """
    table = scorer.table
    scales = scorer.scales
    n_rows = scorer.rows.sizes[0].rows
    line = table.line_of[form.scale, child]
    _copy_family(scorer, child, form)
    penalty = parameter_penalty(scorer.gaussian.penalties, n_rows)
    coarseness = scales.coarseness[child]
    last_level, of_noise = form.level, penalty
    if scales.is_ordinal[child]:
        last_level, of_noise = min(last_level, PAIRS), np.inf
    best, work = fit_additive(
        scorer.fit, scorer.rows, scales.rounding[line], coarseness, of_noise, last_level, precision
    )
    scorer.meter[WORK] += work
    scorer.meter[FAMILIES] += 1
    score = best.score + scales.constant[line]
    if form.scale != PREFERRED:
        score -= penalty + COARSENESS_PENALTY * coarseness
    return Form(
        score, form.is_by_cell, form.scale, form.holds_parents, best.level, best.has_free_noise
    )


@inlined
def _has_scale(table: Covariates, rows: FamilyRows, child: int, scale: int) -> bool:
    """Return whether a family on some scale differs from that on the preferred one."""
    differs = table.line_of[scale, child] != table.line_of[PREFERRED, child]
    for parent in rows.continuous[: rows.sizes[0].continuous]:
        differs |= parent_line(table, parent, scale) != table.line_of[PREFERRED, parent]
    return bool(differs)


@inlined
def _has_far_parent(table: Covariates, rows: FamilyRows) -> bool:
    has_any = False
    for parent in rows.continuous[: rows.sizes[0].continuous]:
        has_any |= has_far_values(table, parent)
    return has_any


@inlined
def _price_of_reaching_out(scorer: ContinuousScorer, child: int) -> float:
    """Return the most that a family pays if its lines go on beyond its parents' fences.

    A line can always be aimed at one far row, so it forgoes the most that such a row can gain. If
    no parent has a second one, there is nothing else to gain, and the price is infinite.
    """
    sizes = scorer.rows.sizes[0]
    for parent in scorer.rows.continuous[: sizes.continuous]:
        if scorer.scales.n_far[parent] > 1:
            return math.log(sizes.rows / LONE_ROW * (1 + scorer.scales.furthest[child]))
    return np.inf


@routine
def _plain_form(
    scorer: ContinuousScorer, child: int, parents: Ints, additive: float, needs_rows: bool
) -> Form:
    """Choose between `additive` effects of the categorical parents, and a mean for each cell.

    The rows are left grouped by cell if that was needed here, or if the caller `needs_rows`.
    Otherwise, or if the cells are too many, `rows.sizes` says that there are no rows.
    """
    sizes = scorer.rows.sizes[0]
    list_parents(scorer.table, parents, scorer.rows)
    # With one categorical parent the two are the same, unless it is too large for the first.
    tries_cells = sizes.categorical > 1 or (sizes.categorical == 1 and additive == -np.inf)
    if not ((tries_cells or needs_rows) and _group(scorer, child, parents)):
        sizes.rows = 0
    elif tries_cells:
        by_cell = _score_by_cell(scorer, child)
        if by_cell > additive:
            return _plain(by_cell, True)
    return _plain(additive, False)


@inlined
def _has_enough_rows(scorer: ContinuousScorer, form: Form) -> bool:
    """Return whether the grouped rows can support a flexible form of this plain one."""
    n_coefficients = count_coefficients(scorer.table, scorer.rows, form.is_by_cell)
    return bool(scorer.rows.sizes[0].rows >= _ROWS_PER_COEFFICIENT * n_coefficients)


@separate
def _flexible_form(scorer: ContinuousScorer, child: int, plain: Form) -> Form:
    """Fit the flexible forms to the grouped rows, and return the best of them and `plain`."""
    rows = scorer.rows
    n_parameters = 1 + count_coefficients(scorer.table, rows, plain.is_by_cell)
    penalty = n_parameters * parameter_penalty(scorer.gaussian.penalties, rows.sizes[0].rows)
    if plain.is_by_cell:
        join_effects(rows)

    # A flexible form's score has yet to pay for the lines and the effects, as the plain one's has.
    best = _scored(plain, plain.score + penalty)
    # The noise's density is too smooth to show a column's heaps, which its normal scores follow. A
    # fit of the lines alone tells whether they matter.
    of_normal_scores = -np.inf
    if scorer.table.line_of[NORMAL_SCORES, child] != scorer.table.line_of[PREFERRED, child]:
        lines = Form(-np.inf, plain.is_by_cell, NORMAL_SCORES, True, LINES, False)
        of_normal_scores = _fit_form(scorer, child, lines, 1.0).score
    has_fitting_scale = False  # one on which the noise is normal, with one spread
    for scale in (PREFERRED, UNTRANSFORMED, NORMAL_SCORES):
        may_gain = not has_fitting_scale or (
            scale == NORMAL_SCORES and of_normal_scores > best.score
        )
        if scale == PREFERRED or (may_gain and _has_scale(scorer.table, rows, child, scale)):
            found = _fit_form(scorer, child, _fullest(plain, scale, True), 1.0)
            is_flexible = found.level != LINES or found.has_free_noise or scale != PREFERRED
            # The plain form has its exact score already, which rounding must not displace.
            if found.score > best.score and (is_flexible or best.score == -np.inf):
                best = found
            has_fitting_scale |= not found.has_free_noise and found.level < SPREAD
    if _has_far_parent(scorer.table, rows):
        found = _fit_form(scorer, child, _fullest(plain, best.scale, False), 1.0)
        if found.score > best.score:
            gain = found.score - best.score - _price_of_reaching_out(scorer, child)
            best = _scored(found, best.score + max(gain, 0.0))
    is_plain = best.level == LINES and not best.has_free_noise and best.scale == PREFERRED
    return plain if is_plain and plain.score > -np.inf else _scored(best, best.score - penalty)


@routine
def _form_beside_point_mass(scorer: ContinuousScorer, child: int, parents: Ints) -> Form:
    """Choose the form of the values other than a point mass.

    The correlations are those of all the rows, so no score can be taken from them here.
    """
    additive = score_additive(scorer.gaussian, child, parents)[0]
    is_by_cell = _plain_form(scorer, child, parents, additive, True).is_by_cell
    unscored = _plain(-np.inf, is_by_cell)
    if not _has_enough_rows(scorer, unscored):  # the parents then act on the point mass alone
        _group(scorer, child, parents[:0])
        if not scorer.rows.sizes[0].rows:
            return _plain(0.0, False)
        unscored = _plain(-np.inf, False)
    return _flexible_form(scorer, child, unscored)


@routine
def _best_form(scorer: ContinuousScorer, child: int, parents: Ints, needs_fit: bool) -> Form:
    """Choose a family's form: the plain one, or a flexible one that pays its penalty.

    No flexible form is tried if the scorer is plain, if the parents explain the child almost
    exactly, or if the rows are too few. If one is tried, or the caller `needs_fit`, the scratch
    space is left with a fit to the rows, unless `rows.sizes` says that it has none.
    """
    if has_point_mass(scorer.table, child):
        return _form_beside_point_mass(scorer, child, parents)
    additive, _, unexplained = score_additive(scorer.gaussian, child, parents)
    may_be_flexible = not (scorer.is_plain[0] or unexplained < _NEARLY_EXACT)
    plain = _plain_form(scorer, child, parents, additive, may_be_flexible or needs_fit)
    if may_be_flexible and _has_enough_rows(scorer, plain):
        if has_far_values(scorer.table, child) or _has_far_parent(scorer.table, scorer.rows):
            plain = _plain(-np.inf, plain.is_by_cell)  # the correlations leave far values out
        return _flexible_form(scorer, child, plain)

    sizes = scorer.rows.sizes[0]
    if needs_fit and sizes.rows:
        if plain.is_by_cell:
            join_effects(scorer.rows)
        _fit_form(scorer, child, plain, 1.0)
    else:
        sizes.rows = 0
    return plain


@shared(SCORE_CONTINUOUS)
def score_continuous(scorer: ContinuousScorer, child: int, parents: Ints, needs_fit: bool) -> Form:
    """Return a family's best form. Of a child with a point mass, this is the part beside it.

    If the scorer keeps fits, the scratch space is left with that form and a precise fit of it, or
    with zeros if it has no rows.
    """
    keeps_fit = scorer.keeps_fit[0]
    has_rows = scorer.table.codes.shape[1] > 0
    form = _best_form(scorer, child, parents, needs_fit or (keeps_fit and has_rows))
    if keeps_fit:
        kept = scorer.kept_form[0]
        kept.is_by_cell = form.is_by_cell
        kept.scale = form.scale
        kept.holds_parents = form.holds_parents
        kept.level = form.level
        kept.has_free_noise = form.has_free_noise
        clear(scorer.fit.mean, scorer.rows)
        clear(scorer.fit.spread, scorer.rows)
        scorer.fit.interactions.n_terms[0] = 0
        if scorer.rows.sizes[0].rows:
            _fit_form(scorer, child, form, _PRECISE)
    return form

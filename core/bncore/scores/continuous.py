"""The score of a continuous child: the best of its forms, each less its penalty.

The *plain* form is least squares with normal noise, and is worked out from the correlation matrix.
Its categorical parents add their effects or give a mean for each of their cells. The *flexible*
forms are those of `regression.additive`, and each takes some passes over the rows.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.jit import inlined, routine
from bncore.scores.gaussian import GaussianScorer, regress, score_additive, ungrouped_rows
from bncore.scores.interface import FAMILIES, WORK
from bncore.scores.memo import Memo
from bncore.scores.moments import Rows
from bncore.scores.partition import count_configurations
from bncore.scores.penalties import parameter_penalty, rows_left_out
from bncore.scores.prior import ArcPrior
from bncore.scores.regression.additive import (
    COARSENESS_PENALTY,
    LINES,
    WEIGHTED,
    AdditiveFit,
    fit_additive,
)
from bncore.scores.regression.backfitting import clear
from bncore.scores.regression.family_rows import (
    PREFERRED,
    UNTRANSFORMED,
    Covariates,
    FamilyRows,
    copy_column,
    copy_parent,
    group_rows,
    join_effects,
    list_parents,
)

MAX_CELLS = 10_000  # that each have a mean
_ROWS_PER_COEFFICIENT = 4  # with fewer, a flexible form fits nearly anything
_PRECISE = 30.0  # times the sweeps that a score may take
_NEARLY_EXACT = 1e-8  # a share of the variance below which single precision shows nothing

KEPT_FORM = np.dtype(
    [
        ("is_by_cell", np.bool_),
        ("scale", np.int64),
        ("level", np.int64),
        ("has_free_noise", np.bool_),
    ]
)


class Scales(NamedTuple):
    """For each row of `Covariates.lines`, what the likelihood needs of its transformation."""

    log_jacobian: Floats  # summed over the rows of the variable's own regression
    rounding: Floats  # the usual step between its recorded values


class Candidates(NamedTuple):
    """The possible parents whose estimates come from the rows, and scratch space for those."""

    suspects: Ints  # (nodes, any): those with a nonlinear association; NONE pads a row
    tested: Ints
    unexplained: Floats  # for each of those, the share that the parents do not explain linearly
    gains: Floats  # (nodes,)
    by_state: Floats  # (2, states)
    cholesky: Floats  # of a spline's block
    coordinates: Floats  # (2, any)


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


class Form(NamedTuple):
    """The form in which a continuous child scores best."""

    score: float  # before the penalty for its arcs
    is_by_cell: bool
    scale: int
    level: int
    has_free_noise: bool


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
    grouped = Rows(kept.left_out, kept.n_kept, partition.rows, scorer.group_start[: n_seen + 1])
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


@routine
def _fit_form(
    scorer: ContinuousScorer, child: int, scale: int, last_level: int, precision: float
) -> tuple[float, float, int, bool]:
    """Fit the grouped rows on one scale.

    Returns the best level's score, the first level's, the best level, and if its noise is free.
    """
    table = scorer.table
    rows = scorer.rows
    sizes = rows.sizes[0]
    line = table.line_of[scale, child]
    for place in range(sizes.continuous):
        copy_parent(table, place, scale, rows)
    copy_column(table.lines[line], sizes, rows.source, scorer.fit.residuals)
    penalty = parameter_penalty(scorer.gaussian.penalties, sizes.rows)
    coarseness = sizes.rows * scorer.scales.rounding[table.line_of[PREFERRED, child]] ** 2
    rounding = scorer.scales.rounding[line]
    best, first, n_sweeps = fit_additive(
        scorer.fit, rows, rounding, coarseness, penalty, last_level, precision
    )
    by_sweep = sizes.continuous * (400 + 0.4 * sizes.slots) + 0.3 * sizes.slots
    by_sweep += sizes.categorical * sizes.cells * 12
    scorer.meter[WORK] += (n_sweeps + 1) * by_sweep + 1.5 * sizes.slots * (1 + best.level)
    scorer.meter[FAMILIES] += 1
    shift = scorer.scales.log_jacobian[line]
    if scale == UNTRANSFORMED:
        shift -= penalty + COARSENESS_PENALTY * coarseness
    return best.score + shift, first + shift, best.level, best.has_free_noise


@inlined
def _has_two_scales(table: Covariates, rows: FamilyRows, child: int) -> bool:
    has_two = table.line_of[PREFERRED, child] != table.line_of[UNTRANSFORMED, child]
    for parent in rows.continuous[: rows.sizes[0].continuous]:
        has_two |= table.line_of[PREFERRED, parent] != table.line_of[UNTRANSFORMED, parent]
    return bool(has_two)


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
            return Form(by_cell, True, PREFERRED, LINES, False)
    return Form(additive, False, PREFERRED, LINES, False)


@inlined
def _has_enough_rows(scorer: ContinuousScorer, form: Form) -> bool:
    """Return whether the grouped rows can support a flexible form of this plain one."""
    n_coefficients = count_coefficients(scorer.table, scorer.rows, form.is_by_cell)
    return bool(scorer.rows.sizes[0].rows >= _ROWS_PER_COEFFICIENT * n_coefficients)


@routine
def _flexible_form(scorer: ContinuousScorer, child: int, plain: Form) -> Form:
    """Fit the flexible forms to the grouped rows, and return the best of them and `plain`."""
    rows = scorer.rows
    n_parameters = 1 + count_coefficients(scorer.table, rows, plain.is_by_cell)
    penalty = n_parameters * parameter_penalty(scorer.gaussian.penalties, rows.sizes[0].rows)
    if plain.is_by_cell:
        join_effects(rows)

    # Least squares chooses the scale, so that few families are fitted in full on both.
    untransformed = -np.inf
    if _has_two_scales(scorer.table, rows, child):
        untransformed = _fit_form(scorer, child, UNTRANSFORMED, LINES, 1.0)[1]
    best = plain
    for scale in (PREFERRED, UNTRANSFORMED):
        score, by_lines, level, has_free_noise = _fit_form(scorer, child, scale, WEIGHTED, 1.0)
        is_flexible = level != LINES or has_free_noise or scale != PREFERRED
        # The plain form has its exact score already, which rounding must not displace.
        if score - penalty > best.score and (is_flexible or best.score == -np.inf):
            best = Form(score - penalty, plain.is_by_cell, scale, level, has_free_noise)
        if by_lines >= untransformed:
            break
    return best


@routine
def _form_beside_point_mass(scorer: ContinuousScorer, child: int, parents: Ints) -> Form:
    """Choose the form of the values other than a point mass.

    The correlations are those of all the rows, so no score can be taken from them here.
    """
    additive = score_additive(scorer.gaussian, child, parents)[0]
    is_by_cell = _plain_form(scorer, child, parents, additive, True).is_by_cell
    unscored = Form(-np.inf, is_by_cell, PREFERRED, LINES, False)
    if not _has_enough_rows(scorer, unscored):  # the parents then act on the point mass alone
        _group(scorer, child, parents[:0])
        if not scorer.rows.sizes[0].rows:
            return Form(0.0, False, PREFERRED, LINES, False)
        unscored = Form(-np.inf, False, PREFERRED, LINES, False)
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
        return _flexible_form(scorer, child, plain)

    sizes = scorer.rows.sizes[0]
    if needs_fit and sizes.rows:
        if plain.is_by_cell:
            join_effects(scorer.rows)
        _fit_form(scorer, child, PREFERRED, LINES, 1.0)
    else:
        sizes.rows = 0
    return plain


@routine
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
        kept.level = form.level
        kept.has_free_noise = form.has_free_noise
        clear(scorer.fit.mean, scorer.rows)
        clear(scorer.fit.spread, scorer.rows)
        if scorer.rows.sizes[0].rows:
            _fit_form(scorer, child, form.scale, form.level, _PRECISE)
    return form

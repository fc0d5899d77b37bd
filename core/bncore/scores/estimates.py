"""Estimates of what each further parent would add to a regression, for the search to confirm.

All candidates are ranked by their partial correlations, which costs no pass over the rows. That
misses a U-shaped effect, an effect on the spread and an interaction. So a few candidates also get
score tests: all of them in a narrow table, and otherwise the child's suspects and the near misses.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE, has_parent
from bncore.jit import inlined, routine, wide
from bncore.scores.categorical import LogisticScratch, shape_of, test_continuous_parent
from bncore.scores.continuous import (
    TEST_FOR_CONTINUOUS,
    TEST_FOR_LOGISTIC,
    Candidates,
    ContinuousScorer,
    Form,
    count_coefficients,
)
from bncore.scores.gaussian import estimate_gains
from bncore.scores.interface import WORK, candidate_at
from bncore.scores.penalties import parameter_penalty
from bncore.scores.prior import bonus_in, spread_bonuses
from bncore.scores.regression.additive import measure_sizes
from bncore.scores.regression.backfitting import TINY, shrink_effects
from bncore.scores.regression.family_rows import (
    PREFERRED,
    copy_parent,
    is_continuous,
    line_at,
    trial_place,
)
from bncore.scores.regression.interactions import multiply
from bncore.scores.regression.logistic import first_free_state, working_residuals
from bncore.scores.regression.score_tests import block_coordinates, explained_by_states
from bncore.scores.regression.splines import BLOCK, FIRST_TERM, MAX_TERMS, SUMS, best_prior, dot
from bncore.shared_routines import shared

MAX_NARROW = 32  # variables, of which all are tested
_MAX_TESTED = 40
_LENIENCY = 2.0
# An estimate that is too high costs one fit, and one that is too low may cost an arc. Least squares
# understates a gain most where the noise is far from normal.
_OPTIMISM = 1.15
_OPTIMISM_IF_FREE = 1.8
_MIN_UNEXPLAINED = 0.02


def new_candidates(suspects: Ints, pairs: Ints, max_states: int) -> Candidates:
    n_tested = _MAX_TESTED + suspects.shape[1]
    return Candidates(
        suspects,
        pairs,
        tested=np.zeros(n_tested, np.int32),
        unexplained=np.zeros(n_tested),
        gains=np.zeros(len(suspects)),
        by_state=np.zeros((2, max_states)),
        cholesky=np.zeros((BLOCK, BLOCK)),
        coordinates=np.zeros((2, SUMS)),
    )


@routine
def rank_candidates(
    scorer: ContinuousScorer, child: int, parents: Ints, has_tests: bool, candidates: Ints
) -> int:
    """Set the candidates' linear gains. List those to be tested, and return their number."""
    found = scorer.candidates
    design = scorer.gaussian.design
    leniency = _LENIENCY if has_tests else 1.0
    spread_bonuses(scorer.prior, child)
    bonuses = scorer.prior.row
    estimate_gains(scorer.gaussian, child, parents, leniency, candidates, bonuses, found.gains)
    if not has_tests:
        return 0
    is_narrow = len(found.gains) <= MAX_NARROW
    for suspect in found.suspects[child]:
        if suspect != NONE:
            found.gains[suspect] = np.inf
    n_tested = end = 0
    for turn in range(len(candidates) or len(found.gains)):
        node = candidate_at(candidates, turn)
        width = design.first_feature[node + 1] - design.first_feature[node]
        end += width
        is_near = found.gains[node] > -np.inf or is_narrow or design.n_coefficients[node] > width
        if found.gains[node] == np.inf or (is_near and n_tested < _MAX_TESTED):
            found.gains[node] = -np.inf
            if node != child and not has_parent(parents, node):
                unexplained = 0.0
                for feature in range(end - width, end):
                    unexplained += scorer.gaussian.cholesky.unexplained[feature] / width
                found.tested[n_tested] = node
                found.unexplained[n_tested] = max(unexplained, _MIN_UNEXPLAINED)
                found.gains[node] = bonus_in(bonuses, node) - scorer.gaussian.penalties.per_arc
                n_tested += 1
    return n_tested


@inlined
def _try_candidate(scorer: ContinuousScorer, node: int, scale: int) -> int:
    place = trial_place(scorer.rows)
    scorer.rows.continuous[place] = node
    copy_parent(scorer.table, place, scale, True, scorer.rows)
    return place


@routine
def _test_for_spread(scorer: ContinuousScorer, node: int, variance: float) -> float:
    """Return what a candidate would add to the spread, straight after its test for the mean."""
    found = scorer.candidates
    fit = scorer.fit
    rows = scorer.rows
    priors = fit.spread.priors
    penalty_factor = fit.spread.penalty_factor
    variance *= penalty_factor
    if is_continuous(scorer.table, node):
        coordinates = found.coordinates[1]
        place = trial_place(rows)
        n_terms = len(priors.lost)
        block_coordinates(
            rows, place, fit.sizes, fit.weights, n_terms, False, found.cholesky, coordinates
        )
        return penalty_factor * max(
            best_prior(priors, coordinates[1:], variance / _OPTIMISM)[1], 0.0
        )
    n_states = scorer.table.n_codes[node]
    codes = scorer.table.codes[node]
    explained_by_states(codes, n_states, rows, fit.sizes, fit.weights, False, found.by_state)
    weights = found.by_state[0, :n_states]
    gain = shrink_effects(weights, found.by_state[1, :n_states], variance / _OPTIMISM)[1]
    return penalty_factor * max(gain - priors.choice_penalty, 0.0)


@routine
def _test_for_effects(
    scorer: ContinuousScorer, node: int, form: Form, unexplained: float, variance: float
) -> float:
    """Return what a categorical candidate would add to the mean, as effects or as more cells."""
    rows = scorer.rows
    fit = scorer.fit
    sizes = rows.sizes[0]
    codes = scorer.table.codes[node]
    n_states = scorer.table.n_codes[node]
    by_state = scorer.candidates.by_state
    penalty = parameter_penalty(scorer.gaussian.penalties, sizes.rows)
    explained = explained_by_states(
        codes, n_states, rows, fit.residuals, fit.weights, False, by_state
    )
    gain = explained / (2 * variance * unexplained) - penalty * (n_states - 1)
    n_more = sizes.cells * (n_states - 1)
    if not form.is_by_cell:
        n_more += sizes.cells + sizes.continuous - count_coefficients(scorer.table, rows, False)
    if sizes.cells > 1 and penalty * n_more < sizes.rows:
        within = explained_by_states(
            codes, n_states, rows, fit.residuals, fit.weights, True, by_state
        )
        gain = max(gain, within / (2 * variance) - penalty * n_more)
    return gain


@routine
def _test_for_product(scorer: ContinuousScorer, place: int, variance: float) -> float:
    """Return what a candidate's line would add as a product with the line of some parent."""
    rows = scorer.rows
    fit = scorer.fit
    sizes = rows.sizes[0]
    weighted = fit.interactions.bases[0]
    multiply(fit.residuals, fit.weights, line_at(rows, place), sizes.slots, weighted)
    largest = 0.0
    for parent in range(sizes.continuous):
        largest = max(
            largest, dot(weighted, rows.lines[1 + parent], rows.lines[0], sizes.slots) ** 2
        )
    # The lines are standardised, so their product has a variance of about 1.
    information = dot(fit.weights, rows.lines[0], rows.lines[0], sizes.slots)
    penalty = 2 * fit.tallness * parameter_penalty(scorer.gaussian.penalties, sizes.rows)
    return max(largest / (2 * variance * information) - penalty, 0.0)


@shared(TEST_FOR_CONTINUOUS)
def test_for_continuous(scorer: ContinuousScorer, form: Form, n_tested: int) -> None:
    """Add to each tested candidate's gain its test against the last fit of a continuous child."""
    found = scorer.candidates
    fit = scorer.fit
    rows = scorer.rows
    sizes = rows.sizes[0]
    if sizes.rows == 0:
        return
    is_plain = scorer.is_plain[0]
    penalty = parameter_penalty(scorer.gaussian.penalties, sizes.rows)
    variance = dot(fit.residuals, fit.residuals, fit.weights, sizes.slots) / sizes.rows + TINY
    variance /= _OPTIMISM_IF_FREE if form.has_free_noise else _OPTIMISM
    measure_sizes(fit, rows)
    size_variance = dot(fit.sizes, fit.sizes, fit.weights, sizes.slots) / sizes.rows + TINY
    coordinates = found.coordinates[0]
    for turn in range(n_tested):
        node = found.tested[turn]
        unexplained = found.unexplained[turn]
        if is_continuous(scorer.table, node):
            place = _try_candidate(scorer, node, form.scale)
            n_terms = 0 if is_plain else MAX_TERMS
            block_coordinates(
                rows, place, fit.residuals, fit.weights, n_terms, True, found.cholesky, coordinates
            )
            gain = coordinates[1] ** 2 / (2 * variance * unexplained) - penalty
            if not is_plain:
                spline_variance = fit.mean.penalty_factor * variance * unexplained**0.5
                gain += fit.mean.penalty_factor * max(
                    best_prior(fit.mean.priors, coordinates[FIRST_TERM:], spline_variance)[1], 0
                )
                gain += _test_for_product(scorer, place, variance)
            scorer.meter[WORK] += 800 + sizes.slots * (1 + 0.05 * sizes.continuous)
        else:
            gain = _test_for_effects(scorer, node, form, unexplained, variance)
            scorer.meter[WORK] += 4 * sizes.slots
        gain -= fit.misfit_price[0]
        found.gains[node] += (
            gain if is_plain else gain + _test_for_spread(scorer, node, size_variance)
        )


@shared(TEST_FOR_LOGISTIC)
def test_for_logistic(scorer: ContinuousScorer, logistic: LogisticScratch, n_tested: int) -> None:
    """Add to each tested candidate's gain its test against the last logistic fit."""
    found = scorer.candidates
    table = scorer.table
    rows = scorer.rows
    shape = shape_of(logistic)
    n_states = shape[0]
    penalty = parameter_penalty(scorer.gaussian.penalties, rows.sizes[0].rows) * (n_states - 1)
    for turn in range(n_tested):
        node = found.tested[turn]
        if is_continuous(table, node):
            place = _try_candidate(scorer, node, PREFERRED)
            line, spline, _ = test_continuous_parent(scorer, logistic, place, penalty / _OPTIMISM)
            found.gains[node] += _OPTIMISM * (line / found.unexplained[turn] + spline) - penalty
        else:
            found.gains[node] -= penalty * (table.n_codes[node] - 1)
    residuals = scorer.fit.noise
    weights = scorer.fit.weights
    share = _OPTIMISM * (1.0 if n_states == 2 else 1 - 1 / n_states)
    for state in range(first_free_state(n_states), n_states):
        working_residuals(logistic.fit, rows, shape, state, residuals, weights)
        for turn in range(n_tested):
            node = found.tested[turn]
            if not is_continuous(table, node):
                explained = explained_by_states(
                    table.codes[node],
                    table.n_codes[node],
                    rows,
                    residuals,
                    weights,
                    False,
                    found.by_state,
                )
                found.gains[node] += share * explained / (2 * found.unexplained[turn])
                scorer.meter[WORK] += 1.5 * rows.sizes[0].slots


@routine
def write_estimates(gains: Floats, base: float, candidates: Ints, scores: Floats) -> None:
    for turn in range(len(candidates) or len(scores)):
        node = candidate_at(candidates, turn)
        scores[node] = base + gains[node]


@routine
def listed_pair(scorer: ContinuousScorer, child: int, turn: int) -> tuple[int, int]:
    """Return one of the pairs whose product goes with a child. A plain form has no use for them."""
    pairs = scorer.candidates.pairs
    if scorer.is_plain[0] or turn >= pairs.shape[1]:
        return NONE, NONE
    return wide(pairs[child, turn, 0]), wide(pairs[child, turn, 1])

"""The regression that a score chose for a family, read back from the kernels that fitted it."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE
from bncore.scores.categorical import first_spline_term
from bncore.scores.continuous import ContinuousScorer
from bncore.scores.evaluation import family_scores
from bncore.scores.mixed import MixedScorer
from bncore.scores.regression.additive import LINES
from bncore.scores.regression.backfitting import AdditiveTerms
from bncore.scores.regression.family_rows import NORMAL_SCORES, PREFERRED, UNTRANSFORMED
from bncore.scores.regression.interactions import BASIS, block_shape, column_degrees
from bncore.scores.regression.logistic import COEFFICIENTS
from bncore.scores.regression.splines import MAX_TERMS, warp
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.batches import GivenFamily, in_batches
from islands.learning.scores.continuous import ContinuousScore
from islands.learning.scores.score import Score
from islands.model.families.family_data import (
    SPLINE_KNOTS,
    Coefficients,
    FittedForms,
    FittedRegression,
    Scale,
)

_SPLINE_TERMS = chebvander(warp(np.linspace(-1, 1, SPLINE_KNOTS)), MAX_TERMS)[:, 1:]


def _effects(
    scorer: ContinuousScorer, parents: Ints, is_by_cell: bool, effects: Floats
) -> dict[tuple[int, ...], Floats]:
    """Deal the `effects` of the last fit out to its categorical parents. An empty cell's are 0."""
    table = scorer.table
    places = np.flatnonzero(table.line_of[PREFERRED, parents] == NONE)
    n_states = table.n_codes[parents[places]]
    if not is_by_cell:
        parts = np.split(effects, n_states.cumsum())
        return {(place,): part for place, part in zip(places.tolist(), parts, strict=False)}
    rows = scorer.rows
    n_cells = rows.sizes[0]["cells"]
    states = table.codes[np.ix_(parents[places], rows.source[rows.cell_start[:n_cells]])]
    by_cell = np.zeros((*n_states, 1))
    by_cell[tuple(states)] = effects[:n_cells]
    return {tuple(places.tolist()): by_cell.reshape(-1, 1)}


def _continuous_places(scorer: ContinuousScorer, parents: Ints) -> list[int]:
    return np.flatnonzero(scorer.table.line_of[PREFERRED, parents] != NONE).tolist()


def _paired(
    scorer: ContinuousScorer, parents: Ints, pairs: list[tuple[int, int]]
) -> Iterator[tuple[int, int, tuple[int, int], Ints]]:
    """Yield each interaction's members: the kernels' two places, the family's, and their states.

    A continuous member has one state.
    """
    is_continuous = scorer.table.line_of[PREFERRED, parents] != NONE
    places = np.concatenate((np.flatnonzero(is_continuous), np.flatnonzero(~is_continuous)[::-1]))
    n_states = np.where(is_continuous, 1, scorer.table.n_codes[parents])
    for first, second in pairs:
        own = places[[first, second]]
        yield first, second, (int(own[0]), int(own[1])), n_states[own]


def _interactions(scorer: ContinuousScorer, parents: Ints) -> dict[tuple[int, int], Floats]:
    """Return the coefficients of the interactions in the last fit of a continuous child."""
    found = {}
    fit = scorer.fit.interactions
    pairs = fit.terms[["first", "second"]][: fit.n_terms[0]].tolist()
    for flat, (first, second, places, n_states) in zip(
        fit.coefficients, _paired(scorer, parents, pairs), strict=False
    ):
        size = block_shape(first, second)[0]
        products = np.zeros((BASIS, BASIS))
        if first >= 0:
            for column in range(size):
                products[column_degrees(first, column)] = flat[column]
        else:
            products = flat[: n_states.prod() * size].reshape(n_states[0], -1).copy()
        found[places] = products[..., np.newaxis]
    return found


def _additive(scorer: ContinuousScorer, predictor: AdditiveTerms, parents: Ints) -> Coefficients:
    sizes = scorer.rows.sizes[0]
    if sizes["continuous"] + sizes["categorical"] == 0:  # they may act on a point mass alone
        parents = parents[:0]
    places = _continuous_places(scorer, parents)
    slopes = predictor.slopes[:, np.newaxis].copy()
    terms = _SPLINE_TERMS[:, : predictor.splines.shape[1]]
    splines = zip(places, predictor.splines[:, :, np.newaxis], strict=False)
    is_by_cell = scorer.kept_form[0]["is_by_cell"]
    effects = _effects(scorer, parents, is_by_cell, predictor.effects[:, np.newaxis].copy())
    return Coefficients(
        slopes[0],
        dict(zip(places, slopes[1:], strict=False)) if predictor.is_mean else {},
        {place: terms @ spline for place, spline in splines if spline.any()},
        {group: values for group, values in effects.items() if predictor.is_mean or values.any()},
        _interactions(scorer, parents) if predictor.is_mean else {},
    )


def _regression(scorer: ContinuousScorer, child: int, parents: Ints) -> FittedRegression:
    form = scorer.kept_form[0]
    log_spread = _additive(scorer, scorer.fit.spread, parents)
    scale = Scale(
        bool(form["scale"] == UNTRANSFORMED),
        bool(form["scale"] == NORMAL_SCORES),
        bool(form["holds_parents"]),
    )
    sizes = scorer.rows.sizes[0]
    lines = scorer.table.line_of[PREFERRED, [child, *scorer.rows.continuous[: sizes["continuous"]]]]
    has_far_values = np.isfinite(scorer.table.fences[lines]).any()
    return FittedRegression(
        scale,
        bool(form["level"] == LINES and not (scale.has_normal_scores or has_far_values)),
        bool(form["has_free_noise"]),
        _additive(scorer, scorer.fit.mean, parents),
        log_spread if log_spread.splines or log_spread.effects else None,
        float(scorer.fit.spread_floor[0]),
    )


def _logistic(scorer: MixedScorer, parents: Ints) -> Coefficients:
    logistic = scorer.logistic
    n_states, n_columns, width = logistic.shape.tolist()
    found = logistic.fit.vectors[COEFFICIENTS, : n_states * width].reshape(n_states, width).T
    found = found - found[:, :1]  # as log odds against the first state
    places = _continuous_places(scorer.continuous, parents)
    column = 1 + len(places)
    splines = {}
    for place, n_terms in zip(places, logistic.n_terms.tolist(), strict=False):
        if n_terms:
            terms = _SPLINE_TERMS[:, first_spline_term(n_terms) - 1 :][:, :n_terms]
            splines[place] = terms @ found[column : column + n_terms]
            column += n_terms
    interactions = {}
    pairs = logistic.products[: logistic.n_products[0]].tolist()
    for first, _, members, of_members in _paired(scorer.continuous, parents, pairs):
        # A product is of two lines, or of a line with each state but the first.
        products = np.zeros((2 if first >= 0 else of_members[0], 2, n_states))
        products[1:, 1] = found[column : column + len(products) - 1]
        column += len(products) - 1
        interactions[members] = products
    slopes = dict(zip(places, found[1:], strict=False))
    effects = _effects(scorer.continuous, parents, False, found[n_columns:])
    return Coefficients(found[0], slopes, splines, effects, interactions)


def fitted_forms(
    score: Score, data: DataMatrix, families: Iterable[GivenFamily]
) -> Iterator[FittedForms | None]:
    """Fit each family that has a continuous variable in its best form, unless it is too large."""
    for scorer, batch in in_batches(score, data, families):
        assert isinstance(score, ContinuousScore)
        continuous = score.continuous_part(scorer)
        continuous.keeps_fit[0] = True
        for child, parents in batch:
            if family_scores(scorer, np.array([child]), parents[np.newaxis])[0] == -np.inf:
                yield None
                continue
            has_states = continuous.table.n_codes[child] > 1
            is_continuous = continuous.table.line_of[PREFERRED, child] != NONE
            regression = _regression(continuous, child, parents) if is_continuous else None
            yield FittedForms(_logistic(scorer, parents) if has_states else None, regression)

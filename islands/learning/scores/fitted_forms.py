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
from bncore.scores.regression.family_rows import PREFERRED, UNTRANSFORMED
from bncore.scores.regression.logistic import COEFFICIENTS
from bncore.scores.regression.splines import MAX_TERMS, warp
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.batches import GivenFamily, in_batches
from islands.learning.scores.continuous import ContinuousScore
from islands.learning.scores.score import Score
from islands.model.families.family_data import Coefficients, FittedForms, FittedRegression

SPLINE_KNOTS = 129  # evenly spaced over a spline's range, and joined by straight lines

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
    )


def _regression(scorer: ContinuousScorer, parents: Ints) -> FittedRegression:
    form = scorer.kept_form[0]
    log_spread = _additive(scorer, scorer.fit.spread, parents)
    return FittedRegression(
        bool(form["scale"] == UNTRANSFORMED),
        bool(form["level"] == LINES),
        bool(form["has_free_noise"]),
        _additive(scorer, scorer.fit.mean, parents),
        log_spread if log_spread.splines or log_spread.effects else None,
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
    slopes = dict(zip(places, found[1:], strict=False))
    effects = _effects(scorer.continuous, parents, False, found[n_columns:])
    return Coefficients(found[0], slopes, splines, effects)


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
            yield FittedForms(
                _logistic(scorer, parents) if has_states else None,
                _regression(continuous, parents) if is_continuous else None,
            )

"""Select the number of factors, between the short searches that fit them. See `position.py`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import parent_lists
from islands.data.schema.dataset import DataMatrix
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.factors.analysis import FactorAnalysis, Fit, parameter_penalty
from islands.learning.factors.choice import Wanted
from islands.learning.factors.columns import FactorDesign
from islands.learning.factors.low_rank import low_rank_factors
from islands.learning.factors.position import Candidate, Phase, Position
from islands.learning.factors.posterior import FactorPosterior
from islands.learning.factors.rotation import varimax
from islands.learning.factors.screening import Suspicion, known_batches, suspect_factors
from islands.learning.scores.score import Score

_DENSE_BLANKET = 8  # columns, beside the factors
_MAX_NULL_ROUNDS = 6
_TESTED_CHILDREN = 60
_MAX_MISFIT = 2.5  # a z score
_MAX_FITTING_ROUNDS = 16
_MIN_GAIN = 3.0  # nats in a round, for every 50 children or fewer
_ROUNDS_TO_CATCH_UP = 3
# A factor is turning into a copy of one column if that has this many times the mean leverage. The
# limit is kept within these bounds.
_MAX_RELATIVE_LEVERAGE = 8.0
_MAX_LEVERAGE = (0.5, 0.8)
_SHARP_SIGNAL = 3.0  # a factor's mean effect on its children, in variances of their noise
_SEARCH_ERROR = 30.0  # nats by which a short search may miss the null model's best
# By how much factors must beat the null model, as a share of the penalty for their loadings.
_MIN_LEAD = 0.2
_MIN_SHARP_LEAD = 1.0
_MAX_ARCS_LEFT = 0.6  # by sharp factors, as a share of the null model's
_PROMISING_SHARE = 0.5  # of its penalty, which a further factor must earn to be given a round
# Above this many nodes the null model is not searched for again under the run's own score. A graph
# would need so many arcs to stand in for the factors that it is slow to find, and scores less.
_MAX_COMPARED_NODES = 500
# Where columns are far from linear and normal, a factor also mends the families' misfit. So it must
# lead by this share of what the flexible forms gain over the plain ones.
_MISFIT_ALLOWANCE = 0.1


class Scores(NamedTuple):
    """The score of the graph that a round found."""

    own: float
    plain: float  # without splines, changing spreads and estimated noise
    others: float  # the part of `plain` from the nodes on which factors do not act


class FactorSelection:
    """Fits the factors to each round's graph, and decides what follows. The table is complete."""

    def __init__(self, score: Score, data: DataMatrix, wanted: Wanted, n_imputing: int) -> None:
        self.columns = FactorDesign.of(score, data, wanted.children)
        categorical = np.flatnonzero(score.arity[: score.n_nodes] > 1)
        self.batches = known_batches(self.columns, categorical, score.penalties)
        self._score = score
        self._wanted = wanted
        self._n_imputing = n_imputing  # the number of rounds in that phase
        self._no_factors = np.zeros((0, data.n_rows))
        n_children = len(wanted.children)
        self._min_gain = _MIN_GAIN * max(n_children / 50, 1)
        self._factor_penalty = n_children * parameter_penalty(score.penalties, data.n_rows)

    def analysis(self, arcs: Ints, others: float = 0.0) -> FactorAnalysis:
        """Return the factor analysis given a graph, in which the `others` score so much."""
        parents = parent_lists(arcs, self._score.n_nodes)
        bonus = self._score.bonus_of(arcs[np.isin(arcs[:, 1], self._wanted.children)])
        return FactorAnalysis(self.columns, parents, self._score.penalties, bonus + others)

    def _without_graph(self, batches: Ints) -> FactorAnalysis:
        """Return the analysis given what would pass for factors: own pasts, and known batches."""
        layout = self._score.layout
        own_pasts = [(copy, layout.variable(copy)) for copy in layout.copies]
        arcs = [np.array(own_pasts, np.int64).reshape(-1, 2)]
        children = self._wanted.children
        for batch in batches.tolist():
            arcs.append(np.column_stack((np.full_like(children, batch), children)))
        return self.analysis(np.vstack(arcs))

    def _opening(self, analysis: FactorAnalysis, number: int) -> FactorPosterior:
        """Return the factors with which structural EM begins, of which `number` are expected."""
        wanted = self._wanted
        means, variances = low_rank_factors(analysis.residuals, max(number, wanted.most))
        if len(means) < max(wanted.fewest, 1):
            return analysis.with_more(self._no_factors, number).posterior
        return FactorPosterior(
            means, np.tile(np.diag(variances), (len(self.columns.experiments), 1, 1))
        )

    def first(self, start: Ints) -> Position | None:
        """Return the position before the first round, or None if there is no sign of factors."""
        wanted = self._wanted
        analysis = self._without_graph(self.batches)
        # A surplus factor soaks up what the graph will later explain, and is then dropped.
        n_parents = np.bincount(start[:, 1], minlength=1).max()
        suspicion: Suspicion | None = Suspicion(min(wanted.most + 1, MAX_PARENTS - n_parents), 0)
        if not wanted.is_fixed:
            penalties = self._score.penalties
            suspicion = suspect_factors(self.columns, analysis.residuals, penalties, wanted.most)
        if not suspicion:
            return None
        null = Candidate(start, self._no_factors, np.zeros((len(self.columns.experiments), 0, 0)))
        if suspicion.blanket_size > _DENSE_BLANKET:
            components = analysis.components(self._no_factors, suspicion.number)
            return Position(Phase.NULL_FIRST, 0, null._replace(means=components), null, null)
        first = Candidate(start, *self._opening(analysis, suspicion.number))
        return Position(Phase.FITTING, 0, first, null, null)

    def after(self, position: Position, arcs: Ints, scores: Scores) -> Position:
        """Return what follows a round whose search found these arcs."""
        position = replace(position, rounds=position.rounds + 1)
        current = position.current
        match position.phase:
            case Phase.NULL_FIRST:
                return self._after_null_first(position, arcs, self.analysis(arcs, scores.others))
            case Phase.FITTING | Phase.RETRYING:
                return self._after_fitting(position, arcs, self.analysis(arcs, scores.others))
            case Phase.SCORING_FACTORS:
                rescored = current._replace(arcs=arcs, score=scores.own)
                return replace(position, phase=Phase.SCORING_NULL, current=rescored)
            case Phase.SCORING_NULL:
                to_beat = scores.own + _MISFIT_ALLOWANCE * (scores.own - scores.plain)
                null = position.null._replace(arcs=arcs, score=to_beat)
                if self._beats(current, null):
                    return self._accepted(position, current)
                return self._ended(position, position.null)  # the run goes on as if never asked
        refitted = Candidate.of(arcs, self.analysis(arcs).fit(current.means))
        if position.rounds > self._n_imputing:
            return self._ended(position, refitted)
        return replace(position, current=refitted)

    def cut_short(self, position: Position) -> Position:
        """Return the end of a fit for which there is no more time."""
        chosen = position.current
        if position.phase == Phase.NULL_FIRST:
            chosen = position.null
        elif position.phase in (Phase.FITTING, Phase.RETRYING):
            if len(chosen.means) > self._wanted.most:
                fit = self.analysis(chosen.arcs).fit(chosen.means)
                chosen = Candidate.of(chosen.arcs, fit.without_narrowest())
            candidates = chosen, position.best, position.null  # the first wins if none is scored
            chosen = max(candidates, key=lambda c: (len(c.means) >= self._wanted.fewest, c.score))
        return self._ended(position, chosen)

    def _after_null_first(
        self, position: Position, arcs: Ints, analysis: FactorAnalysis
    ) -> Position:
        null = Candidate.of(arcs, analysis.fit(self._no_factors))
        features = self.columns.of_columns(self.columns.children)
        shared = np.square(features @ position.current.means.T).sum(axis=1)
        if analysis.misfit(np.argsort(-shared)[:_TESTED_CHILDREN]) < _MAX_MISFIT:
            return self._ended(position, null)
        if position.rounds < _MAX_NULL_ROUNDS:
            return replace(position, null=null)
        opening = self._opening(self._without_graph(self.batches), len(position.current.means))
        first = Candidate(position.current.arcs, *opening)
        return Position(Phase.FITTING, 0, first, position.best, null)

    def _pruned(self, analysis: FactorAnalysis, fit: Fit) -> Fit:
        """Drop factors while that raises the score, given the graph."""
        while fit.n_factors > self._wanted.fewest:
            fewer = analysis.fit(fit.without_narrowest().posterior.means)
            if fewer.score < fit.score:
                break
            fit = fewer
        return fit

    def _is_hopeless(self, position: Position, fit: Fit) -> bool:
        """Return whether the null model leads even if the factors are free and go on gaining."""
        gain = max(fit.score - position.current.score, 0) if position.rounds > 1 else 0
        hope = fit.n_factors * self._factor_penalty + _ROUNDS_TO_CATCH_UP * gain
        return not fit.n_factors or fit.score + hope < position.null.score

    def _after_fitting(self, position: Position, arcs: Ints, analysis: FactorAnalysis) -> Position:
        wanted = self._wanted
        fit = self._pruned(analysis, analysis.fit(position.current.means))
        if self._is_hopeless(position, fit):
            return self._fitted(position)
        is_last = position.rounds >= _MAX_FITTING_ROUNDS
        has_converged = is_last or fit.score < position.current.score + self._min_gain
        # The graph has come to rely on a surplus factor, so only a new search can show the gain.
        limit = np.clip(_MAX_RELATIVE_LEVERAGE * fit.leverages.mean(), *_MAX_LEVERAGE)
        n_surplus = int(np.count_nonzero(fit.leverages > limit))
        n_surplus = max(n_surplus, (fit.n_factors - wanted.most) * has_converged)
        if n_surplus := min(n_surplus, fit.n_factors - wanted.fewest):
            for _ in range(n_surplus):
                fit = fit.without_narrowest()
            if not fit.n_factors:
                return self._fitted(position)
        position = replace(position, current=Candidate.of(arcs, fit))
        if n_surplus or not has_converged:
            return position
        if fit.score < position.best.score + self._min_gain:
            return self._fitted(position)
        position = replace(position, best=position.current)
        if fit.n_factors < wanted.most and not is_last:
            more = analysis.with_more(fit.posterior.means, 1)
            if more.score > fit.score - (1 - _PROMISING_SHARE) * self._factor_penalty:
                return replace(position, current=Candidate(arcs, *more.posterior))
        return self._fitted(position)

    def _is_sharp(self, candidate: Candidate) -> bool:
        """Return whether the columns tell some factor almost exactly.

        A very strong factor is like that. But so is a sum of the early columns of a dense graph,
        which saves arcs if the rows are too few, or the search too short, to find the true ones.
        """
        variances = np.linalg.eigvalsh(candidate.covariances.mean(axis=0))
        return bool((variances * len(self._wanted.children) * _SHARP_SIGNAL < 1).any())

    def _beats(self, candidate: Candidate, null: Candidate) -> bool:
        """Return whether a graph with factors is clearly better than one without."""
        if null.score == -np.inf:
            return candidate.score > -np.inf
        if candidate.score < null.score + _SEARCH_ERROR:
            return False
        lead = (candidate.score - null.score) / len(candidate.means) / self._factor_penalty
        if not self._is_sharp(candidate):
            return lead > _MIN_LEAD
        return lead > _MIN_SHARP_LEAD and len(candidate.arcs) <= _MAX_ARCS_LEFT * len(null.arcs)

    def _fitted(self, position: Position) -> Position:
        """Return what follows structural EM."""
        best = position.best
        if position.phase == Phase.FITTING and len(self.batches):
            # What looks like a batch may be an outcome, and so reflect the factors.
            number = min(len(best.means) + 1, self._wanted.most)
            opening = self._opening(self._without_graph(self.batches[:0]), number)
            first = Candidate(position.null.arcs, *opening)
            return replace(position, phase=Phase.RETRYING, rounds=0, current=first)
        if not self._beats(best, position.null):
            return self._ended(position, position.null)
        is_compared = self._score.n_nodes <= _MAX_COMPARED_NODES or self._is_sharp(best)
        if self._wanted.is_fixed or not is_compared:
            return self._accepted(position, best)
        return replace(position, phase=Phase.SCORING_FACTORS, rounds=0, current=best)

    def _accepted(self, position: Position, chosen: Candidate) -> Position:
        if self._n_imputing:
            return replace(position, phase=Phase.IMPUTING, rounds=0, current=chosen)
        return self._ended(position, chosen)

    def _ended(self, position: Position, chosen: Candidate) -> Position:
        if len(chosen.means):
            loadings = self.analysis(chosen.arcs).loadings(chosen.posterior)
            chosen = Candidate(chosen.arcs, *chosen.posterior.rotated(varimax(loadings)))
        return replace(position, phase=Phase.DONE, rounds=0, current=chosen)

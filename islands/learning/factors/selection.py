"""Select the number of factors, between the short searches that fit them.

The rule is backward elimination by penalised likelihood. Structural EM (Friedman 1997) fits a graph
with too many factors, and then with one fewer, for as long as the merit rises. In the merit a
loading pays half of its usual penalty, since a model with a surplus factor is singular and BIC
overcharges it (Drton and Plummer 2017). No fit counts in which a factor is close to a copy of one
column, a Heywood case. The best fit is kept if, under the run's own score, it beats the *null
model*, the best graph without factors. Dominant factors must also spare that graph many arcs.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import parent_lists
from islands.data.schema.dataset import DataMatrix
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.factors.analysis import FactorAnalysis, Fit
from islands.learning.factors.causes import NO_CAUSES, causes_penalty
from islands.learning.factors.choice import Wanted
from islands.learning.factors.columns import FactorDesign, parameter_penalty, standardised
from islands.learning.factors.extension import FactorValues
from islands.learning.factors.low_rank import low_rank_factors
from islands.learning.factors.position import Candidate, Phase, Position
from islands.learning.factors.posterior import FactorPosterior
from islands.learning.factors.rotation import varimax
from islands.learning.factors.screening import known_batches, suspected_number
from islands.learning.scores.score import Score

_MIN_LOADING_COST = 2.0  # nats; by chance alone, a surplus factor gains 1 or more for each loading
_MAX_LEVERAGE = 0.5  # above this, one column tells more of a factor than all the others together
# Factors are *dominant* if some direction among them explains this many times the variance of a
# child's noise, on average. The early columns of a dense graph look like that too.
_DOMINANT_SIGNAL = 2.0
_MIN_SPARED = 0.5  # arcs that they must spare, for each of the null model's and for each loading
# A graph that leaves fewer pairs unjoined may have uncorrelated residuals in spite of factors.
_MIN_TESTED_PAIRS = 300
_TOLERANCE = 0.02  # a round that gains less than this share of a factor's penalty is the last
# A wider graph needs so many arcs to stand in for factors that it is slow to find, and scores far
# less. It is searched for only against dominant factors.
_MAX_COMPARED_NODES = 500


class Scores(NamedTuple):
    """The score of the graph that a round found."""

    total: float
    others: float  # the part from the nodes on which factors do not act


class FactorSelection:
    """Fits the factors to each round's graph, and decides what follows. The table is complete."""

    def __init__(self, score: Score, data: DataMatrix, wanted: Wanted, n_imputing: int) -> None:
        self.columns = FactorDesign.of(score, data, wanted)
        categorical = np.flatnonzero(score.arity[: score.n_nodes] > 1)
        candidates = np.union1d(categorical, wanted.upstream)
        self.batches = known_batches(self.columns, candidates, score.penalties, wanted.most)
        self._score = score
        self._wanted = wanted
        self._n_imputing = n_imputing  # the number of rounds in that phase
        self._is_narrow = score.n_nodes <= _MAX_COMPARED_NODES
        self._no_factors = np.zeros((0, data.n_rows))
        per_loading = parameter_penalty(score.penalties, data.n_rows)
        self._factor_penalty = len(wanted.children) * per_loading
        cost = max(per_loading / 2, min(_MIN_LOADING_COST * score.penalties.factor, per_loading))
        self._rebate = len(wanted.children) * (per_loading - cost)  # for each factor
        self._min_gain = _TOLERANCE * self._factor_penalty

    def analysis(self, arcs: Ints, others: float = 0.0) -> FactorAnalysis:
        """Return the factor analysis given a graph, in which the `others` score so much."""
        parents = parent_lists(arcs, self._score.n_nodes)
        bonus = self._score.bonus_of(arcs[np.isin(arcs[:, 1], self._wanted.children)])
        return FactorAnalysis(self.columns, parents, self._score.penalties, bonus + others)

    def _without_graph(self) -> FactorAnalysis:
        """Return the analysis given what would pass for factors: own pasts, and known batches."""
        layout = self._score.layout
        own_pasts = [(copy, layout.variable(copy)) for copy in layout.copies]
        arcs = [np.array(own_pasts, np.int64).reshape(-1, 2)]
        children = self._wanted.children
        for batch in self.batches.tolist():
            arcs.append(np.column_stack((np.full_like(children, batch), children)))
        return self.analysis(np.vstack(arcs))

    def _candidate(self, arcs: Ints, means: Floats, variances: Floats) -> Candidate:
        """Return a graph with independent factors that have no causes."""
        covariances = np.tile(np.diag(variances), (len(self.columns.experiments), 1, 1))
        return Candidate(arcs, means, covariances, NO_CAUSES)

    def _without_factors(self, arcs: Ints) -> Candidate:
        return self._candidate(arcs, self._no_factors, np.zeros(0))

    def _classical(self, start: Candidate) -> Candidate:
        """Return the factor analysis without a graph, from a start's rough values."""
        return Candidate(start.arcs, *self._without_graph().fit(start.means).posterior)

    def drawn(self, posterior: FactorPosterior, rng: np.random.Generator) -> FactorValues:
        """Draw values of the factors, which a search can take for measured."""
        values = posterior.draw(self.columns, rng)
        cost = posterior.divergence(self.columns)
        cost += causes_penalty(self.columns, posterior.causes, len(values), self._score.penalties)
        # Causes add to the variance of a factor, whose unit is to be its standard deviation.
        return FactorValues(standardised(values), cost, posterior.causes)

    def first(self, start: Ints, required: Ints) -> Position:
        """Return the position before the first round, or the end if there is no sign of factors."""
        wanted = self._wanted
        analysis = self._without_graph()
        if wanted.is_fixed:
            # A surplus factor soaks up what the graph will later explain, and is then dropped.
            n_parents = np.bincount(required[:, 1], minlength=1).max()
            number = min(wanted.most + 1, MAX_PARENTS - n_parents)
        else:
            penalties = self._score.penalties
            number = suspected_number(self.columns, analysis.residuals, penalties, wanted.most)
        null = self._without_factors(start)
        if not number:
            return Position(Phase.DONE, 0, null, null, null, null)
        # Each start has its blind spot. The convex one takes a factor with few children for arcs
        # among them, and the principal components take part of the graph for factors.
        means, variances = low_rank_factors(analysis.residuals, max(number, wanted.most))
        # A starting graph has arcs that stand in for the factors, and EM would keep some of them.
        first = self._candidate(required, means, variances)
        components = analysis.components(self._no_factors, number)
        second = self._candidate(required, components, np.zeros(number))
        if len(means) < max(wanted.fewest, 1):
            first, second = self._classical(second), null
        position = Position(Phase.FITTING, 0, first, null, null, second)
        return replace(position, phase=Phase.NULL) if self._needs_null(first) else position

    def after(self, position: Position, arcs: Ints, scores: Scores) -> Position:
        """Return what follows a round whose search found these arcs."""
        position = replace(position, rounds=position.rounds + 1)
        match position.phase:
            case Phase.NULL:
                return self._after_null(position, arcs, scores.total)
            case Phase.FITTING:
                return self._after_fitting(position, arcs, self.analysis(arcs, scores.others))
            case Phase.COMPARING:
                return self._after_comparing(position, arcs, scores.total)
        refitted = Candidate.of(arcs, self.analysis(arcs).fit(position.current.means))
        if position.rounds > self._n_imputing:
            return self._ended(position, refitted)
        return replace(position, current=refitted)

    def cut_short(self, position: Position) -> Position:
        """Return the end of a fit for which there is no more time."""
        chosen = position.current
        if position.phase == Phase.IMPUTING:
            return self._ended(position, chosen)
        if len(position.best.means):
            chosen = position.best
        if self._needs_null(chosen):
            is_likely = chosen is position.best and self._spares_arcs(chosen, position.null)
            chosen = chosen if is_likely else position.null
        elif len(chosen.means) > self._wanted.most:
            fit = self.analysis(chosen.arcs).fit(chosen.means)
            chosen = Candidate.of(chosen.arcs, fit.without_narrowest())
        return self._ended(position, chosen)

    def _spares_arcs(self, candidate: Candidate, null: Candidate) -> bool:
        n_loadings = len(candidate.means) * len(self._wanted.children)
        return len(null.arcs) - len(candidate.arcs) >= _MIN_SPARED * max(len(null.arcs), n_loadings)

    def _is_dominant(self, candidate: Candidate) -> bool:
        precision = 1 / np.linalg.eigvalsh(candidate.covariances.mean(axis=0)).min()
        return bool(precision > _DOMINANT_SIGNAL * len(self._wanted.children))

    def _needs_null(self, candidate: Candidate) -> bool:
        return not self._wanted.is_fixed and (self._is_narrow or self._is_dominant(candidate))

    def _after_null(self, position: Position, arcs: Ints, score: float) -> Position:
        has_gained = score > position.null.score + self._min_gain
        if score > position.null.score:
            position = replace(position, null=position.null._replace(arcs=arcs, score=score))
        n_free_pairs = math.comb(len(self._wanted.children), 2) - len(arcs)
        if n_free_pairs >= _MIN_TESTED_PAIRS and not self.analysis(arcs).has_correlated_residuals():
            return self._chosen(position, None)
        if has_gained and self._is_dominant(position.current):  # a dense graph takes long to find
            return position
        phase = Phase.COMPARING if len(position.best.means) else Phase.FITTING
        return replace(position, phase=phase, rounds=0)

    def _merit(self, score: float, n_factors: int) -> float:
        """Return the score by which different numbers of factors are compared."""
        return score + n_factors * self._rebate

    def _pruned(self, analysis: FactorAnalysis, fit: Fit) -> Fit:
        """Drop the factors that are surplus even with the graph as it is."""
        while fit.n_factors > self._wanted.fewest:
            fewer = analysis.fit(fit.without_narrowest().posterior.means)
            if self._merit(fewer.score, fewer.n_factors) < self._merit(fit.score, fit.n_factors):
                break
            fit = fewer
        return fit

    def _after_fitting(self, position: Position, arcs: Ints, analysis: FactorAnalysis) -> Position:
        wanted = self._wanted
        fit = self._pruned(analysis, analysis.fit(position.current.means))
        has_copy = fit.n_factors > wanted.fewest and fit.leverages.max() > _MAX_LEVERAGE
        # A copy ends EM for this number, and then the fit of the round before is its result.
        last = position.current if has_copy else Candidate.of(arcs, fit)
        merit, to_beat = (self._merit(own.score, len(own.means)) for own in (last, position.best))
        is_gaining = last.score > position.current.score + self._min_gain
        if fit.n_factors and is_gaining and merit > to_beat - self._factor_penalty:
            return replace(position, current=last)
        if merit > to_beat and len(last.means) <= wanted.most:
            position = replace(position, best=last)
        elif -np.inf < merit <= to_beat:
            return self._after_elimination(position)
        # The graph has come to rely on every factor, so only new searches can show what one fewer
        # would gain.
        is_tried = has_copy or self._is_narrow or fit.n_factors > wanted.most
        if not is_tried or fit.n_factors <= max(wanted.fewest, 1):
            return self._after_elimination(position)
        return replace(position, current=Candidate.of(arcs, fit.without_narrowest()))

    def _after_elimination(self, position: Position) -> Position:
        best = position.best
        if len((start := position.next_start).means):
            none = self._without_factors(start.arcs)
            return replace(position, current=self._classical(start), next_start=none)
        if not len(best.means):
            return self._chosen(position, None)
        if not self._needs_null(best) and position.null.score == -np.inf:
            return self._chosen(position, best)
        phase = Phase.NULL if position.null.score == -np.inf else Phase.COMPARING
        return replace(position, phase=phase, rounds=0, current=best)

    def _after_comparing(self, position: Position, arcs: Ints, score: float) -> Position:
        found = position.best._replace(arcs=arcs)
        # A dense graph is hard to find, so factors that sum up its early columns can beat the one
        # that was found. But they spare it few arcs.
        is_doubtful = self._is_dominant(found) and not self._spares_arcs(found, position.null)
        wins = score > position.null.score and not is_doubtful
        return self._chosen(position, found if wins else None)

    def _chosen(self, position: Position, chosen: Candidate | None) -> Position:
        if chosen and self._n_imputing:
            return replace(position, phase=Phase.IMPUTING, rounds=0, current=chosen)
        return self._ended(position, chosen or position.null)

    def _ended(self, position: Position, chosen: Candidate) -> Position:
        if len(chosen.means):
            loadings = self.analysis(chosen.arcs).loadings(chosen.posterior)
            chosen = Candidate(chosen.arcs, *chosen.posterior.rotated(varimax(loadings)))
        return replace(position, phase=Phase.DONE, rounds=0, current=chosen)

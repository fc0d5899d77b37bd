"""The stage that fits a table's hidden factors, and adds their values to it as columns."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import Graph, arc_list, parent_lists
from bncore.scores.evaluation import local_scores
from islands.common.state import State, part
from islands.common.team import Team
from islands.common.units import counted
from islands.data.schema.dataset import MISSING_CODE
from islands.learning.compiling.compiler import Compiler
from islands.learning.factors.causes import NO_CAUSES
from islands.learning.factors.choice import Wanted, possible_children
from islands.learning.factors.extension import FactorValues, with_values, with_variables
from islands.learning.factors.loadings import values_given_graph
from islands.learning.factors.position import Phase, Position
from islands.learning.factors.selection import FactorSelection, Scores
from islands.learning.imputation.completion import SWEEPS, rounds_needed
from islands.learning.optimisers.settings import Evolution
from islands.learning.problem import IMPUTED, Problem
from islands.learning.sampling.rows import pilot_rows
from islands.learning.search.plan import MemeticPlan
from islands.learning.search.quick_search import QuickSearch
from islands.learning.search.streams import FACTORS, random_stream
from islands.learning.stages.stage import SearchingStage, Streams

_EPOCH_WORK = 1e7  # short, since each round continues from an earlier graph
_NODES_FOR_WHOLE_EPOCHS = 50  # with fewer, a whole run is so short that the rounds must be too
_MIN_EPOCHS = 2
_MIN_EPOCHS_OF_COMPARISON = 6  # with fewer, a search may end before it has tried curved effects

_VALUES = "factors"  # the group of `Problem.kept` that holds the values, once they are final
_POSITION = "factor_fit"  # and that of a fit which is unfinished

_FIXED_STREAMS = partial(random_stream, 0)

_Answer = TypeVar("_Answer")


def _selection_for(problem: Problem) -> FactorSelection:
    """Return what selects the factors of a table as it is now imputed."""
    n_imputing = rounds_needed(problem.dataset.data) if problem.imputation else 0
    return FactorSelection(problem.score, problem.data, problem.wanted_factors, n_imputing)


def _pilot_of(problem: Problem) -> Problem | None:
    """Return a complete sample of a tall table, on which to choose its factors."""
    rows = pilot_rows(problem.dataset.data, _FIXED_STREAMS(FACTORS))
    return problem.completed().resampled(rows) if len(rows) < problem.dataset.n_rows else None


def _keeping_values(problem: Problem, drawn: FactorValues) -> Problem:
    factors = problem.factors
    nodes = {"children": factors.children, "upstream": factors.upstream, "causes": drawn.causes}
    return problem.keeping(
        _VALUES, {"values": drawn.values, "divergence": np.array([drawn.divergence])} | nodes
    )


def _redrawn_given(
    problem: Problem, drawn: FactorValues, parents: Ints, rng: np.random.Generator, team: Team
) -> Problem:
    """Return the problem with its missing values drawn again, given the factors and a graph."""
    imputation = problem.imputation
    assert imputation
    factors = problem.factors._replace(number=len(drawn.values))
    score = factors.added_to_score(problem.score, drawn.divergence)
    data = with_values(problem.dataset.data, drawn.values)
    redrawn = imputation.redrawn(score, data, parents, SWEEPS, rng, team)
    # The graph lacks the arcs into the factors, so it would make a cause unrelated to them.
    owners = np.nonzero(data.codes == MISSING_CODE)[0]
    is_cause = np.isin(owners, drawn.causes)
    codes = np.where(is_cause, imputation.codes, redrawn.codes)
    values = np.where(is_cause[data.arity[owners] == 0], imputation.values, redrawn.values)
    return problem.keeping(IMPUTED, replace(imputation, codes=codes, values=values).arrays())


def _fitted_given(problem: Problem, arcs: Ints, wanted: Wanted) -> Problem:
    """Return the problem with the values of a fixed number of factors, given a graph."""
    # Values that were imputed without the factors are unrelated to them, and would shrink the
    # loadings. So the two are drawn in turn.
    rng = random_stream(0, FACTORS)
    all_arcs = problem.factors._replace(number=wanted.most).added_to_arcs(arcs)
    parents = parent_lists(all_arcs, problem.score.n_nodes)
    drawn = values_given_graph(problem.score, problem.data, arcs, wanted, rng)
    for _ in range(rounds_needed(problem.dataset.data)):
        problem = _redrawn_given(problem, drawn, parents, rng, Team())
        drawn = values_given_graph(problem.score, problem.data, arcs, wanted, rng)
    return _keeping_values(problem, drawn)


class FactorStage(SearchingStage):
    """Structural EM for hidden factors. The ranks share each search, and rank 0 refits them."""

    name = "factors"
    groups = (_VALUES, _POSITION)
    announcement = "Looking for hidden factors."
    share_of_time = 0.75

    def __init__(
        self, problem: Problem, arcs: Ints, team: Team, streams: Streams, position: Position
    ) -> None:
        super().__init__(problem, arcs, team, streams)
        self._selection: FactorSelection | None = None
        self._pilot = _pilot_of(problem)
        self._go_on(position)

    @classmethod
    def is_needed(cls, problem: Problem) -> bool:
        return problem.wanted_factors.most > 0

    @classmethod
    def begin(cls, problem: Problem, arcs: Ints, team: Team, streams: Streams) -> Self | None:
        arrays = part(_POSITION, problem.kept)
        searched = _pilot_of(problem) or problem
        position = Position.from_arrays(arrays)
        if position and position.searched.means.shape[1] == searched.dataset.n_rows:
            return cls(problem, arcs, team, streams, position)
        required = problem.search_knowledge.required
        first = team.broadcast(
            [] if team.rank else [_selection_for(searched).first(arcs, required)]
        )
        # An unfinished fit in an older format has begun again, and only a stage can clear it away.
        if first[0].phase == Phase.DONE and not arrays:
            return None
        return cls(problem, arcs, team, streams, first[0])

    @classmethod
    def for_given_graph(cls, problem: Problem, arcs: Ints, compiler: Compiler) -> Problem:
        return _fitted_given(problem, arcs, problem.wanted_factors)

    @classmethod
    def applied(cls, problem: Problem) -> Problem:
        if not (drawn := part(_VALUES, problem.kept)):
            return problem
        # In older checkpoints the factors act on every column that they can, whatever its tier.
        factors = problem.factors._replace(
            number=len(drawn["values"]),
            children=drawn.get("children", possible_children(problem.dataset)),
            upstream=drawn.get("upstream", NO_CAUSES),
            causes=drawn.get("causes", NO_CAUSES),
        )
        return problem.extended(
            factors=factors,
            dataset=with_variables(problem.dataset, drawn["values"]),
            score=factors.added_to_score(problem.score, drawn["divergence"].item()),
            search_knowledge=factors.added_to_knowledge(problem.search_knowledge),
        )

    @classmethod
    def reopened(cls, problem: Problem) -> Problem | None:
        return problem.keeping(_VALUES, {}) if part(_POSITION, problem.kept) else None

    @property
    def is_done(self) -> bool:
        return self.position.phase == Phase.DONE

    def _on_root(self, question: Callable[[FactorSelection], _Answer]) -> _Answer:
        """Return, on every rank, what rank 0's selection answers."""
        answers = []
        if self._team.rank == 0:
            self._selection = self._selection or _selection_for(self._pilot or self.problem)
            answers.append(question(self._selection))
        return self._team.broadcast(answers)[0]

    def _go_on(self, position: Position) -> None:
        """Keep a position, and draw the factors for the round that follows it or for the result."""
        self.position = position
        self.problem = self.problem.keeping(_POSITION, {} if self.is_done else position.arrays())
        # The rounds that select the number do not use the run's seed, so that it cannot decide.
        streams = self._streams if position.phase >= Phase.IMPUTING else _FIXED_STREAMS
        self._rng = streams(FACTORS, position.phase, position.rounds, self._team.rank)
        searched = position.searched
        self._drawn = self._on_root(lambda own: own.drawn(searched.posterior, self._rng))
        if not self.is_done:
            self._begin_round()
        elif len(self._drawn.values):
            self.arcs = searched.arcs
            self.problem = self._with_final_values()
        # The rounds use linear families, so their graph may score less than one that was given.
        elif not self.problem.plan.has_start:
            self.arcs = searched.arcs

    def _with_final_values(self) -> Problem:
        """Return the problem with the factors' values. A pilot gives their number and the graph."""
        problem = self.problem
        if not self._pilot:
            return _keeping_values(problem, self._drawn)
        number = len(self._drawn.values)
        wanted = problem.wanted_factors._replace(fewest=number, most=number)
        kept = {} if self._team.rank else _fitted_given(problem, self.arcs, wanted).kept
        return problem.with_kept(self._team.broadcast(kept))

    def _begin_round(self) -> None:
        problem = self._pilot or self.problem
        phase = self.position.phase
        self._factors = problem.factors._replace(number=len(self._drawn.values))
        score = self._factors.added_to_score(problem.score, self._drawn.divergence)
        n_epochs = _MIN_EPOCHS
        if phase in (Phase.NULL, Phase.COMPARING):
            n_epochs = _MIN_EPOCHS_OF_COMPARISON
        elif phase != Phase.IMPUTING:  # with its penalty for an arc, this is `mdl` on plain forms
            score = replace(score, scoring=replace(score.scoring, score="bic"))
        self._score = score
        knowledge = self._factors.added_to_knowledge(problem.search_knowledge)
        self._prepared = self._team.share(
            lambda: score.prepare(with_values(problem.data, self._drawn.values))
        )

        share = 1.0 if phase == Phase.NULL else score.n_nodes / _NODES_FOR_WHOLE_EPOCHS
        work = _EPOCH_WORK * min(share, 1.0) ** 2
        plan = MemeticPlan(score, problem.options.searching, Evolution(), epoch_work=work)
        start = knowledge.parent_lists(self._factors.added_to_arcs(self.position.searched.arcs))
        # The dense search sees one contrast of a category, and a round is too short to mend that.
        batches = self._on_root(lambda selection: selection.batches)
        plan.may_use_dense_search = bool((score.arity[batches] <= 2).all())
        island = plan.island(self._prepared, knowledge.constraints, start, "wca", self._rng)
        self._search = QuickSearch(
            island, None, self._team, min_first_epochs=n_epochs, n_descents=1
        )

    def _scores(self, parents: Ints) -> Scores:
        scorer = self._score.scorer(self._prepared, self.problem.plan.scorer_bytes)
        scores = local_scores(scorer, parents)
        others = np.delete(scores, self.problem.wanted_factors.children)
        return Scores(float(scores.sum()) + self._score.constant, float(others.sum()))

    def _end_round(self, found: Graph) -> None:
        parents = found.parents
        if self.position.phase == Phase.IMPUTING:
            self.problem = _redrawn_given(self.problem, self._drawn, parents, self._rng, self._team)
            self._selection = None
        arcs = self._factors.removed_from(arc_list(parents))
        self._go_on(
            self._on_root(
                lambda selection: selection.after(self.position, arcs, self._scores(parents))
            )
        )

    def cut_short(self) -> str:
        unfinished = self.position
        self._go_on(self._on_root(lambda selection: selection.cut_short(unfinished)))
        self.problem = self.problem.keeping(_POSITION, unfinished.arrays())
        return (
            "the time limit cut short the search for hidden factors; run the same command with a "
            "longer --time-limit to complete it"
        )

    def state(self) -> State:
        return super().state() | {"phase": np.array([self.position.phase])}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        # A round in an older format belongs to a fit that has begun again.
        if "phase" in state and not self.is_done:
            super().restore(state)

    def progress(self) -> tuple[str, None]:
        tried = counted(len(self.position.searched.means), "hidden factor")
        return f"trying {tried}, round {self.position.rounds + 1}", None

"""The stage that imputes missing values, on only the variables that it needs."""

import math
from dataclasses import replace
from typing import Self

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import no_constraints
from bncore.graphs.dag import Graph, arc_list
from islands.common.team import Team
from islands.common.units import counted
from islands.data.schema.dataset import MISSING_CODE, DataMatrix
from islands.learning.compiling.compiler import Compiler
from islands.learning.imputation.completion import SWEEPS, Imputation, impute_from, rounds_needed
from islands.learning.optimisers.settings import Evolution
from islands.learning.problem import IMPUTED, Problem
from islands.learning.sampling.rows import pilot_rows
from islands.learning.scores.features import closest, contrasts, normalise
from islands.learning.scores.scales import for_correlations
from islands.learning.scores.score import Score
from islands.learning.search.plan import MemeticPlan
from islands.learning.search.quick_search import QuickSearch
from islands.learning.search.streams import IMPUTATION
from islands.learning.stages.stage import SearchingStage, Streams

_EPOCH_WORK = 1e7  # short, since each round continues from the previous round's graph
_NEIGHBOURS = (16, 6)  # taken for each incomplete variable, and then for each variable so far
_VARIABLES_PER_INCOMPLETE = 100  # with fewer, the neighbourhoods would be most of the table
_SCREENING_ROWS = 1000
_SCREENING_STATES = 4


def neighbourhood(score: Score, data: DataMatrix, imputation: Imputation) -> Ints:
    """Return the incomplete variables and their likely Markov blankets.

    These are found by correlation on a sample of the rows. If many variables are incomplete, all
    variables are returned, as they are for a time series or an incomplete identity.
    """
    nodes = np.flatnonzero([(column == MISSING_CODE).any() for column in data.codes])
    is_tied = any(np.isin([node, *own], nodes).any() for node, own in score.sources.items())
    if score.n_exogenous or is_tied or _VARIABLES_PER_INCOMPLETE * len(nodes) > score.n_nodes:
        return np.arange(score.n_nodes)
    stride = math.ceil(data.n_rows / _SCREENING_ROWS)
    sample = (
        imputation.fill(data).take_rows(np.arange(0, data.n_rows, stride)).with_arity(score.arity)
    )
    blocks = []  # for each variable, its numeric features as rows
    for node, column in enumerate(sample.columns()):
        arity = int(sample.arity[node])
        if arity:
            blocks.append(contrasts(column % _SCREENING_STATES, min(arity, _SCREENING_STATES)))
        else:
            scaled = for_correlations(score.transforms[node], score.profiles[node], column)
            blocks.append(scaled.values[np.newaxis])
    owners = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    features = np.vstack(blocks)
    normalise(features)
    for n_neighbours in _NEIGHBOURS:
        near = closest(features, np.flatnonzero(np.isin(owners, nodes)), n_neighbours, 0.0)
        nodes = np.unique(np.concatenate([nodes, *(owners[found] for found in near)]))
    return nodes


class ImputationStage(SearchingStage):
    """Stochastic structural EM: each round learns a graph, and redraws the values from it."""

    name = "imputation"
    groups = (IMPUTED,)
    announcement = "Imputing the missing cells."
    share_of_time = 0.5

    def __init__(self, problem: Problem, arcs: Ints, team: Team, streams: Streams) -> None:
        super().__init__(problem, arcs, team, streams)
        score = problem.score
        data = problem.dataset.data
        knowledge = problem.search_knowledge
        constraints = knowledge.constraints
        self._n_rounds = rounds_needed(data)
        self._start = knowledge.parent_lists(knowledge.start)
        imputation = problem.imputation or Imputation.first(data, self._start, streams(IMPUTATION))
        if not imputation.rounds:
            nodes = team.share(lambda: [neighbourhood(score, data, imputation)])[0]
            imputation = replace(imputation, nodes=np.array(nodes))
        if len(imputation.nodes) < score.n_nodes:
            # This graph serves only for imputing, so the user's constraints need not hold in it.
            score = score.restricted(imputation.nodes)
            data = data.take_variables(imputation.nodes)
            constraints = no_constraints(len(imputation.nodes), score.parent_limit)
            if not imputation.rounds:
                imputation = replace(imputation, parents=constraints.required)
        self._score = score
        self._data = data
        self._constraints = constraints
        self._go_on(imputation)

    @classmethod
    def is_needed(cls, problem: Problem) -> bool:
        # A resample may have a lagged copy of a missing cell, and not the cell itself.
        return any((column == MISSING_CODE).any() for column in problem.dataset.codes)

    @classmethod
    def compile(cls, compiler: Compiler, problem: Problem, is_shared: bool) -> None:
        super().compile(compiler, problem, is_shared)
        compiler.imputing()

    @classmethod
    def begin(cls, problem: Problem, arcs: Ints, team: Team, streams: Streams) -> Self:
        return cls(problem, arcs, team, streams)

    @classmethod
    def for_given_graph(cls, problem: Problem, arcs: Ints, compiler: Compiler) -> Problem:
        compiler.imputing()
        imputation = impute_from(problem.score, problem.dataset.data, arcs)
        return problem.keeping(IMPUTED, imputation.arrays())

    @classmethod
    def reopened(cls, problem: Problem) -> Problem | None:
        imputation = problem.imputation
        is_unfinished = imputation and imputation.rounds < rounds_needed(problem.dataset.data)
        return problem if is_unfinished else None

    @property
    def is_done(self) -> bool:
        return self._imputation.rounds >= self._n_rounds

    def _go_on(self, imputation: Imputation) -> None:
        """Keep an imputation, and begin the round that follows it unless it is the last."""
        self._imputation = imputation
        self.problem = self.problem.keeping(IMPUTED, imputation.arrays())
        self.arcs = arc_list(imputation.start_or(self._start))
        if self.is_done:
            return
        team = self._team
        self._rng = self._streams(IMPUTATION, imputation.rounds + 1, team.rank)
        rows = pilot_rows(self._data, self._streams(IMPUTATION, imputation.rounds + 1))
        score = replace(self._score, n_rows=len(rows))
        plan = MemeticPlan(
            score, self.problem.options.searching, Evolution(), epoch_work=_EPOCH_WORK
        )
        table = team.share(lambda: score.prepare(imputation.fill(self._data).take_rows(rows)))
        island = plan.island(table, self._constraints, imputation.parents, "wca", self._rng)
        self._search = QuickSearch(island, None, team)

    def _end_round(self, found: Graph) -> None:
        old = self._imputation
        is_early = old.rounds < self._n_rounds // 2
        self._go_on(
            old.redrawn(
                self._score, self._data, found.parents, SWEEPS, self._rng, self._team, is_early
            )
        )

    @property
    def _rounds_text(self) -> str:
        return f"{self._imputation.rounds} of {counted(self._n_rounds, 'round')}"

    def cut_short(self) -> str:
        return (
            f"the time limit left room for {self._rounds_text} of imputation; run the same "
            "command with a longer --time-limit to complete them"
        )

    def progress(self) -> tuple[str, float]:
        return f"imputing, {self._rounds_text}", self._imputation.rounds / self._n_rounds

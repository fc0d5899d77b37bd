"""The rounds of imputation, an epoch at a time, on the part of the table that they need."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints, no_constraints
from islands.imputation.completion import SWEEPS, Imputation, rounds_needed
from islands.optimisers.settings import Evolution
from islands.schema.dataset import MISSING, DataMatrix
from islands.scores.features import closest, contrasts, normalise
from islands.scores.score import Score
from islands.search.plan import MemeticPlan, Plan
from islands.search.quick_search import QuickSearch
from islands.state import State
from islands.team import Team

_EPOCH_WORK = 1e7  # short, since each round goes on from the graph of the last
_NEIGHBOURS = (16, 6)  # of an incomplete variable, and of each of those
_VARIABLES_PER_INCOMPLETE = 100  # with fewer, the neighbourhoods would be most of the table
_SCREENING_ROWS, _SCREENING_STATES = 1000, 4

# Given a round and a rank.
Streams = Callable[[int, int], np.random.Generator]


def neighbourhood(score: Score, data: DataMatrix, imputation: Imputation) -> Ints:
    """The incomplete variables and their likely Markov blankets; all, if those would be many."""
    nodes = np.flatnonzero([(column == MISSING).any() for column in data.codes])
    if _VARIABLES_PER_INCOMPLETE * len(nodes) > len(data.arity):
        return np.arange(len(data.arity))
    sample = imputation.fill(data).take_rows(
        np.arange(0, data.n_rows, -(-data.n_rows // _SCREENING_ROWS))
    )
    blocks = [
        contrasts(column % _SCREENING_STATES, min(arity, _SCREENING_STATES))
        if arity
        else score.transforms[node].apply(column)[np.newaxis]
        for node, (column, arity) in enumerate(
            zip(sample.columns(), sample.arity.tolist(), strict=True)
        )
    ]
    owners, features = np.repeat(np.arange(len(blocks)), list(map(len, blocks))), np.vstack(blocks)
    normalise(features)
    for most in _NEIGHBOURS:
        near = closest(features, np.flatnonzero(np.isin(owners, nodes)), most, 0.0)
        nodes = np.unique(np.concatenate([nodes, *(owners[found] for found in near)]))
    return nodes


class Imputer:
    """Every rank of the team makes the same calls, and ends with the same cells."""

    def __init__(
        self,
        plan: Plan,
        data: DataMatrix,
        constraints: Constraints,
        imputation: Imputation,
        streams: Streams,
        team: Team,
    ) -> None:
        score, self.n_rounds = plan.score, rounds_needed(data)
        if not imputation.rounds:
            nodes = team.share(lambda: [neighbourhood(score, data, imputation)])[0]
            imputation = replace(imputation, nodes=nodes)
        if len(nodes := imputation.nodes) < len(data.arity):
            # This graph is only a means, so it is free of the constraints.
            score, data = score.restricted(nodes), data.take_variables(nodes)
            constraints = no_constraints(len(nodes), score.parent_limit)
            if not imputation.rounds:
                imputation = replace(imputation, parents=constraints.required)
        self._plan = MemeticPlan(score, plan.searching, Evolution(), epoch_work=_EPOCH_WORK)
        self._data, self._constraints, self.imputation = data, constraints, imputation
        self._streams, self._team = streams, team
        self._begin_round()

    @property
    def is_done(self) -> bool:
        return self.imputation.rounds >= self.n_rounds

    def _begin_round(self) -> None:
        team, imputation, score = self._team, self.imputation, self._plan.score
        self._rng = self._streams(imputation.rounds + 1, team.rank)
        table = team.share(lambda: score.prepare(imputation.fill(self._data)))
        island = self._plan.island(table, self._constraints, imputation.parents, "wca", self._rng)
        self._search = QuickSearch(island, None, team)

    def step(self) -> None:
        self._search.step()
        if self._search.is_done:
            score, parents = self._plan.score, self._search.parents()
            self.imputation = self.imputation.redrawn(
                score, self._data, parents, SWEEPS, self._rng, self._team
            )
            if not self.is_done:
                self._begin_round()

    def state(self) -> State:
        """The round in hand."""
        return self._search.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._search.restore(state)

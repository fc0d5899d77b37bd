"""Run the rounds of imputation an epoch at a time, on only the variables that they need."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints, no_constraints
from islands.common.state import State
from islands.common.team import Team
from islands.data.schema.dataset import MISSING_CODE, DataMatrix
from islands.learning.imputation.completion import SWEEPS, Imputation, rounds_needed
from islands.learning.optimisers.settings import Evolution
from islands.learning.scores.covariates import standardised
from islands.learning.scores.features import closest, contrasts, normalise
from islands.learning.scores.score import Score
from islands.learning.search.plan import MemeticPlan, Plan
from islands.learning.search.quick_search import QuickSearch

_EPOCH_WORK = 1e7  # short, since each round continues from the previous round's graph
_NEIGHBOURS = (16, 6)  # taken for each incomplete variable, and then for each variable so far
_VARIABLES_PER_INCOMPLETE = 100  # with fewer, the neighbourhoods would be n_neighbours of the table
_SCREENING_ROWS = 1000
_SCREENING_STATES = 4

# A function that returns the random generator for a round and a rank.
Streams = Callable[[int, int], np.random.Generator]


def neighbourhood(score: Score, data: DataMatrix, imputation: Imputation) -> Ints:
    """Return the incomplete variables and their likely Markov blankets.

    These are found by correlation on a sample of the rows. If many variables are incomplete, all
    variables are returned, as they are for a time series.
    """
    nodes = np.flatnonzero([(column == MISSING_CODE).any() for column in data.codes])
    if score.n_exogenous or _VARIABLES_PER_INCOMPLETE * len(nodes) > score.n_nodes:
        return np.arange(score.n_nodes)
    stride = math.ceil(data.n_rows / _SCREENING_ROWS)
    sample = imputation.fill(data).take_rows(np.arange(0, data.n_rows, stride))
    blocks = []  # for each variable, its numeric features as rows
    for node, column in enumerate(sample.columns()):
        arity = int(sample.arity[node])
        if arity:
            blocks.append(contrasts(column % _SCREENING_STATES, min(arity, _SCREENING_STATES)))
        else:
            blocks.append(standardised(score, node, column)[np.newaxis])
    owners = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    features = np.vstack(blocks)
    normalise(features)
    for n_neighbours in _NEIGHBOURS:
        near = closest(features, np.flatnonzero(np.isin(owners, nodes)), n_neighbours, 0.0)
        nodes = np.unique(np.concatenate([nodes, *(owners[found] for found in near)]))
    return nodes


class Imputer:
    """Alternates a short structure search with redrawing the missing values.

    Every rank of the team must make the same calls, and all end with the same values.
    """

    def __init__(
        self,
        plan: Plan,
        data: DataMatrix,
        constraints: Constraints,
        imputation: Imputation,
        streams: Streams,
        team: Team,
    ) -> None:
        score = plan.score
        self.n_rounds = rounds_needed(data)
        if not imputation.rounds:
            nodes = team.share(lambda: [neighbourhood(score, data, imputation)])[0]
            imputation = replace(imputation, nodes=nodes)
        nodes = imputation.nodes
        if len(nodes) < score.n_nodes:
            # This graph serves only for imputing, so the user's constraints need not hold in it.
            score = score.restricted(nodes)
            data = data.take_variables(nodes)
            constraints = no_constraints(len(nodes), score.parent_limit)
            if not imputation.rounds:
                imputation = replace(imputation, parents=constraints.required)
        self._plan = MemeticPlan(score, plan.searching, Evolution(), epoch_work=_EPOCH_WORK)
        self._data = data
        self._constraints = constraints
        self.imputation = imputation
        self._streams = streams
        self._team = team
        self._begin_round()

    @property
    def is_done(self) -> bool:
        """Whether all rounds have been completed."""
        return self.imputation.rounds >= self.n_rounds

    def _begin_round(self) -> None:
        team = self._team
        imputation = self.imputation
        score = self._plan.score
        self._rng = self._streams(imputation.rounds + 1, team.rank)
        table = team.share(lambda: score.prepare(imputation.fill(self._data)))
        island = self._plan.island(table, self._constraints, imputation.parents, "wca", self._rng)
        self._search = QuickSearch(island, None, team)

    def step(self) -> None:
        """Run one epoch of the search. If that ends the round, redraw the missing values."""
        self._search.step()
        if self._search.is_done:
            score = self._plan.score
            parents = self._search.parents()
            self.imputation = self.imputation.redrawn(
                score, self._data, parents, SWEEPS, self._rng, self._team
            )
            if not self.is_done:
                self._begin_round()

    def state(self) -> State:
        """Return the state of the current round's search."""
        return self._search.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue the current round from a saved state."""
        self._search.restore(state)

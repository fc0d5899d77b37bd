"""Fit a table's hidden factors, an epoch of a short search at a time."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import arc_list
from bncore.scores.evaluation import local_scores
from islands.common.state import State
from islands.common.team import Team
from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.dataset import DataMatrix
from islands.learning.factors.choice import Wanted
from islands.learning.factors.extension import Factors, FactorValues, with_values
from islands.learning.factors.position import Position, Stage
from islands.learning.factors.referee import Referee, Scores
from islands.learning.imputation.completion import SWEEPS, Imputation, rounds_needed
from islands.learning.optimisers.settings import Evolution
from islands.learning.search.plan import MemeticPlan, Plan
from islands.learning.search.quick_search import QuickSearch

_EPOCH_WORK = 1e7  # short, since each round continues from an earlier graph
_NODES_FOR_WHOLE_EPOCHS = 50  # with fewer, a whole run is so short that the rounds must be too
_MIN_EPOCHS = 2
_MIN_EPOCHS_OF_CONTEST = 8

# A function that returns the random generator for a stage, a round and a rank.
Streams = Callable[[int, int, int], np.random.Generator]
Answer = TypeVar("Answer")


class Table(NamedTuple):
    """A table without factors, with its constraints and any imputed values."""

    data: DataMatrix
    knowledge: Knowledge
    imputation: Imputation | None

    @property
    def filled(self) -> DataMatrix:
        """The data with no value missing."""
        return self.imputation.fill(self.data) if self.imputation else self.data


def referee_of(plan: Plan, table: Table, wanted: Wanted) -> Referee:
    """Return the referee for a table as it is now imputed."""
    n_imputing = rounds_needed(table.data) if table.imputation else 0
    return Referee(plan.score, table.filled, wanted, n_imputing)


class FactorFitter:
    """Alternates a short search, which the ranks share, with rank 0's refitting of the factors.

    Every rank of the team must make the same calls, and all end with the same values.
    """

    def __init__(
        self,
        plan: Plan,
        table: Table,
        wanted: Wanted,
        position: Position,
        streams: Streams,
        team: Team,
    ) -> None:
        self._plan = plan
        self.table = table
        self._wanted = wanted
        self.position = position
        self._streams = streams
        self._team = team
        self._referee: Referee | None = None
        self._begin_round()

    @property
    def is_done(self) -> bool:
        """Whether `drawn` and `arcs` are final. They may have no factors."""
        return self.position.stage == Stage.DONE

    @property
    def arcs(self) -> Ints:
        """The latest graph among the observed columns."""
        return self.position.searched.arcs

    def _ask(self, question: Callable[[Referee], Answer]) -> Answer:
        """Return, on every rank, what rank 0's referee answers."""
        answers = []
        if self._team.rank == 0:
            self._referee = self._referee or referee_of(self._plan, self.table, self._wanted)
            answers.append(question(self._referee))
        return self._team.broadcast(answers)[0]

    def _begin_round(self) -> None:
        position = self.position
        stage = position.stage
        self._rng = self._streams(stage, position.rounds, self._team.rank)
        posterior = position.searched.posterior
        self.drawn = self._ask(
            lambda referee: FactorValues(
                posterior.draw(referee.columns, self._rng), posterior.divergence(referee.columns)
            )
        )
        if self.is_done:
            return
        score = self._plan.score
        self._factors = Factors(len(posterior.means), self._wanted.children, len(score.arity))
        score = self._factors.added_to_score(score, self.drawn.divergence)
        n_epochs = _MIN_EPOCHS << position.rounds if stage == Stage.DOUBTING else _MIN_EPOCHS
        if stage in (Stage.DEFENDING, Stage.CONTESTING):
            n_epochs = _MIN_EPOCHS_OF_CONTEST
        elif stage != Stage.IMPUTING:  # with its penalty for an arc, this is `mdl` on plain forms
            score = replace(score, scoring=replace(score.scoring, score="bic"))
        self._score = score
        knowledge = self._factors.added_to_knowledge(self.table.knowledge)
        self._prepared = self._team.share(
            lambda: score.prepare(with_values(self.table.filled, self.drawn.values))
        )
        share = 1.0 if stage == Stage.DOUBTING else score.n_nodes / _NODES_FOR_WHOLE_EPOCHS
        work = _EPOCH_WORK * min(share, 1.0) ** 2
        plan = MemeticPlan(score, self._plan.searching, Evolution(), epoch_work=work)
        start = knowledge.parent_lists(self._factors.added_to_arcs(self.arcs))
        # The dense search sees one contrast of a category, and a round is too short to mend that.
        batches = self._ask(lambda referee: referee.batches)
        plan.may_use_dense_search = bool((score.arity[batches] <= 2).all())
        island = plan.island(self._prepared, knowledge.constraints, start, "wca", self._rng)
        self._search = QuickSearch(
            island, None, self._team, min_first_epochs=n_epochs, n_descents=1
        )

    def _redraw_missing(self, parents: Ints) -> None:
        table = self.table
        assert table.imputation
        data = with_values(table.data, self.drawn.values)
        whole = replace(table.imputation, nodes=np.arange(len(parents)))
        redrawn = whole.redrawn(self._score, data, parents, SWEEPS, self._rng, self._team)
        imputation = replace(table.imputation, codes=redrawn.codes, values=redrawn.values)
        self.table = table._replace(imputation=imputation)
        self._referee = None

    def _scores(self, parents: Ints) -> Scores:
        scorer = self._score.scorer(self._prepared, self._plan.scorer_bytes)
        own = float(local_scores(scorer, parents).sum()) + self._score.constant
        scorer = self._score.scorer(self._prepared, self._plan.scorer_bytes)
        if (switch := self._score.plain_switch(scorer)) is not None:
            switch[:] = True
        plain = local_scores(scorer, parents)
        others = np.delete(plain, self._wanted.children)
        return Scores(own, float(plain.sum()) + self._score.constant, float(others.sum()))

    def step(self) -> None:
        """Run one epoch of the search. If that ends the round, refit the factors."""
        self._search.step()
        if not self._search.is_done:
            return
        parents = self._search.parents()
        if self.position.stage == Stage.IMPUTING:
            self._redraw_missing(parents)
        arcs = self._factors.removed_from(arc_list(parents))
        self.position = self._ask(
            lambda referee: referee.after(self.position, arcs, self._scores(parents))
        )
        self._begin_round()

    def cut_short(self) -> None:
        """End with the best that has been found so far."""
        self.position = self._ask(lambda referee: referee.cut_short(self.position))
        self._begin_round()

    def state(self) -> State:
        """Return the state of the current round's search."""
        return {} if self.is_done else self._search.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue the current round from a saved state."""
        self._search.restore(state)

"""One replicate of the bootstrap: a resample of the rows, the stages on it, and a short search."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import arc_list, unscored
from islands.common.state import State, part, under
from islands.common.team import Team
from islands.learning.problem import Problem
from islands.learning.resampling import resampled_rows
from islands.learning.sampling.settling import narrowed
from islands.learning.search.quick_search import QuickSearch
from islands.learning.search.shared_scoring import scored_together
from islands.learning.search.streams import REPLICATE, REPLICATE_STAGES, random_stream
from islands.learning.stages.pipeline import Pipeline

# The resamples of a table with few rows differ far more than a longer search would change any one
# of them. So the search is shortened if the rows are fewer than both of these.
_ENOUGH_ROWS = 400
_ENOUGH_ROWS_PER_NODE = 4
# The best graph on fewer nodes than this is often found early in an epoch.
_ENOUGH_NODES = 32
_SHORTEST_EPOCH = 0.025  # as a share of the usual


class EpochLength(NamedTuple):
    """How long a replicate's epochs are."""

    share: float = 1.0  # of the usual length
    n_slices: int = 1  # into which it is cut, so that the search can end after any of them

    @classmethod
    def by_default(cls, n_rows: int, n_nodes: int) -> Self:
        """Return the length for a resample of this shape, if the user gave no number of epochs."""
        enough_rows = min(_ENOUGH_ROWS, _ENOUGH_ROWS_PER_NODE * n_nodes)
        share = float(np.clip((n_rows / enough_rows) ** 2, _SHORTEST_EPOCH, 1.0))
        n_slices = np.clip((_ENOUGH_NODES / n_nodes) ** 2, 1, share / _SHORTEST_EPOCH)
        return cls(share, int(n_slices))


class Replicate:
    """Learns the network of one resample, an epoch at a time.

    The resample goes through all the stages itself, so that the strengths reflect the doubt about
    imputed values and hidden factors too. The result depends only on the seed and on `number`.
    """

    def __init__(self, number: int, whole: Problem) -> None:
        self.number = number
        seed = whole.options.searching.seed
        self._rng = random_stream(seed, REPLICATE, number)
        resample = whole.resampled(resampled_rows(whole.dataset.data, self._rng))
        self._stages = Pipeline(resample, partial(random_stream, seed, REPLICATE_STAGES, number))
        self._search: QuickSearch | None = None

    def _new_search(self) -> QuickSearch:
        problem = self._stages.problem
        plan = problem.plan
        asked = problem.options.budget
        n_epochs = asked.epochs or asked.generations or plan.usual_epochs
        length = (
            EpochLength()
            if n_epochs
            else EpochLength.by_default(plan.score.n_rows, plan.score.n_nodes)
        )
        plan = replace(plan, epoch_work=plan.epoch_work * length.share / length.n_slices)

        scorer = plan.score.scorer(plan.score.prepare(problem.data), plan.scorer_bytes)
        knowledge = problem.search_knowledge
        start = unscored(knowledge.parent_lists(problem.factors.added_to_arcs(self._stages.arcs)))
        if problem.settled:
            knowledge = narrowed(knowledge, problem.settled.arcs)
            start = scored_together(scorer, start.parents, Team())
        algorithm = plan.searching.algorithm(self.number)
        island = plan.island_with(scorer, knowledge.constraints, start, algorithm, self._rng)
        return QuickSearch(island, n_epochs, min_first_epochs=length.n_slices)

    def step(self) -> Ints | None:
        """Run one epoch. Return the learned arcs if that was the last, and otherwise None."""
        if not self._stages.is_done:
            self._stages.step()
            return None
        self._search = self._search or self._new_search()
        self._search.step()
        if not self._search.is_done:
            return None
        return self._stages.problem.factors.removed_from(arc_list(self._search.best().parents))

    def state(self) -> State:
        """Return all that is needed to continue this replicate exactly."""
        state = under("stages", self._stages.state()) | {"replicate": np.array([self.number])}
        return state | under("search", self._search.state() if self._search else {})

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from what `state` returned."""
        self._stages.restore(part("stages", state))
        if searching := part("search", state):
            self._search = self._new_search()
            self._search.restore(searching)

"""The search on all the rows of a tall table, which first decides what its samples left in doubt.

The settled arcs are required until the search gains much by a change at their ends. A run with no
budget ends when that narrowed search has levelled off. One with a budget then frees them all.
"""

from functools import reduce

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph, arc_list, unscored
from bncore.variation.blocks import merge_graphs
from islands.common.state import State, part, under
from islands.learning.sampling.levelling import Milestone, counts
from islands.learning.sampling.settling import NO_ARCS, is_among, narrowed, untouched
from islands.learning.search.shared_scoring import shared_scores
from islands.running.runtime.task import Clock, Snapshot
from islands.running.runtime.world import World
from islands.running.tasks.island_search import Search
from islands.running.tasks.record import TaskRecord

_ROWS_PER_STEP = 1_000_000  # summed over the families that one rank scores


def _merged(graphs: list[Graph]) -> Graph:
    rng = np.random.default_rng(0)
    return reduce(lambda best, other: merge_graphs(best, other, rng)[0], graphs)


class NarrowedSearch(Search):
    """A search whose first steps score the samples' graph, and the user's start, on all the rows.

    Those steps count as no epoch.
    """

    def __init__(self, world: World, record: TaskRecord) -> None:
        super().__init__(world, record)
        problem = record.problem
        knowledge = problem.search_knowledge
        arcs = [record.scored_arcs, knowledge.start][: 1 + problem.plan.has_start]
        self._starts = np.array([knowledge.parent_lists(own) for own in arcs])
        self._start_scores = np.zeros(0)  # of the families of those starts, end to end
        self._is_starting = True
        assert problem.settled
        self._settled = problem.settled.arcs
        self._gain_of_arcs = problem.settled.gain_per_row * problem.score.n_rows
        self._doubt = problem.settled.doubt
        self._last_gain = Milestone()
        self._base = self._island.best  # from which the present islands began
        self._reviewed_at = 0  # the epoch at which the settled arcs were last reconsidered

    def _narrow(self, settled: Ints, base: Graph) -> None:
        """Found new islands that begin from `base`, with some of its arcs required."""
        self._is_starting = False
        self._settled = settled
        self._base = base
        self._last_gain = self._last_gain._replace(descents=0)
        old = self._island.counts
        knowledge = narrowed(self._record.problem.search_knowledge, settled)
        self._found_islands(knowledge, base)
        new = self._island.counts
        new.migrants, new.useful_migrants = old.migrants, old.useful_migrants
        new.migrant_gain = old.migrant_gain

    def _score_starts(self) -> None:
        """Score a few more families of the starts. After the last, begin from the best of them."""
        n_starts, n_nodes, width = self._starts.shape
        size = self._world.size * max(_ROWS_PER_STEP // self._record.problem.score.n_rows, 1)
        places = np.arange(len(self._start_scores), n_starts * n_nodes)[:size]
        parents = self._starts.reshape(-1, width)[places]
        scores = shared_scores(self._scorer, places % n_nodes, parents, self._world)
        self._start_scores = np.append(self._start_scores, scores)
        if len(self._start_scores) == n_starts * n_nodes:
            graphs = list(map(Graph, self._starts, self._start_scores.reshape(n_starts, n_nodes)))
            base = _merged(graphs)
            settled = self._settled[is_among(self._settled, arc_list(base.parents))]
            self._narrow(untouched(settled, graphs[0].parents, base.parents), base)
            self._note_improvement(self._progress.seconds)

    def step(self, clock: Clock) -> None:
        if self._is_starting:
            self._score_starts()
        else:
            super().step(clock)

    def cut_short(self) -> None:
        while self._is_starting:
            self._score_starts()

    @property
    def _now(self) -> Milestone:
        reports = self._reports
        score = max((report.score for report in reports), default=-np.inf)
        descents = max((report.exact_descents for report in reports), default=0)
        return Milestone(score, self._progress.epoch, descents)

    def _has_stalled(self) -> bool:
        return self._last_gain.is_long_before(self._now, self._doubt)

    def review(self, reports: Floats) -> None:
        super().review(reports)
        self._last_gain = self._last_gain.advanced(self._now, self._gain_of_arcs)
        # New islands repeat a first descent, so reviews come at ever longer intervals.
        is_due = self._has_opened and self._progress.epoch >= 2 * self._reviewed_at
        if len(self._settled) and (is_due or self._has_stalled()):
            self._reconsider()

    def _reconsider(self) -> None:
        """Free the arcs that are no longer settled, or all if nothing else is left to do."""
        self._reviewed_at = self._progress.epoch
        graphs = list(self._world.collect(self._island.best))
        best = self._world.broadcast(_merged(graphs or [self._island.best]))
        settled = untouched(self._settled, self._base.parents, best.parents)
        if len(settled) < len(self._settled) and counts(
            best.score - self._base.score, self._gain_of_arcs
        ):
            self._narrow(settled, best)
        elif self._has_budget and self._has_stalled():
            self._narrow(NO_ARCS, best)

    def snapshot(self) -> Snapshot:
        if not self._is_starting:
            return super().snapshot()
        share = len(self._start_scores) / self._starts[..., 0].size
        return Snapshot(f"scoring the graph on all rows, {share:.0%}", None, {})

    def state(self) -> State:
        if self._is_starting:
            return {}
        own = {"settled": self._settled, "reviewed_at": np.array([self._reviewed_at])}
        own["last_gain"] = np.array(self._last_gain)
        return super().state() | under("narrowing", own | under("base", self._base._asdict()))

    def restore(self, state: State, inherited: list[State]) -> None:
        has_islands, saved = self._world.broadcast((bool(state), part("narrowing", state)))
        if saved:
            self._reviewed_at = saved["reviewed_at"].item()
            self._narrow(saved["settled"], Graph(**part("base", saved)))
            self._last_gain = Milestone(*saved["last_gain"].tolist())
        elif has_islands:  # a checkpoint of another release has only their graphs
            self._narrow(NO_ARCS, unscored(self._starts[0]))
        if has_islands:
            super().restore(state, inherited)

"""The usual form of the search: a local search improves each of an optimiser's offspring.

An epoch is a fixed amount of counted work, so the seed and the epochs fix the result.
"""

from collections.abc import Callable, Mapping

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import Graph
from bncore.scores.interface import TOLERANCE, WORK
from islands.optimisers.optimiser import Offspring, Optimiser
from islands.optimisers.population import Population
from islands.search.island import Island
from islands.search.local_search import LocalSearch
from islands.search.opening import Opening
from islands.search.shared_descent import SharedDescent
from islands.state import State, part, under
from islands.team import Team

_NODES_PER_EPOCH_WORK = 2000  # past this, epochs lengthen, so that migration stays a small share


class MemeticIsland(Island):
    def __init__(
        self, optimiser: Optimiser, start: Graph, local_search: LocalSearch, epoch_work: float
    ) -> None:
        super().__init__(optimiser, start)
        self._local_search, self._meter = local_search, self._operators.meter
        self._offspring: Offspring | None = None
        self.is_wide = local_search.is_wide
        self._epoch_work = epoch_work * max(1.0, len(start.scores) / _NODES_PER_EPOCH_WORK)

    def opening(self, team: Team) -> Opening | None:
        descent = SharedDescent(self._local_search, self._meter, team, self._operators.rng)
        return Opening(descent, self._meter, self._epoch_work)

    def focus_on(self, nodes: Ints) -> None:
        self._local_search.territory = nodes

    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        while self._meter[WORK] < self._epoch_work:
            self._run_descent()
            after_step()
        self._meter[WORK] -= self._epoch_work

    def _run_descent(self) -> None:
        """Begin or go on with a descent, until it or the epoch ends."""
        counts, search = self.counts, self._local_search
        if not counts.is_descending:
            self._begin_descent()
        counts.is_descending = not search.advance(self._epoch_work)
        if self._offspring is None:  # the first descent, which spans many epochs on a large table
            self.keep_if_best(search.graph())
            if not counts.is_descending:
                self._optimiser.populate(Population.copies(self.best, self._optimiser.size))
        elif not counts.is_descending:
            self._take_back(self._offspring, search.graph())
        counts.descents += not counts.is_descending

    def _begin_descent(self) -> None:
        if not self.counts.descents:
            start = self.best.copy()  # after an opening, other islands settle the other nodes
            start.scores[self._local_search.territory] = np.nan
            self._local_search.begin(start)
            return
        if self._offspring is None or self.counts.turn == self._offspring.graphs.size:
            self._offspring, self.counts.turn = self._optimiser.ask(), 0
        self._local_search.begin(self._offspring.graphs.graph(self.counts.turn))
        self._local_search.reheat(whole=self._offspring.is_fresh[self.counts.turn])

    def _take_back(self, offspring: Offspring, graph: Graph) -> None:
        optimiser, turn = self._optimiser, self.counts.turn
        before = offspring.graphs.graph(turn)
        is_as_good = abs(graph.score - self.score) < 100 * TOLERANCE
        self.counts.returns += is_as_good and self._local_search.has_reheated_all
        if not np.isnan(before.score) and not offspring.is_fresh[turn]:
            graph = self._operators.merge(graph, before)
        offspring.graphs.put(turn, graph)
        # Where the two tie, the best stays as it is, so a longer run changes only what gains.
        self.keep_if_best(
            self._operators.merge(self.best, graph) if optimiser.merges_offspring else graph
        )
        self.counts.turn += 1
        if self.counts.turn == offspring.graphs.size:
            optimiser.tell(offspring)
            optimiser.receive(self.best)

    def state(self) -> State:
        state = super().state() | {"meter": self._meter} | self._local_search.state()
        if self._offspring:
            graphs, is_fresh = self._offspring
            state |= under("offspring", graphs._asdict() | {"is_fresh": is_fresh})
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        super().restore(state)
        self._meter[:] = state["meter"]
        has_cache = self._local_search.restore(state)
        self.counts.is_descending &= has_cache
        if saved := part("offspring", state):
            graphs = Population(saved["parents"], saved["scores"])
            self._offspring = Offspring(graphs, saved["is_fresh"])
        return has_cache

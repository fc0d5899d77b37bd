"""The default island, in which a local search improves each of the optimiser's offspring.

An epoch is a fixed amount of counted work, so the seed and the number of epochs determine the
result.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import Graph, unscored
from bncore.pairs.families import Families
from bncore.scores.interface import TOLERANCE, WORK
from bncore.variation.blocks import merge_graphs
from islands.common.state import State, part, under
from islands.common.team import Team
from islands.learning.optimisers.optimiser import Offspring, Optimiser
from islands.learning.optimisers.population import Population
from islands.learning.search.island import Island
from islands.learning.search.local_search import LocalSearch
from islands.learning.search.opening import Opening
from islands.learning.search.shared_descent import SharedDescent

# With more nodes than this, epochs lengthen in proportion, so that migration stays cheap.
_NODES_PER_EPOCH_WORK = 2000


class MemeticIsland(Island):
    """An island that alternates between an optimiser's variation and local search."""

    def __init__(
        self, optimiser: Optimiser, start: Graph, local_search: LocalSearch, epoch_work: float
    ) -> None:
        super().__init__(optimiser, start)
        self._local_search = local_search
        self._meter = self._operators.meter
        self._offspring: Offspring | None = None
        # The start is held for as long as the best graph has the scores of the plain forms. They
        # can mislead, so the exact scores then decide between the two.
        self._start: Graph | None = None
        self.is_wide = local_search.is_wide
        self.whole_epoch_work = epoch_work * max(1.0, len(start.scores) / _NODES_PER_EPOCH_WORK)
        self._epoch_work = self.whole_epoch_work  # less the pair scan's share

    def opening(self, team: Team) -> Opening | None:
        self._hold_start()
        descent = SharedDescent(self._local_search, self._meter, team, self._operators.rng)
        is_plain = self._start is not None
        return Opening(descent, self._local_search, self._meter, self._epoch_work, is_plain)

    def focus_on(self, nodes: Ints) -> None:
        self._local_search.home_nodes = nodes

    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        while self._meter[WORK] < self._epoch_work:
            self._run_descent()
            after_step()
        self._meter[WORK] -= self._epoch_work

    def leave_share(self, share: float) -> None:
        """Shorten the coming epochs, so that this share of each is left for the pair scan."""
        self._epoch_work = self.whole_epoch_work * (1 - share)

    def adopt(self, found: Families) -> None:
        """Improve the best graph with families that the pair scan has found."""
        work = self._meter[WORK]
        # Before the first descent has ended, the best graph's scores may be estimates.
        start = self.best if self.counts.all_descents else unscored(self.best.parents)
        improved = self._local_search.improve_with(start, found, self.whole_epoch_work)
        self._offer(self._operators.merge(self.best, improved))
        self._meter[WORK] = work  # the island's own search keeps its whole part of the next epoch

    def _rescore(self, graphs: Population) -> None:
        work = self._meter[WORK]
        for member in range(graphs.size):
            graphs.put(member, self._local_search.scored(graphs.graph(member)))
        self._meter[WORK] = work  # this is not part of any epoch

    def _hold_start(self) -> None:
        if self._local_search.has_flexible_forms and math.isnan(self.best.score):
            self._start = self.best.copy()

    def _rescored(self, graph: Graph) -> Graph:
        graphs = Population.copies(graph, 1)
        self._rescore(graphs)
        return graphs.graph(0)

    def _with_gains_of_start(self, graph: Graph) -> Graph:
        start = self._start
        if start is None or (start.parents == self._operators.constraints.required).all():
            return graph
        # A checkpoint may ask for this, and so the island's own random numbers are not used.
        return merge_graphs(graph, self._rescored(start), np.random.default_rng(0))[0]

    def exactly_scored(self, graph: Graph) -> Graph:
        if not self._local_search.has_flexible_forms:
            return graph
        return self._with_gains_of_start(self._rescored(unscored(graph.parents)))

    def leave_plain_forms(self, graph: Graph) -> None:
        self.best = self._with_gains_of_start(graph)
        self._start = None

    def exact_best(self) -> Graph:
        is_plain = self._start is not None and self.score > -np.inf
        return self.exactly_scored(self.best) if is_plain else self.best

    def elites(self, number: int) -> list[Graph]:
        return [] if self._start else super().elites(number)

    def _run_descent(self) -> None:
        """Begin or continue a descent, and run it until it ends or the epoch does."""
        counts = self.counts
        search = self._local_search
        if not counts.is_descending:
            self._begin_descent()
        counts.is_descending = not search.advance(self._epoch_work)
        if self._offspring is None:  # the first descent, which spans many epochs on a large table
            self.keep_if_best(search.graph())
            if not counts.is_descending:
                self._optimiser.populate(Population.copies(self.best, self._optimiser.size))
        elif not counts.is_descending:
            self._take_back(self._offspring, search.graph())
        if not counts.is_descending:
            counts.descents += 1

    def _begin_descent(self) -> None:
        """Begin the first descent from the best graph, or a later one from the next offspring."""
        if self._start:  # a resumed run may lack the search that used the plain forms
            self.leave_plain_forms(self._rescored(unscored(self.best.parents)))
        if not self.counts.descents:
            # Only unscored nodes are queued. After an opening, other islands take the other nodes.
            start = self.best.copy()
            start.scores[self._local_search.home_nodes] = np.nan
            self._local_search.begin(start)
            return
        if self._offspring is None or self.counts.turn == self._offspring.graphs.size:
            self._offspring = self._optimiser.ask()
            self.counts.turn = 0
        self._local_search.begin(self._offspring.graphs.graph(self.counts.turn))
        self._local_search.perturb(whole=self._offspring.is_fresh[self.counts.turn])

    def _take_back(self, offspring: Offspring, graph: Graph) -> None:
        """Replace the current offspring with `graph`, the result of its descent.

        After the last offspring of a generation, all are handed back to the optimiser.
        """
        optimiser = self._optimiser
        turn = self.counts.turn
        before = offspring.graphs.graph(turn)
        is_as_good = abs(graph.score - self.score) < 100 * TOLERANCE
        if is_as_good and self._local_search.has_perturbed_all:
            self.counts.returns += 1
        if not np.isnan(before.score) and not offspring.is_fresh[turn]:
            graph = self._operators.merge(graph, before)
        offspring.graphs.put(turn, graph)
        # In a tie the best graph keeps its own families, so a longer run changes only what gains.
        self.keep_if_best(
            self._operators.merge(self.best, graph) if optimiser.merges_offspring else graph
        )
        self.counts.turn += 1
        if self.counts.turn == offspring.graphs.size:
            optimiser.tell(offspring)
            optimiser.receive(self.best)

    def state(self) -> State:
        state = super().state() | {"meter": self._meter} | self._local_search.state()
        if self._start:
            state |= under("start", self._start._asdict())
        if self._offspring:
            graphs, is_fresh = self._offspring
            state |= under("offspring", graphs._asdict() | {"is_fresh": is_fresh})
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        super().restore(state)
        self._meter[:] = state.get("meter", 0.0)
        if start := part("start", state):
            self._start = Graph(**start)
        elif self.counts.all_descents or "meter" in state:
            self._start = None
        has_cache = self._local_search.restore(state)
        self.counts.is_descending &= has_cache
        if saved := part("offspring", state):
            graphs = Population(saved["parents"], saved["scores"])
            self._offspring = Offspring(graphs, saved["is_fresh"])
        return has_cache

"""One descent over all ranks. Each scores, stores and moves only the nodes that are dealt to it.

What passes between them is a few numbers for each node: see `bncore.search.sweep`.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE, Graph, random_order, unscored
from bncore.scores.interface import WORK
from bncore.search import sweep
from bncore.search.cache import SLOTS, link_all, pack_nodes, unpack_nodes
from bncore.search.unblocking import choose_acyclic, take_acyclic
from islands.search.local_search import LocalSearch
from islands.team import Team

_SWEEPS = 4  # in a round, to the front and to the back in turn
_NEAR = 12  # of a node's candidates, those that the other ranks hear of
_ROUND_OVERHEAD = 500_000


class SharedDescent:
    """Every rank makes the same calls."""

    def __init__(
        self, search: LocalSearch, meter: Floats, team: Team, rng: np.random.Generator
    ) -> None:
        self._search, self._meter, self._team, self._rng = search, meter, team, rng
        self._n_nodes, self.n_ranks = len(search.order.position), team.size
        self._nodes, self._most_nodes = self._nodes_of(team.rank), len(self._nodes_of(0))
        self._offers = np.empty(self._most_nodes * SLOTS, sweep.OFFER)

    def _nodes_of(self, rank: int) -> Ints:
        return np.arange(rank, self._n_nodes, self._team.size, dtype=np.int32)

    def _stack(self, array: np.ndarray) -> np.ndarray:
        return self._team.start_gather(array)()

    def _by_node(self, rows: np.ndarray) -> np.ndarray:
        """From a row for each of this rank's nodes, one for every node."""
        padded = np.zeros((self._most_nodes, *rows.shape[1:]), rows.dtype)
        padded[: len(rows)] = rows
        return self._stack(padded).swapaxes(0, 1).reshape(-1, *rows.shape[1:])[: self._n_nodes]

    def _level_meters(self, has_ended: bool = True) -> bool:
        """So that an epoch ends on all ranks at once. Returns whether all have ended a pass."""
        meters, ends = self._stack(np.array([self._meter[WORK], has_ended])).T
        self._meter[WORK] = meters.max() + _ROUND_OVERHEAD
        return bool(ends.all())

    def begin(self, start: Ints) -> float:
        """Begin from rank 0's `start`. Returns the score of the required arcs alone."""
        start, sequence = self._team.broadcast((start, random_order(start, self._rng)))
        self._search.start_from(unscored(start), sequence, self._nodes)
        self._level_meters()
        cache, nodes = self._search.cache, self._nodes
        return float(self._by_node(cache.scores[nodes, cache.size[nodes] - 1]).sum())

    def begin_pass(self) -> None:
        self._search.set_queue(self._nodes)

    def run_round(self, until: float, duty: int) -> tuple[Graph, bool]:
        """Grow the sets of the nodes that are left of a pass, and move all nodes.

        Returns the graph, and whether the pass ended before the meter read `until`.
        """
        search = self._search
        has_ended = search.advance(until, duty)
        for turn in range(_SWEEPS):
            self._sweep(turn % 2 == 0)
        self._share_candidates()
        return self._gather_graph(search.order.chosen), self._level_meters(has_ended)

    def _gather_graph(self, chosen: Ints) -> Graph:
        own = self._search.families(self._nodes, chosen)
        parents = np.full((self._n_nodes, own.parents.shape[1]), NONE, np.int32)
        if width := self._stack(np.array([(own.parents != NONE).any(0).sum()])).max():
            parents[:, :width] = self._by_node(own.parents[:, :width])
        return Graph(parents, self._by_node(own.scores))

    def reorder(self, graph: Graph) -> Graph:
        """Let the order's `graph` take what only the order forbids, and take up a new order."""
        cache, order, rng = self._search.cache, self._search.order, self._rng
        chosen, graph = order.chosen.copy(), graph.copy()
        self._meter[WORK] += choose_acyclic(cache, order, graph.parents, self._nodes, chosen)
        self._meter[WORK] += take_acyclic(graph, self._gather_graph(chosen))
        sequence = self._team.broadcast(
            None if self._team.rank else random_order(graph.parents, rng)
        )
        order.position[sequence] = (np.arange(self._n_nodes) + 0.5) / self._n_nodes
        sweep.choose_again(cache, order, self._nodes)
        self._level_meters()
        return graph

    def _sweep(self, is_forwards: bool) -> None:
        search, nodes = self._search, self._nodes
        cache, order, positions = search.cache, search.order, np.empty(len(nodes))
        offers = self._offers[: sweep.make_offers(cache, order, nodes, self._offers)]
        offers = self._team.exchange(offers, offers["parent"] % self.n_ranks)
        self._meter[WORK] += sweep.draw_positions(
            cache, order, search.steps, nodes, offers, is_forwards, self._rng, positions
        )
        order.position[:] = self._by_node(positions)
        sweep.choose_again(cache, order, nodes)

    def _share_candidates(self) -> None:
        """Those near a node's parents are among its likely ones, whoever has the parents."""
        cache, near = self._search.cache, np.empty((len(self._nodes), _NEAR), np.int32)
        sweep.list_near(cache, self._search.order, self._nodes, near)
        own = cache.candidates[self._nodes, :_NEAR]
        cache.candidates[:, :_NEAR] = self._by_node(near)
        cache.candidates[self._nodes, :_NEAR] = own

    def pool_caches(self) -> None:
        """End it, and leave every rank with all nodes' sets."""
        cache = self._search.cache
        for rank, packed in enumerate(self._team.gather_all(pack_nodes(cache, self._nodes))):
            if rank != self._team.rank:
                unpack_nodes(packed, cache, self._nodes_of(rank))
        link_all(cache)

"""One descent that is divided among all ranks.

Each rank scores, caches and moves only its own nodes. The ranks exchange a few numbers for each
node, as `bncore.search.sweep` describes.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE, Graph, random_order, unscored
from bncore.scores.interface import WORK
from bncore.search import sweep
from bncore.search.cache import SLOTS, link_all, pack_nodes, unpack_nodes
from bncore.search.unblocking import choose_acyclic, take_acyclic
from islands.common.team import Team
from islands.learning.search.local_search import LocalSearch

_SWEEPS = 4  # in each round, alternately to the front and to the back
_NEAR = 12  # how many of a node's best candidate parents are sent to the other ranks
_ROUND_OVERHEAD = 500_000  # the work that a round's communication is counted as


class SharedDescent:
    """One rank's part of a shared descent. Every rank must make the same calls."""

    def __init__(
        self, search: LocalSearch, meter: Floats, team: Team, rng: np.random.Generator
    ) -> None:
        self._search = search
        self._meter = meter
        self._team = team
        self._rng = rng
        self._n_nodes = len(search.order.chosen)
        self.n_ranks = team.size
        self._nodes = self._nodes_of(team.rank)
        self._max_nodes = len(self._nodes_of(0))
        self._offers = np.empty(self._max_nodes * SLOTS, sweep.OFFER)

    def _nodes_of(self, rank: int) -> Ints:
        return np.arange(rank, self._n_nodes, self._team.size, dtype=np.int32)

    def _stack(self, array: np.ndarray) -> np.ndarray:
        """Gather an array of the same shape from every rank, along a new first axis."""
        return self._team.start_gather(array)()

    def _by_node(self, rows: np.ndarray) -> np.ndarray:
        """Gather a row for every node, given a row for each of this rank's nodes."""
        padded = np.zeros((self._max_nodes, *rows.shape[1:]), rows.dtype)
        padded[: len(rows)] = rows
        return self._stack(padded).swapaxes(0, 1).reshape(-1, *rows.shape[1:])[: self._n_nodes]

    def _synchronise_meters(self, has_ended: bool = True) -> bool:
        """Give all ranks the same work count, so that their epochs end together.

        Returns whether `has_ended` is true on all of them.
        """
        meters, ends = self._stack(np.array([self._meter[WORK], has_ended])).T
        self._meter[WORK] = meters.max() + _ROUND_OVERHEAD
        return bool(ends.all())

    def begin(self, start: Ints) -> float:
        """Begin from rank 0's `start`, and return the score of the required arcs alone."""
        start, sequence = self._team.broadcast((start, random_order(start, self._rng)))
        self._search.start_from(unscored(start), sequence, self._nodes)
        self._synchronise_meters()
        cache = self._search.cache
        nodes = self._nodes
        return float(self._by_node(cache.scores[nodes, cache.size[nodes] - 1]).sum())

    def begin_pass(self) -> None:
        """Queue all of this rank's nodes."""
        self._search.set_queue(self._nodes)

    def run_round(self, until: float, mode: int) -> tuple[Graph, bool]:
        """Grow the cached sets of the nodes that remain in this pass, and then move all nodes.

        Returns the graph, and whether the pass ended before the work meter read `until`.
        """
        search = self._search
        has_ended = search.advance(until, mode)
        for turn in range(_SWEEPS):
            self._sweep(turn % 2 == 0)
        self._share_candidates()
        return self.graph(), self._synchronise_meters(has_ended)

    def graph(self) -> Graph:
        """Return the graph that the current ordering determines."""
        return self._gather_graph(self._search.order.chosen)

    def _gather_graph(self, chosen: Ints) -> Graph:
        """Assemble the whole graph from the sets that each rank has `chosen` for its nodes."""
        own = self._search.families(self._nodes, chosen)
        parents = np.full((self._n_nodes, own.parents.shape[1]), NONE, np.int32)
        # Only as many columns are sent as the largest family needs.
        own_width = (own.parents != NONE).any(axis=0).sum()
        width = self._stack(np.array([own_width])).max()
        if width:
            parents[:, :width] = self._by_node(own.parents[:, :width])
        return Graph(parents, self._by_node(own.scores))

    def reorder(self, graph: Graph) -> Graph:
        """Give `graph` the better families that only the ordering rules out, and return it.

        The ordering is replaced by a topological order of the new graph.
        """
        cache = self._search.cache
        order = self._search.order
        rng = self._rng
        chosen = order.chosen.copy()
        graph = graph.copy()
        self._meter[WORK] += choose_acyclic(cache, order, graph.parents, self._nodes, chosen)
        self._meter[WORK] += take_acyclic(graph, self._gather_graph(chosen))
        sequence = self._team.broadcast(
            None if self._team.rank else random_order(graph.parents, rng)
        )
        order.position[sequence] = (np.arange(self._n_nodes) + 0.5) / self._n_nodes
        sweep.choose_again(cache, order, self._nodes)
        self._synchronise_meters()
        return graph

    def _sweep(self, is_forwards: bool) -> None:
        """Move every node at once, towards the front or towards the back."""
        search = self._search
        nodes = self._nodes
        cache = search.cache
        order = search.order
        positions = np.empty(len(nodes))
        offers = self._offers[: sweep.make_offers(cache, order, nodes, self._offers)]
        offers = self._team.exchange(offers, offers["parent"] % self.n_ranks)
        self._meter[WORK] += sweep.draw_positions(
            cache, order, search.steps, nodes, offers, is_forwards, self._rng, positions
        )
        order.position[: self._n_nodes] = self._by_node(positions)
        sweep.choose_again(cache, order, nodes)

    def _share_candidates(self) -> None:
        """Tell all ranks the best candidate parents of every node.

        The candidates of a node's parents are among its likely parents, whichever rank owns them.
        """
        cache = self._search.cache
        near = np.empty((len(self._nodes), _NEAR), np.int32)
        sweep.list_near(cache, self._search.order, self._nodes, near)
        own = cache.candidates[self._nodes, :_NEAR]
        cache.candidates[:, :_NEAR] = self._by_node(near)
        cache.candidates[self._nodes, :_NEAR] = own

    def pool_caches(self) -> None:
        """End the descent by giving every rank the cached sets of all nodes."""
        cache = self._search.cache
        for rank, packed in enumerate(self._team.gather_all(pack_nodes(cache, self._nodes))):
            if rank != self._team.rank:
                unpack_nodes(packed, cache, self._nodes_of(rank))
        link_all(cache)

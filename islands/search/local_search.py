"""Improve one graph at a time: reheat a region of it, cool it, and let it settle."""

from collections.abc import Mapping

import numpy as np

from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import Graph, random_order
from bncore.scores.interface import WORK, Scorer
from bncore.search import descent
from bncore.search.agenda import set_schedule
from bncore.search.cache import new_cache, pack_cache, unpack_cache
from bncore.search.growth import new_grower
from bncore.search.order import new_steps
from islands.search.streams import log_uniform
from islands.state import State, part, under

# Each reheating draws its size, heat and length log-uniformly, as no one choice suits all tables.
# Heat is a share of what the region's nodes gain from their parents, so it needs no units.
_HEAT = (0.03, 0.6)
_COOLED_TO = 0.03
_SWEEPS = (3, 30)
_SMALLEST_REGION = 8
DESCENT_OVERHEAD = 100_000  # the work of Python around one descent


class LocalSearch:
    def __init__(
        self, scorer: Scorer, constraints: Constraints, cache_bytes: int, rng: np.random.Generator
    ) -> None:
        self._n_nodes, self._rng = len(constraints.required), rng
        self._grower = new_grower(scorer, constraints)
        self._cache = new_cache(self._n_nodes, cache_bytes)
        self._descent = descent.new_descent(self._n_nodes)
        self._steps = new_steps(self._n_nodes)

    def begin(self, graph: Graph) -> None:
        """Begin a descent that settles the unscored nodes of `graph`, and what they disturb."""
        sequence = random_order(graph.parents, self._rng)
        descent.begin(self._descent, self._cache, self._grower, graph, sequence)
        self._grower.scorer.meter[WORK] += DESCENT_OVERHEAD

    def reheat(self, whole: bool) -> None:
        """Have the descent anneal a region first."""
        n_nodes = size = self._n_nodes
        if not whole:
            # A descent costs a pass over all nodes, which a tiny region would not repay.
            smallest = min(n_nodes, max(_SMALLEST_REGION, n_nodes / 50))
            size = min(n_nodes, int(log_uniform(self._rng, smallest, 2 * n_nodes)))
        gain = descent.select_region(self._descent, self._cache, size, self._rng)
        heat = max(gain, 1.0) * log_uniform(self._rng, *_HEAT)
        set_schedule(
            self._descent.agenda,
            heat,
            heat * _COOLED_TO,
            int(size * log_uniform(self._rng, *_SWEEPS)),
        )

    def advance(self, until: float) -> bool:
        """Go on until the work meter reads `until`; return whether the descent has ended."""
        return descent.advance(
            self._descent, self._cache, self._grower, self._steps, until, self._rng
        )

    def graph(self) -> Graph:
        """Where the descent stands."""
        graph = Graph(np.empty_like(self._grower.constraints.required), np.empty(self._n_nodes))
        descent.read_graph(self._descent, self._cache, graph)
        return graph

    def _descent_arrays(self) -> State:
        return self._descent.order._asdict() | self._descent.agenda._asdict()

    def state(self) -> State:
        return under("cache", pack_cache(self._cache)) | under("descent", self._descent_arrays())

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Return False, and stay empty, if `--memory` has changed the cache's size."""
        if state["cache/extended"].shape != self._cache.extended.shape:
            return False
        unpack_cache(part("cache", state), self._cache)
        for name, array in self._descent_arrays().items():
            array[:] = state[f"descent/{name}"]
        return True

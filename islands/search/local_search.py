"""Improve one graph at a time: reheat a region of it, cool it, and let it settle."""

from collections.abc import Mapping

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import Graph, random_order, unscored
from bncore.scores.evaluation import scored
from bncore.scores.interface import WORK, Scorer
from bncore.search import descent
from bncore.search.agenda import set_queue, set_schedule
from bncore.search.cache import affordable_sets, new_cache, pack_cache, unpack_cache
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
_SETS_IF_WIDE = 128  # for each node: more would hardly be used, and take long to page in
_WORK_PER_NODE = 400  # of beginning a descent
DESCENT_OVERHEAD = 100_000  # the work of Python around one descent


class LocalSearch:
    def __init__(
        self,
        scorer: Scorer,
        constraints: Constraints,
        cache_bytes: int,
        is_wide: bool,
        rng: np.random.Generator,
    ) -> None:
        self._n_nodes, self._rng = len(constraints.required), rng
        self.is_wide = is_wide
        self._grower = new_grower(scorer, constraints, is_wide)
        self._most_sets = affordable_sets(self._n_nodes, cache_bytes)
        n_sets = min(self._most_sets, _SETS_IF_WIDE) if is_wide else self._most_sets
        self.cache = new_cache(self._n_nodes, n_sets)
        self._descent = descent.new_descent(self._n_nodes)
        self.order, self.steps = self._descent.order, new_steps(self._n_nodes)
        self._nodes = np.arange(self._n_nodes, dtype=np.int32)
        self.territory: Ints = self._nodes  # where regions begin

    def begin(self, graph: Graph) -> None:
        """Begin a descent that settles the unscored nodes of `graph`, and what they disturb."""
        sequence = random_order(graph.parents, self._rng)
        self.start_from(graph, sequence, self._nodes)
        self.set_queue(sequence[np.isnan(graph.scores[sequence])])

    def start_from(self, graph: Graph, sequence: Ints, nodes: Ints) -> None:
        """Take up a topological order of `graph`, and the families of `nodes`."""
        scorer, required = self._grower.scorer, self._grower.constraints.required
        # A node's first set must be its required parents, which every later one contains.
        firsts = [] if self.cache.size.any() else [unscored(required)]
        for start in (*firsts, graph):
            descent.begin(self.order, self.cache, scored(scorer, start, nodes), sequence)
        scorer.meter[WORK] += DESCENT_OVERHEAD + _WORK_PER_NODE * len(nodes)

    def set_queue(self, nodes: Ints) -> None:
        set_queue(self._descent.agenda, nodes)

    def reheat(self, whole: bool) -> None:
        """Have the descent anneal a region first."""
        n_nodes = size = self._n_nodes
        if not whole:
            # A descent costs a pass over all nodes, which a tiny region would not repay.
            smallest = min(n_nodes, max(_SMALLEST_REGION, n_nodes / 50))
            size = min(n_nodes, int(log_uniform(self._rng, smallest, 2 * n_nodes)))
        gain = descent.select_region(self._descent, self.cache, size, self.territory, self._rng)
        heat = max(gain, 1.0) * log_uniform(self._rng, *_HEAT)
        set_schedule(
            self._descent.agenda,
            heat,
            heat * _COOLED_TO,
            int(size * log_uniform(self._rng, *_SWEEPS)),
        )

    @property
    def has_reheated_all(self) -> bool:
        return bool(self._descent.agenda.progress["region_size"][0] == self._n_nodes)

    def advance(self, until: float, duty: int = descent.DESCEND) -> bool:
        """Go on until the work meter reads `until`; return whether the descent has ended."""
        return descent.advance(
            self._descent, self.cache, self._grower, self.steps, until, duty, self._rng
        )

    def families(self, nodes: Ints, chosen: Ints) -> Graph:
        """A row for each of `nodes`."""
        width = self._grower.constraints.required.shape[1]
        families = Graph(np.empty((len(nodes), width), np.int32), np.empty(len(nodes)))
        descent.read_families(chosen, self.cache, nodes, families)
        return families

    def graph(self) -> Graph:
        """Where the descent stands."""
        return self.families(self._nodes, self.order.chosen)

    def _descent_arrays(self) -> State:
        return self.order._asdict() | self._descent.agenda._asdict()

    def state(self) -> State:
        return under("cache", pack_cache(self.cache)) | under("descent", self._descent_arrays())

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Return False, and stay empty, if `--memory` has changed the cache's size."""
        n_sets = 2 * state["cache/extended"].shape[1]
        if n_sets not in (self._most_sets, self.cache.masks.shape[1]):
            return False
        self.cache = new_cache(self._n_nodes, n_sets)
        unpack_cache(part("cache", state), self.cache)
        for name, array in self._descent_arrays().items():
            array[:] = state[f"descent/{name}"]
        return True

"""Improve one graph at a time: reheat a region of it, cool it, and let it settle."""

from collections.abc import Mapping

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import Graph, random_order, unscored
from bncore.scores.evaluation import local_scores
from bncore.scores.interface import WORK, Scorer
from bncore.search import descent
from bncore.search.agenda import new_agenda, set_queue, set_schedule
from bncore.search.cache import affordable_sets, new_cache, pack_cache, unpack_cache
from bncore.search.finds import Finds, new_finds
from bncore.search.growth import most_finds, new_grower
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
_MOST_FINDS = 1 << 15  # in one round of scouting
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
        self._cache = new_cache(self._n_nodes, n_sets)
        self._descent = descent.new_descent(self._n_nodes)
        self._steps = new_steps(self._n_nodes)
        self.territory: Ints = np.arange(self._n_nodes, dtype=np.int32)  # where regions begin

    def begin(self, graph: Graph) -> None:
        """Begin a descent that settles the unscored nodes of `graph`, and what they disturb."""
        sequence = self._start_from(graph, self._rng)
        set_queue(self._descent.agenda, sequence[np.isnan(graph.scores[sequence])])

    def _start_from(self, graph: Graph, rng: np.random.Generator) -> Ints:
        scorer, required = self._grower.scorer, self._grower.constraints.required
        sequence = random_order(graph.parents, rng)
        # A node's first set must be its required parents, which every later one contains.
        for parents, known in ([] if self._cache.size[0] else [unscored(required)]) + [graph]:
            scores = local_scores(scorer, parents, known) if np.isnan(known.sum()) else known
            descent.begin(self._descent.order, self._cache, Graph(parents, scores), sequence)
        scorer.meter[WORK] += DESCENT_OVERHEAD + _WORK_PER_NODE * self._n_nodes
        return sequence

    def reheat(self, whole: bool) -> None:
        """Have the descent anneal a region first."""
        n_nodes = size = self._n_nodes
        if not whole:
            # A descent costs a pass over all nodes, which a tiny region would not repay.
            smallest = min(n_nodes, max(_SMALLEST_REGION, n_nodes / 50))
            size = min(n_nodes, int(log_uniform(self._rng, smallest, 2 * n_nodes)))
        gain = descent.select_region(self._descent, self._cache, size, self.territory, self._rng)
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

    def advance(self, until: float) -> bool:
        """Go on until the work meter reads `until`; return whether the descent has ended."""
        return descent.advance(
            self._descent, self._cache, self._grower, self._steps, until, 0, self._rng
        )

    def begin_together(self, start: Ints, rng: np.random.Generator) -> Ints:
        """Begin a descent that `scout` and `absorb` will carry on. Returns the nodes in order."""
        return self._start_from(unscored(start), rng)

    def scout(self, nodes: Ints, until: float) -> tuple[Finds, int]:
        """Score sets for some of `nodes` in turn, and change nothing. Also returns how many."""
        agenda, width = new_agenda(self._n_nodes), self._grower.rows.shape[1]
        set_queue(agenda, nodes)
        spare = most_finds(width - 1)
        finds = new_finds(min(spare * (len(nodes) + 1), _MOST_FINDS), width)
        own, grower = self._descent._replace(agenda=agenda), self._grower._replace(finds=finds)
        descent.advance(own, self._cache, grower, self._steps, until, spare, self._rng)
        return finds, len(nodes) - int(agenda.progress["queue_size"][0])

    def absorb(self, finds: Finds, is_pending: Bools, rng: np.random.Generator) -> float:
        """Take in finds, and let the order settle. Returns the work, which it does not charge."""
        return descent.absorb(self._descent, self._cache, self._steps, finds, is_pending, rng)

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
        n_sets = 2 * state["cache/extended"].shape[1]
        if n_sets not in (self._most_sets, self._cache.masks.shape[1]):
            return False
        self._cache = new_cache(self._n_nodes, n_sets)
        unpack_cache(part("cache", state), self._cache)
        for name, array in self._descent_arrays().items():
            array[:] = state[f"descent/{name}"]
        return True

"""Improve one graph at a time, by annealing a region of it and then making greedy moves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import NONE, Graph, random_order, unscored
from bncore.pairs.adoption import add_acyclic_arcs, store_families
from bncore.pairs.families import Families
from bncore.scores.evaluation import scored
from bncore.scores.interface import WORK, Scorer
from bncore.search import descent
from bncore.search.agenda import set_queue, set_schedule
from bncore.search.cache import affordable_sets, new_cache, pack_cache, unpack_cache
from bncore.search.growth import new_grower
from bncore.search.order import new_steps
from bncore.search.sweep import choose_again
from islands.common.state import State, part, under
from islands.learning.search.streams import log_uniform

# Each perturbation draws its size, temperature and length log-uniformly from these ranges, as no
# one choice suits all tables. The temperature is a fraction of the mean gain of the region's nodes
# from their parents, so it does not depend on the scale of the score.
_TEMPERATURE = (0.03, 0.6)
_FINAL_TEMPERATURE_RATIO = 0.03
_SWEEPS = (3, 30)  # moves for each node of the region
_MIN_REGION = 8
_SETS_IF_WIDE = 128  # for each node; more would hardly be used, and are slow to allocate
_WORK_PER_NODE = 400  # the work of beginning a descent
DESCENT_OVERHEAD = 100_000  # the work that the Python code around one descent is counted as


class LocalSearch:
    """One island's search over node orderings, with its cache of scored parent sets."""

    def __init__(
        self,
        scorer: Scorer,
        constraints: Constraints,
        cache_bytes: int,
        is_wide: bool,
        rng: np.random.Generator,
        plain_switch: Bools | None = None,
    ) -> None:
        self._plain_switch = plain_switch
        self._n_nodes = len(constraints.required)
        self._n_exogenous = constraints.n_exogenous
        self._rng = rng
        self.is_wide = is_wide
        self._grower = new_grower(scorer, constraints, is_wide)
        self._max_sets = affordable_sets(self._n_nodes, cache_bytes)
        n_sets = min(self._max_sets, _SETS_IF_WIDE) if is_wide else self._max_sets
        self.cache = new_cache(self._n_nodes, n_sets, self._n_exogenous)
        self._descent = descent.new_descent(self._n_nodes, self._n_exogenous)
        self.order = self._descent.order
        self.steps = new_steps(self._n_nodes)
        self._nodes = np.arange(self._n_nodes, dtype=np.int32)
        self.home_nodes: Ints = self._nodes  # the nodes from which regions spread

    def begin(self, graph: Graph) -> None:
        """Begin a descent from `graph`, with its unscored nodes queued to be moved."""
        sequence = random_order(graph.parents, self._rng)
        self.start_from(graph, sequence, self._nodes)
        self.set_queue(sequence[np.isnan(graph.scores[sequence])])

    def start_from(self, graph: Graph, sequence: Ints, nodes: Ints) -> None:
        """Adopt `sequence`, a topological order of `graph`, and cache the families of `nodes`."""
        scorer = self._grower.scorer
        required = self._grower.constraints.required
        # A node's first set must be its required parents, which every later one contains.
        firsts = [] if self.cache.size.any() else [unscored(required)]
        for start in (*firsts, graph):
            descent.begin(self.order, self.cache, scored(scorer, start, nodes), sequence)
        scorer.meter[WORK] += DESCENT_OVERHEAD + _WORK_PER_NODE * len(nodes)

    @property
    def has_flexible_forms(self) -> bool:
        """Whether the score has forms beyond the plain ones, which take passes over the rows."""
        return self._plain_switch is not None

    @contextmanager
    def forms(self, is_plain: bool) -> Iterator[None]:
        """Limit the scorer to its plain forms within the block, if `is_plain`.

        Their scores are estimates, which must not stay in the cache beside exact ones.
        """
        switch = np.zeros(1, bool) if self._plain_switch is None else self._plain_switch
        switch[0] = is_plain
        try:
            yield
        finally:
            switch[0] = False

    def forget(self) -> None:
        """Empty the cache."""
        self.cache = new_cache(self._n_nodes, self.cache.masks.shape[1], self._n_exogenous)

    def scored(self, graph: Graph, is_plain: bool = False) -> Graph:
        """Return `graph` with every local score that is NaN computed."""
        with self.forms(is_plain):
            return scored(self._grower.scorer, graph, self._nodes)

    def set_queue(self, nodes: Ints) -> None:
        """Replace the queue of nodes that the descent has still to visit."""
        set_queue(self._descent.agenda, nodes)

    def perturb(self, whole: bool) -> None:
        """Make the descent start by annealing a random region, or the `whole` graph."""
        n_nodes = size = self._n_nodes
        if not whole:
            # A descent costs a pass over all nodes, which a tiny region would not repay.
            smallest = min(n_nodes, max(_MIN_REGION, n_nodes / 50))
            size = min(n_nodes, int(log_uniform(self._rng, smallest, 2 * n_nodes)))
        gain = descent.select_region(self._descent, self.cache, size, self.home_nodes, self._rng)
        temperature = max(gain, 1.0) * log_uniform(self._rng, *_TEMPERATURE)
        set_schedule(
            self._descent.agenda,
            temperature,
            temperature * _FINAL_TEMPERATURE_RATIO,
            int(size * log_uniform(self._rng, *_SWEEPS)),
        )

    @property
    def has_perturbed_all(self) -> bool:
        """Whether the latest region contained every node."""
        return bool(self._descent.agenda.progress["region_size"][0] == self._n_nodes)

    def advance(self, until: float, mode: int = descent.DESCEND) -> bool:
        """Run the descent until the work meter reads `until`; return whether it has ended."""
        return descent.advance(
            self._descent, self.cache, self._grower, self.steps, until, mode, self._rng
        )

    def improve_with(self, graph: Graph, found: Families, work: float) -> Graph:
        """Cache the families `found`, and return the result of a greedy descent from `graph`.

        The descent takes at most `work`. One that is in progress is set aside, and can continue.
        """
        paused = self._descent
        self._descent = descent.new_descent(self._n_nodes, self._n_exogenous)
        self.order = self._descent.order
        # No single move can put a child after two distant parents without harm to its children, so
        # the ordering is drawn with the new arcs in place.
        room = np.full_like(graph.parents, NONE)
        wanted = np.hstack((graph.parents, room))
        add_acyclic_arcs(wanted, found)
        self.start_from(graph, random_order(wanted, self._rng), self._nodes)
        store_families(self.cache, found)
        choose_again(self.cache, self.order, found.children)
        members = np.union1d(found.children, wanted[found.children])
        self.set_queue(np.intersect1d(members, self._nodes))
        self.advance(self._grower.scorer.meter[WORK] + work)
        improved = self.graph()
        self._descent = paused
        self.order = paused.order
        choose_again(self.cache, self.order, self._nodes)  # its sets have moved in the cache
        return improved

    def families(self, nodes: Ints, chosen: Ints) -> Graph:
        """Return the parents and score of cached set `chosen[v]`, for each v of `nodes`."""
        width = self._grower.constraints.required.shape[1]
        families = Graph(np.empty((len(nodes), width), np.int32), np.empty(len(nodes)))
        descent.read_families(chosen, self.cache, nodes, families)
        return families

    def graph(self) -> Graph:
        """Return the graph that the current ordering determines."""
        return self.families(self._nodes, self.order.chosen)

    def _descent_arrays(self) -> State:
        return self.order._asdict() | self._descent.agenda._asdict()

    def state(self) -> State:
        """Return the cache and the descent in progress."""
        return under("cache", pack_cache(self.cache)) | under("descent", self._descent_arrays())

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Restore the cache and the descent, and return whether that was possible.

        The cache stays empty if the state has none, or if `--memory` has changed its capacity.
        """
        if "cache/extended" not in state:
            return False
        n_sets = 2 * state["cache/extended"].shape[1]
        if n_sets not in (self._max_sets, self.cache.masks.shape[1]):
            return False
        self.cache = new_cache(self._n_nodes, n_sets, self._n_exogenous)
        unpack_cache(part("cache", state), self.cache)
        for name, array in self._descent_arrays().items():
            array[:] = state[f"descent/{name}"]
        return True

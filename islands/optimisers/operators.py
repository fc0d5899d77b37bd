"""What an optimiser can do to graphs. Every operator keeps the user's constraints."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import NONE, Graph
from bncore.scores.interface import TOLERANCE, WORK
from bncore.variation import mutation
from bncore.variation.blocks import flow_blocks
from islands.options import Options

_RANDOM_PARENTS = 4.0


class Population(NamedTuple):
    """A stack of graphs."""

    parents: Ints  # (graphs, nodes, limit on parents)
    scores: Floats  # (graphs, nodes)

    @classmethod
    def copies(cls, graph: Graph, size: int) -> "Population":
        return cls(np.repeat(graph.parents[None], size, 0), np.repeat(graph.scores[None], size, 0))

    @property
    def size(self) -> int:
        return len(self.scores)

    @property
    def totals(self) -> Floats:
        return self.scores.sum(axis=1)

    def graph(self, member: int) -> Graph:
        """A view: changing it changes the population."""
        return Graph(self.parents[member], self.scores[member])

    def take(self, members: Ints | list[int]) -> "Population":
        return Population(self.parents[members], self.scores[members])

    def joined(self, other: "Population") -> "Population":
        return Population(
            np.vstack((self.parents, other.parents)), np.vstack((self.scores, other.scores))
        )

    def put(self, member: int, graph: Graph) -> None:
        self.parents[member], self.scores[member] = graph

    def ranking(self) -> Ints:
        """Best first. Equivalent graphs differ only by rounding, and keep their order."""
        return np.argsort(-np.round(self.totals / (10 * TOLERANCE)), kind="stable")


@dataclass
class Operators:
    constraints: Constraints
    options: Options
    rng: np.random.Generator
    meter: Floats

    def charge(self, work: float) -> None:
        self.meter[WORK] += work

    def random_graphs(self, size: int) -> Population:
        """Each arc bit is a coin's toss; a biased one where even odds would give many parents."""
        n_nodes = len(self.constraints.required)
        graphs = np.repeat(self.constraints.required[None], size, 0)
        arcs = np.argwhere(~np.eye(n_nodes, dtype=np.bool_))
        bits = self.rng.random((size, len(arcs))) < min(0.5, _RANDOM_PARENTS / n_nodes)
        self.set_arcs(graphs, arcs, bits)
        self.repair(graphs)
        return Population(graphs, np.full((size, n_nodes), np.nan))

    def set_arcs(self, graphs: Ints, arcs: Ints, bits: Bools) -> None:
        arcs, bits = np.ascontiguousarray(arcs), np.ascontiguousarray(bits)
        mutation.set_arcs(graphs, arcs, bits, self.constraints, self.rng)

    def mutate(self, graphs: Ints) -> None:
        """Bit-flip and transpose mutation. Under the local search, about one of each to a graph."""
        options = self.options
        if options.plain:
            flip_rate = transpose_rate = options.mutation_rate
        else:
            flip_rate = 1 / graphs.shape[1] ** 2
            transpose_rate = 1 / max(int(np.count_nonzero(graphs[0] != NONE)), 2)
        if options.mutation in ("bit-flip", "both") and flip_rate:
            mutation.flip_bits(graphs, flip_rate, self.constraints, self.rng)
        if options.mutation in ("transpose", "both") and transpose_rate:
            each_arc = options.transpose == "arc"
            mutation.transpose(graphs, transpose_rate, each_arc, self.constraints, self.rng)

    def repair(self, graphs: Ints) -> None:
        self.charge(mutation.repair_cycles(graphs, self.constraints, self.rng))

    def forget_changed(self, population: Population, before: Ints) -> None:
        """Mark as unscored the nodes whose parents are no longer as in `before`."""
        population.scores[(population.parents != before).any(axis=2)] = np.nan
        self.charge(3 * population.parents.size)

    def flow(self, graph: Graph, guide: Graph, share: float) -> None:
        """X xor (M and (X xor G)), in place, with a `share` of the mask M set.

        As published, M is random over the arcs, and `repair` must follow. Under the local search
        it is random over the blocks that gain.
        """
        if self.options.plain:
            mutation.flow_bits(graph.parents, guide.parents, share, self.constraints, self.rng)
            graph.scores[:] = np.nan
        else:
            self.charge(flow_blocks(graph, guide, share, self.rng))

    def merge(self, graph: Graph, other: Graph) -> Graph:
        """`graph` with the blocks of `other` that gain: a new graph, no worse than either."""
        merged = graph.copy()
        self.charge(flow_blocks(merged, other, 1.0, self.rng))
        if merged.score < other.score - TOLERANCE:
            merged = other.copy()
            self.charge(flow_blocks(merged, graph, 1.0, self.rng))
        return merged

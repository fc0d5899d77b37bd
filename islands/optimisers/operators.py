"""What an optimiser can do to graphs. Every operator keeps the user's constraints."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.graphs.arc_sets import neighbouring_arcs
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import NONE, Graph, unscored
from bncore.scores.interface import WORK
from bncore.variation import mutation
from bncore.variation.blocks import flow_blocks, merge_graphs
from islands.optimisers.population import Population
from islands.optimisers.settings import Evolution

_RANDOM_PARENTS = 4.0
_MOST_OPEN_ARCS = 64
PUBLISHED_SIZE = 50


@dataclass
class Operators(ABC):
    constraints: Constraints
    evolution: Evolution
    rng: np.random.Generator
    meter: Floats

    @abstractmethod
    def population_size(self, with_local_search: int) -> int: ...

    @abstractmethod
    def generation_sizes(self, population_size: int) -> tuple[int, int]:
        """How many individuals an EDA usually selects, and how many it draws."""

    @abstractmethod
    def fresh_graphs(self, size: int) -> Population:
        """Unscored graphs that owe nothing to the population."""

    @abstractmethod
    def open_arcs(self, keys: Ints) -> Ints:
        """Those of an EDA's uncertain arcs that this generation redraws."""

    @abstractmethod
    def mutation_rates(self, graphs: Ints) -> tuple[float, float]:
        """Of bit-flips, and of transposes."""

    @abstractmethod
    def flow(self, graph: Graph, guide: Graph, share: float) -> None:
        """X xor (M and (X xor G)), in place, with a `share` of the mask M set. `repair` follows."""

    def charge(self, work: float) -> None:
        self.meter[WORK] += work

    def set_arcs(self, graphs: Ints, arcs: Ints, bits: Bools) -> None:
        arcs, bits = np.ascontiguousarray(arcs), np.ascontiguousarray(bits)
        mutation.set_arcs(graphs, arcs, bits, self.constraints, self.rng)

    def mutate(self, graphs: Ints) -> None:
        """Bit-flip and transpose mutation."""
        evolution, (flip_rate, transpose_rate) = self.evolution, self.mutation_rates(graphs)
        if evolution.mutation in ("bit-flip", "both") and flip_rate:
            mutation.flip_bits(graphs, flip_rate, self.constraints, self.rng)
        if evolution.mutation in ("transpose", "both") and transpose_rate:
            each_arc = evolution.transpose == "arc"
            mutation.transpose(graphs, transpose_rate, each_arc, self.constraints, self.rng)

    def repair(self, graphs: Ints) -> None:
        self.charge(mutation.repair_cycles(graphs, self.constraints, self.rng))

    def forget_changed(self, population: Population, before: Ints) -> None:
        """Mark as unscored the nodes whose parents are no longer as in `before`."""
        population.scores[(population.parents != before).any(axis=2)] = np.nan
        self.charge(3 * population.parents.size)

    def merge(self, graph: Graph, other: Graph) -> Graph:
        merged, work = merge_graphs(graph, other, self.rng)
        self.charge(work)
        return merged


class PublishedOperators(Operators):
    """As in the papers, where variation alone does the searching."""

    def population_size(self, with_local_search: int) -> int:
        return self.evolution.population or PUBLISHED_SIZE

    def generation_sizes(self, population_size: int) -> tuple[int, int]:
        return max(population_size // 10, 2), population_size

    def fresh_graphs(self, size: int) -> Population:
        """Each arc bit is a coin's toss; a biased one where even odds would give many parents."""
        n_nodes = len(self.constraints.required)
        graphs = np.repeat(self.constraints.required[None], size, 0)
        arcs = np.argwhere(~np.eye(n_nodes, dtype=np.bool_))
        bits = self.rng.random((size, len(arcs))) < min(0.5, _RANDOM_PARENTS / n_nodes)
        self.set_arcs(graphs, arcs, bits)
        self.repair(graphs)
        return Population(graphs, np.full((size, n_nodes), np.nan))

    def open_arcs(self, keys: Ints) -> Ints:
        return keys

    def mutation_rates(self, graphs: Ints) -> tuple[float, float]:
        return self.evolution.mutation_rate, self.evolution.mutation_rate

    def flow(self, graph: Graph, guide: Graph, share: float) -> None:
        """The mask is random over the arcs."""
        mutation.flow_bits(graph.parents, guide.parents, share, self.constraints, self.rng)
        graph.scores[:] = np.nan


class MemeticOperators(Operators):
    """For offspring that a local search will improve: few of them, and little changed."""

    def population_size(self, with_local_search: int) -> int:
        return self.evolution.population or with_local_search

    def generation_sizes(self, population_size: int) -> tuple[int, int]:
        return population_size, population_size // 2

    def fresh_graphs(self, size: int) -> Population:
        """One empty graph, as the local search brings the randomness."""
        return Population.copies(unscored(self.constraints.required), 1)

    def open_arcs(self, keys: Ints) -> Ints:
        """One part of the graph, so that neither model nor repair grows with the network."""
        n_nodes = len(self.constraints.required)
        return keys[neighbouring_arcs(keys, n_nodes, _MOST_OPEN_ARCS, self.rng)]

    def mutation_rates(self, graphs: Ints) -> tuple[float, float]:
        """About one of each to a graph."""
        return 1 / graphs.shape[1] ** 2, 1 / max(int(np.count_nonzero(graphs[0] != NONE)), 2)

    def flow(self, graph: Graph, guide: Graph, share: float) -> None:
        """The mask is random over the blocks that gain."""
        self.charge(flow_blocks(graph, guide, share, self.rng))

"""The operations that an optimiser can apply to graphs. All of them respect the constraints."""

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
from islands.learning.optimisers.population import Population
from islands.learning.optimisers.settings import Evolution

_RANDOM_PARENTS = 4.0  # the maximum expected number of a node's parents in a random graph
_MAX_REDRAWN_ARCS = 64
PUBLISHED_SIZE = 50  # the default population under --plain


@dataclass
class Operators(ABC):
    """Variation operators, with the random generator and work meter that they use."""

    constraints: Constraints
    evolution: Evolution
    rng: np.random.Generator
    meter: Floats

    @abstractmethod
    def population_size(self, with_local_search: int) -> int:
        """Return the population's size, given the optimiser's default with a local search."""

    @abstractmethod
    def generation_sizes(self, population_size: int) -> tuple[int, int]:
        """Return how many individuals an EDA selects by default, and how many it samples."""

    @abstractmethod
    def fresh_graphs(self, size: int) -> Population:
        """Return up to `size` unscored graphs that are independent of the population."""

    @abstractmethod
    def arcs_to_redraw(self, keys: Ints) -> Ints:
        """Return those of an EDA's uncertain arcs that this generation samples."""

    @abstractmethod
    def mutation_rates(self, graphs: Ints) -> tuple[float, float]:
        """Return the rates of bit-flip mutation and of transpose mutation."""

    @abstractmethod
    def flow(self, graph: Graph, guide: Graph, probability: float) -> None:
        """Move `graph` X towards `guide` G in place: X' = X xor (M and (X xor G)).

        Each part of the mask M is set with the given probability. The result may have cycles, so
        `repair` must follow.
        """

    def charge(self, work: float) -> None:
        """Add work units to the meter that ends the epoch."""
        self.meter[WORK] += work

    def set_arcs(self, graphs: Ints, arcs: Ints, bits: Bools) -> None:
        """Give graph g the arc `arcs[a]` if and only if `bits[g, a]`, where that is allowed."""
        arcs = np.ascontiguousarray(arcs)
        bits = np.ascontiguousarray(bits)
        mutation.set_arcs(graphs, arcs, bits, self.constraints, self.rng)

    def mutate(self, graphs: Ints) -> None:
        """Apply the mutations that `--mutation` selects to a stack of parent lists, in place."""
        evolution = self.evolution
        flip_rate, transpose_rate = self.mutation_rates(graphs)
        if evolution.mutation in ("bit-flip", "both") and flip_rate:
            mutation.flip_bits(graphs, flip_rate, self.constraints, self.rng)
        if evolution.mutation in ("transpose", "both") and transpose_rate:
            each_arc = evolution.transpose == "arc"
            mutation.transpose(graphs, transpose_rate, each_arc, self.constraints, self.rng)

    def repair(self, graphs: Ints) -> None:
        """Remove arcs from a stack of parent lists until every graph is acyclic."""
        self.charge(mutation.repair_cycles(graphs, self.constraints, self.rng))

    def unscore_changed(self, population: Population, before: Ints) -> None:
        """Set to NaN the score of each node whose parents differ from those in `before`."""
        population.scores[(population.parents != before).any(axis=2)] = np.nan
        self.charge(3 * population.parents.size)

    def merge(self, graph: Graph, other: Graph) -> Graph:
        """Return a graph that combines the better blocks of both, and is no worse than either."""
        merged, work = merge_graphs(graph, other, self.rng)
        self.charge(work)
        return merged


class PublishedOperators(Operators):
    """The operators of the papers, in which variation alone does the searching."""

    def population_size(self, with_local_search: int) -> int:
        return self.evolution.population or PUBLISHED_SIZE

    def generation_sizes(self, population_size: int) -> tuple[int, int]:
        return max(population_size // 10, 2), population_size

    def fresh_graphs(self, size: int) -> Population:
        """Draw each arc with probability 1/2, or less if that would give a node many parents."""
        n_nodes = len(self.constraints.required)
        n_columns = self.constraints.n_columns
        graphs = np.repeat(self.constraints.required[None], size, 0)
        arcs = np.argwhere(~np.eye(n_columns, n_nodes, dtype=np.bool_))
        bits = self.rng.random((size, len(arcs))) < min(0.5, _RANDOM_PARENTS / n_columns)
        self.set_arcs(graphs, arcs, bits)
        self.repair(graphs)
        return Population(graphs, np.full((size, n_nodes), np.nan))

    def arcs_to_redraw(self, keys: Ints) -> Ints:
        return keys

    def mutation_rates(self, graphs: Ints) -> tuple[float, float]:
        return self.evolution.mutation_rate, self.evolution.mutation_rate

    def flow(self, graph: Graph, guide: Graph, probability: float) -> None:
        """Copy from the guide the arcs between a random subset of the pairs of nodes."""
        mutation.flow_bits(graph.parents, guide.parents, probability, self.constraints, self.rng)
        graph.scores[:] = np.nan


class MemeticOperators(Operators):
    """The operators for use with a local search, which make a few slightly changed offspring."""

    def population_size(self, with_local_search: int) -> int:
        return self.evolution.population or with_local_search

    def generation_sizes(self, population_size: int) -> tuple[int, int]:
        return population_size, population_size // 2

    def fresh_graphs(self, size: int) -> Population:
        """Return one graph of only the required arcs, since the local search is itself random."""
        return Population.copies(unscored(self.constraints.required), 1)

    def arcs_to_redraw(self, keys: Ints) -> Ints:
        """Pick a few neighbouring arcs, so that the model's cost does not grow with the graph."""
        n_columns = self.constraints.n_columns
        return keys[neighbouring_arcs(keys, n_columns, _MAX_REDRAWN_ARCS, self.rng)]

    def mutation_rates(self, graphs: Ints) -> tuple[float, float]:
        """Return rates that give each graph about one mutation of each kind."""
        n_nodes = graphs.shape[1]
        n_arcs = int(np.count_nonzero(graphs[0] != NONE))
        return 1 / (n_nodes * self.constraints.n_columns), 1 / max(n_arcs, 2)

    def flow(self, graph: Graph, guide: Graph, probability: float) -> None:
        """Copy from the guide a random subset of the blocks that raise the score."""
        self.charge(flow_blocks(graph, guide, probability, self.rng))

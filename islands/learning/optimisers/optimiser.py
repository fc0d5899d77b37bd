"""The interface that every optimiser implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools
from bncore.graphs.dag import Graph
from islands.common.state import State
from islands.learning.optimisers.operators import Operators
from islands.learning.optimisers.population import Population


class Offspring(NamedTuple):
    """One generation's acyclic graphs. Nodes whose parents have changed are unscored."""

    graphs: Population
    is_fresh: Bools  # whether each is a restart, in which the local search perturbs every node


class Optimiser(ABC):
    """A population-based search with an ask-and-tell interface.

    The island asks for offspring, improves or merely scores them in place, and hands them back.
    """

    size_with_local_search = 6  # the default population, unless --plain is given
    merges_offspring = True  # whether every offspring is merged into the island's best graph

    population: Population

    def __init__(self, operators: Operators) -> None:
        self.operators = operators
        self.size = operators.population_size(self.size_with_local_search)

    def populate(self, population: Population) -> None:
        """Adopt the first population, which is scored and has `self.size` members."""
        self.population = population.take(population.ranking())

    @abstractmethod
    def ask(self) -> Offspring:
        """Return the next generation's offspring."""

    @abstractmethod
    def tell(self, offspring: Offspring) -> None:
        """Update the population from the scored offspring, leaving the best member first."""

    def receive(self, graph: Graph) -> None:
        """Merge the better blocks of a graph from elsewhere into the best member."""
        self.population.put(0, self.operators.merge(self.population.graph(0), graph))

    def state(self) -> State:
        """Return the arrays from which `restore` can continue."""
        return {"parents": self.population.parents, "scores": self.population.scores}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from the result of `state`."""
        self.population = Population(state["parents"].copy(), state["scores"].copy())

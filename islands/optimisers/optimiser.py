"""The contract that every optimiser keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools
from bncore.graphs.dag import Graph
from islands.optimisers.operators import Operators
from islands.optimisers.population import Population
from islands.state import State


class Offspring(NamedTuple):
    """Acyclic graphs. Nodes with new parents are unscored."""

    graphs: Population
    is_fresh: Bools  # a new start, which the local search reheats whole rather than in one region


class Optimiser(ABC):
    """Ask for offspring, improve or just score them in place, and tell them back."""

    size_with_local_search = 6
    merges_offspring = True  # whether the island's best takes gains from each of them

    population: Population

    def __init__(self, operators: Operators) -> None:
        self.operators = operators
        self.size = operators.population_size(self.size_with_local_search)

    def populate(self, population: Population) -> None:
        """Take the first population, which is scored and has `self.size` members."""
        self.population = population.take(population.ranking())

    @abstractmethod
    def ask(self) -> Offspring: ...

    @abstractmethod
    def tell(self, offspring: Offspring) -> None:
        """Take back the scored offspring. Leaves the best member first."""

    def receive(self, graph: Graph) -> None:
        """Let the best member take what it can gain from an outside graph."""
        self.population.put(0, self.operators.merge(self.population.graph(0), graph))

    def state(self) -> State:
        return {"parents": self.population.parents, "scores": self.population.scores}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.population = Population(state["parents"].copy(), state["scores"].copy())

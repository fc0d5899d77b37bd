"""Independent restarts of the local search: the baseline that the other optimisers must beat."""

import numpy as np

from bncore.graphs.dag import unscored
from islands.optimisers.operators import Population
from islands.optimisers.optimiser import Brood, Optimiser


class Restarts(Optimiser):
    size_with_local_search = 1
    merges_offspring = False

    def ask(self) -> Brood:
        operators = self.operators
        if operators.options.plain:
            return Brood(operators.random_graphs(self.size), np.ones(self.size, np.bool_))
        empty = unscored(operators.constraints.required)
        return Brood(Population.copies(empty, 1), np.ones(1, np.bool_))

    def tell(self, brood: Brood) -> None:
        best = brood.offspring.graph(brood.offspring.ranking()[0])
        if best.score > self.population.graph(0).score:
            self.population.put(0, best)

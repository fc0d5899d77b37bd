"""Independent restarts of the local search: the baseline that the other optimisers must beat."""

import numpy as np

from islands.learning.optimisers.optimiser import Offspring, Optimiser


class Restarts(Optimiser):
    """An optimiser whose offspring are independent of the population, and which keeps the best."""

    size_with_local_search = 1
    merges_offspring = False

    def ask(self) -> Offspring:
        graphs = self.operators.fresh_graphs(self.size)
        return Offspring(graphs, np.ones(graphs.size, np.bool_))

    def tell(self, offspring: Offspring) -> None:
        best = offspring.graphs.graph(offspring.graphs.ranking()[0])
        if best.score > self.population.graph(0).score:
            self.population.put(0, best)

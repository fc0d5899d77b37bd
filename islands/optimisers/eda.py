"""Estimation of distribution algorithms with mutation (Ko, Kim and Kang).

Select by rank, learn a model of the arc bits, sample offspring from it, mutate, and repair.
"""

from collections.abc import Mapping

import numpy as np

from bncore.graphs.arc_sets import arc_bits, neighbouring_arcs
from islands.optimisers.arc_models import ArcModel
from islands.optimisers.operators import Operators, Population
from islands.optimisers.optimiser import Brood, Optimiser, State

# Under the local search, a generation redraws one part of the graph, so that neither the model
# nor the mending of its samples grows with the network.
_MOST_OPEN_ARCS = 64


class Eda(Optimiser):
    def __init__(self, operators: Operators, model: ArcModel) -> None:
        super().__init__(operators)
        self.model = model
        options = operators.options
        usual = max(self.size // 10, 2) if options.plain else self.size
        self.n_selected = min(options.selected or usual, self.size)
        self.n_offspring = self.size if options.plain else self.size // 2

    def ask(self) -> Brood:
        operators, best = self.operators, self.population.graph(0)
        n_nodes = len(best.scores)
        keys = self.model.learn(*arc_bits(self.population.parents[: self.n_selected]))
        if not operators.options.plain:
            keys = keys[neighbouring_arcs(keys, n_nodes, _MOST_OPEN_ARCS, operators.rng)]
        bits = self.model.sample(keys, self.n_offspring, operators.rng)
        operators.charge(self.model.work(len(keys)) + 150 * self.n_selected * n_nodes)
        offspring = Population.copies(best, self.n_offspring)
        operators.set_arcs(offspring.parents, np.column_stack(np.divmod(keys, n_nodes)[::-1]), bits)
        operators.mutate(offspring.parents)
        operators.repair(offspring.parents)
        operators.forget_changed(offspring, best.parents)
        return Brood(offspring, np.zeros(self.n_offspring, np.bool_))

    def tell(self, brood: Brood) -> None:
        """The best of offspring and elders survive. Offspring win ties, so plateaus are crossed."""
        everyone = brood.offspring.joined(self.population)
        self.population = everyone.take(everyone.ranking()[: self.size])

    def state(self) -> State:
        return super().state() | self.model.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self.model.restore(state)

"""Estimation of distribution algorithms with mutation (Ko, Kim and Kang).

Select by rank, learn a model of the arc bits, sample offspring from it, mutate, and repair.
"""

from collections.abc import Mapping

import numpy as np

from bncore.graphs.arc_sets import arc_bits
from islands.optimisers.arc_models import ArcModel
from islands.optimisers.operators import Operators
from islands.optimisers.optimiser import Offspring, Optimiser
from islands.optimisers.population import Population
from islands.state import State


class Eda(Optimiser):
    def __init__(self, operators: Operators, model: ArcModel) -> None:
        super().__init__(operators)
        self.model = model
        usual, self.n_offspring = operators.generation_sizes(self.size)
        self.n_selected = min(operators.evolution.selected or usual, self.size)

    def ask(self) -> Offspring:
        operators, best = self.operators, self.population.graph(0)
        n_nodes = len(best.scores)
        keys = self.model.learn(*arc_bits(self.population.parents[: self.n_selected]))
        keys = operators.open_arcs(keys)
        bits = self.model.sample(keys, self.n_offspring, operators.rng)
        operators.charge(self.model.work(len(keys)) + 150 * self.n_selected * n_nodes)
        offspring = Population.copies(best, self.n_offspring)
        operators.set_arcs(offspring.parents, np.column_stack(np.divmod(keys, n_nodes)[::-1]), bits)
        operators.mutate(offspring.parents)
        operators.repair(offspring.parents)
        operators.forget_changed(offspring, best.parents)
        return Offspring(offspring, np.zeros(self.n_offspring, np.bool_))

    def tell(self, offspring: Offspring) -> None:
        """The best of offspring and elders survive. Offspring win ties, so plateaus are crossed."""
        everyone = offspring.graphs.joined(self.population)
        self.population = everyone.take(everyone.ranking()[: self.size])

    def state(self) -> State:
        return super().state() | self.model.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self.model.restore(state)

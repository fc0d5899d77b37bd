"""Estimation of distribution algorithms (EDAs) with mutation, after Ko, Kim and Kang."""

from collections.abc import Mapping

import numpy as np

from bncore.graphs.arc_sets import arc_bits
from islands.common.state import State
from islands.learning.optimisers.arc_models import ArcModel
from islands.learning.optimisers.operators import Operators
from islands.learning.optimisers.optimiser import Offspring, Optimiser
from islands.learning.optimisers.population import Population


class Eda(Optimiser):
    """An optimiser that samples its offspring from a model of the best graphs' arcs."""

    def __init__(self, operators: Operators, network: ArcModel) -> None:
        super().__init__(operators)
        self.network = network
        default_selected, self.n_offspring = operators.generation_sizes(self.size)
        self.n_selected = min(operators.evolution.selected or default_selected, self.size)

    def ask(self) -> Offspring:
        """Learn the model from the best members, sample offspring, mutate and repair them."""
        operators = self.operators
        best = self.population.graph(0)
        n_nodes = len(best.scores)
        n_columns = operators.constraints.n_columns
        keys = self.network.learn(*arc_bits(self.population.parents[: self.n_selected], n_columns))
        keys = operators.arcs_to_redraw(keys)
        bits = self.network.sample(keys, self.n_offspring, operators.rng)
        operators.charge(self.network.work(len(keys)) + 150 * self.n_selected * n_nodes)
        offspring = Population.copies(best, self.n_offspring)
        children, parents = np.divmod(keys, n_columns)
        operators.set_arcs(offspring.parents, np.column_stack((parents, children)), bits)
        operators.mutate(offspring.parents)
        operators.repair(offspring.parents)
        operators.unscore_changed(offspring, best.parents)
        return Offspring(offspring, np.zeros(self.n_offspring, np.bool_))

    def tell(self, offspring: Offspring) -> None:
        """Keep the best of the offspring and the population.

        Offspring win ties, so that the search can cross plateaus of equal score.
        """
        everyone = offspring.graphs.joined(self.population)
        self.population = everyone.take(everyone.ranking()[: self.size])

    def state(self) -> State:
        return super().state() | self.network.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self.network.restore(state)

"""The binary water cycle algorithm (Wang and Liu 2018, after Eskandar and others 2012).

Member 0 is the sea, the next few are rivers, and the rest are streams. With guide G, random
member R and masks M1 and M2, a member X flows to

    X' = X xor ((M1 and (X xor G)) or (M2 and (X xor R)))
"""

from collections.abc import Mapping

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.arc_sets import hamming_distance
from bncore.scores.interface import TOLERANCE
from islands.optimisers.optimiser import Offspring, Optimiser
from islands.optimisers.population import Population
from islands.state import State

_GUIDE_SHARE, _RANDOM_SHARE = 0.5, 0.2
_EVAPORATION_CHANCE = 0.1
_SHRINKING = 1 - 1 / 400  # of d_max in each generation


class WaterCycle(Optimiser):
    size_with_local_search = 8

    def populate(self, population: Population) -> None:
        super().populate(population)
        self.guides = self._share_out_streams()
        self.evaporation_distance = np.array(2.0)  # d_max

    @property
    def n_rivers(self) -> int:
        return min(3, self.size // 4)

    def _share_out_streams(self) -> Ints:
        """Each member's guide. Guides get streams in proportion to their lead, one at the least."""
        n_guides, totals = 1 + self.n_rivers, self.population.totals
        leads = np.maximum(totals[:n_guides] - totals[n_guides], 0) + TOLERANCE
        n_spare = self.size - 2 * n_guides
        bounds = np.round(n_spare * np.cumsum(leads) / leads.sum()).astype(np.int64)
        of_streams = np.repeat(np.arange(n_guides), 1 + np.diff(bounds, prepend=0))
        return np.concatenate((np.zeros(n_guides, np.int64), of_streams))

    def _evaporating(self) -> Bools:
        """The streams of each river that has come within d_max of the sea, or is unlucky."""
        parents, is_rained = self.population.parents, np.zeros(self.size, np.bool_)
        for river in range(1, 1 + self.n_rivers):
            is_near = hamming_distance(parents[river], parents[0]) < self.evaporation_distance
            if self.operators.rng.random() < _EVAPORATION_CHANCE or is_near:
                is_rained |= self.guides == river
        self.evaporation_distance *= _SHRINKING
        return is_rained

    def ask(self) -> Offspring:
        operators, population = self.operators, self.population
        is_rained = self._evaporating()[1:]
        sources = np.where(is_rained, self.guides[1:], np.arange(1, self.size))
        offspring = population.take(sources)
        others = operators.rng.integers(self.size, size=offspring.size)
        for member in np.flatnonzero(~is_rained).tolist():
            graph = offspring.graph(member)
            operators.flow(graph, population.graph(others[member]), _RANDOM_SHARE)
            operators.flow(graph, population.graph(self.guides[member + 1]), _GUIDE_SHARE)
        before = offspring.parents.copy()
        if is_rained.any():
            rain = offspring.parents[is_rained]
            operators.mutate(rain)
            offspring.parents[is_rained] = rain
        operators.repair(offspring.parents)
        operators.forget_changed(offspring, before)
        return Offspring(offspring, is_rained)

    def tell(self, offspring: Offspring) -> None:
        """Members move unless that loses; then any that has passed its guide exchanges with it."""
        population, totals = self.population, self.population.totals
        new_totals = offspring.graphs.totals
        moves = offspring.is_fresh | (new_totals >= totals[1:] - TOLERANCE)
        population.parents[1:][moves] = offspring.graphs.parents[moves]
        population.scores[1:][moves] = offspring.graphs.scores[moves]
        totals[1:][moves] = new_totals[moves]
        places = list(range(self.size))
        for member in range(self.size - 1, 0, -1):  # streams first, so that one can reach the sea
            guide = self.guides[member]
            if totals[places[member]] >= totals[places[guide]] - TOLERANCE:
                places[member], places[guide] = places[guide], places[member]
        self.population = population.take(places)

    def state(self) -> State:
        return super().state() | {"guides": self.guides, "d_max": self.evaporation_distance}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self.guides, self.evaporation_distance = state["guides"], np.array(state["d_max"])

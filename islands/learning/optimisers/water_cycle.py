"""The binary water cycle algorithm (Wang and Liu 2018, after Eskandar and others 2012).

The best member of the population, member 0, is called the sea. The next few are rivers, and the
rest are streams. Each member has a guide: the sea for a river, and a river or the sea for a stream.
With its guide G, a random member R and random masks M1 and M2, the arc bits of a member X become

    X' = X xor ((M1 and (X xor G)) or (M2 and (X xor R)))

When a river comes too close to the sea, its streams *evaporate*: they restart as mutated copies of
the river.
"""

from collections.abc import Mapping

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.arc_sets import hamming_distance
from bncore.scores.interface import TOLERANCE
from islands.common.state import State
from islands.learning.optimisers.optimiser import Offspring, Optimiser
from islands.learning.optimisers.population import Population

_GUIDE_PROBABILITY = 0.5  # of each part of the mask M1
_RANDOM_PROBABILITY = 0.2  # of each part of the mask M2
_EVAPORATION_PROBABILITY = 0.1
_SHRINKING = 1 - 1 / 400  # multiplies the evaporation distance in each generation


class WaterCycle(Optimiser):
    """An optimiser whose members move towards better members, their guides."""

    size_with_local_search = 8

    def populate(self, population: Population) -> None:
        super().populate(population)
        self.guides = self._assign_guides()
        self.evaporation_distance = np.array(2.0)  # d_max in the papers

    @property
    def n_rivers(self) -> int:
        """The number of guides apart from the sea."""
        return min(3, self.size // 4)

    def _assign_guides(self) -> Ints:
        """Return each member's guide.

        Every guide gets one stream. The others are divided in proportion to each guide's lead in
        score over the best stream.
        """
        n_guides = 1 + self.n_rivers
        totals = self.population.totals
        leads = np.maximum(totals[:n_guides] - totals[n_guides], 0) + TOLERANCE
        n_spare = self.size - 2 * n_guides
        bounds = np.round(n_spare * np.cumsum(leads) / leads.sum()).astype(np.int64)
        of_streams = np.repeat(np.arange(n_guides), 1 + np.diff(bounds, prepend=0))
        return np.concatenate((np.zeros(n_guides, np.int64), of_streams))

    def _evaporating(self) -> Bools:
        """Return which members evaporate, and shrink the evaporation distance.

        A river's streams evaporate if its Hamming distance from the sea is below that distance, and
        otherwise with a small probability.
        """
        parents = self.population.parents
        is_evaporated = np.zeros(self.size, np.bool_)
        for river in range(1, 1 + self.n_rivers):
            is_near = hamming_distance(parents[river], parents[0]) < self.evaporation_distance
            if self.operators.rng.random() < _EVAPORATION_PROBABILITY or is_near:
                is_evaporated |= self.guides == river
        self.evaporation_distance *= _SHRINKING
        return is_evaporated

    def ask(self) -> Offspring:
        """Return an offspring for each member but the sea, by flow or by evaporation."""
        operators = self.operators
        population = self.population
        is_evaporated = self._evaporating()[1:]
        sources = np.where(is_evaporated, self.guides[1:], np.arange(1, self.size))
        offspring = population.take(sources)
        # Offspring i comes from member i + 1, since the sea has none.
        others = operators.rng.integers(self.size, size=offspring.size)
        for member in np.flatnonzero(~is_evaporated).tolist():
            graph = offspring.graph(member)
            operators.flow(graph, population.graph(others[member]), _RANDOM_PROBABILITY)
            operators.flow(graph, population.graph(self.guides[member + 1]), _GUIDE_PROBABILITY)
        before = offspring.parents.copy()
        if is_evaporated.any():
            rain = offspring.parents[is_evaporated]
            operators.mutate(rain)
            offspring.parents[is_evaporated] = rain
        operators.repair(offspring.parents)
        operators.unscore_changed(offspring, before)
        return Offspring(offspring, is_evaporated)

    def tell(self, offspring: Offspring) -> None:
        """Replace each member by its offspring, if that is no worse or is a restart.

        Any member that now scores as well as its guide then swaps places with it.
        """
        population = self.population
        totals = self.population.totals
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
        self.guides = state["guides"]
        self.evaporation_distance = np.array(state["d_max"])

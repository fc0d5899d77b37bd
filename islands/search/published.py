"""The algorithms as published, with no local search. An epoch is one generation."""

from collections.abc import Callable

import numpy as np

from bncore.graphs.dag import Graph
from bncore.scores.evaluation import new_memo, score_graphs
from bncore.scores.interface import Scorer
from islands.optimisers.optimiser import Optimiser
from islands.optimisers.population import Population
from islands.search.island import Island

_MEMO_ENTRIES = 1 << 16
_TOO_LARGE = -1e12  # a family that cannot be fitted; minus infinity could not be ranked


class PublishedIsland(Island):
    def __init__(self, optimiser: Optimiser, start: Graph, scorer: Scorer, has_start: bool) -> None:
        super().__init__(optimiser, start)
        self._scorer, self._memo, self._has_start = scorer, new_memo(_MEMO_ENTRIES), has_start

    def _score(self, population: Population) -> None:
        population.scores[:] = np.nan
        score_graphs(self._scorer, *population, self._memo)
        population.scores[:] = np.maximum(population.scores, _TOO_LARGE)

    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        optimiser = self._optimiser
        if not self.counts.descents:
            population = self._operators.fresh_graphs(optimiser.size)
            if self._has_start:
                population.put(0, self.best)
            self._score(population)
            optimiser.populate(population)
        offspring = optimiser.ask()
        self._score(offspring.graphs)
        optimiser.tell(offspring)
        self.keep_if_best(optimiser.population.graph(0))
        self.counts.descents += 1
        after_step()

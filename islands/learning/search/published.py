"""The island that runs an algorithm as it was published, with no local search."""

from collections.abc import Callable

import numpy as np

from bncore.graphs.dag import Graph
from bncore.scores.evaluation import score_graphs
from bncore.scores.interface import Scorer
from bncore.scores.memo import new_memo
from islands.learning.optimisers.optimiser import Optimiser
from islands.learning.optimisers.population import Population
from islands.learning.search.island import Island

_MEMO_BYTES = 1 << 21
# The score of a family that is too large to fit. Graphs at minus infinity could not be ranked.
_TOO_LARGE = -1e12


class PublishedIsland(Island):
    """An island whose epoch is one generation of its optimiser."""

    def __init__(self, optimiser: Optimiser, start: Graph, scorer: Scorer, has_start: bool) -> None:
        super().__init__(optimiser, start)
        self._scorer = scorer
        self._memo = new_memo(_MEMO_BYTES)
        self._has_start = has_start

    def _rescore(self, graphs: Population) -> None:
        # All families are looked up again, which the memo makes cheap.
        graphs.scores[:] = np.nan
        score_graphs(self._scorer, *graphs, self._memo)
        graphs.scores[:] = np.maximum(graphs.scores, _TOO_LARGE)

    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        optimiser = self._optimiser
        if not self.counts.descents:
            population = self._operators.fresh_graphs(optimiser.size)
            if self._has_start:
                population.put(0, self.best)
            self._rescore(population)
            optimiser.populate(population)
        offspring = optimiser.ask()
        self._rescore(offspring.graphs)
        optimiser.tell(offspring)
        self.keep_if_best(optimiser.population.graph(0))
        self.counts.descents += 1
        after_step()

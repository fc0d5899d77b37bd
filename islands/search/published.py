"""The algorithms as published, with no local search. An epoch is one generation."""

from collections.abc import Callable

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import Graph, unscored
from bncore.scores.evaluation import new_memo, score_graphs
from bncore.scores.interface import Scorer
from islands.data.limits import MOST_PARENTS
from islands.errors import InputError
from islands.optimisers import OPTIMISERS
from islands.optimisers.operators import PUBLISHED_SIZE, PublishedOperators
from islands.optimisers.optimiser import Optimiser
from islands.optimisers.population import Population
from islands.scores.score import Prepared
from islands.search.island import Island
from islands.search.plan import Plan

MOST_VARIABLES = 64
_MOST_CELLS = 500_000_000  # a generation cannot be interrupted, and this one takes seconds
_MEMO_ENTRIES = 1 << 16


class PublishedIsland(Island):
    def __init__(self, optimiser: Optimiser, start: Graph, scorer: Scorer, has_start: bool) -> None:
        super().__init__(optimiser, start)
        self._scorer, self._memo, self._has_start = scorer, new_memo(_MEMO_ENTRIES), has_start

    def _score(self, population: Population) -> None:
        population.scores[:] = score_graphs(self._scorer, population.parents, self._memo)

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
        self._keep_if_best(optimiser.population.graph(0))
        self.counts.descents += 1
        after_step()


class PublishedPlan(Plan):
    usual_epochs = 400
    prunes_idle_arcs = False

    def island(
        self,
        table: Prepared,
        constraints: Constraints,
        start: Ints,
        algorithm: str,
        rng: np.random.Generator,
    ) -> Island:
        scorer = self.score.scorer(table, self.scorer_bytes)
        operators = PublishedOperators(constraints, self.breeding, rng, scorer.meter)
        optimiser = OPTIMISERS[algorithm](operators)
        return PublishedIsland(optimiser, unscored(start), scorer, self.has_start)

    @property
    def parent_limit(self) -> int:
        return MOST_PARENTS

    def check(self) -> None:
        super().check()
        n_nodes, size = len(self.score.arity), self.breeding.population or PUBLISHED_SIZE
        if n_nodes > MOST_VARIABLES:
            raise InputError(
                f"--plain takes up to {MOST_VARIABLES} variables, and the table has {n_nodes:,}. "
                f"It searches all {n_nodes * (n_nodes - 1):,} arc bits with no local search, and "
                "at that size ends far below a hill climber. Leave --plain out"
            )
        if size * (n_cells := n_nodes * self.score.n_rows) > _MOST_CELLS:
            raise InputError(
                f"--plain may read the whole table for each of {size} offspring, and takes up to "
                f"{_MOST_CELLS // size:,} cells, not {n_cells:,}. Leave --plain out"
            )
        self._check_selection(size)

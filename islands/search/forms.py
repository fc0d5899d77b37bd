"""The two forms of the search: with a local search, and as published."""

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import unscored
from bncore.scores.stepwise import fit_bytes
from bncore.search.cache import smallest_cache_bytes
from islands.errors import InputError
from islands.optimisers import OPTIMISERS
from islands.optimisers.operators import PUBLISHED_SIZE, MemeticOperators, PublishedOperators
from islands.scores.score import Prepared
from islands.search.island import Island
from islands.search.linear import LinearIsland
from islands.search.local_search import LocalSearch
from islands.search.memetic import MemeticIsland
from islands.search.plan import Plan
from islands.search.published import PublishedIsland
from islands.tables.limits import MAX_PARENTS

MOST_VARIABLES = 64
_MOST_CELLS = 500_000_000  # a generation cannot be interrupted, and this one takes seconds


class MemeticPlan(Plan):
    foreign_options = ("generations", "mutation_rate", "transpose")

    def island(
        self,
        table: Prepared,
        constraints: Constraints,
        start: Ints,
        algorithm: str,
        rng: np.random.Generator,
    ) -> Island:
        scorer = self.score.scorer(table, self.scorer_bytes)
        operators = MemeticOperators(constraints, self.evolution, rng, scorer.meter)
        optimiser = OPTIMISERS[algorithm](operators)
        n_fits, n_parents = 2 * len(start) + 1, start.shape[1]
        for_fits = n_fits * fit_bytes(len(start), n_parents)
        room = 0 if self.score.is_wide else self.cache_bytes - 2 * smallest_cache_bytes(len(start))
        fits = None
        if for_fits <= room:
            fits = self.score.linear_fits(scorer, n_fits, n_parents)
        search = LocalSearch(
            scorer,
            constraints,
            self.cache_bytes - for_fits * bool(fits),
            self.score.is_wide,
            rng,
        )
        if fits:
            return LinearIsland(optimiser, unscored(start), search, self.epoch_work, scorer, fits)
        return MemeticIsland(optimiser, unscored(start), search, self.epoch_work)

    def check(self) -> None:
        super().check()
        self._check_selection(self.evolution.population)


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
        operators = PublishedOperators(constraints, self.evolution, rng, scorer.meter)
        optimiser = OPTIMISERS[algorithm](operators)
        return PublishedIsland(optimiser, unscored(start), scorer, self.has_start)

    @property
    def parent_limit(self) -> int:
        return MAX_PARENTS

    def check(self) -> None:
        super().check()
        n_nodes, size = len(self.score.arity), self.evolution.population or PUBLISHED_SIZE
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

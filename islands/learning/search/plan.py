"""Plans build a run's islands, in one of two forms: with a local search, or as published."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import Graph, unscored
from bncore.scores.interface import WORK, Scorer
from bncore.scores.stepwise import discount_bytes, fit_bytes
from bncore.search.cache import largest_cache_bytes, smallest_cache_bytes
from islands.common.errors import InputError
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.optimisers import OPTIMISERS
from islands.learning.optimisers.operators import (
    PUBLISHED_SIZE,
    MemeticOperators,
    PublishedOperators,
)
from islands.learning.optimisers.settings import Evolution
from islands.learning.pairs.variables import planes_bytes
from islands.learning.scores.score import Prepared, Score
from islands.learning.search.island import Island
from islands.learning.search.linear import LinearIsland, may_pay
from islands.learning.search.local_search import LocalSearch
from islands.learning.search.memetic import MemeticIsland
from islands.learning.search.published import PublishedIsland
from islands.learning.search.settings import Searching

MEGABYTE = 1 << 20
_PYTHON_BYTES = 150 * MEGABYTE  # the interpreter, numba and MPI, as measured
_READING_BYTES_PER_CELL = 17  # the parser's pieces of a column, and the whole column
_GRAPH_BYTES_PER_NODE = 2000  # enough for a few dozen graphs
_MAX_PLAIN_VARIABLES = 64
# A generation cannot be interrupted, and one that reads this many cells takes seconds.
_MAX_PLAIN_CELLS = 500_000_000


@dataclass
class Plan(ABC):
    """A score and the search settings, from which any rank can build its island."""

    usual_epochs: ClassVar[int | None] = None  # the budget if the user gives none
    foreign_options: ClassVar[tuple[str, ...]] = ()  # options that only the other form accepts
    prunes_idle_arcs: ClassVar[bool] = True  # whether to drop arcs that leave the score unchanged
    scans_pairs: ClassVar[bool] = True  # whether a search includes the pair scan

    score: Score
    searching: Searching
    evolution: Evolution
    has_start: bool = False  # whether the user gave a graph to begin from
    epoch_work: float = 4e7  # work units in an epoch, unless an epoch is one generation
    may_use_dense_search: bool = True

    def island(
        self,
        table: Prepared,
        constraints: Constraints,
        start: Ints,
        algorithm: str,
        rng: np.random.Generator,
    ) -> Island:
        """Build an island that runs `algorithm` on the table, from the parent lists `start`."""
        scorer = self.score.scorer(table, self.scorer_bytes)
        return self.island_with(scorer, constraints, unscored(start), algorithm, rng)

    @abstractmethod
    def island_with(
        self,
        scorer: Scorer,
        constraints: Constraints,
        start: Graph,
        algorithm: str,
        rng: np.random.Generator,
    ) -> Island:
        """Build an island with a given scorer.

        A `start` that has its scores is taken to be nearly right, so no plain forms come first.
        """

    @property
    def parent_limit(self) -> int:
        """The maximum number of parents of a node, unless the user sets another."""
        return self.score.parent_limit

    @property
    def scorer_bytes(self) -> int:
        """The part of `--memory` that the scorer may use."""
        return int(int(self.searching.memory * MEGABYTE) * self.score.memory_share)

    @property
    def cache_bytes(self) -> int:
        """The part of `--memory` that the local searches may use."""
        return int(self.searching.memory * MEGABYTE) - self.scorer_bytes

    @property
    def table_bytes(self) -> int:
        """The memory that the ranks of a node share: the table as read, and its prepared copies."""
        score = self.score
        as_read = score.n_rows * int(np.where(score.arity, 2, 8).sum())
        for_scan = planes_bytes(score.arity, score.n_rows) if self.scans_pairs else 0
        return as_read + score.table_bytes + for_scan

    @property
    def reading_bytes(self) -> int:
        """The memory in which rank 0 reads the table. It is free again before the search."""
        return _PYTHON_BYTES + _READING_BYTES_PER_CELL * self.score.n_rows * self.score.n_nodes

    @property
    def rank_bytes(self) -> int:
        """The memory that one rank needs once its caches are full, apart from the table."""
        n_nodes = self.score.n_nodes
        fits = 0
        if self.score.transforms and not self.score.is_wide:
            n_columns = len(self.score.arity)
            fits = 2 * n_nodes * fit_bytes(n_columns, min(self.parent_limit, n_columns))
            fits += discount_bytes(self.score.bonuses, n_columns)
        caches = self.scorer_bytes + min(self.cache_bytes, largest_cache_bytes(n_nodes) + fits)
        return _PYTHON_BYTES + caches + self.score.scratch_bytes + _GRAPH_BYTES_PER_NODE * n_nodes

    def check(self) -> None:
        """Raise InputError if the search cannot run with these settings on this table."""
        n_nodes = self.score.n_nodes
        minimum = smallest_cache_bytes(n_nodes) / (1 - self.score.memory_share) / MEGABYTE
        if self.searching.memory < minimum:
            raise InputError(
                f"--memory must be at least {math.ceil(minimum)}M for {n_nodes:,} variables"
            )

    def _check_selection(self, size: int | None) -> None:
        selected = self.evolution.selected
        if selected and (size is None or selected > size):
            raise InputError(f"--selected {selected} needs a --population at least as large")


class MemeticPlan(Plan):
    """The default form of the search, in which a local search improves every offspring."""

    foreign_options = ("generations", "mutation_rate", "transpose")

    def island_with(
        self,
        scorer: Scorer,
        constraints: Constraints,
        start: Graph,
        algorithm: str,
        rng: np.random.Generator,
    ) -> Island:
        scorer.meter[WORK] = 0.0
        operators = MemeticOperators(constraints, self.evolution, rng, scorer.meter)
        optimiser = OPTIMISERS[algorithm](operators)
        # The search for dense linear graphs is used if its regressions fit beside a small cache.
        n_nodes, n_parents = start.parents.shape
        n_fits = 2 * n_nodes + 1
        regression_bytes = n_fits * fit_bytes(constraints.n_columns, n_parents)
        regression_bytes += discount_bytes(self.score.bonuses, constraints.n_columns)
        room = 0 if self.score.is_wide else self.cache_bytes - 2 * smallest_cache_bytes(n_nodes)
        fits = None
        if self.may_use_dense_search and regression_bytes <= room and may_pay(start, constraints):
            fits = self.score.linear_fits(scorer, n_fits, n_parents)
        cache_bytes = self.cache_bytes - regression_bytes if fits else self.cache_bytes
        search = LocalSearch(
            scorer,
            constraints,
            cache_bytes,
            self.score.is_wide,
            rng,
            self.score.plain_switch(scorer),
        )
        if fits:
            return LinearIsland(optimiser, start.copy(), search, self.epoch_work, fits)
        return MemeticIsland(optimiser, start.copy(), search, self.epoch_work)

    def check(self) -> None:
        super().check()
        self._check_selection(self.evolution.population)


class PublishedPlan(Plan):
    """The form that `--plain` selects: the algorithms as published, with no local search."""

    usual_epochs = 400
    prunes_idle_arcs = False
    scans_pairs = False

    def island_with(
        self,
        scorer: Scorer,
        constraints: Constraints,
        start: Graph,
        algorithm: str,
        rng: np.random.Generator,
    ) -> Island:
        scorer.meter[WORK] = 0.0
        operators = PublishedOperators(constraints, self.evolution, rng, scorer.meter)
        optimiser = OPTIMISERS[algorithm](operators)
        return PublishedIsland(optimiser, start.copy(), scorer, self.has_start)

    @property
    def parent_limit(self) -> int:
        return MAX_PARENTS

    def check(self) -> None:
        super().check()
        n_nodes = self.score.n_nodes
        size = self.evolution.population or PUBLISHED_SIZE
        if n_nodes > _MAX_PLAIN_VARIABLES:
            raise InputError(
                f"--plain takes up to {_MAX_PLAIN_VARIABLES} variables, and the table has "
                f"{n_nodes:,}. It searches all {n_nodes * (n_nodes - 1):,} possible arcs with no "
                "local search, and at that size scores far below hill climbing. Leave --plain out"
            )
        n_cells = n_nodes * self.score.n_rows
        if size * n_cells > _MAX_PLAIN_CELLS:
            raise InputError(
                f"--plain may read the whole table for each of {size} offspring, and takes up to "
                f"{_MAX_PLAIN_CELLS // size:,} cells, not {n_cells:,}. Leave --plain out"
            )
        self._check_selection(size)

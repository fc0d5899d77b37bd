"""How a run's islands are made."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints
from bncore.scores.stepwise import fit_bytes
from bncore.search.cache import largest_cache_bytes, smallest_cache_bytes
from islands.errors import InputError
from islands.optimisers.settings import Evolution
from islands.scores.score import Prepared, Score
from islands.search.island import Island
from islands.search.settings import Searching

MEGABYTE = 1 << 20
_PYTHON_BYTES = 150 * MEGABYTE  # the interpreter, numba and MPI, as measured
_GRAPH_BYTES_PER_NODE = 2000  # a few dozen graphs


@dataclass
class Plan(ABC):
    """There is one subclass for each form of the search."""

    usual_epochs: ClassVar[int | None] = None  # the budget, where none is given
    foreign_options: ClassVar[tuple[str, ...]] = ()  # those that only the other form has
    prunes_idle_arcs: ClassVar[bool] = True  # those that neither gain nor cost

    score: Score
    searching: Searching
    evolution: Evolution
    has_start: bool = False  # whether the user gave a graph to begin from
    epoch_work: float = 4e7  # where an epoch is not a generation

    @abstractmethod
    def island(
        self,
        table: Prepared,
        constraints: Constraints,
        start: Ints,
        algorithm: str,
        rng: np.random.Generator,
    ) -> Island: ...

    @property
    def parent_limit(self) -> int:
        return self.score.parent_limit

    @property
    def scorer_bytes(self) -> int:
        return int(int(self.searching.memory * MEGABYTE) * self.score.memory_share)

    @property
    def cache_bytes(self) -> int:
        return int(self.searching.memory * MEGABYTE) - self.scorer_bytes

    @property
    def rank_bytes(self) -> int:
        """What one rank needs once its caches are full, apart from the table."""
        n_nodes = len(self.score.arity)
        may_fit = bool(self.score.transforms) and not self.score.is_wide
        fits = may_fit * 2 * n_nodes * fit_bytes(n_nodes, min(self.parent_limit, n_nodes))
        caches = self.scorer_bytes + min(self.cache_bytes, largest_cache_bytes(n_nodes) + fits)
        return _PYTHON_BYTES + caches + self.score.scratch_bytes + _GRAPH_BYTES_PER_NODE * n_nodes

    def check(self) -> None:
        """Refuse settings that do not suit the table, or each other."""
        n_nodes = len(self.score.arity)
        least = smallest_cache_bytes(n_nodes) / (1 - self.score.memory_share) / MEGABYTE
        if self.searching.memory < least:
            raise InputError(
                f"--memory must be at least {math.ceil(least)}M for {n_nodes:,} variables"
            )

    def _check_selection(self, size: int | None) -> None:
        selected = self.evolution.selected
        if selected and (size is None or selected > size):
            raise InputError(f"--selected {selected} needs a --population at least as large")

"""What the rest of the program knows of a score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from inspect import signature
from itertools import islice
from typing import Self, TypeVar

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import NONE, parent_lists
from bncore.scores.evaluation import local_scores
from bncore.scores.interface import Scorer
from bncore.scores.penalties import InterventionRows, Penalties
from bncore.scores.stepwise import Fits
from islands.schema.dataset import DataMatrix
from islands.schema.transform import Transform
from islands.scores.settings import Scoring

Prepared = Iterable[np.ndarray]
Group = TypeVar("Group")

_MOST_NARROW = 1500
_SCRATCH_BYTES = 1 << 25  # outside a search, which has a budget of its own


def take(group: Callable[..., Group], arrays: Iterator[np.ndarray]) -> Group:
    """A named tuple of the next few arrays."""
    return group(*islice(arrays, len(signature(group).parameters)))


def intervention_rows_of(data: DataMatrix) -> InterventionRows:
    rows = data.intervention_rows()
    return InterventionRows(np.cumsum([0, *map(len, rows)]), np.concatenate(rows).astype(np.uint32))


@dataclass
class Score(ABC):
    """A score for tables of one shape. It holds no cells, so it can be sent to every rank."""

    scoring: Scoring
    arity: Ints
    n_rows: int
    transforms: dict[int, Transform] = field(default_factory=dict)  # of the measurements
    curves: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))  # arcs that may curve

    @abstractmethod
    def prepare(self, data: DataMatrix) -> Prepared:
        """A complete table, laid out for the kernels. A node's ranks share it, and only read it."""

    @abstractmethod
    def scorer(self, table: Prepared, n_bytes: int) -> Scorer:
        """What the kernels take: the table, and about `n_bytes` of space for one rank."""

    @abstractmethod
    def example(self) -> tuple["Score", DataMatrix]:
        """A tiny case that needs the same compiled code."""

    @property
    @abstractmethod
    def parent_limit(self) -> int:
        """The default of `--max-parents`."""

    @property
    @abstractmethod
    def table_bytes(self) -> int: ...

    @property
    @abstractmethod
    def scratch_bytes(self) -> int:
        """What a scorer needs beyond the space that it is given."""

    @property
    @abstractmethod
    def memory_share(self) -> float:
        """The part of `--memory` that the scorer gets."""

    @property
    def is_wide(self) -> bool:
        """Whether extending by all variables costs far more than by a few dozen."""
        return len(self.arity) > _MOST_NARROW

    @property
    def penalties(self) -> Penalties:
        return self.scoring.penalties(len(self.arity))

    @property
    def kernel_name(self) -> str:
        """The same for all scores that need the same compiled code."""
        return type(self).__name__

    def can_score(self, child: int, parents: Ints) -> bool:
        """Whether a family is within the kernels' limits."""
        return True

    def linear_fits(self, scorer: Scorer, n_fits: int, max_parents: int) -> Fits | None:
        """For the search of dense graphs, if linear regressions are a fair guide to this score."""
        return None

    def restricted(self, nodes: Ints) -> Self:
        """The same score, at the same prices, on some of the variables, which ascend."""
        number = np.full(len(self.arity), NONE)
        number[nodes] = np.arange(len(nodes))
        curves = number[self.curves]
        return replace(
            self,
            scoring=replace(self.scoring, arc_price=self.penalties.per_arc),
            arity=self.arity[nodes],
            transforms={int(number[n]): t for n, t in self.transforms.items() if number[n] != NONE},
            curves=curves[(curves != NONE).all(axis=1)],
        )

    def scorer_of(self, data: DataMatrix) -> Scorer:
        return self.scorer(self.prepare(data), _SCRATCH_BYTES)

    def of_graph(self, data: DataMatrix, arcs: Ints) -> float:
        parents = parent_lists(arcs, len(self.arity))
        return float(local_scores(self.scorer_of(data), parents).sum())

"""What is known of a run, apart from its islands' inner state. Rank 0's copy counts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.interface import TOLERANCE
from islands.graphs.equivalence import reversible_arcs
from islands.graphs.structure import Structure
from islands.imputation.completion import Imputation
from islands.runtime.progress import Progress
from islands.runtime.task import Task
from islands.runtime.world import World
from islands.schema.dataset import DataMatrix
from islands.tasks.options import Options
from islands.tasks.problem import Problem
from islands.tasks.warm_up import Compiler


@dataclass
class IslandStatus:
    algorithm: str
    score: float | None
    migrants: int
    useful_migrants: int
    migrant_gain: float | None = None  # release 0.1.0 kept none


@dataclass
class Record(ABC):
    """There is one subclass for each kind of run, beside the task that does it."""

    kind: ClassVar[str]
    subject: ClassVar[str] = ""  # of the sentence that gives the score
    table_file: ClassVar[str]  # what it writes beside the arcs
    fixed_options: ClassVar[tuple[str, ...]] = ()  # beyond those that no run can change

    problem: Problem
    arcs: Ints
    score: float | None = None
    progress: Progress = field(default_factory=Progress)
    imputation: Imputation | None = None
    islands: list[IslandStatus] = field(default_factory=list)
    # Rows of (seconds, epoch, score, island): each improvement of each island's best.
    improvements: Floats = field(default_factory=lambda: np.zeros((0, 4)))

    @abstractmethod
    def compile(self, compiler: Compiler, ranks: range, n_ranks: int) -> None:
        """Have the kernels ready that these ranks will use."""

    @abstractmethod
    def task(self, world: World) -> Task: ...

    @abstractmethod
    def extend(self, options: Options, **wishes: Any) -> bool:
        """Take up what a command asks; return whether a finished run then has more to do."""

    @property
    @abstractmethod
    def work_done(self) -> tuple[int, str]:
        """A number, and its unit."""

    @abstractmethod
    def table(self) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        """The header and rows of `table_file`."""

    @property
    def strength(self) -> list[tuple[str, str, float, float]]:
        """(from, to, strength, direction) for each pair that some replicate joins."""
        return []

    @property
    def history(self) -> list[tuple[float, int, float]]:
        """(seconds, epoch, score) at each improvement of the best score of all."""
        rows = self.improvements[np.argsort(self.improvements[:, 0], kind="stable")]
        best_before = np.maximum.accumulate(np.concatenate(([-np.inf], rows[:, 2])))[:-1]
        gains = rows[rows[:, 2] > best_before + TOLERANCE].tolist()
        return [(round(seconds, 6), int(epoch), score) for seconds, epoch, score, _ in gains]

    @property
    def data(self) -> DataMatrix:
        """The complete table that the score refers to."""
        data = self.problem.dataset.data
        return self.imputation.fill(data) if self.imputation else data

    def structure(self) -> Structure:
        """The graph in the user's names, and the directions that are left open."""
        problem = self.problem
        dataset = problem.dataset
        names = dataset.names
        arcs = list(map(tuple, self.arcs.tolist()))
        undirected = reversible_arcs(arcs, problem.knowledge.fixer(), problem.identities.pairs)
        return Structure(
            [variable.name for variable in dataset.in_file_order],
            sorted((names[parent], names[child]) for parent, child in arcs),
            {(names[parent], names[child]) for parent, child in undirected},
        )

    def without_table(self) -> Self:
        """What the other ranks are sent."""
        return replace(self, problem=self.problem.without_table(), imputation=None)

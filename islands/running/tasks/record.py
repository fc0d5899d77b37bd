"""The record of a run: its problem, its progress and its results so far."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.interface import TOLERANCE
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import DataMatrix
from islands.data.schema.timing import arc_cells, arc_header
from islands.learning.compiling.compiler import Compiler
from islands.learning.options import Options
from islands.learning.pairs.progress import ScanProgress
from islands.learning.problem import Problem
from islands.learning.stages.stage import Stage
from islands.model.graphs.equivalence import reversible_arcs
from islands.model.graphs.structure import Structure
from islands.running.runtime.progress import Progress
from islands.running.runtime.task import Task
from islands.running.runtime.world import World

SECONDS_COLUMN = 0  # of `Record.improvements`
SCORE_COLUMN = 2


class CsvContent(NamedTuple):
    """The header and the rows of a CSV file."""

    header: Sequence[str]
    rows: Iterable[Sequence[Any]]


@dataclass
class IslandStatus:
    """A summary of one island, for `summary.json`, `islands status` and the report."""

    algorithm: str
    score: float | None  # of its best graph, or None if it has none yet
    migrants: int  # the number of graphs that it has received
    useful_migrants: int  # those that raised its best score
    migrant_gain: float | None  # what they added in nats, or None if that was not recorded


@dataclass
class Record(ABC):
    """Everything that is known about a run, apart from the state of its islands.

    Each kind of run has a subclass, in the same module as any task that carries it out. Every rank
    has a copy, but only that of rank 0 has the table and is kept up to date.
    """

    kind: ClassVar[str]  # the name in checkpoints and messages
    work_unit: ClassVar[str]  # what `work_done` counts, in the singular
    result_file: ClassVar[str]  # the CSV file that this kind writes beside arcs.csv
    score_prefix: ClassVar[str] = ""  # begins the sentence that reports the final score
    # The options that cannot change on resuming, besides those that no run can change.
    fixed_options: ClassVar[tuple[str, ...]] = ()
    # The columns that this kind adds to effects.csv, each with its value for an arc that
    # `arc_statistics` does not list.
    arc_columns: ClassVar[Mapping[str, Any]] = {}

    problem: Problem
    arcs: Ints  # rows of (parent, child), without those of hidden factors
    score: float | None = None  # None until there is a graph to score
    progress: Progress = field(default_factory=Progress)
    islands: list[IslandStatus] = field(default_factory=list)
    pair_scan: ScanProgress | None = None  # None if the run has no pair scan
    # A row of (seconds, epoch, score, island) for each time that an island's best graph improved.
    improvements: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    # Whether the scores were computed by a release that defined the score differently.
    has_stale_scores: bool = False

    @property
    @abstractmethod
    def work_done(self) -> int:
        """The number of `work_unit`s that have been completed."""

    @abstractmethod
    def result_content(self) -> CsvContent:
        """Return the content of `result_file`."""

    def arc_statistics(self) -> dict[Arc, dict[str, Any]]:
        """Return the values of `arc_columns`, for any arcs that this kind of run has assessed."""
        return {}

    @property
    def history(self) -> list[tuple[float, int, float]]:
        """The (seconds, epoch, score) of each improvement in the best score of all islands."""
        rows = self.improvements[np.argsort(self.improvements[:, SECONDS_COLUMN], kind="stable")]
        scores = rows[:, SCORE_COLUMN]
        best_before = np.maximum.accumulate(np.concatenate(([-np.inf], scores)))[:-1]
        gains = rows[scores > best_before + TOLERANCE].tolist()
        return [(round(seconds, 6), int(epoch), score) for seconds, epoch, score, _ in gains]

    @property
    def data(self) -> DataMatrix:
        """The table that the score refers to, with its missing values imputed."""
        return self.problem.data

    @property
    def scored_arcs(self) -> Ints:
        """The graph that the score refers to: `arcs`, followed by those of any hidden factors."""
        return self.problem.factors.added_to_arcs(self.arcs)

    @property
    def network_arcs(self) -> Ints:
        """The graph of the fitted network: `scored_arcs`, and those into any hidden factors."""
        return np.vstack((self.scored_arcs, self.problem.factors.arcs_from_causes))

    def structure(self) -> Structure:
        """Return the graph in the user's names, with the arcs whose direction is undetermined.

        A graph with lags is unrolled. It has those lagged copies that are parents.
        """
        problem = self.problem
        dataset = problem.dataset
        names = dataset.names
        arcs = list(map(tuple, self.arcs.tolist()))
        undirected = reversible_arcs(arcs, problem.knowledge.fixer(), problem.identities.pairs)
        copies = sorted({parent for parent, _ in arcs if dataset.variables[parent].lag})
        return Structure(
            [variable.name for variable in dataset.in_file_order] + [names[c] for c in copies],
            sorted((names[parent], names[child]) for parent, child in arcs),
            {(names[parent], names[child]) for parent, child in undirected},
        )

    @property
    def arc_header(self) -> tuple[str, ...]:
        """The columns that name an arc in a result file."""
        return arc_header(self.problem.dataset.timing.n_lags > 0)

    def arc_cells(self, arc: Arc) -> tuple[str | int, ...]:
        """Return the cells of `arc_header` for an arc of the unrolled graph."""
        return arc_cells(arc, self.problem.dataset.timing.n_lags > 0)

    def without_table(self) -> Self:
        """Return a copy without the data, which is small enough to send to the other ranks."""
        return replace(self, problem=self.problem.without_table())


@dataclass
class TaskRecord(Record):
    """The record of a run that jobs carry out on all ranks, and that can be resumed."""

    # Whether all ranks work on each stage. That is quicker, but the result depends on their number.
    shares_stages: ClassVar[bool] = True

    def needs(self, stage: type[Stage]) -> bool:
        """Return whether a stage is to run on the whole table before the task."""
        return stage.is_needed(self.problem)

    @abstractmethod
    def compile(self, compiler: Compiler, ranks: range, n_ranks: int) -> None:
        """Compile or load the kernels that `ranks` will use, in a job of `n_ranks`."""

    @abstractmethod
    def task(self, world: World) -> Task:
        """Create the task that fills in this record."""

    @abstractmethod
    def apply_request(self, options: Options, **task_options: Any) -> bool:
        """Adopt a command's budget, and return whether that gives a finished run more to do."""

"""Fill the missing cells, before a run's own task."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bncore.arrays import Floats
from bncore.graphs.dag import arc_list
from islands.console import warn
from islands.imputation.completion import Imputation, rounds_needed
from islands.imputation.imputer import Imputer
from islands.runtime.progress import Progress
from islands.runtime.task import Clock, Snapshot, Task
from islands.runtime.world import World
from islands.schema.dataset import DataMatrix
from islands.search.streams import IMPUTATION, random_stream
from islands.state import State
from islands.tasks.record import Record
from islands.units import counted


class Imputing(Task):
    name, share_of_time = "imputation", 0.5
    announcement = "Imputing the missing cells."

    def __init__(self, world: World, record: Record) -> None:
        problem, knowledge = record.problem, record.problem.search_knowledge
        self._world, self._record = world, record
        self._start = knowledge.parent_lists(knowledge.start)
        streams = partial(random_stream, problem.options.searching.seed, IMPUTATION)
        data = DataMatrix(*world.share(lambda: problem.dataset.data))
        first = world.on_root(
            lambda: record.imputation or Imputation.first(data, self._start, streams())
        )
        self._imputer = Imputer(problem.plan, data, knowledge.constraints, first, streams, world)

    def report(self) -> Sequence[float]:
        return []

    def step(self, clock: Clock) -> None:
        self._imputer.step()

    def review(self, reports: Floats) -> None:
        """Its steps end with all ranks in agreement."""

    def is_done(self) -> str:
        return "all rounds are done" if self._imputer.is_done else ""

    @property
    def _rounds(self) -> str:
        return f"{self._imputer.imputation.rounds} of {counted(self._imputer.n_rounds, 'round')}"

    def cut_short(self) -> None:
        if self._world.rank == 0:
            warn(f"the time limit left room for {self._rounds} of imputation")

    def snapshot(self) -> Snapshot:
        share = self._imputer.imputation.rounds / self._imputer.n_rounds
        return Snapshot(f"imputing, {self._rounds}", share, {})

    def gather(self) -> None:
        self._record.imputation = imputation = self._imputer.imputation
        self._record.arcs = arc_list(imputation.start_or(self._start))

    def state(self) -> State:
        return self._imputer.state()

    def restore(self, state: State, inherited: list[State]) -> None:
        """Other ranks than before begin the round again."""
        if self._record.progress.ranks == self._world.size and all(
            self._world.gather_all(bool(state))
        ):
            self._imputer.restore(state)


def reopen_imputation(record: Record, time_limit: float | None) -> None:
    """A longer limit lets rounds that were cut short go on. The search then begins again."""
    before, imputation = record.problem.options.budget.time_limit, record.imputation
    if not (before and imputation) or before >= (time_limit or np.inf):
        return
    is_unfinished = imputation.rounds < rounds_needed(record.problem.dataset.data)
    if is_unfinished and record.progress.task != Imputing.name:
        spent = min(record.progress.seconds, before * Imputing.share_of_time)
        record.progress, record.score = Progress(seconds=spent), None
        record.islands, record.improvements = [], record.improvements[:0]

"""Fill the missing cells, before a run's own task. Rank 0 does the work."""

from collections.abc import Sequence
from functools import partial

from bncore.arrays import Floats
from bncore.graphs.dag import arc_list
from islands.console import warn
from islands.runtime.task import Clock, Snapshot, Task
from islands.runtime.world import World
from islands.search.imputation import ROUNDS, Imputation, Imputer
from islands.search.streams import IMPUTATION, random_stream
from islands.state import State
from islands.tasks.record import Record


class Imputing(Task):
    name, share_of_time = "imputation", 0.5
    announcement = "Imputing the missing cells."

    def __init__(self, world: World, record: Record) -> None:
        self._record, self._imputer, self._rounds = record, None, 0
        if world.rank == 0:
            problem, knowledge = record.problem, record.problem.knowledge
            stream = partial(random_stream, problem.options.searching.seed, IMPUTATION)
            cells, start = problem.dataset.cells, knowledge.parent_lists(knowledge.start)
            first = record.imputation or Imputation.first(cells, start, stream())
            self._imputer = Imputer(problem.plan, cells, knowledge.constraints, first, stream)

    def report(self) -> Sequence[float]:
        return [self._imputer.imputation.rounds if self._imputer else 0]

    def step(self, clock: Clock) -> None:
        if self._imputer and not self._imputer.is_done:
            self._imputer.step()

    def review(self, reports: Floats) -> None:
        self._rounds = int(reports[0, 0])

    def is_done(self) -> str:
        return "all rounds are done" if self._rounds == ROUNDS else ""

    def cut_short(self) -> None:
        if self._imputer and (rounds := self._imputer.imputation.rounds) < ROUNDS:
            warn(f"the time limit left room for {rounds} of {ROUNDS} rounds of imputation")

    def snapshot(self) -> Snapshot:
        return Snapshot(f"imputing, {self._rounds} of {ROUNDS} rounds", self._rounds / ROUNDS, {})

    def gather(self) -> None:
        if self._imputer:
            self._record.imputation = imputation = self._imputer.imputation
            self._record.arcs = arc_list(imputation.parents)

    def state(self) -> State:
        return self._imputer.state() if self._imputer else {}

    def restore(self, state: State, bequests: list[State]) -> None:
        if self._imputer and state:
            self._imputer.restore(state)

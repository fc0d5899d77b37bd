"""The task that carries out one stage on the whole table, before a run's main task."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self, TypeVar

from bncore.arrays import Floats
from islands.common.console import warn
from islands.common.state import State
from islands.common.team import Team
from islands.learning.search.streams import random_stream
from islands.learning.stages.stage import Stage
from islands.running.runtime.task import Clock, Snapshot, Task
from islands.running.runtime.world import World
from islands.running.tasks.record import TaskRecord

_Answer = TypeVar("_Answer")


class StageTask(Task):
    """A stage on all ranks or, if the record does not share its stages, on rank 0 alone."""

    def __init__(
        self, world: World, record: TaskRecord, kind: type[Stage], stage: Stage | None
    ) -> None:
        self.name = kind.name
        self.share_of_time = kind.share_of_time
        self._world = world
        self._record = record
        self._kind = kind
        self._stage = stage  # None on a rank that only waits
        self._is_done = self._ask(lambda stage: stage.is_done)

    @classmethod
    def begin(cls, world: World, record: TaskRecord, kind: type[Stage]) -> Self | None:
        """Begin or continue a stage, or return None if it finds nothing to do."""
        problem = record.problem
        streams = partial(random_stream, problem.options.searching.seed)
        stage = None
        if record.shares_stages:
            stage = kind.begin(problem.shared(world), record.arcs, world, streams)
        elif world.rank == 0:
            stage = kind.begin(problem, record.arcs, Team(), streams)
        return cls(world, record, kind, stage) if world.broadcast(stage is not None) else None

    def _ask(self, action: Callable[[Stage], _Answer]) -> _Answer:
        """Act on the stage wherever it runs, and return the answer on every rank."""

        def act() -> _Answer:
            assert self._stage
            return action(self._stage)

        return act() if self._record.shares_stages else self._world.on_root(act)

    @property
    def announcement(self) -> str:
        return self._kind.announcement

    def report(self) -> Sequence[float]:
        return []

    def step(self, clock: Clock) -> None:
        self._ask(lambda stage: stage.step())
        self._is_done = self._ask(lambda stage: stage.is_done)

    def review(self, reports: Floats) -> None:
        """Do nothing, since the ranks already agree at the end of each step."""

    def is_done(self) -> str:
        return "the stage is done" if self._is_done else ""

    def cut_short(self) -> None:
        warning = self._ask(lambda stage: stage.cut_short())
        self._is_done = True
        if self._world.rank == 0:
            warn(warning)

    def snapshot(self) -> Snapshot:
        assert self._stage
        return Snapshot(*self._stage.progress(), {})

    def gather(self) -> None:
        record = self._record
        record.arcs = self._ask(lambda stage: stage.arcs)
        is_root = self._world.rank == 0
        if is_root and self._stage:
            record.problem = record.problem.with_kept(self._stage.problem.kept)
        if self._is_done:
            problem = self._kind.applied(record.problem) if is_root else record.problem
            without_table = self._world.broadcast(problem.without_table())
            record.problem = problem if is_root else without_table

    def state(self) -> State:
        return self._stage.state() if self._stage else {}

    def restore(self, state: State, inherited: list[State]) -> None:
        """Continue the round in progress if all its ranks have a state, or else repeat it."""
        can_continue = bool(state)
        if self._record.shares_stages:
            has_same_ranks = self._record.progress.ranks == self._world.size
            can_continue = has_same_ranks and all(self._world.gather_all(can_continue))
        if self._stage and can_continue:
            self._stage.restore(state)

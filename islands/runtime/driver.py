"""The one loop, which alone watches the clock and the signals, shows progress and checkpoints.

Before each step a rank posts its report and its wishes to all; after it, it takes in what the
others posted. So no rank waits for another to finish the same step, all decide from the same
facts, and nothing that steers a task is in flight when a checkpoint is taken.
"""

import time
from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from bncore.arrays import Ints
from islands.runtime.progress import FINISHED, OUT_OF_TIME, RUNNING, STOPPED, Progress
from islands.runtime.stopping import Stopper, describe_cause
from islands.runtime.task import Snapshot, Task
from islands.runtime.watchdog import Silence
from islands.runtime.world import World
from islands.state import Packed, State, deflated

_USUAL_INTERVAL_SECONDS = 60.0
_CHECKPOINTS_SHARE_OF_RUN = 0.01


class Journal(Protocol):
    """Where rank 0 keeps and tells what happens."""

    def say(self, text: str) -> None: ...

    def show(self, snapshot: Snapshot) -> None: ...

    def save(self, states: Iterable[Packed]) -> None: ...

    def rescue(self, arcs: Ints, score: float, reason: str) -> None: ...

    def saved_state(self, rank: int, only: str = "") -> State: ...

    def guess_save_seconds(self, n_ranks: int) -> float: ...


class Driver:
    """Only rank 0 has a journal."""

    def __init__(
        self,
        world: World,
        stopper: Stopper,
        journal: Journal | None,
        progress: Progress,
        time_limit: float | None,
        checkpoint_every: float | None,
    ) -> None:
        self._world, self._stopper, self._journal = world, stopper, journal
        self._progress, self._time_limit = progress, time_limit or np.inf
        self._given_interval = checkpoint_every
        self._interval = checkpoint_every or _USUAL_INTERVAL_SECONDS
        self._save_seconds = world.broadcast(
            journal.guess_save_seconds(world.size) if journal else 0
        )
        self._saved_at = self._started = time.monotonic()
        self._step_seconds = 0.0

    def _clock(self) -> float:
        return time.monotonic() - self._started

    def run_task(self, task: Task) -> None:
        """Carry a task to its end, or the run to a status other than running."""
        try:
            self._carry(task)
        except Silence as silence:
            if self._journal and (best := task.best_known()):
                self._journal.rescue(*best, reason=str(silence))
            raise

    def _carry(self, task: Task) -> None:
        progress = self._progress
        if progress.task == task.name:
            task.restore(*self._world.deal(self._inheritances(task)))
        progress.task, progress.ranks = task.name, self._world.size
        if self._journal:
            self._journal.say(task.announcement)
        self._world.broadcast(None)  # the clocks start together
        self._started = time.monotonic() - progress.seconds
        self._stopper.is_preparing = False
        reason = task.is_done()
        while not reason and progress.status == RUNNING:
            cause, is_out_of_time, is_checkpoint_due = self._step(task)
            reason = task.is_done()
            if is_out_of_time and not reason:
                reason = OUT_OF_TIME
                self._world.together(task.cut_short)
            if cause and not reason:
                progress.status, progress.reason = STOPPED, describe_cause(cause)
            if is_checkpoint_due and not (cause or reason):
                self._checkpoint(task)
        if reason and task.share_of_time == 1:
            progress.status, progress.reason = FINISHED, reason
        if progress.status == RUNNING:
            task.gather()
        else:
            self._checkpoint(task)

    def _inheritances(self, task: Task) -> Iterator[tuple[State, list[State]]]:
        """Each rank's own saved state, and what saved ranks that are now gone have left to it."""
        assert self._journal
        n_saved, n_ranks, read = self._progress.ranks, self._world.size, self._journal.saved_state
        for rank in range(n_ranks):
            gone = range(rank + n_ranks, n_saved if task.inherited_part else 0, n_ranks)
            yield read(rank) if rank < n_saved else {}, [read(g, task.inherited_part) for g in gone]

    def _step(self, task: Task) -> tuple[int, bool, bool]:
        """A wish takes effect after the coming step, so it is made a step early."""
        started = self._clock()
        wishes = (
            self._stopper.cause(3 * self._step_seconds + 2 * self._save_seconds),
            started + 1.5 * self._step_seconds >= task.share_of_time * self._time_limit,
            time.monotonic() >= self._saved_at + self._interval,
        )
        await_reports = self._world.start_gather(np.array([*wishes, *task.report()], np.float64))
        task.step(self._clock)
        causes, out_of_time, due, *reports = await_reports().T
        self._world.nudge()
        self._progress.seconds = self._clock()
        self._step_seconds = self._progress.seconds - started
        task.review(np.transpose(reports))
        if self._journal:
            self._journal.show(task.snapshot())
        return int(causes.max()), out_of_time[0], due[0]  # rank 0's clock counts

    def _checkpoint(self, task: Task) -> None:
        started = time.monotonic()
        task.gather()
        states = self._world.collect(deflated(task.state()))

        def write() -> None:
            try:
                if self._journal:
                    self._journal.save(states)
            finally:
                for _ in states:  # after a failure too, since the other ranks are sending
                    pass

        self._world.together(write)
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - started
        affordable = self._save_seconds / _CHECKPOINTS_SHARE_OF_RUN
        self._interval = self._given_interval or max(_USUAL_INTERVAL_SECONDS, affordable)

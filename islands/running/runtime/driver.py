"""The main loop, which runs a task and alone handles time limits, signals and checkpoints.

Before each step, every rank starts to send all the others its report and its requests: to stop the
job, to end the task at the time limit, or to write a checkpoint. After the step, it receives what
the others sent. No rank therefore waits for another to finish the same step, all ranks decide from
the same information, and no message that affects the task is in transit at a checkpoint.
"""

import time
from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from bncore.arrays import Ints
from islands.common.state import Packed, State, deflated
from islands.running.runtime.progress import FINISHED, OUT_OF_TIME, RUNNING, STOPPED, Progress
from islands.running.runtime.stopping import Stopper, describe_cause
from islands.running.runtime.task import Snapshot, Task
from islands.running.runtime.watchdog import Silence
from islands.running.runtime.world import World

# By default, checkpoints are this far apart, or further if they would take too much of the time.
_DEFAULT_INTERVAL_SECONDS = 60.0
_MAX_CHECKPOINT_TIME_SHARE = 0.01


class Journal(Protocol):
    """The interface through which rank 0 prints progress, and writes and reads checkpoints."""

    def say(self, text: str) -> None:
        """Print a message for the user."""

    def show(self, snapshot: Snapshot) -> None:
        """Display the progress of the current task."""

    def save(self, states: Iterable[Packed]) -> None:
        """Write a checkpoint. `states` yields the state of each rank, in rank order."""

    def rescue(self, arcs: Ints, score: float, reason: str) -> None:
        """Save the best known graph when unresponsive ranks make a checkpoint impossible."""

    def saved_state(self, rank: int, only: str = "") -> State:
        """Read a rank's state from the last checkpoint, or only the part named by `only`."""

    def guess_save_seconds(self, n_ranks: int) -> float:
        """Estimate how long a checkpoint takes, before one has been timed."""


class Driver:
    """Runs tasks step by step on all ranks, and decides when to checkpoint and when to stop.

    Every rank has a driver, but `journal` is None except on rank 0. `time_limit` is in seconds
    across all jobs of the run, and `checkpoint_every` is in seconds too.
    """

    def __init__(
        self,
        world: World,
        stopper: Stopper,
        journal: Journal | None,
        progress: Progress,
        time_limit: float | None,
        checkpoint_every: float | None,
    ) -> None:
        self._world = world
        self._stopper = stopper
        self._journal = journal
        self._progress = progress
        self._time_limit = time_limit or np.inf
        self._given_interval = checkpoint_every
        self._interval = checkpoint_every or _DEFAULT_INTERVAL_SECONDS
        self._save_seconds = world.broadcast(
            journal.guess_save_seconds(world.size) if journal else 0
        )
        self._saved_at = self._started = time.monotonic()
        self._step_seconds = 0.0

    def _clock(self) -> float:
        """Return the seconds that the run's tasks have taken, including those in earlier jobs."""
        return time.monotonic() - self._started

    def run_task(self, task: Task) -> None:
        """Run a task until it is done, its time runs out or the job has to stop.

        The outcome is recorded in the `Progress`. Its status is still `RUNNING` afterwards only if
        another task is to follow.
        """
        try:
            self._run_steps(task)
        except Silence as silence:
            if self._journal and (best := task.best_known()):
                self._journal.rescue(*best, reason=str(silence))
            raise

    def _run_steps(self, task: Task) -> None:
        progress = self._progress
        if progress.task == task.name:
            task.restore(*self._world.deal(self._saved_states(task)))
        progress.task = task.name
        progress.ranks = self._world.size
        if self._journal:
            self._journal.say(task.announcement)
        self._world.broadcast(None)  # Synchronise the ranks before their clocks start.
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
                progress.status = STOPPED
                progress.reason = describe_cause(cause)
            if is_checkpoint_due and not (cause or reason):
                self._checkpoint(task)
        if reason and task.share_of_time == 1:
            progress.status = FINISHED
            progress.reason = reason
        if progress.status == RUNNING:
            task.gather()
        else:
            self._checkpoint(task)

    def _saved_states(self, task: Task) -> Iterator[tuple[State, list[State]]]:
        """Yield, for each rank, its own saved state and the states that it inherits.

        A rank that the previous job did not have gets an empty state. If the previous job had more
        ranks, the `inherited_part` of each departed rank goes to the remaining ranks in turn.
        """
        assert self._journal
        read = self._journal.saved_state
        n_saved = self._progress.ranks
        n_ranks = self._world.size
        for rank in range(n_ranks):
            own = read(rank) if rank < n_saved else {}
            departed = range(rank + n_ranks, n_saved, n_ranks) if task.inherited_part else ()
            yield own, [read(other, task.inherited_part) for other in departed]

    def _step(self, task: Task) -> tuple[int, bool, bool]:
        """Take one step of the task, and exchange reports and requests with the other ranks.

        Returns the cause for stopping the job (0 if there is none), whether the task's time has run
        out, and whether a checkpoint is due. A request takes effect only after the coming step, so
        the deadlines are anticipated by the time that the last step and the last checkpoint took.
        """
        started = self._clock()
        seconds_to_stop = 3 * self._step_seconds + 2 * self._save_seconds
        spent = self._progress.preparation_seconds + started
        requests = (
            self._stopper.cause(seconds_to_stop),
            spent + 1.5 * self._step_seconds >= task.share_of_time * self._time_limit,
            time.monotonic() >= self._saved_at + self._interval,
        )
        await_reports = self._world.start_gather(np.array([*requests, *task.report()], np.float64))
        task.step(self._clock)
        causes, out_of_time, due, *reports = await_reports().T
        self._world.nudge()
        self._progress.seconds = self._clock()
        self._step_seconds = self._progress.seconds - started
        task.review(np.transpose(reports))
        if self._journal:
            self._journal.show(task.snapshot())
        # Any rank can stop the job, but rank 0's clock decides the time limit and checkpoints.
        return int(causes.max()), out_of_time[0], due[0]

    def _checkpoint(self, task: Task) -> None:
        """Have rank 0 save every rank's state, and set the time of the next checkpoint."""
        started = time.monotonic()
        task.gather()
        states = self._world.collect(deflated(task.state()))

        def write() -> None:
            try:
                if self._journal:
                    self._journal.save(states)
            finally:
                # The other ranks are waiting to send, so receive their states even after a failure.
                for _ in states:
                    pass

        self._world.together(write)
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - started
        shortest_affordable = self._save_seconds / _MAX_CHECKPOINT_TIME_SHARE
        default_interval = max(_DEFAULT_INTERVAL_SECONDS, shortest_affordable)
        self._interval = self._given_interval or default_interval

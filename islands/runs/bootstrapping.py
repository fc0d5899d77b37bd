"""The bootstrap's main loop: in each round, every rank learns from one resample of the rows.

A replicate depends on the seed and its own number alone, so neither the ranks nor a break can
change the result.
"""

import time
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from islands.errors import InputError, StoppedEarly
from islands.graphs.consensus import add_votes, consensus, strengths, votes_of
from islands.options import Options
from islands.runs.job import Job
from islands.runs.pacing import CheckpointTimer, guess_checkpoint_seconds
from islands.runs.problem import Problem, score_arcs
from islands.runs.record import FINISHED, RUNNING, STOPPED, Replicates
from islands.runtime.stopping import WALLTIME, describe_cause
from islands.search.replicate import learn_replicate
from islands.units import counted, format_duration

if TYPE_CHECKING:
    from islands.runs.steward import Steward


class _Return(NamedTuple):
    replicate: int
    votes: list[tuple[int, int, int]] | None  # None if the rank had no replicate, or gave it up
    stop_cause: int


def _tally(steward: "Steward") -> Replicates:
    assert steward.record.replicates
    return steward.record.replicates


def _table(problem: Problem) -> list[np.ndarray]:
    return [problem.dataset.codes, problem.dataset.arity]


class Bootstrap:
    def __init__(self, job: Job, options: Options, seconds: float) -> None:
        self.job, self.options = job, options
        self.codes, self.arity = job.world.share(lambda: _table(job.root.record.problem))
        self.knowledge = job.on_root(lambda steward: steward.record.problem.knowledge)
        cost = job.on_root(lambda steward: guess_checkpoint_seconds(steward.record, 1))
        self._timer = CheckpointTimer(options.checkpoint_every, cost)
        self._started, self._stop_cause, self._n_done_here = time.monotonic() - seconds, 0, 0

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def _is_out_of_time(self) -> bool:
        return self._seconds >= (self.options.time_limit or np.inf)

    def run(self) -> None:
        job, status = self.job, RUNNING
        while status == RUNNING:
            pending = job.on_root(self._pending)[job.world.rank :]
            own = self._learn(pending[0]) if pending else _Return(-1, None, 0)
            status = job.on_root(partial(self._take_round, list(job.world.collect(own))))

    def _pending(self, steward: "Steward") -> list[int]:
        tally = _tally(steward)
        return np.setdiff1d(np.arange(tally.wanted), tally.done)[: self.job.world.size].tolist()

    def _learn(self, replicate: int) -> _Return:
        try:
            arcs = learn_replicate(
                replicate, self.codes, self.arity, self.knowledge, self.options, self._check
            )
        except StoppedEarly:
            return _Return(replicate, None, self._stop_cause)
        return _Return(replicate, votes_of(arcs, self.knowledge.fixer()), 0)

    def _check(self) -> None:
        if steward := self.job.steward:
            n_done, wanted = len(_tally(steward).done), _tally(steward).wanted
            text = f"{format_duration(self._seconds)}, {n_done:,} of {counted(wanted, 'replicate')}"
            steward.display.update(text, n_done / wanted)
            steward.publish([], seconds=self._seconds, replicates=n_done)
        self._stop_cause = self.job.stopper.cause(1 + 2 * self._timer.cost)
        if self._stop_cause or self._is_out_of_time:
            raise StoppedEarly

    def _take_round(self, returns: list[_Return], steward: "Steward") -> str:
        tally, progress = _tally(steward), steward.record.progress
        ballots = {found.replicate: found.votes for found in returns if found.votes is not None}
        tally.votes = add_votes(tally.votes.tolist(), *ballots.values())
        tally.done = np.union1d(tally.done, np.array(list(ballots), np.int64))
        self._n_done_here += len(ballots)
        progress.seconds, progress.ranks = self._seconds, len(returns)
        cause = max(found.stop_cause for found in returns)
        # Exit status 75 would have a scheduler try the same again for ever.
        if cause == WALLTIME and not self._n_done_here:
            raise InputError("--walltime is too short for one replicate")
        if self._is_out_of_time and not len(tally.done):
            raise InputError("--time-limit is too short for one replicate")
        if len(tally.done) == tally.wanted:
            progress.status, progress.reason = FINISHED, "all replicates are done"
        elif self._is_out_of_time:
            progress.status, progress.reason = FINISHED, "the time limit is reached"
        elif cause:
            progress.status, progress.reason = STOPPED, describe_cause(cause)
        if progress.status != RUNNING or self._timer.is_due:
            with self._timer.timing():
                self._save(steward)
        return progress.status

    def _save(self, steward: "Steward") -> None:
        record, tally = steward.record, _tally(steward)
        record.arcs = consensus(strengths(tally.votes, len(tally.done)), self.knowledge)
        record.score = score_arcs(record.codes, self.arity, record.arcs, self.options)
        steward.save([])

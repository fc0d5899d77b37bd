"""The bootstrap: in each round, every rank learns a network from one resample of the rows.

A replicate depends on the seed and its own number alone, so neither the ranks nor a break can
change the result.
"""

import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bncore.arrays import Ints
from bncore.graph import arc_list
from islands.errors import StoppedEarly
from islands.networks.consensus import add_votes, consensus, strengths, votes_of
from islands.options import Options
from islands.runs.job import Job
from islands.runs.pacing import CheckpointTimer
from islands.runs.problem import Problem, score_arcs
from islands.runs.record import FINISHED, RUNNING, STOPPED, Replicates
from islands.runs.stopping import describe_cause
from islands.search.completion import ROUNDS, first_draw, next_round, quick_search
from islands.search.streams import REPLICATE, random_stream
from islands.tables.dataset import MISSING
from islands.units import format_duration

if TYPE_CHECKING:
    from islands.runs.steward import Steward

Ballot = list[tuple[int, int, int]]


def _tally(steward: "Steward") -> Replicates:
    assert steward.record.replicates
    return steward.record.replicates


def _table(problem: Problem) -> list[np.ndarray]:
    return [problem.dataset.codes, problem.dataset.arity]


class Bootstrap:
    def __init__(self, job: Job, options: Options) -> None:
        self.job, self.options = job, options
        self.codes, self.arity = job.world.share(lambda: _table(job.root.record.problem))
        self.knowledge = job.on_root(lambda steward: steward.record.problem.knowledge)
        self._timer = CheckpointTimer(options.checkpoint_every, 1.0)
        self._stop_cause = 0

    def _check(self) -> None:
        self._stop_cause = self.job.stopper.cause(1 + 2 * self._timer.cost)
        if self._stop_cause:
            raise StoppedEarly

    def _learn(self, replicate: int) -> Ints:
        rng, n_rows = random_stream(self.options.seed, REPLICATE, replicate), self.codes.shape[1]
        codes, start = (
            self.codes.take(np.sort(rng.integers(n_rows, size=n_rows)), axis=1),
            self.knowledge.parent_lists(self.knowledge.start),
        )
        if (codes == MISSING).any():  # imputed anew, so that strengths show that doubt too
            stage = first_draw(codes, start, rng)
            while stage.rounds < ROUNDS:
                stage = next_round(
                    stage,
                    codes,
                    self.arity,
                    self.knowledge.constraints,
                    self.options,
                    rng,
                    self._check,
                )
            codes, start = stage.fill(codes), stage.parents
        algorithms = self.options.algorithms
        options = replace(
            self.options, algorithms=(algorithms[replicate % len(algorithms)],), time_limit=None
        )
        return arc_list(
            quick_search(
                codes, self.arity, self.knowledge.constraints, start, options, rng, self._check
            )
        )

    def _vote(self, replicate: int | None) -> Ballot | None:
        try:
            return (
                None
                if replicate is None
                else votes_of(self._learn(replicate), self.knowledge.fixer())
            )
        except StoppedEarly:
            return None

    def run(self) -> None:
        job = self.job
        started = time.monotonic() - job.on_root(lambda steward: steward.record.progress.seconds)
        status = RUNNING
        while status == RUNNING:
            pending = job.on_root(self._pending)
            replicate = pending[job.world.rank] if job.world.rank < len(pending) else None
            results = list(job.world.collect((replicate, self._vote(replicate), self._stop_cause)))
            seconds = time.monotonic() - started
            status = job.on_root(partial(self._take_round, results, seconds))

    def _pending(self, steward: "Steward") -> list[int]:
        tally = _tally(steward)
        return np.setdiff1d(np.arange(tally.wanted), tally.done)[: self.job.world.size].tolist()

    def _take_round(
        self,
        results: list[tuple[int | None, Ballot | None, int]],
        seconds: float,
        steward: "Steward",
    ) -> str:
        tally, progress = _tally(steward), steward.record.progress
        ballots = {replicate: ballot for replicate, ballot, _ in results if ballot is not None}
        tally.votes = add_votes(tally.votes.tolist(), *ballots.values())
        tally.done = np.union1d(tally.done, np.array(list(ballots), np.int64))
        progress.seconds, progress.ranks = seconds, len(results)
        if len(tally.done) == tally.wanted:
            progress.status, progress.reason = FINISHED, "all replicates are done"
        elif seconds >= (self.options.time_limit or np.inf):
            progress.status, progress.reason = FINISHED, "the time limit is reached"
        elif cause := max(cause for _, _, cause in results):
            progress.status, progress.reason = STOPPED, describe_cause(cause)
        done = f"{len(tally.done):,} of {tally.wanted:,} replicates"
        steward.display.update(
            f"{format_duration(seconds)}, {done}", len(tally.done) / tally.wanted
        )
        steward.publish([], seconds=seconds, replicates=len(tally.done))
        if progress.status != RUNNING or self._timer.is_due:
            with self._timer.timing():
                self._save(steward)
        return progress.status

    def _save(self, steward: "Steward") -> None:
        record, tally = steward.record, _tally(steward)
        record.arcs = consensus(strengths(tally.votes, len(tally.done)), self.knowledge)
        record.score = score_arcs(record.codes, self.arity, record.arcs, self.options)
        steward.save([])

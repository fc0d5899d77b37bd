"""The main loop: epochs on every island, with migration, checkpoints and the decision to stop.

Before each epoch, a rank posts a report to all and its elites to the next rank; after it, it takes
in what the others posted. All ranks decide from the same reports, so they act together, and
nothing that steers the search is in flight when a checkpoint is taken.
"""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.graphs.dag import arc_list
from bncore.scores.interface import TOLERANCE
from islands.options import Options
from islands.runs.job import Job
from islands.runs.pacing import CheckpointTimer, guess_checkpoint_seconds, has_stalled, note_score
from islands.runs.record import FINISHED, RUNNING, STOPPED, IslandStatus, Progress
from islands.runs.settling import settle_island
from islands.runtime.stopping import describe_cause
from islands.runtime.world import Exchange
from islands.units import format_duration


class _Report(NamedTuple):
    score: float
    descents: float
    migrants: float
    useful_migrants: float
    stop_cause: float
    is_out_of_time: float  # rank 0's clock decides this and the next
    is_checkpoint_due: float


class Search:
    def __init__(self, job: Job, options: Options, progress: Progress) -> None:
        self.job, self.options = job, options
        self.progress = replace(progress, ranks=job.world.size)
        self.island, orphans = settle_island(job, options, progress.epoch)
        cost = job.on_root(lambda steward: guess_checkpoint_seconds(steward.record, job.world.size))
        self._timer = CheckpointTimer(options.checkpoint_every, cost)
        self._improvements: list[tuple[float, int, float, int]] = []  # since the last checkpoint
        self._noted_score = self.island.score
        self.island.receive(orphans)
        self._epoch_seconds = 0.0
        self._shown_score, self._improved_at = -np.inf, progress.seconds
        if job.steward and (history := job.steward.record.history):
            self._improved_at, _, self._shown_score = history[-1]
        job.world.broadcast(None)  # the clocks start together
        self._started = time.monotonic() - progress.seconds

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def run(self) -> None:
        progress = self.progress
        self._note_improvement()
        if progress.epoch >= (self.options.epoch_budget or np.inf):
            self._end(FINISHED, "the epoch budget is spent")
            self._checkpoint()
        while progress.status == RUNNING:
            reports = self._run_epoch()
            self._decide(reports)
            self._show(reports)
            if progress.status != RUNNING or reports[0].is_checkpoint_due:
                self._checkpoint()

    def _report(self) -> _Report:
        """A wish to stop takes effect after the coming epoch, so it is made an epoch early."""
        tally, limit = self.island.tally, self.options.time_limit or np.inf
        return _Report(
            self.island.score,
            tally.descents,
            tally.migrants,
            tally.useful_migrants,
            self.job.stopper.cause(3 * self._epoch_seconds + 2 * self._timer.cost),
            self._seconds + 1.5 * self._epoch_seconds >= limit,
            self._timer.is_due,
        )

    def _run_epoch(self) -> list[_Report]:
        started, island, world = self._seconds, self.island, self.job.world
        migrates = self.options.migrants > 0 and world.size > 1
        elites = island.elites(self.options.migrants) if migrates else None
        exchange = world.start_exchange(np.array(self._report(), np.float64), elites)
        self.progress.epoch += 1
        island.run_epoch(lambda: self._after_step(exchange))
        reports, migrants = exchange.finish()
        island.receive(migrants or [])
        self._note_improvement()
        self.progress.seconds = self._seconds
        self._epoch_seconds = self.progress.seconds - started
        return [_Report(*report) for report in reports.tolist()]

    def _after_step(self, exchange: Exchange) -> None:
        exchange.nudge()
        self._note_improvement()

    def _note_improvement(self) -> None:
        if (score := self.island.score) > self._noted_score:
            self._noted_score = score
            row = (self._seconds, self.progress.epoch, score, self.job.world.rank)
            self._improvements.append(row)

    def _end(self, status: str, reason: str) -> None:
        self.progress.status, self.progress.reason = status, reason

    def _decide(self, reports: list[_Report]) -> None:
        progress, options = self.progress, self.options
        descents = max(report.descents for report in reports)
        note_score(progress, max(report.score for report in reports), descents)
        if progress.epoch == options.epoch_budget:
            self._end(FINISHED, "the epoch budget is spent")
        elif reports[0].is_out_of_time:
            self._end(FINISHED, "the time limit is reached")
        elif not (options.epoch_budget or options.time_limit) and has_stalled(progress, descents):
            self._end(FINISHED, "the score has stopped improving")
        elif cause := max(report.stop_cause for report in reports):
            self._end(STOPPED, describe_cause(int(cause)))

    def _statuses(self, reports: list[_Report]) -> list[IslandStatus]:
        algorithms = self.options.algorithms
        return [
            IslandStatus(
                algorithms[rank % len(algorithms)],
                report.score if report.score > -np.inf else None,
                int(report.migrants),
                int(report.useful_migrants),
            )
            for rank, report in enumerate(reports)
        ]

    def _show(self, reports: list[_Report]) -> None:
        steward, progress, options = self.job.steward, self.progress, self.options
        if not steward:
            return
        reports = [self._report(), *reports[1:]]
        if (score := max(report.score for report in reports)) > self._shown_score + TOLERANCE:
            self._shown_score, self._improved_at = score, progress.seconds
        budgets = ((progress.epoch, options.epoch_budget), (progress.seconds, options.time_limit))
        steward.display.update(
            f"{format_duration(progress.seconds)}, epoch {progress.epoch:,}, score {score:.2f}",
            max((spent / budget for spent, budget in budgets if budget), default=None),
        )
        steward.publish(
            self._statuses(reports),
            score=score,
            epochs=progress.epoch,
            seconds=progress.seconds,
            improved_at=self._improved_at,
        )

    def _checkpoint(self) -> None:
        with self._timer.timing():
            self._update_record()
            self.job.save(self.island.state())

    def _update_record(self) -> None:
        own = (self._report(), arc_list(self.island.best.parents), self._improvements)
        gathered = list(self.job.world.collect(own))
        self._improvements = []
        if self.job.steward:
            record = self.job.steward.record
            reports, graphs, improvements = zip(*gathered, strict=True)
            leader = int(np.argmax([report.score for report in reports]))
            record.arcs, record.score = graphs[leader], reports[leader].score
            record.progress, record.islands = replace(self.progress), self._statuses(list(reports))
            rows = np.reshape([row for rows in improvements for row in rows], (-1, 4))
            record.improvements = np.concatenate((record.improvements, rows))

"""The part of a job that only rank 0 does: saving the run and reporting to the user."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bncore.arrays import Ints
from islands.common.console import activity_notices, warn
from islands.common.errors import InputError
from islands.common.files import write_json
from islands.common.state import Packed, State
from islands.common.units import counted, format_duration
from islands.data.schema.description import short_form, warnings_of
from islands.running.checkpoints.folder import RunFolder
from islands.running.open_run import open_record
from islands.running.request import Request
from islands.running.results.outputs import (
    closing_lines,
    factors_line,
    write_columns,
    write_findings,
    write_outputs,
)
from islands.running.runtime.display import Display
from islands.running.runtime.memory import OtherRanks
from islands.running.runtime.progress import FINISHED, STOPPED
from islands.running.runtime.retry_limit import RetryLimit
from islands.running.runtime.task import Snapshot
from islands.running.tasks.record import TaskRecord

_STATE_BYTES_PER_NODE = 5000  # of one island in a checkpoint
_SLOW_DISK_BYTES_PER_SECOND = 1e8
_STATUS_INTERVAL_SECONDS = 2.0


class RunJournal:
    """The driver's `Journal` for a run. It holds the record, the folder and the display."""

    record: TaskRecord  # set by `open`

    def __init__(self, request: Request, retry_limit: RetryLimit | None) -> None:
        self.request = request
        self._retry_limit = retry_limit
        self.folder = RunFolder(request.out) if request.out else None
        self.quiet = bool(request.given.get("quiet"))
        self.display = Display(self.quiet)
        self._next_status = 0.0

    def open(self, other_ranks: OtherRanks) -> TaskRecord:
        """Begin or continue the requested run, tell the user which, and return its record."""
        with activity_notices("reading", self.quiet):
            record = open_record(self.request, self.folder, other_ranks)
        self.record = record
        progress = record.progress
        if progress.status == FINISHED:
            self.display.say(f"The run in {self.request.out} is already finished.")
            self._write_outputs()  # the last job may have died before it wrote them
        elif self.folder and self.folder.has_checkpoint:
            self.display.say(
                f"Resuming {self.folder.path} from its checkpoint: "
                f"{counted(record.work_done, record.work_unit)}, "
                f"{format_duration(progress.seconds)} of search."
            )
        else:
            self._describe_table()
        return record

    def _describe_table(self) -> None:
        dataset = self.record.problem.dataset
        missing = self.record.problem.options.reading.missing
        self.display.say("\n".join(short_form(dataset, missing)))
        # The description includes the warnings, but a quiet job does not print it.
        if self.request.warn or self.quiet:
            give_warning = self.request.warn or warn
            for line in warnings_of(dataset, missing):
                give_warning(line)
        if self.folder:
            write_columns(self.folder.path, self.record)

    def _write_outputs(self) -> None:
        if self.folder:
            write_outputs(self.folder.path, self.record)

    def save(self, states: Iterable[Packed]) -> None:
        """Write a checkpoint with these states of the ranks, and then the result files."""
        if self.folder:
            with activity_notices("saving", self.quiet):
                self.folder.save(self.record, states)
            if self._retry_limit:
                self._retry_limit.forget()
            self._write_outputs()

    def describe_arcs(self) -> None:
        """Write the files that take passes over the table, if the run has finished."""
        if self.folder and self.record.progress.status == FINISHED:
            with activity_notices("describing the arcs", self.quiet):
                write_findings(self.folder.path, self.record)

    def rescue(self, arcs: Ints, score: float, reason: str) -> None:
        """Save rank 0's best graph when the other ranks cannot be reached.

        It is added to the last checkpoint, whose islands are kept so that resuming is exact.
        """
        self.display.close()
        if not self.folder:
            return
        try:
            record = self.folder.load() if self.folder.has_checkpoint else None
            if record is None or record.progress.task != self.record.progress.task:
                # No island has been saved, so those of the next job will start from this graph.
                record = replace(self.record, progress=replace(self.record.progress, ranks=0))
            progress = record.progress
            if record.score is None or score > record.score:
                record.arcs = arcs
                record.score = score
                found = (progress.seconds, progress.epoch, score, 0)
                record.improvements = np.vstack((record.improvements, found))
            progress.status = STOPPED
            progress.reason = reason
            self.folder.amend(record)
            write_outputs(self.folder.path, record)
        except InputError as error:
            warn(f"the best graph could not be saved: {error}")

    def saved_state(self, rank: int, only: str = "") -> State:
        """Return a rank's state from the checkpoint, or just its part `only`."""
        assert self.folder
        return self.folder.island(rank, only)

    def guess_save_seconds(self, n_ranks: int) -> float:
        """Return a generous estimate of a checkpoint's duration, for use until one is timed."""
        dataset = self.record.problem.dataset
        island_bytes = _STATE_BYTES_PER_NODE * len(dataset.variables)
        n_bytes = dataset.codes.size + dataset.values.nbytes + island_bytes * n_ranks
        return n_bytes / _SLOW_DISK_BYTES_PER_SECOND

    def say(self, text: str) -> None:
        """Print a line, unless the job is quiet."""
        self.display.say(text)

    def show(self, snapshot: Snapshot) -> None:
        """Update the progress display and, every few seconds, `status.json`."""
        self.display.update(snapshot.text, snapshot.share_done)
        if self.folder and time.monotonic() >= self._next_status:
            self._next_status = time.monotonic() + _STATUS_INTERVAL_SECONDS
            with suppress(InputError):  # the run can go on without this file
                facts = snapshot.facts | {"seconds": self.record.progress.seconds}
                write_json(self.folder.status_file, facts, durable=False)

    def conclude(self) -> None:
        """Print how the job ended and what it found."""
        problem = self.record.problem
        is_unasked = problem.factors.number and not problem.wanted_factors.is_fixed
        if is_unasked and (self.request.warn or self.quiet):
            (self.request.warn or warn)(factors_line(self.record))
        for line in closing_lines(self.record, self.request.out):
            self.display.say(line)
        if self.request.verdict:
            self.display.say(self.request.verdict(self.record))

    def close(self) -> None:
        """Close the display and unlock the folder."""
        self.display.close()
        if self.folder:
            self.folder.release()

"""Rank 0's part in a job: it keeps the record, writes the folder and talks to the user."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bncore.arrays import Ints
from islands.console import activity_notices, warn
from islands.errors import InputError
from islands.files import write_json, write_text
from islands.runs.folder import RunFolder
from islands.runs.open_run import open_record
from islands.runs.outputs import closing_lines, write_outputs
from islands.runs.request import Request
from islands.runtime.display import Display
from islands.runtime.memory import OtherRanks
from islands.runtime.progress import FINISHED, STOPPED
from islands.runtime.retry_limit import RetryLimit
from islands.runtime.task import Snapshot
from islands.schema.description import long_form, short_form, warnings_of
from islands.state import Packed, State
from islands.tasks.record import Record
from islands.units import counted, format_duration

_BYTES_PER_NODE, _SLOW_DISK_BYTES_PER_SECOND = 5000, 1e8
_STATUS_SECONDS = 2.0


class RunJournal:
    record: Record

    def __init__(self, request: Request, retry_limit: RetryLimit | None) -> None:
        self.request, self._retry_limit = request, retry_limit
        self.folder = RunFolder(request.out) if request.out else None
        self.quiet = bool(request.given.get("quiet"))
        self.display = Display(self.quiet)
        self._next_status = 0.0

    def open(self, other_ranks: OtherRanks) -> Record:
        with activity_notices("reading", self.quiet):
            self.record = record = open_record(self.request, self.folder, other_ranks)
        problem, progress = record.problem, record.progress
        if progress.status == FINISHED:
            self.display.say(f"The run in {self.request.out} is already finished.")
            self._write_outputs()  # the last job may have died before it wrote them
        elif self.folder and self.folder.has_checkpoint:
            self.display.say(
                f"Resuming {self.folder.path} from its checkpoint: {counted(*record.work_done)}, "
                f"{format_duration(progress.seconds)} of search."
            )
        else:
            self.display.say(
                "\n".join(short_form(problem.dataset, problem.options.reading.missing))
            )
            if tell := self.request.warn or (warn if self.quiet else None):
                for line in warnings_of(problem.dataset, problem.options.reading.missing):
                    tell(line)
            if self.folder:
                lines = long_form(problem.dataset, problem.options.reading.missing)
                write_text(self.folder.path / "columns.txt", "\n".join(lines) + "\n")
        return record

    def _write_outputs(self) -> None:
        if self.folder:
            write_outputs(self.folder.path, self.record)

    def save(self, states: Iterable[Packed]) -> None:
        if self.folder:
            self.folder.save(self.record, states)
            if self._retry_limit:
                self._retry_limit.forget()
            self._write_outputs()

    def rescue(self, arcs: Ints, score: float, reason: str) -> None:
        """Add a graph to the last checkpoint, whose islands stay so that a resume is exact."""
        self.display.close()
        if not self.folder:
            return
        try:
            record = self.folder.load() if self.folder.has_checkpoint else None
            if record is None or record.progress.task != self.record.progress.task:
                # No island has been saved, so the next job's will start from this graph.
                record = replace(self.record, progress=replace(self.record.progress, ranks=0))
            progress = record.progress
            if record.score is None or score > record.score:
                record.arcs, record.score = arcs, score
                found = (progress.seconds, progress.epoch, score, 0)
                record.improvements = np.vstack((record.improvements, found))
            progress.status, progress.reason = STOPPED, reason
            self.folder.amend(record)
            write_outputs(self.folder.path, record)
        except InputError as error:
            warn(f"the best graph could not be saved: {error}")

    def saved_state(self, rank: int, only: str = "") -> State:
        assert self.folder
        return self.folder.island(rank, only)

    def guess_save_seconds(self, n_ranks: int) -> float:
        """A cautious guess, for use until a checkpoint has been timed."""
        codes, values, *_ = self.record.problem.dataset.data
        n_bytes = codes.size + values.nbytes + _BYTES_PER_NODE * len(codes) * n_ranks
        return n_bytes / _SLOW_DISK_BYTES_PER_SECOND

    def say(self, text: str) -> None:
        self.display.say(text)

    def show(self, snapshot: Snapshot) -> None:
        self.display.update(snapshot.text, snapshot.share_done)
        if self.folder and time.monotonic() >= self._next_status:
            self._next_status = time.monotonic() + _STATUS_SECONDS
            with suppress(InputError):  # the run does not depend on it
                facts = snapshot.facts | {"seconds": self.record.progress.seconds}
                write_json(self.folder.status_file, facts, durable=False)

    def conclude(self) -> None:
        for line in closing_lines(self.record, self.request.out):
            self.display.say(line)
        if self.request.verdict:
            self.display.say(self.request.verdict(self.record))

    def close(self) -> None:
        self.display.close()
        if self.folder:
            self.folder.release()

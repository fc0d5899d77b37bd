"""Rank 0's part in a job: it keeps the record, writes the folder and talks to the user."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from islands.console import heartbeat
from islands.data.description import long_form, short_form
from islands.errors import InputError
from islands.files import write_json, write_text
from islands.optimisers.optimiser import State
from islands.runs.folder import RunFolder
from islands.runs.opening import open_record
from islands.runs.outputs import closing_lines, write_outputs
from islands.runs.record import FINISHED, IslandStatus, Record
from islands.runs.request import Request
from islands.runtime.display import Display
from islands.units import counted, format_duration

_STATUS_SECONDS = 2.0


class Steward:
    record: Record

    def __init__(self, request: Request) -> None:
        self.request = request
        self.folder = RunFolder(request.out) if request.out else None
        self.quiet = bool(request.given.get("quiet"))
        self.display = Display(self.quiet)
        self._next_status = 0.0

    def open(self) -> None:
        with heartbeat("reading", self.quiet):
            self.record = record = open_record(self.request, self.folder)
        problem, progress = record.problem, record.progress
        if progress.status == FINISHED:
            self.display.say(f"The run in {self.request.out} is already finished.")
            self._write_outputs()  # the last job may have died before it wrote them
        elif self.folder and self.folder.has_checkpoint:
            done = f"epoch {progress.epoch:,}"
            if record.replicates:
                done = counted(len(record.replicates.done), "replicate")
            self.display.say(
                f"Resuming {self.folder.path} from its checkpoint: {done}, "
                f"{format_duration(progress.seconds)} of search."
            )
        else:
            self.display.say("\n".join(short_form(problem.dataset, problem.options.missing)))
            if self.folder:
                lines = long_form(problem.dataset, problem.options.missing)
                write_text(self.folder.path / "columns.txt", "\n".join(lines) + "\n")

    def _write_outputs(self) -> None:
        if self.folder:
            write_outputs(self.folder.path, self.record)

    def save(self, islands: Iterable[State]) -> None:
        if self.folder:
            self.folder.save(self.record, islands)
            self._write_outputs()

    def publish(self, islands: list[IslandStatus], **facts: Any) -> None:
        """Tell `islands status` how the job is doing. The search does not depend on it."""
        if self.folder and time.monotonic() >= self._next_status:
            self._next_status = time.monotonic() + _STATUS_SECONDS
            with suppress(InputError):
                status = facts | {"islands": list(map(asdict, islands))}
                write_json(self.folder.status_file, status, durable=False)

    def conclude(self) -> None:
        for line in closing_lines(self.record, self.request.out):
            self.display.say(line)

    def close(self) -> None:
        self.display.close()
        if self.folder:
            self.folder.release()

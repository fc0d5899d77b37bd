"""A request for a job, from the command line or from Python."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from islands.running.tasks.record import TaskRecord


@dataclass
class Request:
    """What the user has asked a job to do."""

    record_type: type[TaskRecord]  # which determines the task
    table: Any  # a file's name or a data frame, or None for the table in the checkpoint
    out: Path | None  # the run's folder, if it has one
    given: dict[str, Any]  # the options that the user set, after parsing
    task_options: dict[str, Any] = field(default_factory=dict)  # those that only this task has
    resume: bool = False  # whether options that were not given are the saved ones, or the defaults
    # A finished run in the folder is overwritten if its table had this source.
    replaces: str | None = None
    verdict: Callable[[TaskRecord], str] | None = None  # gives a last line about the result
    warn: Callable[[str], None] | None = None  # receives input warnings, in place of the terminal

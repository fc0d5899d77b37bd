"""What a command, or a call from Python, asks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from islands.tasks.record import Record


@dataclass
class Request:
    kind: type[Record]
    table: Any  # a file's name or a data frame; None for the table in the checkpoint
    out: Path | None
    given: dict[str, Any]  # the options that the user set, parsed
    wishes: dict[str, Any] = field(default_factory=dict)  # those that only this kind has
    resume: bool = False  # whether other options are the saved ones, rather than the defaults
    replaces: str | None = None  # the source of a table whose finished run may be replaced
    verdict: Callable[[Record], str] | None = None  # a last line, on what was found
    warn: Callable[[str], None] | None = None  # takes warnings on the input, if not the terminal

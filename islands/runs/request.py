"""What a command, or a call from Python, asks for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Request:
    table: Any  # a file's name or a data frame; None for the table in the checkpoint
    out: Path | None
    given: dict[str, Any]  # the options that the user set, parsed
    resume: bool = False  # whether other options are the saved ones, rather than the defaults
    is_bootstrap: bool = False
    replicates: int | None = None
    afresh: bool = False  # for the built-in example, which replaces a finished run of itself

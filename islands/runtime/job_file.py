"""The file, named by ISLANDS_JOB_FILE, through which a job script and its ranks talk.

Launchers cannot be relied on between them: some die of the signal that asks for a stop, and some
hide the ranks' exit status behind that of a rank which they have killed.
"""

import os
from contextlib import suppress
from pathlib import Path


def _path() -> Path:
    return Path(os.environ.get("ISLANDS_JOB_FILE") or os.devnull)


def asks_to_stop() -> bool:
    with suppress(OSError):
        return b"stop" in _path().read_bytes().splitlines()
    return False


def tell_status(status: int) -> None:
    with suppress(OSError), _path().open("a") as file:
        file.write(f"exit {status}\n")

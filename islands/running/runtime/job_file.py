"""Communicate with the job script through the file that ISLANDS_JOB_FILE names.

The script writes the line `stop` to request a stop, and the job appends `exit N` with its exit
status. The launcher cannot be trusted with either: some launchers die of the signal that requests a
stop, and some report the status of a rank that they killed instead of the job's own.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from islands.running.runtime.launcher import launched_rank

_VARIABLE = "ISLANDS_JOB_FILE"


def _asks_to_stop(path: Path) -> bool:
    with suppress(OSError):
        return b"stop" in path.read_bytes().splitlines()
    return False


def when_asked_to_stop(action: Callable[[], None]) -> None:
    """Call `action` once the job script requests a stop.

    The file is polled by a thread, so that a slow file server delays nothing else.
    """

    def poll(path: Path) -> None:
        while not _asks_to_stop(path):
            # Rank 0 alone can stop a search, so the others poll rarely, to spare the file server.
            time.sleep(4 if launched_rank() else 0.25)
        action()

    if name := os.environ.get(_VARIABLE):
        threading.Thread(target=poll, args=[Path(name)], daemon=True).start()


def tell_status(status: int) -> None:
    """Append the exit status to the job file, if there is one and it can be written."""
    with suppress(OSError), Path(os.environ.get(_VARIABLE) or os.devnull).open("a") as file:
        file.write(f"exit {status}\n")

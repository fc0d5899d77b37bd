"""The file, named by ISLANDS_JOB_FILE, through which a job script and its ranks talk.

Launchers cannot be relied on between them: some die of the signal that asks for a stop, and some
hide the ranks' exit status behind that of a rank which they have killed.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from islands.runtime.launcher import launched_rank

_VARIABLE = "ISLANDS_JOB_FILE"


def _asks_to_stop(path: Path) -> bool:
    with suppress(OSError):
        return b"stop" in path.read_bytes().splitlines()
    return False


def when_asked_to_stop(action: Callable[[], None]) -> None:
    """A thread looks, so that a slow file server holds up nothing else."""

    def look(path: Path) -> None:
        while not _asks_to_stop(path):
            # Rank 0 is enough to stop a search, and a thousand ranks would burden the server.
            time.sleep(4 if launched_rank() else 0.25)
        action()

    if name := os.environ.get(_VARIABLE):
        threading.Thread(target=look, args=[Path(name)], daemon=True).start()


def tell_status(status: int) -> None:
    with suppress(OSError), Path(os.environ.get(_VARIABLE) or os.devnull).open("a") as file:
        file.write(f"exit {status}\n")

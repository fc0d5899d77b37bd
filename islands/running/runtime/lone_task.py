"""Handle one of several `srun` tasks that MPI has not joined into a single job.

Such tasks are either independent runs, which is fine, or ranks whose launcher does not match their
MPI library, which is an error. Only their output folders tell which: tasks that would write to the
same folder are all refused. They detect each other through marker files, so this works on a file
system without locks.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from islands.common.errors import AlreadyTold, InputError, explained
from islands.running.runtime.world import World

_MEETING_SECONDS = 2.0  # how long a task waits for another to claim the same folder
_STEP_VARIABLES = ("SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID")


def _is_first_to_write(path: Path, text: str) -> bool:
    """Create a file that holds `text` unless it exists, and tell whether this call created it."""
    try:
        with path.open("x") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


class LoneTask(World):
    """A world of one rank, which fails if another task of its `srun` uses the same folder.

    `refusal` explains why the tasks were not joined, and becomes part of the error message.
    """

    def __init__(self, refusal: str) -> None:
        self._refusal = refusal
        self._clash: Path | None = None
        self._next_check = 0.0

    @contextmanager
    def sole_job_in(self, folder: Path) -> Iterator[None]:
        """Claim a folder. The second task to claim it reports the clash, and all of them exit."""
        step = "-".join(os.environ.get(name, "0") for name in _STEP_VARIABLES)
        claim = folder / f".srun-{step}"
        task = os.environ["SLURM_PROCID"]
        self._clash = clash = folder / f"{claim.name}.clash"
        new_folders = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
        with explained(f"write in the folder {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
            if not _is_first_to_write(claim, task) and claim.read_text() != task:
                if _is_first_to_write(clash, task):
                    raise InputError(f"several tasks would write to {folder}: {self._refusal}")
                raise AlreadyTold
        time.sleep(_MEETING_SECONDS)
        self.nudge()
        try:
            yield
        finally:
            # After a clash both files stay, so that tasks which start late are refused too.
            if not clash.exists():
                with suppress(OSError):
                    for path in folder.glob(".srun-*"):
                        path.unlink()
                    for path in new_folders:
                        path.rmdir()

    def nudge(self) -> None:
        """Check, every few seconds, whether a task that started late has reported a clash."""
        if self._clash and time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + _MEETING_SECONDS
            if self._clash.exists():
                raise AlreadyTold

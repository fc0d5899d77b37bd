"""One of several tasks of an `srun` that MPI has not joined into a job.

That is right for independent runs, and wrong for ranks whose launcher does not match their MPI
library. Only the folders tell which: tasks that meet in one are all refused. They meet through
files, so that it works without locks.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from islands.errors import AlreadyTold, InputError, explained
from islands.runtime.world import World

_MEETING_SECONDS = 2.0
_STEP = ("SLURM_JOB_ID", "SLURM_RESTART_COUNT", "SLURM_STEP_ID")


def _is_first_to_write(path: Path, text: str) -> bool:
    try:
        with path.open("x") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


class LoneTask(World):
    def __init__(self, refusal: str) -> None:
        self._refusal = refusal
        self._clash: Path | None = None
        self._next_look = 0.0

    @contextmanager
    def sole_job_in(self, folder: Path) -> Iterator[None]:
        step = "-".join(os.environ.get(name, "0") for name in _STEP)
        claim, task = folder / f".srun-{step}", os.environ["SLURM_PROCID"]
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
            if not clash.exists():  # otherwise both files stay, for tasks that are slow to start
                with suppress(OSError):
                    for path in folder.glob(".srun-*"):
                        path.unlink()
                    for path in new_folders:
                        path.rmdir()

    def nudge(self) -> None:
        if self._clash and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _MEETING_SECONDS
            if self._clash.exists():
                raise AlreadyTold

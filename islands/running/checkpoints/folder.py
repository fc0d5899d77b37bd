"""A run's folder, with its lock and its two most recent checkpoints."""

import errno
import fcntl
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from islands.common.console import warn
from islands.common.errors import InputError, explained
from islands.common.files import is_stamped, remove, replacing
from islands.common.state import Packed, State
from islands.running.checkpoints.file import (
    DamagedCheckpoint,
    read_format_version,
    read_island,
    read_record,
    write_checkpoint,
)
from islands.running.checkpoints.format import RECORD_TYPES
from islands.running.tasks.record import Record

RESULT_FILES = (
    "arcs.csv",
    "summary.json",
    *(record_type.result_file for record_type in RECORD_TYPES),
    "cpdag.csv",
    "effects.csv",
    "pag.csv",
)
_LOCK_PATIENCE_SECONDS = 3.0  # a job that has just been killed may take this long to exit


class RunFolder:
    """The folder in which a run keeps its checkpoints and results."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint.h5"
        self.previous = path / "checkpoint.previous.h5"
        self.status_file = path / "status.json"
        self._lock_file = path / ".lock"
        self._lock: int | None = None
        self._last_good: Path | None = None  # the checkpoint that was last loaded or saved

    @property
    def has_checkpoint(self) -> bool:
        """Whether either checkpoint exists."""
        with explained(f"read {self.path}"):
            return self.checkpoint.exists() or self.previous.exists()

    def claim(self) -> None:
        """Create the folder, check that it is writable, and lock it until this process ends."""
        with explained(f"write in the folder {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.path, buffering=0) as probe:
                probe.write(bytes(4096))
            self._lock = os.open(self._lock_file, os.O_RDWR | os.O_CREAT, 0o666)
        deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
        try:
            while not _try_lock(self._lock, fcntl.LOCK_EX):
                if time.monotonic() > deadline:
                    raise InputError(f"{self.path} is in use by another job; choose another --out")
                time.sleep(0.05)
        except OSError as error:
            warn(f"{self.path} cannot be locked ({error.strerror}): run only one job on it")

    def release(self) -> None:
        """Unlock the folder."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def is_in_use(self) -> bool:
        """Return whether a job holds the folder's lock."""
        try:
            with self._lock_file.open("rb") as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except OSError:
            return False

    def load(self, check_islands: bool = False) -> Record:
        """Return the record in the newest checkpoint that is not damaged."""
        if not self.has_checkpoint:
            raise InputError(f"{self.path} holds no run: there is no {self.checkpoint.name}")
        faults: list[str] = []
        for path in filter(Path.exists, (self.checkpoint, self.previous)):
            try:
                with explained(f"read {path}"):
                    record = read_record(path, check_islands)
            except DamagedCheckpoint as fault:
                faults.append(str(fault))
                continue
            if faults:
                warn(f"{faults[0]}; falling back to the previous checkpoint, {path.name}")
            self._last_good = path
            return record
        raise InputError(f"{'; '.join(faults)}. Restore a copy, or start again in another folder")

    def format_version(self) -> int:
        """Return the format of the checkpoint that was last loaded or saved."""
        assert self._last_good, "load() comes first"
        return read_format_version(self._last_good)

    def island(self, number: int, only: str = "") -> State:
        """Return a rank's state from the checkpoint that was last loaded or saved."""
        assert self._last_good, "load() comes first"
        return read_island(self._last_good, number, only)

    def save(self, record: Record, states: Iterable[Packed]) -> None:
        """Write a new checkpoint, and keep the last one as the previous checkpoint."""
        # If the last one was damaged, it must not replace the good one before it.
        keep_as = self.previous if self._last_good == self.checkpoint else None
        with replacing(self.checkpoint, keep_as) as draft:
            write_checkpoint(draft, record, states)
        self._last_good = self.checkpoint
        # These describe an earlier graph. A run may lack the last two, and the user have them.
        remove(self.path / "effects.csv")
        for path in filter(is_stamped, (self.path / "factors.csv", self.path / "pag.csv")):
            remove(path)

    def amend(self, record: Record) -> None:
        """Save a changed record, with the islands of the last checkpoint."""
        self.save(record, map(self.island, range(record.progress.ranks)))

    def refuse_stray_results(self) -> None:
        """Raise InputError if a folder without a checkpoint has result files."""
        for name in RESULT_FILES:
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path} has {name} but no checkpoint, and a new run would overwrite it; "
                    "choose another --out"
                )

    def clear(self) -> None:
        """Delete the run's results and checkpoints."""
        for name in RESULT_FILES:
            remove(self.path / name)
        for path in (self.previous, self.checkpoint):
            path.unlink(missing_ok=True)


def _try_lock(descriptor: int, kind: int) -> bool:
    """Lock a file without waiting. Return False if another process holds the lock."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            raise
        return False
    return True

"""A run's folder: its lock, and its two generations of checkpoint."""

import errno
import fcntl
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from islands.console import warn
from islands.errors import InputError, explained
from islands.files import remove, replacing
from islands.runs.checkpoint import DamagedCheckpoint, read_island, read_record, write_checkpoint
from islands.state import Packed, State
from islands.tasks.record import Record

RESULT_FILES = (
    "arcs.csv",
    "summary.json",
    "history.csv",
    "strength.csv",
    "cpdag.csv",
    "effects.csv",
)
_LOCK_PATIENCE_SECONDS = 3.0  # for the ranks of a job that has just been killed to go


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint.h5"
        self.previous = path / "checkpoint.previous.h5"
        self.status_file = path / "status.json"
        self._lock_file = path / ".lock"
        self._lock: int | None = None
        self._last_good: Path | None = None

    @property
    def has_checkpoint(self) -> bool:
        with explained(f"read {self.path}"):
            return self.checkpoint.exists() or self.previous.exists()

    def claim(self) -> None:
        """Make sure that the folder is writable, and lock it. The lock dies with the process."""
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
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def is_in_use(self) -> bool:
        try:
            with self._lock_file.open("rb") as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except OSError:
            return False

    def load(self, check_islands: bool = False) -> Record:
        """The newest checkpoint that is whole."""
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

    def island(self, number: int, only: str = "") -> State:
        assert self._last_good, "load() comes first"
        return read_island(self._last_good, number, only)

    def save(self, record: Record, states: Iterable[Packed]) -> None:
        # A damaged checkpoint must not push out the good one before it.
        keep_as = self.previous if self._last_good == self.checkpoint else None
        with replacing(self.checkpoint, keep_as) as draft:
            write_checkpoint(draft, record, states)
        self._last_good = self.checkpoint

    def amend(self, record: Record) -> None:
        """Save another record with the islands of the last checkpoint."""
        self.save(record, map(self.island, range(record.progress.ranks)))

    def refuse_stray_results(self) -> None:
        for name in RESULT_FILES:
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path} has {name} but no checkpoint, and a new run would overwrite it; "
                    "choose another --out"
                )

    def clear(self) -> None:
        for name in RESULT_FILES:
            remove(self.path / name)
        for path in (self.previous, self.checkpoint):
            path.unlink(missing_ok=True)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            raise
        return False
    return True

"""Count the jobs since a run's last checkpoint that asked to be started again.

Job scripts start a job again for as long as it exits 75, so one that can never gain must not.
"""

import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from islands.errors import InputError

_MOST_OUT_OF_TIME = 2
_MOST_BROKEN = 5  # more, since the next job may well get other nodes


@dataclass
class RetryLimit:
    folder: Path
    job: uuid.UUID = field(default_factory=uuid.uuid4)  # as several ranks may note one setback

    @property
    def _file(self) -> Path:
        return self.folder / ".setbacks"

    def _count_with_this(self, kind: str) -> int:
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._file.open("a") as file:
                file.write(f"{kind} {self.job}\n")
            lines = self._file.read_text(errors="replace").splitlines()
            return len({line for line in lines if line.startswith(kind)})
        return 1

    def note_out_of_time(self, cause: str) -> None:
        if (count := self._count_with_this("time")) >= _MOST_OUT_OF_TIME:
            raise InputError(
                f"{count} jobs in a row have gained nothing: {cause}. Give a longer --walltime, or "
                "ask the scheduler for longer slots"
            )

    def note_broken(self, cause: str) -> None:
        if (count := self._count_with_this("broken")) >= _MOST_BROKEN:
            raise InputError(
                f"{count} jobs in a row have broken down before their next checkpoint: {cause}. "
                "Check the nodes, their memory and the network"
            )

    def forget(self) -> None:
        with suppress(OSError):
            self._file.unlink()

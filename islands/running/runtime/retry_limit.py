"""Limit the number of consecutive jobs that fail without writing a checkpoint.

The job scripts resubmit a job for as long as it exits with status 75. A run that can never make
progress must therefore end with another status, or it would be resubmitted for ever.
"""

import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from islands.common.errors import InputError

_MAX_TIMED_OUT_JOBS = 2
_MAX_FAILED_JOBS = 5  # This is higher because the next job may get healthy nodes.


@dataclass
class RetryLimit:
    """Counts the failed jobs since the last checkpoint, in a hidden file in the run's folder."""

    folder: Path
    # The ranks of a job share this, so that a failure which several of them record counts once.
    job: uuid.UUID = field(default_factory=uuid.uuid4)

    @property
    def _file(self) -> Path:
        return self.folder / ".setbacks"

    def _record_and_count(self, kind: str) -> int:
        """Record this job's failure, and return the number of jobs with that kind of failure."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._file.open("a") as file:
                file.write(f"{kind} {self.job}\n")
            lines = self._file.read_text(errors="replace").splitlines()
            return len({line for line in lines if line.startswith(kind)})
        return 1

    def note_out_of_time(self, cause: str) -> None:
        """Record that time ran out during preparation, and raise an InputError at the limit."""
        if (count := self._record_and_count("time")) >= _MAX_TIMED_OUT_JOBS:
            raise InputError(
                f"{count} jobs in a row have gained nothing: {cause}. Give a longer --walltime, or "
                "ask the scheduler for longer slots"
            )

    def note_broken(self, cause: str) -> None:
        """Record a silent rank or a network error, and raise an InputError at the limit."""
        if (count := self._record_and_count("broken")) >= _MAX_FAILED_JOBS:
            raise InputError(
                f"{count} jobs in a row have broken down before their next checkpoint: {cause}. "
                "Check the nodes, their memory and the network"
            )

    def forget(self) -> None:
        """Reset the counts, because the run has made progress."""
        with suppress(OSError):
            self._file.unlink()

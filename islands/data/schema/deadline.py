"""A limit on the time that the analysis of a table's columns may take before the search."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager


class OutOfTime(Exception):
    """A step was abandoned because its deadline had passed."""


class Deadline:
    """A deadline is a stopwatch with a limit. Long steps call `check` between their parts."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._seconds = seconds
        self._started = time.monotonic()

    @property
    def elapsed(self) -> float:
        """Return the seconds since the start, not counting pauses."""
        return time.monotonic() - self._started

    def check(self) -> None:
        """Raise OutOfTime if the limit has passed."""
        if self.elapsed > self._seconds:
            raise OutOfTime

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave a step, such as compiling, off the stopwatch."""
        before = time.monotonic()
        yield
        self._started += time.monotonic() - before

"""Why a job may have to leave before its run is finished. Nothing here is slow to import."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from islands.errors import StoppedEarly
from islands.runtime.launcher import is_launched

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
WALLTIME, ORPHANED = 101, 102  # causes other than a signal's number

_GRACE_SECONDS = 3.0  # for preparation to reach a state that is worth saving
_EXIT_SECONDS = 0.7


def describe_cause(cause: int) -> str:
    others = {WALLTIME: "the walltime is nearly spent", ORPHANED: "the launcher has gone"}
    return others.get(cause) or f"got {signal.Signals(cause).name}"


class Stopper:
    def __init__(self, started: float) -> None:
        self.walltime: float | None = None
        self._started = started
        self._signal, self._signalled_at = 0, 0.0
        self._launcher = os.getppid() if is_launched() else None
        self._replaced: dict[int, Any] = {}

    def listen(self, *signals: int) -> None:
        """Take note of these signals from now on, instead of dying of them."""
        if threading.current_thread() is threading.main_thread():
            self._replaced = {number: signal.signal(number, self._note) for number in signals}

    def stop_listening(self) -> None:
        for number, handler in self._replaced.items():
            signal.signal(number, handler)

    def _note(self, number: int, _frame: Any) -> None:
        if not self._signal:
            self._signal, self._signalled_at = number, time.monotonic()

    def cause(self, seconds_to_stop: float = 0.0) -> int:
        """Why to begin stopping now, given how long stopping takes; 0 to go on."""
        if self._signal:
            return self._signal
        # Open MPI's ranks outlive a killed mpirun, and would keep the folder locked.
        if self._launcher not in (None, os.getppid()):
            return ORPHANED
        needed = time.monotonic() - self._started + seconds_to_stop + _EXIT_SECONDS
        return WALLTIME if self.walltime is not None and needed >= self.walltime else 0

    def _interrupt_if_overdue(self, *_: Any) -> None:
        cause = self.cause()
        if cause and time.monotonic() > self._signalled_at + _GRACE_SECONDS:
            raise StoppedEarly(describe_cause(cause))

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Abandon a long step of preparation, such as reading the table, when told to stop."""
        if not self._replaced or signal.getitimer(signal.ITIMER_REAL)[0]:
            yield  # not the main thread, or the caller has a timer of its own
            return
        previous = signal.signal(signal.SIGALRM, self._interrupt_if_overdue)
        signal.setitimer(signal.ITIMER_REAL, 0.25, 0.25)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)

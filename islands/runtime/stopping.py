"""Why a job may have to leave before its run is finished. Nothing here is slow to import."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from islands.errors import StoppedEarly
from islands.runtime import job_file
from islands.runtime.launcher import is_launched
from islands.runtime.retry_limit import RetryLimit
from islands.runtime.watchdog import Silence, raise_if_silent

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
WALLTIME, ORPHANED, ASKED = 101, 102, 103  # causes other than a signal's number

_GRACE_SECONDS = 3.0  # for preparation to reach a state that is worth saving
_INTERRUPT_GRACE_SECONDS, _INTERRUPT_DEADLINE_SECONDS = 0.5, 1.3
_EXIT_SECONDS = 0.7
_URGENT_SECONDS = 20.0  # before the end of the walltime


class OutOfWalltime(StoppedEarly):
    """The job's time was up before it had anything new to save, as the next job's may be."""


def describe_cause(cause: int) -> str:
    others = {
        WALLTIME: "the walltime is nearly spent",
        ORPHANED: "the launcher has gone",
        ASKED: "the job script asked for a stop",
    }
    return others.get(cause) or f"got {signal.Signals(cause).name}"


class Stopper:
    def __init__(self, started: float) -> None:
        self.walltime: float | None = None
        self.is_preparing = True  # so there is nothing to save
        self.retry_limit: RetryLimit | None = None  # once the run's folder is known
        self._started = started
        self._request, self._requested_at = 0, 0.0
        self._launcher = os.getppid() if is_launched() else None
        self._replaced: dict[int, Any] = {}

    def listen(self, *signals: int) -> None:
        """Take note of these signals from now on, instead of dying of them."""
        if threading.current_thread() is threading.main_thread():
            self._replaced = {number: signal.signal(number, self._note) for number in signals}

    def listen_to_job_script(self) -> None:
        job_file.when_asked_to_stop(lambda: self._note(ASKED))

    def stop_listening(self) -> None:
        for number, handler in self._replaced.items():
            signal.signal(number, handler)

    def enforce_interrupts(self, end: Callable[[StoppedEarly], None]) -> None:
        """Hear signals during long calls into C too, which put off Python's handlers.

        After Ctrl-C, a job that is slow to leave and has nothing to save is ended by `end`.
        """
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        signal.set_wakeup_fd(writing, warn_on_full_buffer=False)

        def listen() -> None:
            while (number := os.read(reading, 1)[0]) != signal.SIGINT:
                if number in self._replaced:
                    self._note(number)
            self._note(number)
            time.sleep(_INTERRUPT_DEADLINE_SECONDS)
            if self.is_preparing:
                end(StoppedEarly(describe_cause(number)))

        threading.Thread(target=listen, daemon=True).start()

    def _note(self, cause: int, _frame: Any = None) -> None:
        if not self._request:
            self._request, self._requested_at = cause, time.monotonic()

    def cause(self, seconds_to_stop: float = 0.0) -> int:
        """Why to begin stopping now, given how long stopping takes; 0 to go on."""
        if self._request:
            return self._request
        # Open MPI's ranks outlive a killed mpirun, and would keep the folder locked.
        if self._launcher not in (None, os.getppid()):
            return ORPHANED
        needed = time.monotonic() - self._started + seconds_to_stop + _EXIT_SECONDS
        return WALLTIME if self.walltime is not None and needed >= self.walltime else 0

    def is_urgent(self) -> bool:
        """Whether there is no time left to wait for a silent rank."""
        return bool(self.cause(_URGENT_SECONDS))

    def _interrupt_if_overdue(self, activity: str) -> None:
        raise_if_silent()
        cause = self.cause()
        grace = _INTERRUPT_GRACE_SECONDS if cause == signal.SIGINT else _GRACE_SECONDS
        if cause and time.monotonic() > self._requested_at + grace:
            is_time_up = cause in (WALLTIME, ASKED, signal.SIGUSR1)
            kind = OutOfWalltime if is_time_up else StoppedEarly
            raise kind(f"{describe_cause(cause)} while {activity}")

    @contextmanager
    def interruptible(self, activity: str) -> Iterator[None]:
        """Abandon a long step of preparation, such as reading the table, when told to stop."""
        if not self._replaced or signal.getitimer(signal.ITIMER_REAL)[0]:
            yield  # not the main thread, or the caller has a timer of its own
            return
        report = sys.unraisablehook

        def report_others(lost: Any) -> None:
            # Python prints and drops what a callback or destructor raises. The next alarm retries.
            if not isinstance(lost.exc_value, StoppedEarly | Silence):
                report(lost)

        sys.unraisablehook = report_others
        previous = signal.signal(signal.SIGALRM, lambda *_: self._interrupt_if_overdue(activity))
        signal.setitimer(signal.ITIMER_REAL, 0.25, 0.25)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
            sys.unraisablehook = report

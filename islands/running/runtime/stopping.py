"""Decide when a job must stop before its run is finished.

The causes are a signal, the end of the walltime, a request from the job script and the death of the
launcher. This module installs the signal handlers, so it must be quick to import.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from islands.common.errors import StoppedEarly
from islands.running.runtime import job_file
from islands.running.runtime.launcher import is_launched
from islands.running.runtime.retry_limit import RetryLimit
from islands.running.runtime.watchdog import Silence, raise_if_silent

STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
# A cause for stopping is a signal's number or one of these codes. Zero means no cause.
WALLTIME = 101
ORPHANED = 102
ASKED = 103

# After a stop request, preparation may go on this long, in case it reaches a state worth saving.
_GRACE_SECONDS = 3.0
_INTERRUPT_GRACE_SECONDS = 0.5  # the same, after Ctrl-C
_INTERRUPT_DEADLINE_SECONDS = 1.3  # after Ctrl-C, a job still preparing is then ended by force
_EXIT_SECONDS = 0.7  # reserved at the end of the walltime for the process to exit
_URGENT_SECONDS = 20.0  # this close to the end of the walltime, silent ranks get less patience


class OutOfWalltime(StoppedEarly):
    """The job's time ran out before it had anything to save, which may happen to the next too."""


def describe_cause(cause: int) -> str:
    """Return the words for a cause of stopping, as messages and `summary.json` give it."""
    others = {
        WALLTIME: "the walltime is nearly spent",
        ORPHANED: "the launcher has gone",
        ASKED: "the job script asked for a stop",
    }
    return others.get(cause) or f"got {signal.Signals(cause).name}"


class Stopper:
    """Collects one rank's stop requests, and tells the driver when to begin stopping.

    `started` is the `time.monotonic()` from which the walltime is counted.
    """

    def __init__(self, started: float) -> None:
        self.walltime: float | None = None
        self.is_preparing = True  # Until the first task starts, there is nothing to save.
        self.retry_limit: RetryLimit | None = None  # set once the run's folder is known
        self._started = started
        self._request = 0
        self._requested_at = 0.0
        self._launcher = os.getppid() if is_launched() else None
        self._previous_handlers: dict[int, Any] = {}

    def listen(self, *signals: int) -> None:
        """Treat these signals as stop requests from now on. This works only in the main thread."""
        if threading.current_thread() is threading.main_thread():
            self._previous_handlers = {
                number: signal.signal(number, self._request_stop) for number in signals
            }

    def listen_to_job_script(self) -> None:
        """Treat the line `stop` in the job script's file as a stop request."""
        job_file.when_asked_to_stop(lambda: self._request_stop(ASKED))

    def stop_listening(self) -> None:
        """Restore the signal handlers that `listen` replaced."""
        for number, handler in self._previous_handlers.items():
            signal.signal(number, handler)

    def enforce_interrupts(self, end: Callable[[StoppedEarly], None]) -> None:
        """Receive signals in a thread, since Python delays its handlers during long calls into C.

        If the job is still preparing shortly after Ctrl-C, it has nothing to save, and the thread
        calls `end`.
        """
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        signal.set_wakeup_fd(writing, warn_on_full_buffer=False)

        def listen() -> None:
            while (number := os.read(reading, 1)[0]) != signal.SIGINT:
                if number in self._previous_handlers:
                    self._request_stop(number)
            self._request_stop(number)
            time.sleep(_INTERRUPT_DEADLINE_SECONDS)
            if self.is_preparing:
                end(StoppedEarly(describe_cause(number)))

        threading.Thread(target=listen, daemon=True).start()

    def _request_stop(self, cause: int, _frame: Any = None) -> None:
        """Record a stop request, unless there is an earlier one."""
        if not self._request:
            self._request = cause
            self._requested_at = time.monotonic()

    def cause(self, seconds_to_stop: float = 0.0) -> int:
        """Return the cause for stopping now, or 0 if the job may continue.

        `seconds_to_stop` is how long an orderly stop takes, and must fit within the walltime.
        """
        if self._request:
            return self._request
        # Open MPI's ranks outlive a killed mpirun, and would keep the folder locked.
        if self._launcher not in (None, os.getppid()):
            return ORPHANED
        needed = time.monotonic() - self._started + seconds_to_stop + _EXIT_SECONDS
        return WALLTIME if self.walltime is not None and needed >= self.walltime else 0

    def is_urgent(self) -> bool:
        """Tell whether the job must stop so soon that it cannot wait long for a silent rank."""
        return bool(self.cause(_URGENT_SECONDS))

    def _interrupt_if_overdue(self, activity: str) -> None:
        """Raise StoppedEarly if the job must stop and its grace period is over."""
        raise_if_silent()
        cause = self.cause()
        grace = _INTERRUPT_GRACE_SECONDS if cause == signal.SIGINT else _GRACE_SECONDS
        if cause and time.monotonic() > self._requested_at + grace:
            is_time_up = cause in (WALLTIME, ASKED, signal.SIGUSR1)
            kind = OutOfWalltime if is_time_up else StoppedEarly
            raise kind(f"{describe_cause(cause)} while {activity}")

    @contextmanager
    def interruptible(self, activity: str) -> Iterator[None]:
        """Let a stop request interrupt a long step of preparation, such as reading the table.

        A timer checks four times a second, and raises StoppedEarly inside the block. `activity`
        completes the message, as in "got SIGTERM while reading".
        """
        if not self._previous_handlers or signal.getitimer(signal.ITIMER_REAL)[0]:
            # No alarm can be set outside the main thread, or if the caller has a timer running.
            yield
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

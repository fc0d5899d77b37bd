"""Detect a rank that is frozen or cut off from the network, for which MPI raises no error.

Two threads on each rank do this. The `Heartbeat` exchanges small messages between rank 0 and every
other rank. The `Watchdog` ends the job when those messages stop. It makes no MPI call itself, since
a dead link can block any of them.

This module is imported before signal handlers are installed, so it must be quick to import. That is
why `Heartbeat` imports mpi4py only once it runs.
"""

import os
import threading
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Self

from islands.common.errors import InputError
from islands.common.units import format_duration, parse_duration, some

if TYPE_CHECKING:
    from mpi4py import MPI

# The patience is how long a rank may be silent. It is shorter when the job has to stop soon.
_DEFAULT_PATIENCE = "4m"
_URGENT_PATIENCE_SECONDS = 10.0
_MAX_SECONDS_TO_SAVE = 30.0  # for rank 0 to save its best graph once a silence is detected
_TICK_SECONDS = 0.1
_MAX_NAMES = 4  # silent ranks that the error message lists

_BEATS_PER_PATIENCE = 8
_MAX_BEAT_INTERVAL_SECONDS = 1.0
_IDLE_SLEEP_SECONDS = 0.05
_BUSY_SLEEP_SECONDS = 0.005  # while the rank has messages in transit
_PROBES_PER_POLL = 4

_active_watchdog: ContextVar["Watchdog | None"] = ContextVar("watchdog", default=None)


class Silence(BaseException):
    """Raised when some ranks have stopped responding, so the job cannot end in an orderly way."""


def raise_if_silent() -> None:
    """Raise the `Silence` that the active watchdog has detected, if there is one.

    Every wait calls this, so that rank 0 can leave it and save its best graph before the job ends.
    """
    if (watchdog := _active_watchdog.get()) and watchdog.silence:
        raise watchdog.silence


def _given_patience() -> float:
    """Return the seconds of silence allowed by ISLANDS_PATIENCE, or by default."""
    given = os.environ.get("ISLANDS_PATIENCE") or _DEFAULT_PATIENCE
    try:
        return parse_duration(given)
    except ValueError as expected:
        raise InputError(f"ISLANDS_PATIENCE takes {expected}, not {given!r}") from None


class Watchdog:
    """A context manager whose thread ends the job when a watched rank is silent for too long.

    `is_urgent` tells whether the job has to stop soon, which shortens the patience. `end` is called
    with the fault, from the watchdog's thread, and must end the job.
    """

    def __init__(self, is_urgent: Callable[[], bool], end: Callable[[BaseException], None]) -> None:
        self.patience = _given_patience()
        self.silence: Silence | None = None
        self.is_urgent = is_urgent
        self.end = end
        self._is_urgent_elsewhere = False  # whether another rank has to stop soon
        self._interrupts = False
        # The name of each watched rank, and when it was last heard. They are one tuple so that
        # another thread always sees a matching pair.
        self._watched: tuple[Mapping[int, str], dict[int, float]] = ({}, {})
        self._awake_seconds = 0.0
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        self._token = _active_watchdog.set(self)
        threading.Thread(target=self._keep_watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        _active_watchdog.reset(self._token)

    def expect(self, names: Mapping[int, str], interrupts: bool = False) -> None:
        """Watch exactly the ranks in `names`, which maps each to its description in messages.

        With `interrupts`, a silence is also raised in the main thread, by `raise_if_silent`.
        """
        self._watched = names, dict.fromkeys(names, self._awake_seconds)
        self._interrupts = interrupts

    def expect_all(self, occasion: str) -> None:
        """Limit the wait for MPI to start or end, when a missing rank cannot be identified."""
        self.expect({-1: f"some rank, while {occasion},"})

    def hear(self, rank: int, is_urgent: bool = False) -> None:
        """Record a heartbeat from `rank`, and whether that rank has to stop soon."""
        names, heard_at = self._watched
        if rank in names:
            heard_at[rank] = self._awake_seconds
        self._is_urgent_elsewhere |= is_urgent

    def _patience_now(self) -> float:
        is_urgent = self._is_urgent_elsewhere or self.is_urgent()
        return min(self.patience, _URGENT_PATIENCE_SECONDS) if is_urgent else self.patience

    def _find_silence(self) -> Silence | None:
        """Return a `Silence` that names the silent ranks, if any has outlasted the patience."""
        names, heard_at = self._watched
        longest = self._awake_seconds - min(heard_at.values(), default=self._awake_seconds)
        if longest < self._patience_now():
            return None
        # The ranks of a lost host were last heard at slightly different times.
        silent = [
            names[rank] for rank, at in heard_at.items() if self._awake_seconds - at > longest / 2
        ]
        return Silence(
            f"{some(silent, _MAX_NAMES)} gave no sign of life for {format_duration(longest)}"
        )

    def _keep_watch(self) -> None:
        ticked_at = time.monotonic()
        noticed_at = 0.0
        while not self._stopped.wait(_TICK_SECONDS):
            # The time for which this process was itself suspended does not count.
            self._awake_seconds += min(time.monotonic() - ticked_at, 3 * _TICK_SECONDS)
            ticked_at = time.monotonic()
            silence = self.silence or self._find_silence()
            if not silence:
                noticed_at = self._awake_seconds
                continue
            if self._interrupts:
                self.silence = silence
            # Every rank waits for rank 0 to save, since rank 0 may be alive but cut off.
            seconds_to_save = min(self._patience_now() / 2, _MAX_SECONDS_TO_SAVE)
            if self._awake_seconds > noticed_at + max(seconds_to_save, 2.0):
                self.end(silence)


class Heartbeat:
    """A thread that exchanges signs of life with rank 0, whatever the main thread is doing.

    A beat is a synchronous send to rank 0, so its completion shows that rank 0 is alive too. The
    thread's polling also advances the rank's other non-blocking messages, which make progress only
    during an MPI call. `is_sending` tells whether there are any, and the thread then polls faster.
    """

    def __init__(
        self, comm: "MPI.Intracomm", watchdog: Watchdog, is_sending: Callable[[], bool]
    ) -> None:
        self._comm = comm
        self._watchdog = watchdog
        self._is_sending = is_sending
        self._beat: MPI.Request | None = None
        self._next_beat = 0.0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    def _keep_beating(self) -> None:
        from mpi4py import MPI

        interval = min(self._watchdog.patience / _BEATS_PER_PATIENCE, _MAX_BEAT_INTERVAL_SECONDS)
        while not self._stopped.wait(
            _BUSY_SLEEP_SECONDS if self._is_sending() else _IDLE_SLEEP_SECONDS
        ):
            try:
                if self.poll() and self._comm.rank and time.monotonic() >= self._next_beat:
                    self._beat = self._comm.Issend(bytes([self._watchdog.is_urgent()]), 0)
                    self._next_beat = time.monotonic() + interval
            except MPI.Exception as error:
                # If this thread only stopped, the others would report a silent rank.
                self._watchdog.end(error)
                return

    def poll(self) -> bool:
        """Receive other ranks' beats, and return whether this rank's last beat has arrived."""
        from mpi4py import MPI

        status = MPI.Status()
        is_urgent = bytearray(1)
        while any(self._comm.Iprobe(status=status) for _ in range(_PROBES_PER_POLL)):
            self._comm.Recv(is_urgent, status.source)
            self._watchdog.hear(status.source, bool(is_urgent[0]))
        if self._beat is not None and self._beat.Test():
            self._beat = None
            self._watchdog.hear(0)
        return self._beat is None

    def stop(self) -> None:
        """Stop the thread. The caller must then poll until no rank has a beat in transit."""
        self._stopped.set()
        self._thread.join()

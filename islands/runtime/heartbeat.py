"""A thread that makes MPI calls while its rank computes, reads or compiles.

It carries the signs of life between rank 0 and each other rank. Its polling also moves on the
messages that the rank has started, which advance only during some MPI call.
"""

import threading
import time
from collections.abc import Callable

from mpi4py import MPI

from islands.runtime.watchdog import Watchdog

_IDLE_NAP_SECONDS, _BUSY_NAP_SECONDS = 0.05, 0.005
_LONGEST_GAP_SECONDS, _BEATS_PER_PATIENCE = 1.0, 8
_POLLS_PER_NAP = 4


class Pulse:
    """A beat is a synchronous send to rank 0, so its end shows that rank 0 lives too."""

    def __init__(
        self, comm: MPI.Intracomm, watchdog: Watchdog, is_sending: Callable[[], bool]
    ) -> None:
        self._comm, self._watchdog, self._is_sending = comm, watchdog, is_sending
        self._beat: MPI.Request | None = None
        self._next_beat = 0.0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, daemon=True)
        self._thread.start()

    def _keep_beating(self) -> None:
        gap = min(self._watchdog.patience / _BEATS_PER_PATIENCE, _LONGEST_GAP_SECONDS)
        while not self._stopped.wait(
            _BUSY_NAP_SECONDS if self._is_sending() else _IDLE_NAP_SECONDS
        ):
            try:
                if self.poll() and self._comm.rank and time.monotonic() >= self._next_beat:
                    self._beat = self._comm.Issend(bytes([self._watchdog.is_urgent()]), 0)
                    self._next_beat = time.monotonic() + gap
            except MPI.Exception as error:
                # If this thread only stopped, the others would report a silent rank.
                self._watchdog.end(error)
                return

    def poll(self) -> bool:
        """Take in the others' beats. Returns whether this rank's last one has arrived."""
        status, is_urgent = MPI.Status(), bytearray(1)
        while any(self._comm.Iprobe(status=status) for _ in range(_POLLS_PER_NAP)):
            self._comm.Recv(is_urgent, status.source)
            self._watchdog.hear(status.source, bool(is_urgent[0]))
        if self._beat is not None and self._beat.Test():
            self._beat = None
            self._watchdog.hear(0)
        return self._beat is None

    def stop(self) -> None:
        """From now on the caller polls, until no beat is under way on any rank."""
        self._stopped.set()
        self._thread.join()

"""Communication between the ranks of an MPI job.

Blocking MPI calls keep a core busy while they wait, so every wait here polls and sleeps instead.
`Team` and `World` document what each operation means.
"""

import pickle
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from mpi4py import MPI

from islands.common.console import warn
from islands.common.team import Value
from islands.running.runtime import shared_arrays
from islands.running.runtime.watchdog import Heartbeat, Watchdog, raise_if_silent
from islands.running.runtime.world import World

# Open MPI holds each count and offset in a C int, so larger transfers go in fragments.
_MAX_MESSAGE_BYTES = 1 << 30
_RING_TAG = 1
_ROOT_TAG = 2
_EXCHANGE_TAG = 3
# The error classes that the network or another process can cause. Any other means an invalid call.
_TRANSPORT_ERRORS = (
    MPI.ERR_OTHER,
    MPI.ERR_INTERN,
    MPI.ERR_UNKNOWN,
    MPI.ERR_PROC_ABORTED,
    MPI.ERR_PROC_FAILED,
)
_POLLS_PER_SLEEP = 8  # Each poll advances a large message by only one of MPI's own chunks.


def _wait_until(is_done: Callable[[], Any]) -> None:
    """Poll until `is_done`, and sleep longer between polls as the wait grows, up to 50 ms."""
    started = time.monotonic()
    while not any(is_done() for _ in range(_POLLS_PER_SLEEP)):
        raise_if_silent()
        time.sleep(min(5e-5 + (time.monotonic() - started) / 16, 0.05))


def _wait(*requests: MPI.Request) -> None:
    # Testall would hide the cause of a failure behind "error code is in status".
    for request in requests:
        _wait_until(request.Test)


def _fragments(payload: bytes | bytearray | memoryview) -> list[memoryview]:
    """Cut bytes into messages. Only the last is shorter than the maximum, which marks the end."""
    view = memoryview(payload)
    return [
        view[at : at + _MAX_MESSAGE_BYTES] for at in range(0, len(view) + 1, _MAX_MESSAGE_BYTES)
    ]


def _parts(buffer: np.ndarray, lengths: np.ndarray) -> list[memoryview]:
    """Cut an array of bytes into one part for each rank."""
    return [part.data for part in np.split(buffer, lengths.cumsum()[:-1])]


def _ranked_fragments(buffer: np.ndarray, lengths: np.ndarray) -> list[tuple[memoryview, int]]:
    """Return (fragment, rank) for every fragment of each rank's part of an array of bytes."""
    parts = enumerate(_parts(buffer, lengths))
    return [(fragment, rank) for rank, part in parts for fragment in _fragments(part)]


def _start_large_gather(
    comm: MPI.Intracomm, own: bytes, gathered: np.ndarray, lengths: np.ndarray
) -> list[MPI.Request]:
    """Start to fill `gathered` with every rank's bytes, by a broadcast of each fragment."""
    _parts(gathered, lengths)[comm.rank][:] = own
    return [comm.Ibcast(*ranked) for ranked in _ranked_fragments(gathered, lengths)]


def _start_send(comm: MPI.Intracomm, value: Any, rank: int, tag: int) -> list[MPI.Request]:
    """Start to send a pickled value to one rank."""
    return [comm.Isend(fragment, rank, tag) for fragment in _fragments(pickle.dumps(value))]


def _receive(comm: MPI.Intracomm, rank: int, tag: int) -> Any:
    """Wait for a value that `rank` sent with `_start_send`."""
    fragments: list[bytearray] = []
    while not fragments or len(fragments[-1]) == _MAX_MESSAGE_BYTES:
        status = MPI.Status()
        _wait_until(partial(comm.Iprobe, rank, tag, status))
        fragments.append(bytearray(status.Get_count()))
        _wait(comm.Irecv(fragments[-1], rank, tag))
    return pickle.loads(b"".join(fragments))


def _end_watch(comm: MPI.Intracomm, watchdog: Watchdog, heartbeat: Heartbeat) -> None:
    """Stop the heartbeat, and free its communicator once every beat has been received.

    A beat that was left in transit could be delivered on a later communicator.
    """
    watchdog.expect_all("the job was ending")
    heartbeat.stop()
    _wait_until(heartbeat.poll)
    all_have_arrived = comm.Ibarrier()
    _wait_until(lambda: heartbeat.poll() and all_have_arrived.Test())
    comm.Free()


class MpiWorld(World):
    """A world of the ranks of an MPI communicator."""

    def __init__(self, comm: MPI.Intracomm) -> None:
        # A communicator of its own keeps these messages apart from the caller's.
        self._comm, duplicated = comm.Idup()
        _wait(duplicated)
        self.rank = comm.rank
        self.size = comm.size
        self._pending: list[MPI.Request] = []
        self._watch = ExitStack()

    def broadcast(self, value: Value) -> Value:
        """Send rank 0's value to all ranks: first its length, and then its pickled bytes."""
        payload: bytes | bytearray = pickle.dumps(value) if self.rank == 0 else b""
        length = np.array([len(payload)])
        _wait(self._comm.Ibcast(length))
        if self.rank:
            payload = bytearray(length[0])
        _wait(*(self._comm.Ibcast(fragment) for fragment in _fragments(payload)))
        return pickle.loads(payload) if self.rank else value

    def collect(self, value: Value) -> Iterator[Value]:
        """Send each rank's value to rank 0, which receives them one at a time."""
        if self.rank:
            _wait(*_start_send(self._comm, value, 0, _ROOT_TAG))
            return
        yield value
        for rank in range(1, self.size):
            yield _receive(self._comm, rank, _ROOT_TAG)

    def deal(self, values: Iterable[Value]) -> Value:
        """Send one value from rank 0 to each rank in turn."""
        if self.rank:
            return _receive(self._comm, 0, _ROOT_TAG)
        remaining = iter(values)
        own = next(remaining)
        for rank in range(1, self.size):
            _wait(*_start_send(self._comm, next(remaining), rank, _ROOT_TAG))
        return own

    def gather_all(self, value: Value) -> list[Value]:
        """Send every rank's pickled value to all ranks."""
        payload = pickle.dumps(value)
        lengths = np.empty(self.size, np.int64)
        own_length = np.array([len(payload)])
        _wait(self._comm.Iallgather(own_length, lengths))
        payloads = np.empty(lengths.sum(), np.uint8)
        if payloads.nbytes <= _MAX_MESSAGE_BYTES:
            _wait(self._comm.Iallgatherv([payload, MPI.BYTE], [payloads, lengths, MPI.BYTE]))
        else:
            _wait(*_start_large_gather(self._comm, payload, payloads, lengths))
        return [pickle.loads(part) for part in _parts(payloads, lengths)]

    def start_gather(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        """Start a non-blocking all-gather, and return the function that completes it."""
        stack = np.empty((self.size, *array.shape), array.dtype)
        gathered = stack.reshape(-1).view(np.uint8)
        if stack.nbytes <= _MAX_MESSAGE_BYTES:
            requests = [self._comm.Iallgather(array.view(np.uint8), gathered)]
        else:
            lengths = np.full(self.size, array.nbytes)
            requests = _start_large_gather(self._comm, array.tobytes(), gathered, lengths)
        self._pending += requests

        def finish() -> np.ndarray:
            _wait(*requests)
            return stack

        return finish

    def exchange(self, items: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Send each item to its rank by an all-to-all, or in fragments if the total is large."""
        # numpy sorts 8-bit and 16-bit integers in linear time.
        narrow_ranks = ranks.astype(np.min_scalar_type(self.size))
        sent = items.take(np.argsort(narrow_ranks, kind="stable")).view(np.uint8)
        send_counts = np.bincount(ranks, minlength=self.size) * items.itemsize
        # Each rank also tells its total, so that all choose the same way to send.
        announced = np.column_stack((send_counts, np.full(self.size, sent.nbytes)))
        heard = np.empty_like(announced)
        _wait(self._comm.Ialltoall(announced, heard))
        receive_counts, totals = heard.T
        received = np.empty(receive_counts.sum(), np.uint8)
        if totals.sum() <= _MAX_MESSAGE_BYTES:
            _wait(self._comm.Ialltoallv([sent, send_counts], [received, receive_counts]))
        else:
            incoming = _ranked_fragments(received, receive_counts)
            outgoing = _ranked_fragments(sent, send_counts)
            _wait(
                *(self._comm.Irecv(fragment, rank, _EXCHANGE_TAG) for fragment, rank in incoming),
                *(self._comm.Isend(fragment, rank, _EXCHANGE_TAG) for fragment, rank in outgoing),
            )
        return received.view(items.dtype)

    def start_pass(self, parcel: Value, distance: int = 1) -> Callable[[], Value]:
        """Start a send round the ring, and return the function that receives a parcel."""
        # The send completes only when the receiver finishes its step, so do not wait for it.
        self._pending += _start_send(
            self._comm, parcel, (self.rank + distance) % self.size, _RING_TAG
        )
        return partial(_receive, self._comm, (self.rank - distance) % self.size, _RING_TAG)

    def nudge(self) -> None:
        """Advance the pending messages, and forget those that have completed."""
        self._pending = [request for request in self._pending if not request.Test()]

    def share(self, build: Callable[[], Iterable[np.ndarray]]) -> list[np.ndarray]:
        """Send the arrays to the lowest rank of each node, which writes a file for all to map."""
        hosts = self.broadcast(list(self.collect(socket.gethostname())))
        leader = hosts.index(hosts[self.rank])
        leaders = {hosts.index(host) for host in set(hosts)}
        arrays = self.together(lambda: None if self.rank else list(build()))
        arrays = self.deal(arrays if rank in leaders else None for rank in range(self.size))
        with ExitStack() as stack:
            location = stack.enter_context(shared_arrays.published(arrays)) if arrays else None
            mapped = shared_arrays.attach(self.broadcast(list(self.collect(location)))[leader])
            # Where the temporary folder is full or private, a rank gets a copy of its own.
            lacking = list(self.collect(mapped is None))
            copy = self.deal(arrays if lacks else None for lacks in lacking)
            self.broadcast(None)  # No file may be deleted before every rank has mapped it.
        return mapped or copy or []

    def keep_watch(self, watchdog: Watchdog) -> None:
        """Start the heartbeat. Rank 0 watches all other ranks, and each of them watches rank 0."""
        own = socket.gethostname(), MPI.Query_thread(), watchdog.patience
        hosts, thread_levels, patiences = zip(*self.gather_all(own), strict=True)
        watchdog.patience = patiences[0]  # some launchers pass no environment to other nodes
        if min(thread_levels) < MPI.THREAD_MULTIPLE:
            watchdog.expect({})
            if self.rank == 0:
                warn(
                    "MPI runs without MPI_THREAD_MULTIPLE, so a silent rank will not be noticed; "
                    "use an MPI library that supports it to have frozen ranks detected"
                )
            return
        comm, duplicated = self._comm.Idup()
        _wait(duplicated)
        watched = [0] if self.rank else range(1, self.size)
        names = {rank: f"rank {rank} on {hosts[rank]}" for rank in watched}
        watchdog.expect(names, interrupts=self.rank == 0)
        heartbeat = Heartbeat(comm, watchdog, is_sending=lambda: any(self._pending))
        self._watch.callback(_end_watch, comm, watchdog, heartbeat)

    def close(self) -> None:
        """Complete the pending messages, wait for all ranks and free the communicators."""
        _wait(*self._pending, self._comm.Ibarrier())
        self._watch.close()
        self._comm.Free()

    def is_transport_error(self, fault: BaseException) -> bool:
        """Tell whether the network or another process can have caused an MPI error."""
        return isinstance(fault, MPI.Exception) and fault.Get_error_class() in _TRANSPORT_ERRORS

    def abort(self, status: int) -> None:
        """End every process of the job with this exit status."""
        # Launchers end the whole job only if the abort is on COMM_WORLD.
        MPI.COMM_WORLD.Abort(status)

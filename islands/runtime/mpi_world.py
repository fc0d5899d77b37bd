"""A job of several ranks. Blocking MPI calls spin, so every wait here polls and sleeps."""

import pickle
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from mpi4py import MPI

from islands.console import warn
from islands.runtime import shared_arrays
from islands.runtime.heartbeat import Pulse
from islands.runtime.watchdog import Watchdog, raise_if_silent
from islands.runtime.world import World
from islands.team import Value

# Open MPI holds each count and offset in a C int, so larger transfers go in fragments.
_LARGEST_MESSAGE = 1 << 30
_RING_TAG, _ROOT_TAG, _EXCHANGE_TAG = 1, 2, 3
# The classes of error that a network or another process can cause. The rest are faults in a call.
_TRANSPORT_ERRORS = (
    MPI.ERR_OTHER,
    MPI.ERR_INTERN,
    MPI.ERR_UNKNOWN,
    MPI.ERR_PROC_ABORTED,
    MPI.ERR_PROC_FAILED,
)
_POLLS_PER_NAP = 8  # each poll moves a large message on by one fragment


def _wait_until(is_done: Callable[[], Any]) -> None:
    started = time.monotonic()
    while not any(is_done() for _ in range(_POLLS_PER_NAP)):
        raise_if_silent()
        time.sleep(min(5e-5 + (time.monotonic() - started) / 16, 0.05))


def _wait(*requests: MPI.Request) -> None:
    # Testall would hide the cause of a failure behind "error code is in status".
    for request in requests:
        _wait_until(request.Test)


def _fragments(payload: bytes | bytearray | memoryview) -> list[memoryview]:
    """Cut bytes into messages. The last is short, which tells its receiver that it is the last."""
    view = memoryview(payload)
    return [view[at : at + _LARGEST_MESSAGE] for at in range(0, len(view) + 1, _LARGEST_MESSAGE)]


def _parts(buffer: np.ndarray, lengths: np.ndarray) -> list[memoryview]:
    """Cut an array of bytes into one part for each rank."""
    return [part.data for part in np.split(buffer, lengths.cumsum()[:-1])]


def _ranked_fragments(buffer: np.ndarray, lengths: np.ndarray) -> list[tuple[memoryview, int]]:
    """The fragments of each rank's part of an array of bytes, each with that rank."""
    parts = enumerate(_parts(buffer, lengths))
    return [(fragment, rank) for rank, part in parts for fragment in _fragments(part)]


def _start_large_gather(
    comm: MPI.Intracomm, own: bytes, gathered: np.ndarray, lengths: np.ndarray
) -> list[MPI.Request]:
    """Start to fill `gathered` with every rank's bytes, by a broadcast of each fragment."""
    _parts(gathered, lengths)[comm.rank][:] = own
    return [comm.Ibcast(*ranked) for ranked in _ranked_fragments(gathered, lengths)]


def _start_send(comm: MPI.Intracomm, value: Any, rank: int, tag: int) -> list[MPI.Request]:
    return [comm.Isend(fragment, rank, tag) for fragment in _fragments(pickle.dumps(value))]


def _receive(comm: MPI.Intracomm, rank: int, tag: int) -> Any:
    fragments: list[bytearray] = []
    while not fragments or len(fragments[-1]) == _LARGEST_MESSAGE:
        status = MPI.Status()
        _wait_until(partial(comm.Iprobe, rank, tag, status))
        fragments.append(bytearray(status.Get_count()))
        _wait(comm.Irecv(fragments[-1], rank, tag))
    return pickle.loads(b"".join(fragments))


def _end_watch(comm: MPI.Intracomm, watchdog: Watchdog, pulse: Pulse) -> None:
    """A beat that was left under way could turn up in a later communicator."""
    watchdog.expect_all("the job was ending")
    pulse.stop()
    _wait_until(pulse.poll)
    all_have_arrived = comm.Ibarrier()
    _wait_until(lambda: pulse.poll() and all_have_arrived.Test())
    comm.Free()


class MpiWorld(World):
    def __init__(self, comm: MPI.Intracomm) -> None:
        # A communicator of its own keeps these messages apart from the caller's.
        self._comm, duplicated = comm.Idup()
        _wait(duplicated)
        self.rank, self.size = comm.rank, comm.size
        self._pending: list[MPI.Request] = []
        self._watch = ExitStack()

    def broadcast(self, value: Value) -> Value:
        payload: bytes | bytearray = pickle.dumps(value) if self.rank == 0 else b""
        length = np.array([len(payload)])
        _wait(self._comm.Ibcast(length))
        if self.rank:
            payload = bytearray(length[0])
        _wait(*(self._comm.Ibcast(fragment) for fragment in _fragments(payload)))
        return pickle.loads(payload) if self.rank else value

    def collect(self, value: Value) -> Iterator[Value]:
        if self.rank:
            _wait(*_start_send(self._comm, value, 0, _ROOT_TAG))
            return
        yield value
        for rank in range(1, self.size):
            yield _receive(self._comm, rank, _ROOT_TAG)

    def deal(self, values: Iterable[Value]) -> Value:
        if self.rank:
            return _receive(self._comm, 0, _ROOT_TAG)
        remaining = iter(values)
        own = next(remaining)
        for rank in range(1, self.size):
            _wait(*_start_send(self._comm, next(remaining), rank, _ROOT_TAG))
        return own

    def gather_all(self, value: Value) -> list[Value]:
        payload = pickle.dumps(value)
        lengths = np.empty(self.size, np.int64)
        own_length = np.array([len(payload)])
        _wait(self._comm.Iallgather(own_length, lengths))
        payloads = np.empty(lengths.sum(), np.uint8)
        if payloads.nbytes <= _LARGEST_MESSAGE:
            _wait(self._comm.Iallgatherv([payload, MPI.BYTE], [payloads, lengths, MPI.BYTE]))
        else:
            _wait(*_start_large_gather(self._comm, payload, payloads, lengths))
        return [pickle.loads(part) for part in _parts(payloads, lengths)]

    def start_gather(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        stack = np.empty((self.size, *array.shape), array.dtype)
        gathered = stack.reshape(-1).view(np.uint8)
        if stack.nbytes <= _LARGEST_MESSAGE:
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
        short = ranks.astype(np.min_scalar_type(self.size))  # which numpy sorts in linear time
        sent = items.take(np.argsort(short, kind="stable")).view(np.uint8)
        sending = np.bincount(ranks, minlength=self.size) * items.itemsize
        # Each rank also tells its total, so that all choose the same way to send.
        announced = np.column_stack((sending, np.full(self.size, sent.nbytes)))
        heard = np.empty_like(announced)
        _wait(self._comm.Ialltoall(announced, heard))
        coming, totals = heard.T
        received = np.empty(coming.sum(), np.uint8)
        if totals.sum() <= _LARGEST_MESSAGE:
            _wait(self._comm.Ialltoallv([sent, sending], [received, coming]))
        else:
            incoming = _ranked_fragments(received, coming)
            outgoing = _ranked_fragments(sent, sending)
            _wait(
                *(self._comm.Irecv(fragment, rank, _EXCHANGE_TAG) for fragment, rank in incoming),
                *(self._comm.Isend(fragment, rank, _EXCHANGE_TAG) for fragment, rank in outgoing),
            )
        return received.view(items.dtype)

    def start_pass(self, parcel: Value, distance: int = 1) -> Callable[[], Value]:
        # A send ends only once the next rank has finished its step, which is not worth awaiting.
        self._pending += _start_send(
            self._comm, parcel, (self.rank + distance) % self.size, _RING_TAG
        )
        return partial(_receive, self._comm, (self.rank - distance) % self.size, _RING_TAG)

    def nudge(self) -> None:
        self._pending = [request for request in self._pending if not request.Test()]

    def share(self, build: Callable[[], Iterable[np.ndarray]]) -> list[np.ndarray]:
        hosts = self.broadcast(list(self.collect(socket.gethostname())))
        leader = hosts.index(hosts[self.rank])
        leaders = {hosts.index(host) for host in set(hosts)}
        arrays = self.together(lambda: None if self.rank else list(build()))
        arrays = self.deal(arrays if rank in leaders else None for rank in range(self.size))
        with ExitStack() as stack:
            layout = stack.enter_context(shared_arrays.published(arrays)) if arrays else None
            mapped = shared_arrays.attach(self.broadcast(list(self.collect(layout)))[leader])
            # Where the temporary folder is full or private, a rank gets a copy of its own.
            lacking = list(self.collect(mapped is None))
            copy = self.deal(arrays if lacks else None for lacks in lacking)
            self.broadcast(None)  # no file goes before all have opened it
        return mapped or copy or []

    def keep_watch(self, watchdog: Watchdog) -> None:
        own = socket.gethostname(), MPI.Query_thread(), watchdog.patience
        hosts, thread_levels, patiences = zip(*self.gather_all(own), strict=True)
        watchdog.patience = patiences[0]  # some launchers pass no environment to other nodes
        if min(thread_levels) < MPI.THREAD_MULTIPLE:
            watchdog.expect({})
            if self.rank == 0:
                warn("MPI runs without MPI_THREAD_MULTIPLE, so a silent rank will not be noticed")
            return
        comm, duplicated = self._comm.Idup()
        _wait(duplicated)
        watched = [0] if self.rank else range(1, self.size)
        names = {rank: f"rank {rank} on {hosts[rank]}" for rank in watched}
        watchdog.expect(names, interrupts=self.rank == 0)
        pulse = Pulse(comm, watchdog, is_sending=lambda: any(self._pending))
        self._watch.callback(_end_watch, comm, watchdog, pulse)

    def close(self) -> None:
        _wait(*self._pending, self._comm.Ibarrier())
        self._watch.close()
        self._comm.Free()

    def is_transport_error(self, fault: BaseException) -> bool:
        return isinstance(fault, MPI.Exception) and fault.Get_error_class() in _TRANSPORT_ERRORS

    def abort(self, status: int) -> None:
        # Launchers end the whole job only for the world's communicator.
        MPI.COMM_WORLD.Abort(status)

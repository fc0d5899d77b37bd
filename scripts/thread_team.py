"""Run several ranks as threads of one process, for the studies and the tests."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from typing import Any

import numpy as np

from islands.common.team import Value
from islands.running.runtime.world import World

_TIMEOUT = 300  # in seconds; without it, a rank that fails would leave the others waiting


class ThreadTeam(World):
    """A team whose ranks are threads. `mail[a][b]` is the queue from rank a to rank b."""

    def __init__(self, rank: int, mail: list[list[Queue[Any]]]) -> None:
        self.rank = rank
        self.size = len(mail)
        self._mail = mail

    def start_pass(self, parcel: Value, distance: int = 1) -> Callable[[], Value]:
        self._mail[self.rank][(self.rank + distance) % self.size].put(copy.deepcopy(parcel))
        inbox = self._mail[(self.rank - distance) % self.size][self.rank]
        return lambda: inbox.get(timeout=_TIMEOUT)

    def gather_all(self, value: Value) -> list[Value]:
        awaited = [
            self.start_pass(value, (self.rank - rank) % self.size) for rank in range(self.size)
        ]
        return [receive() for receive in awaited]

    def broadcast(self, value: Value) -> Value:
        return self.gather_all(value)[0]

    def collect(self, value: Value) -> Iterator[Value]:
        values = self.gather_all(value)
        if self.rank == 0:
            yield from values

    def exchange(self, items: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [sent[to == self.rank] for sent, to in self.gather_all((items, ranks))]
        )

    def start_gather(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        return lambda: np.stack(self.gather_all(array))


def on_ranks(n_ranks: int, work: Callable[[World], Value]) -> list[Value]:
    """Call `work` with each rank's team in its own thread, and return the results by rank."""
    mail: list[list[Queue[Any]]] = [[Queue() for _ in range(n_ranks)] for _ in range(n_ranks)]
    with ThreadPoolExecutor(n_ranks) as pool:
        return list(pool.map(work, [ThreadTeam(rank, mail) for rank in range(n_ranks)]))

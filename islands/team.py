"""All that a search may ask of the ranks. `Team` is a team of one; a job's world extends it."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

Value = TypeVar("Value")


class Team:
    rank = 0
    size = 1

    def broadcast(self, value: Value) -> Value:
        """Rank 0's value."""
        return value

    def gather_all(self, value: Value) -> list[Value]:
        """Every rank's value, on every rank."""
        return [value]

    def start_gather(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        """Send all ranks an array of a shape that they share. The function returned stacks them."""
        return lambda: array[np.newaxis]

    def exchange(self, items: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Send each item to its rank. Returns those that come, in the order of their senders."""
        return items

    def start_pass(self, parcel: Value, distance: int = 1) -> Callable[[], Value]:
        """Send `parcel` so far round the ring. The function returned awaits the one that comes."""
        return lambda: parcel

    def nudge(self) -> None:
        """Let the messages that have been started move on."""

    def share(self, build: Callable[[], Iterable[np.ndarray]]) -> list[np.ndarray]:
        """Arrays that rank 0 builds and all ranks only read, held once on each node."""
        return list(build())

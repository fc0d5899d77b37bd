"""The communication between ranks that a search may use, with no dependence on MPI."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

Value = TypeVar("Value")


class Team:
    """A group of ranks that search together. This base class is a team of one process.

    `MpiWorld` implements the same methods for several ranks. Every rank
    must call each method that communicates, and in the same order.
    """

    rank = 0
    size = 1

    def broadcast(self, value: Value) -> Value:
        """Return rank 0's value on every rank."""
        return value

    def gather_all(self, value: Value) -> list[Value]:
        """Return the list of all ranks' values, in rank order, on every rank."""
        return [value]

    def start_gather(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        """Start to send all ranks an array, whose shape and type must be the same on each.

        Returns a function that waits for all the arrays, and stacks them along a new first axis.
        """
        return lambda: array[np.newaxis]

    def exchange(self, items: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Send `items[i]` to rank `ranks[i]`, and return the items received, ordered by sender."""
        return items

    def start_pass(self, parcel: Value, distance: int = 1) -> Callable[[], Value]:
        """Start to send `parcel` to the rank that is `distance` further round the ring.

        Returns a function that waits for the parcel from the rank that is `distance` behind.
        """
        return lambda: parcel

    def nudge(self) -> None:
        """Let messages in transit make progress, without waiting for them."""

    def share(self, build: Callable[[], Iterable[np.ndarray]]) -> list[np.ndarray]:
        """Return the arrays that `build` makes on rank 0, stored once on each node.

        No rank may modify them.
        """
        return list(build())

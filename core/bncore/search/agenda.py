"""The agenda decides which node a descent moves next.

A descent first anneals a region, whose nodes take turns while the temperature falls. It then moves
the nodes of a queue greedily, until the queue is empty.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE, is_node
from bncore.jit import inlined, wide
from bncore.references import by_reference

PROGRESS = np.dtype(
    [
        ("temperature", np.float64),
        ("cooling", np.float64),  # multiplies the temperature at each move
        ("moves_left", np.int64),
        ("credit", np.float64),  # work that scoring new sets may still take while annealing
        ("region_size", np.int64),
        ("queue_start", np.int64),
        ("queue_size", np.int64),
    ]
)


@by_reference
class Agenda(NamedTuple):
    """The moves that remain in a descent."""

    region: Ints  # the nodes that are annealed
    queue: Ints  # a ring buffer of the nodes that may still have an improving move
    queued: Bools  # whether each node is in the queue
    progress: np.ndarray  # one PROGRESS record


def new_agenda(n_nodes: int) -> Agenda:
    """Return an agenda with no moves."""
    region, queue = np.zeros((2, n_nodes), np.int32)
    return Agenda(region, queue, np.zeros(n_nodes, np.bool_), np.zeros(1, PROGRESS))


def set_queue(agenda: Agenda, nodes: Ints) -> None:
    """Replace the queue with `nodes`, which must be distinct."""
    agenda.queue[: len(nodes)] = nodes
    agenda.queued[:] = False
    agenda.queued[nodes] = True
    agenda.progress["queue_start"] = 0
    agenda.progress["queue_size"] = len(nodes)


def set_schedule(
    agenda: Agenda, temperature: float, final_temperature: float, n_moves: int
) -> None:
    """Lower the temperature geometrically over `n_moves` moves of the region's nodes."""
    agenda.progress["temperature"] = temperature
    agenda.progress["moves_left"] = n_moves
    agenda.progress["cooling"] = (final_temperature / temperature) ** (1 / n_moves)


@inlined
def enqueue(agenda: Agenda, node: int) -> None:
    """Add a node to the end of the queue, unless it is already there or is exogenous."""
    if is_node(node, len(agenda.queued)) and not agenda.queued[node]:
        progress = agenda.progress[0]
        agenda.queue[(progress.queue_start + progress.queue_size) % len(agenda.queue)] = node
        agenda.queued[node] = True
        progress.queue_size += 1


@inlined
def next_node(agenda: Agenda) -> int:
    """Take the next node off the agenda, or return NONE if the descent has ended.

    This also updates the temperature, which is zero once the region has been annealed.
    """
    progress = agenda.progress[0]
    if progress.moves_left > 0:
        progress.moves_left -= 1
        progress.temperature *= progress.cooling
        return wide(agenda.region[progress.moves_left % progress.region_size])
    if progress.queue_size == 0:
        return NONE
    progress.temperature = progress.credit = 0.0
    node = agenda.queue[progress.queue_start]
    agenda.queued[node] = False
    progress.queue_start = (progress.queue_start + 1) % len(agenda.queue)
    progress.queue_size -= 1
    return wide(node)

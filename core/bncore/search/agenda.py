"""Which node a descent moves next: those of a region while it cools, then those of a queue."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE
from bncore.jit import inlined, wide

PROGRESS = np.dtype(
    [
        ("heat", np.float64),
        ("cooling", np.float64),  # factor on the heat at each move
        ("moves_left", np.int64),
        ("credit", np.float64),  # work that growth may still do while annealing
        ("region_size", np.int64),
        ("queue_start", np.int64),
        ("queue_size", np.int64),
    ]
)


class Agenda(NamedTuple):
    region: Ints  # the nodes that are annealed
    queue: Ints  # a ring buffer of the nodes that may not have settled
    queued: Bools
    progress: np.ndarray  # one PROGRESS record


def new_agenda(n_nodes: int) -> Agenda:
    region, queue = np.zeros((2, n_nodes), np.int32)
    return Agenda(region, queue, np.zeros(n_nodes, np.bool_), np.zeros(1, PROGRESS))


def set_queue(agenda: Agenda, nodes: Ints) -> None:
    agenda.queue[: len(nodes)], agenda.queued[:] = nodes, False
    agenda.queued[nodes] = True
    agenda.progress["queue_start"], agenda.progress["queue_size"] = 0, len(nodes)


def set_schedule(agenda: Agenda, heat: float, final_heat: float, n_moves: int) -> None:
    """Cool geometrically over `n_moves` moves of the region's nodes."""
    agenda.progress["heat"], agenda.progress["moves_left"] = heat, n_moves
    agenda.progress["cooling"] = (final_heat / heat) ** (1 / n_moves)


@inlined
def enqueue(agenda: Agenda, node: int) -> None:
    if not agenda.queued[node]:
        progress = agenda.progress[0]
        agenda.queue[(progress.queue_start + progress.queue_size) % len(agenda.queue)] = node
        agenda.queued[node] = True
        progress.queue_size += 1


@inlined
def next_node(agenda: Agenda) -> int:
    """NONE once the descent has ended. The heat is zero once the region has cooled."""
    progress = agenda.progress[0]
    if progress.moves_left > 0:
        progress.moves_left -= 1
        progress.heat *= progress.cooling
        return wide(agenda.region[progress.moves_left % progress.region_size])
    if progress.queue_size == 0:
        return NONE
    progress.heat = progress.credit = 0.0
    node = agenda.queue[progress.queue_start]
    agenda.queued[node] = False
    progress.queue_start = (progress.queue_start + 1) % len(agenda.queue)
    progress.queue_size -= 1
    return wide(node)

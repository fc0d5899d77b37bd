"""Parent sets that only the order keeps from a node, and no cycle.

Such a parent may have hundreds of ancestors that all lie after the node. Moves of one node at a
time would take very long to bring them forward, and a new order does it at once.
"""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE, Graph, copy_parents, find_cycle, new_walk
from bncore.jit import kernel, routine, wide
from bncore.scores.interface import TOLERANCE
from bncore.search.cache import Cache
from bncore.search.order import Order


@routine
def _descends_from(
    node: int, ancestor: int, parents: Ints, order: Order, queue: Ints, is_queued: Bools
) -> tuple[bool, int]:
    """Also returns the nodes that it looked at. `is_queued` is all false."""
    queue[0], n_queued, n_seen, is_found = node, 1, 0, False
    while n_seen < n_queued and not is_found:
        for parent in parents[queue[n_seen]]:
            if parent == NONE:
                break
            is_found |= parent == ancestor
            if order.position[parent] > order.position[ancestor] and not is_queued[parent]:
                queue[n_queued], is_queued[parent] = parent, True
                n_queued += 1
        n_seen += 1
    for queued in queue[:n_queued]:
        is_queued[queued] = False
    return is_found, n_seen


@kernel
def choose_acyclic(cache: Cache, order: Order, parents: Ints, nodes: Ints, chosen: Ints) -> int:
    """Set `chosen[v]` to v's best set that closes no cycle in `parents`; return the work."""
    queue, is_queued = np.empty(len(parents), np.int32), np.zeros(len(parents), np.bool_)
    work = 0
    for node in nodes:
        unknown, descendants, index = order.later[node], 0, 0
        while cache.masks[node, index] & (unknown | descendants):
            mask = cache.masks[node, index]
            if mask & descendants:
                index += 1
                continue
            slot = lowest_bit(mask & unknown)
            candidate = wide(cache.candidates[node, slot])
            is_found, n_seen = _descends_from(
                candidate, wide(node), parents, order, queue, is_queued
            )
            unknown, descendants = unknown & ~(1 << slot), descendants | wide(is_found) << slot
            work += 20 * n_seen
        chosen[node] = index
    return work


@kernel
def take_acyclic(graph: Graph, wishes: Graph) -> int:
    """Give `graph` each better family that closes no cycle with those taken before it."""
    walk, work = new_walk(len(graph.scores)), 0
    starts, before = np.empty(1, np.int32), np.empty(graph.parents.shape[1], np.int32)
    for node in range(len(graph.scores)):
        if wishes.scores[node] > graph.scores[node] + TOLERANCE:
            copy_parents(graph.parents[node], before)
            copy_parents(wishes.parents[node], graph.parents[node])
            starts[0] = node
            length, n_searched = find_cycle(graph.parents, starts, walk)
            if length:
                copy_parents(before, graph.parents[node])
            else:
                graph.scores[node] = wishes.scores[node]
            work += len(graph.scores) // 8 + 20 * n_searched
    return work

"""Give nodes the better parent sets that the ordering rules out although they close no cycle.

Such a parent may have hundreds of ancestors that all follow the node. Moving one node at a time
would take very long to bring them forward, whereas a new topological order does it at once.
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
    """Return whether `node` descends from `ancestor`, and the number of nodes visited.

    `queue` and `is_queued` are scratch space. The latter is all false before and after the call.
    """
    queue[0] = node
    n_queued = 1
    n_seen = 0
    is_found = False
    while n_seen < n_queued and not is_found:
        for parent in parents[queue[n_seen]]:
            if parent == NONE:
                break
            is_found |= parent == ancestor
            if order.position[parent] > order.position[ancestor] and not is_queued[parent]:
                queue[n_queued] = parent
                is_queued[parent] = True
                n_queued += 1
        n_seen += 1
    for queued in queue[:n_queued]:
        is_queued[queued] = False
    return is_found, n_seen


@kernel
def choose_acyclic(cache: Cache, order: Order, parents: Ints, nodes: Ints, chosen: Ints) -> int:
    """Set `chosen[v]` to the best set of v that closes no cycle in `parents`; return the work."""
    queue = np.empty(len(parents), np.int32)
    is_queued = np.zeros(len(parents), np.bool_)
    work = 0
    for node in nodes:
        unknown = order.later[node]
        descendants = 0
        index = 0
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
            unknown = unknown & ~(1 << slot)
            descendants = descendants | wide(is_found) << slot
            work += 20 * n_seen
        chosen[node] = index
    return work


@kernel
def take_acyclic(graph: Graph, proposed: Graph) -> int:
    """Copy each better family of `proposed` into `graph`, unless it would close a cycle.

    The families are tried one after another. Returns the work done.
    """
    walk = new_walk(len(graph.scores))
    work = 0
    starts = np.empty(1, np.int32)
    before = np.empty(graph.parents.shape[1], np.int32)
    for node in range(len(graph.scores)):
        if proposed.scores[node] > graph.scores[node] + TOLERANCE:
            copy_parents(graph.parents[node], before)
            copy_parents(proposed.parents[node], graph.parents[node])
            starts[0] = node
            length, n_searched = find_cycle(graph.parents, starts, walk)
            if length:
                copy_parents(before, graph.parents[node])
            else:
                graph.scores[node] = proposed.scores[node]
            work += len(graph.scores) // 8 + 20 * n_searched
    return work

"""Flow: let one graph take from another, block by block.

The nodes at which two graphs differ fall into *blocks*, and the blocks' score gains add. Two nodes
share a block if the arc between them is reversed, or if taking one alone would close a cycle.
"""

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import (
    NONE,
    Graph,
    copy_parents,
    find_cycle,
    has_parent,
    new_walk,
    same_parents,
    shuffle,
)
from bncore.jit import inlined, kernel, routine, wide
from bncore.scores.interface import TOLERANCE


@routine
def _join(block: Ints, ring: Ints, node: int, other: int) -> None:
    """Merge two nodes' blocks. `block` labels each node, and `ring` links each block's nodes."""
    if block[node] != block[other]:
        member, label = other, block[node]
        while block[member] != label:
            block[member], member = label, ring[member]
        ring[node], ring[other] = ring[other], ring[node]


@inlined
def _list_block(ring: Ints, node: int, members: Ints) -> int:
    members[0], size = node, 1
    while ring[members[size - 1]] != node:
        members[size] = ring[members[size - 1]]
        size += 1
    return size


@inlined
def _blocker(cycle: Ints, guide: Graph) -> int:
    """A node on the cycle whose arc the guide lacks. The guide is acyclic, so there is one."""
    for place in range(len(cycle) - 1):
        if not has_parent(guide.parents[cycle[place]], cycle[place + 1]):
            return wide(cycle[place])
    return wide(cycle[-1])


@kernel
def flow_blocks(graph: Graph, guide: Graph, share: float, rng: np.random.Generator) -> int:
    """Copy into `graph` each block of `guide` that gains, with probability `share`.

    `graph` stays acyclic and gets no worse. Returns the work done.
    """
    n_nodes = len(graph.scores)
    block, ring = np.arange(n_nodes, dtype=np.int32), np.arange(n_nodes, dtype=np.int32)
    differing, n_differing = np.empty(n_nodes, np.int32), 0
    for node in range(n_nodes):
        if not same_parents(graph.parents[node], guide.parents[node]):
            differing[n_differing] = node
            n_differing += 1
            for parent in guide.parents[node]:
                if parent != NONE and has_parent(graph.parents[parent], node):
                    _join(block, ring, wide(parent), node)
    shuffle(rng, differing[:n_differing])
    original, walk, space = graph.parents.copy(), new_walk(n_nodes), np.empty(n_nodes, np.int32)
    tried, work = np.zeros(n_nodes, np.bool_), 30 * n_nodes + 100 * n_differing
    for first in differing[:n_differing]:
        if tried[first]:
            continue
        is_wanted = rng.random() < share
        while True:
            members, gain = space[: _list_block(ring, first, space)], 0.0
            for node in members:
                tried[node] = True
                gain += guide.scores[node] - graph.scores[node]
            if gain <= TOLERANCE or not is_wanted:
                break
            for node in members:
                copy_parents(guide.parents[node], graph.parents[node])
            length, n_searched = find_cycle(graph.parents, members, walk)
            work += n_nodes // 8 + 20 * (n_searched + len(members))
            if length == 0:
                for node in members:
                    graph.scores[node] = guide.scores[node]
                break
            for node in members:
                copy_parents(original[node], graph.parents[node])
            _join(block, ring, wide(first), _blocker(walk.path[:length], guide))
    return work


def merge_graphs(graph: Graph, other: Graph, rng: np.random.Generator) -> tuple[Graph, int]:
    """`graph` with the blocks of `other` that gain, no worse than either; and the work done."""
    merged = graph.copy()
    work = flow_blocks(merged, other, 1.0, rng)
    if merged.score < other.score - TOLERANCE:
        merged = other.copy()
        work += flow_blocks(merged, graph, 1.0, rng)
    return merged, work

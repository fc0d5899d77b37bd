"""Let one graph take the better parts of another, block by block.

The nodes at which two graphs differ are grouped into *blocks*, whose gains in score add up. Two
nodes share a block if the arc between them is reversed, or if copying the parents of one without
those of the other would close a cycle.
"""

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import (
    Graph,
    copy_parents,
    find_cycle,
    has_parent,
    is_node,
    new_walk,
    same_parents,
    shuffle,
)
from bncore.jit import inlined, kernel, routine, wide
from bncore.scores.interface import TOLERANCE


@routine
def _join(block: Ints, ring: Ints, node: int, other: int) -> None:
    """Merge the blocks of two nodes.

    `block` holds each node's label, and `ring` links the nodes of each block in a circular list.
    """
    if block[node] != block[other]:
        member = other
        label = block[node]
        while block[member] != label:
            block[member] = label
            member = ring[member]
        ring[node], ring[other] = ring[other], ring[node]


@inlined
def _list_block(ring: Ints, node: int, members: Ints) -> int:
    """Write the nodes of this node's block into `members`, and return their number."""
    members[0] = node
    size = 1
    while ring[members[size - 1]] != node:
        members[size] = ring[members[size - 1]]
        size += 1
    return size


@inlined
def _blocker(cycle: Ints, guide: Graph) -> int:
    """Return a node whose arc on the cycle is not in the guide. One exists, as that is acyclic."""
    for place in range(len(cycle) - 1):
        if not has_parent(guide.parents[cycle[place]], cycle[place + 1]):
            return wide(cycle[place])
    return wide(cycle[-1])


@kernel
def flow_blocks(graph: Graph, guide: Graph, probability: float, rng: np.random.Generator) -> int:
    """Copy into `graph` each block of `guide` that raises its score, with the given probability.

    `graph` stays acyclic, and its score does not fall. Returns the work done.
    """
    n_nodes = len(graph.scores)
    block = np.arange(n_nodes, dtype=np.int32)
    ring = np.arange(n_nodes, dtype=np.int32)
    differing = np.empty(n_nodes, np.int32)
    n_differing = 0
    for node in range(n_nodes):
        if not same_parents(graph.parents[node], guide.parents[node]):
            differing[n_differing] = node
            n_differing += 1
            for parent in guide.parents[node]:
                if is_node(parent, n_nodes) and has_parent(graph.parents[parent], node):
                    _join(block, ring, wide(parent), node)
    shuffle(rng, differing[:n_differing])
    original = graph.parents.copy()
    walk = new_walk(n_nodes)
    space = np.empty(n_nodes, np.int32)
    tried = np.zeros(n_nodes, np.bool_)
    work = 30 * n_nodes + 100 * n_differing
    for first in differing[:n_differing]:
        if tried[first]:
            continue
        is_wanted = rng.random() < probability
        while True:
            members = space[: _list_block(ring, first, space)]
            gain = 0.0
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
    """Return `graph` with the better blocks of `other`, and the work done.

    The result scores at least as well as either graph. Neither is changed.
    """
    merged = graph.copy()
    work = flow_blocks(merged, other, 1.0, rng)
    if merged.score < other.score - TOLERANCE:
        merged = other.copy()
        work += flow_blocks(merged, graph, 1.0, rng)
    return merged, work

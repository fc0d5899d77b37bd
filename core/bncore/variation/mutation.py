"""Operators on single arcs: bit-flip and transpose mutation, masked flow, and cycle repair.

Each works in place, and skips any change that the constraints rule out. `graphs` is a stack of
parent lists, of shape (graphs, nodes, limit on parents). Only `repair_cycles` ensures that the
graphs are acyclic.
"""

import math

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.constraints import Constraints, may_add, may_remove
from bncore.graphs.dag import (
    NONE,
    add_parent,
    find_cycle,
    has_parent,
    is_node,
    new_walk,
    random_below,
    remove_parent,
    shuffle,
)
from bncore.jit import kernel, routine, wide


@routine
def set_arc(parents: Ints, parent: int, child: int, value: bool, constraints: Constraints) -> None:
    """Add the arc if `value` is true, and otherwise remove it, where the constraints allow."""
    row = parents[child]
    if has_parent(row, parent):
        if not value and may_remove(constraints, parent, child):
            remove_parent(row, parent)
    elif value and len(row) and row[-1] == NONE and may_add(constraints, parent, child):
        add_parent(row, parent)


@kernel
def set_arcs(
    graphs: Ints, arcs: Ints, bits: Bools, constraints: Constraints, rng: np.random.Generator
) -> None:
    """Give graph g the arc `arcs[a]`, a (parent, child) row, if and only if `bits[g, a]`."""
    turns = np.arange(len(arcs))
    shuffle(rng, turns)  # so that no variable is favoured where the limit on parents binds
    for index in range(len(graphs)):
        for value in (False, True):  # removals first, to make room for additions
            for arc in turns:
                if bits[index, arc] == value:
                    set_arc(graphs[index], arcs[arc, 0], arcs[arc, 1], value, constraints)


@routine
def _skip(rng: np.random.Generator, rate: float) -> float:
    """Draw the geometric number of failures before a success, so that failures cost no time."""
    return np.floor(math.log1p(-rng.random()) / math.log1p(-rate))


@kernel
def flip_bits(
    graphs: Ints, rate: float, constraints: Constraints, rng: np.random.Generator
) -> None:
    """Flip each off-diagonal bit of each adjacency matrix with probability `rate`."""
    n_nodes = graphs.shape[1]
    n_others = n_nodes + constraints.n_exogenous - 1
    for parents in graphs:
        bit = _skip(rng, rate)
        while bit < n_nodes * n_others:
            child, other = divmod(int(bit), n_others)
            parent = other + (other >= child)
            set_arc(parents, parent, child, not has_parent(parents[child], parent), constraints)
            bit += 1 + _skip(rng, rate)


@kernel
def transpose(
    graphs: Ints, rate: float, each_arc: bool, constraints: Constraints, rng: np.random.Generator
) -> None:
    """Reverse each arc with probability `rate`, or without `each_arc`, each graph as a whole."""
    picked = np.empty((graphs.shape[1] * graphs.shape[2], 2), np.int64)
    for parents in graphs:
        if not each_arc and rng.random() >= rate:
            continue
        n_picked = 0
        for child in range(len(parents)):
            for parent in parents[child]:
                if not is_node(parent, len(parents)):
                    break
                is_picked = not each_arc or rng.random() < rate
                if (
                    is_picked
                    and may_remove(constraints, parent, child)
                    and may_add(constraints, child, parent)
                ):
                    picked[n_picked, 0] = parent
                    picked[n_picked, 1] = child
                    n_picked += 1
        for arc in picked[:n_picked]:
            set_arc(parents, arc[0], arc[1], False, constraints)
        for arc in picked[:n_picked]:
            set_arc(parents, arc[1], arc[0], True, constraints)


@kernel
def flow_bits(
    graph: Ints, guide: Ints, probability: float, constraints: Constraints, rng: np.random.Generator
) -> None:
    """Move a graph X towards a guide G: X' = X xor (M and (X xor G)).

    Each bit of the mask M is set with the given probability. One bit covers both directions between
    a pair of nodes, so that a reversal is copied whole.
    """
    for first in range(len(graph)):
        for second in range(first):
            forward = has_parent(guide[second], first)
            backward = has_parent(guide[first], second)
            same_forward = forward == has_parent(graph[second], first)
            same_backward = backward == has_parent(graph[first], second)
            if not (same_forward and same_backward) and rng.random() < probability:
                set_arc(graph, first, second, forward, constraints)
                set_arc(graph, second, first, backward, constraints)
        for parent in range(len(graph), len(graph) + constraints.n_exogenous):
            is_wanted = has_parent(guide[first], parent)
            if is_wanted != has_parent(graph[first], parent) and rng.random() < probability:
                set_arc(graph, parent, first, is_wanted, constraints)


@kernel
def repair_cycles(graphs: Ints, constraints: Constraints, rng: np.random.Generator) -> int:
    """Remove a random arc of a cycle until no cycle is left, and return the work done."""
    n_nodes = graphs.shape[1]
    work = 0
    starts = np.arange(n_nodes, dtype=np.int32)
    walk = new_walk(n_nodes)
    for parents in graphs:
        shuffle(rng, starts)
        length = 1
        while length:
            length, n_searched = find_cycle(parents, starts, walk)
            work += n_nodes + 20 * n_searched
            # If a required arc is drawn, it stays and the loop draws again. That ends, because the
            # required arcs alone form no cycle.
            if length:
                place = random_below(rng, length)
                child = wide(walk.path[place])
                parent = wide(walk.path[(place + 1) % length])
                set_arc(parents, parent, child, False, constraints)
    return work

"""Treat graphs as sets of arcs. An arc is named by its *key*, child * columns + parent."""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE, has_parent, random_below
from bncore.jit import kernel


def arc_bits(graphs: Ints, n_columns: int) -> tuple[Ints, Bools]:
    """Return the sorted keys of all arcs in a stack of parent lists, and which graph has which.

    The second array has shape (graphs, keys).
    """
    graph, child, place = np.nonzero(graphs != NONE)
    keys, arc = np.unique(child * n_columns + graphs[graph, child, place], return_inverse=True)
    bits = np.zeros((len(graphs), len(keys)), np.bool_)
    bits[graph, arc] = True
    return keys, bits


@kernel
def hamming_distance(graph: Ints, other: Ints) -> int:
    """Return the number of arcs that only one of two graphs has. A reversed arc counts twice."""
    distance = 0
    for child in range(len(graph)):
        for place in range(graph.shape[1]):
            parent = graph[child, place]
            if parent != NONE and not has_parent(other[child], parent):
                distance += 1
            parent = other[child, place]
            if parent != NONE and not has_parent(graph[child], parent):
                distance += 1
    return distance


@kernel
def neighbouring_arcs(keys: Ints, n_columns: int, limit: int, rng: np.random.Generator) -> Bools:
    """Return a mask that picks up to `limit` of the arcs, in connected groups.

    Each group spreads from a random arc to those that share a node with it.
    """
    is_picked = np.zeros(len(keys), np.bool_)
    is_touched = np.zeros(n_columns, np.bool_)
    children = np.empty_like(keys)
    parents = np.empty_like(keys)
    for arc in range(len(keys)):
        children[arc], parents[arc] = divmod(keys[arc], n_columns)
    n_left = min(limit, len(keys))
    is_spreading = False
    while n_left:
        if not is_spreading:
            is_touched[children[random_below(rng, len(keys))]] = True
        is_spreading = False
        for arc in range(len(keys)):
            is_adjacent = is_touched[children[arc]] or is_touched[parents[arc]]
            if is_adjacent and n_left and not is_picked[arc]:
                is_picked[arc] = is_touched[children[arc]] = is_touched[parents[arc]] = True
                n_left = n_left - 1
                is_spreading = True
    return is_picked

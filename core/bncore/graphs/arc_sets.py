"""Graphs compared as sets of arcs. An arc's *key* is child * nodes + parent."""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE, has_parent, random_below
from bncore.jit import kernel


def arc_bits(graphs: Ints) -> tuple[Ints, Bools]:
    """The sorted keys of the arcs in any of a stack of parent lists, and which graph has which."""
    graph, child, place = np.nonzero(graphs != NONE)
    keys, arc = np.unique(
        child * graphs.shape[1] + graphs[graph, child, place], return_inverse=True
    )
    bits = np.zeros((len(graphs), len(keys)), np.bool_)
    bits[graph, arc] = True
    return keys, bits


@kernel
def hamming_distance(graph: Ints, other: Ints) -> int:
    distance = 0
    for child in range(len(graph)):
        for place in range(graph.shape[1]):
            distance += graph[child, place] != NONE and not has_parent(
                other[child], graph[child, place]
            )
            distance += other[child, place] != NONE and not has_parent(
                graph[child], other[child, place]
            )
    return distance


@kernel
def neighbouring_arcs(keys: Ints, n_nodes: int, limit: int, rng: np.random.Generator) -> Bools:
    """Pick `limit` of the arcs, or all: connected runs of them, each from a random arc."""
    is_picked, is_touched = np.zeros(len(keys), np.bool_), np.zeros(n_nodes, np.bool_)
    children, parents = np.empty_like(keys), np.empty_like(keys)
    for arc in range(len(keys)):
        children[arc], parents[arc] = divmod(keys[arc], n_nodes)
    n_left, is_spreading = min(limit, len(keys)), False
    while n_left:
        if not is_spreading:
            is_touched[children[random_below(rng, len(keys))]] = True
        is_spreading = False
        for arc in range(len(keys)):
            if (
                (is_touched[children[arc]] or is_touched[parents[arc]])
                and n_left
                and not is_picked[arc]
            ):
                is_picked[arc] = is_touched[children[arc]] = is_touched[parents[arc]] = True
                n_left, is_spreading = n_left - 1, True
    return is_picked

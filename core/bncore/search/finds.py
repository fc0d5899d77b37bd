"""Scored parent sets on their way into a cache, or into those of all ranks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE, copy_parents, count_parents
from bncore.jit import inlined, routine, wide
from bncore.scores.interface import TOLERANCE
from bncore.search.cache import Cache, mark_extended, store_set
from bncore.search.order import Order, choose

# How a set has itself been extended.
NOT_YET, BY_LIKELY, BY_ALL = range(3)


class Finds(NamedTuple):
    """Those of one node are next to each other."""

    nodes: Ints
    parents: Ints  # parent lists
    scores: Floats
    extended: Ints
    size: Ints  # (1,) how many there are


def new_finds(capacity: int, width: int) -> Finds:
    nodes, parents = np.zeros(capacity, np.int32), np.zeros((capacity, width), np.int32)
    return Finds(
        nodes, parents, np.zeros(capacity), np.zeros(capacity, np.int8), np.zeros(1, np.int64)
    )


def packed_finds(finds: Finds) -> Finds:
    """Without the room that is not in use."""
    count = finds.size[0]
    width = max(int((finds.parents[:count] != NONE).any(axis=0).sum()), 1)
    return Finds(
        finds.nodes[:count],
        finds.parents[:count, :width],
        finds.scores[:count],
        finds.extended[:count],
        finds.size,
    )


def joined_finds(parts: Sequence[Finds]) -> Finds:
    nodes, parents, scores, extended, counts = zip(*parts, strict=True)
    ends = np.cumsum(counts)
    rows = np.full((ends[-1], max(part.shape[1] for part in parents)), NONE, np.int32)
    for part, end in zip(parents, ends.tolist(), strict=True):
        rows[end - len(part) : end, : part.shape[1]] = part
    return Finds(
        np.concatenate(nodes), rows, np.concatenate(scores), np.concatenate(extended), ends[-1:]
    )


@inlined
def note_find(finds: Finds, node: int, row: Ints, score: float, extended: int) -> None:
    place = finds.size[0]
    finds.nodes[place], finds.scores[place], finds.extended[place] = node, score, extended
    copy_parents(row, finds.parents[place])
    finds.size[0] += 1


@routine
def store_finds(finds: Finds, start: int, cache: Cache, order: Order) -> tuple[int, bool]:
    """Store one node's finds from `start` on. Returns their end, and whether the node gained."""
    node, end, stored = wide(finds.nodes[start]), start, False
    before = cache.scores[node, order.chosen[node]]
    while end < finds.size[0] and finds.nodes[end] == node:
        parents = finds.parents[end, : count_parents(finds.parents[end])]
        if finds.extended[end] != NOT_YET:
            mark_extended(cache, node, parents, finds.extended[end] == BY_ALL)
        stored |= store_set(cache, node, parents, finds.scores[end])
        end += 1
    if stored:
        choose(cache, order, node)
    return end, bool(cache.scores[node, order.chosen[node]] > before + TOLERANCE)

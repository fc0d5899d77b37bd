"""A node's likely parents: the variables near it in the cache."""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE, random_below
from bncore.jit import inlined, routine, wide
from bncore.search.cache import SLOTS, Cache
from bncore.search.order import Order

MOST_LIKELY = 56
_BEST_SETS = 12  # of a node's, whose members count as near it


@inlined
def _list(node: int, likely: Ints, is_listed: Bools, size: int) -> int:
    if size == len(likely) or is_listed[node]:
        return size
    likely[size], is_listed[node] = node, True
    return size + 1


@routine
def _list_slots(
    cache: Cache, node: int, mask: int, likely: Ints, is_listed: Bools, size: int
) -> int:
    while mask:
        candidate = wide(cache.candidates[node, lowest_bit(mask)])
        size = size if candidate == NONE else _list(candidate, likely, is_listed, size)
        mask &= mask - 1
    return size


@inlined
def best_slots(cache: Cache, order: Order, node: int) -> int:
    """The slots of the node's best sets. Of another rank's node, the cache has no others."""
    if cache.size[node] == 0:
        return -1
    mask = cache.masks[node, order.chosen[node]]
    for index in range(min(cache.size[node], _BEST_SETS)):
        mask |= cache.masks[node, index]
    return mask


@routine
def list_likely(
    cache: Cache,
    order: Order,
    node: int,
    base: Ints,
    likely: Ints,
    is_listed: Bools,
    rng: np.random.Generator,
) -> int:
    """Fill `likely`, the likeliest first, and return their number. `is_listed` is all false.

    Those near a parent are among them, since they may matter only given it.
    """
    is_listed[node] = True
    size = _list_slots(cache, node, best_slots(cache, order, node), likely, is_listed, wide(0))
    link = cache.first_link[node]
    while link != NONE:
        if cache.masks[link // SLOTS, order.chosen[link // SLOTS]] >> (link % SLOTS) & 1:
            size = _list(link // SLOTS, likely, is_listed, size)
        link = cache.next_link[link]
    first = random_below(rng, len(base))
    for turn in range(len(base)):
        parent = wide(base[(first + turn) % len(base)])
        size = _list_slots(cache, parent, best_slots(cache, order, parent), likely, is_listed, size)
    size = _list_slots(cache, node, wide(-1), likely, is_listed, size)
    is_listed[node] = False
    for candidate in likely[:size]:
        is_listed[candidate] = False
    return size

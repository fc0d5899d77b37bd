"""List a node's likely parents, so that a wide table need not try every variable."""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE, is_node, random_below
from bncore.jit import inlined, routine, wide
from bncore.search.cache import SLOTS, Cache
from bncore.search.order import Order

MAX_LIKELY = 56
_BEST_SETS = 12  # the members of this many of a node's best sets count as near it
_ALL_SLOTS = -1  # a mask with every bit set


@inlined
def _append(node: int, likely: Ints, is_listed: Bools, size: int) -> int:
    """Add a node to `likely` if it is new and there is room, and return the list's size."""
    if size == len(likely) or is_listed[node]:
        return size
    likely[size] = node
    is_listed[node] = True
    return size + 1


@routine
def _list_slots(
    cache: Cache, node: int, mask: int, likely: Ints, is_listed: Bools, size: int
) -> int:
    """Add the variables in the slots of `mask` to `likely`, and return the list's size."""
    while mask:
        candidate = wide(cache.candidates[node, lowest_bit(mask)])
        if candidate != NONE:
            size = _append(candidate, likely, is_listed, size)
        mask &= mask - 1
    return size


@inlined
def best_slots(cache: Cache, order: Order, node: int) -> int:
    """Return the mask of the slots that the node's chosen set and its best sets use.

    For a node of another rank this is every slot, since only its best candidates are known.
    """
    if cache.size[node] == 0:
        return _ALL_SLOTS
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
    """Fill `likely` with the node's likely parents, likeliest first, and return their number.

    They are the members of its best sets, its children, the members of the best sets of each parent
    in `base` (which may matter only given that parent), and its other candidates. `is_listed` is
    all false before and after the call.
    """
    is_listed[node] = True
    size = _list_slots(cache, node, best_slots(cache, order, node), likely, is_listed, 0)
    link = cache.first_link[node]
    while link != NONE:
        child = link // SLOTS
        if cache.masks[child, order.chosen[child]] >> (link % SLOTS) & 1:
            size = _append(child, likely, is_listed, size)
        link = cache.next_link[link]
    first = random_below(rng, len(base))
    for turn in range(len(base)):
        parent = wide(base[(first + turn) % len(base)])
        if is_node(parent, len(cache.size)):
            slots = best_slots(cache, order, parent)
            size = _list_slots(cache, parent, slots, likely, is_listed, size)
    size = _list_slots(cache, node, _ALL_SLOTS, likely, is_listed, size)
    is_listed[node] = False
    for candidate in likely[:size]:
        is_listed[candidate] = False
    return size

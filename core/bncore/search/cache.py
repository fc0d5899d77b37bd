"""A bounded cache of each node's scored parent sets.

Each node has 64 *slots* for candidate parents, so a parent set is a 64-bit mask over the slots. A
node's sets are sorted best first, and a set is kept only if none of its subsets scores as well. The
last set is therefore the node's required parents, most often none, and is never evicted.

While the ranks share a descent, a node that belongs to another rank has no sets here. Its slots
then only list its best candidate parents.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE, add_parent, fingerprint
from bncore.jit import frugal_kernel, inlined, routine, wide
from bncore.references import by_reference
from bncore.scores.interface import TOLERANCE

SLOTS = 64
_MAX_SETS = 1024  # for each node
_MIN_SETS = 16
_MARKS_PER_BUCKET = 8  # with fewer, two sets in use could keep displacing each other
_BYTES_PER_SET = 21
_BYTES_PER_NODE = 12 * SLOTS + 16


@by_reference
class Cache(NamedTuple):
    """The parent sets of all nodes. The capacity is the maximum number of sets for one node."""

    masks: Ints  # (nodes, capacity): bit s is set if the variable in slot s is a parent
    scores: Floats  # (nodes, capacity): local scores, in descending order
    expiry: Ints  # (nodes, capacity): the set with the lowest is evicted first
    size: Ints  # (nodes,): the number of sets in the cache
    clock: Ints  # (nodes,): the number of sets ever stored, by which expiry is measured
    candidates: Ints  # (nodes, SLOTS): the variable in each slot
    # For each variable, a doubly linked list of the slots (node * SLOTS + slot) that hold it.
    first_link: Ints
    next_link: Ints
    previous_link: Ints
    extended: Unsigned  # (nodes, capacity / 2): fingerprints of sets that have been extended


def smallest_cache_bytes(n_nodes: int) -> int:
    """Return the size of a cache with the minimum capacity."""
    return n_nodes * (_BYTES_PER_NODE + _MIN_SETS * _BYTES_PER_SET)


def largest_cache_bytes(n_nodes: int) -> int:
    """Return the size of a cache with the maximum capacity."""
    return n_nodes * (_BYTES_PER_NODE + _MAX_SETS * _BYTES_PER_SET)


def affordable_sets(n_nodes: int, n_bytes: int) -> int:
    """Return the largest even capacity, within the limits, that fits in `n_bytes`."""
    affordable = (n_bytes // n_nodes - _BYTES_PER_NODE) // _BYTES_PER_SET
    return int(np.clip(affordable, _MIN_SETS, _MAX_SETS)) // 2 * 2


def new_cache(n_nodes: int, n_sets: int, n_exogenous: int = 0) -> Cache:
    """Return an empty cache with room for `n_sets` sets for each node.

    The large arrays are written to at once, so that the search is not slowed by page faults.
    """
    shape = (n_nodes, n_sets)
    return Cache(
        masks=np.full(shape, 0, np.int64),
        scores=np.full(shape, 0.0),
        expiry=np.full(shape, 0, np.int32),
        size=np.zeros(n_nodes, np.int32),
        clock=np.zeros(n_nodes, np.int32),
        candidates=np.full((n_nodes, SLOTS), NONE, np.int32),
        first_link=np.full(n_nodes + n_exogenous, NONE, np.int32),
        next_link=np.full(n_nodes * SLOTS, NONE, np.int32),
        previous_link=np.full(n_nodes * SLOTS, NONE, np.int32),
        extended=np.zeros((n_nodes, shape[1] // 2), np.uint16),
    )


_BY_SET = ("masks", "scores", "expiry")
_BY_NODE = ("size", "clock", "candidates", "extended")
_LINKS = ("first_link", "next_link", "previous_link")


def _places_in_use(cache: Cache, nodes: Ints) -> tuple[Ints, Ints]:
    """Return the row and column indices of all sets that `nodes` have."""
    rows, places = np.nonzero(np.arange(cache.masks.shape[1]) < cache.size[nodes, np.newaxis])
    return nodes[rows], places


def pack_cache(cache: Cache) -> dict[str, np.ndarray]:
    """Return the whole cache as named arrays, without its unused capacity."""
    return cache._asdict() | pack_nodes(cache, np.arange(len(cache.size)))


def unpack_cache(packed: Mapping[str, np.ndarray], cache: Cache) -> None:
    """Fill a cache of the same capacity from the result of `pack_cache`."""
    unpack_nodes(packed, cache, np.arange(len(cache.size)))
    for name in _LINKS:
        getattr(cache, name)[:] = packed[name]


def pack_nodes(cache: Cache, nodes: Ints) -> dict[str, np.ndarray]:
    """Return the entries of `nodes` as named arrays, without unused capacity or linked lists."""
    arrays = cache._asdict()
    in_use = _places_in_use(cache, nodes)
    by_node = {name: arrays[name][nodes] for name in _BY_NODE}
    return by_node | {name: arrays[name][in_use] for name in _BY_SET}


def unpack_nodes(packed: Mapping[str, np.ndarray], cache: Cache, nodes: Ints) -> None:
    """Overwrite the entries of `nodes` from the result of `pack_nodes`."""
    arrays = cache._asdict()
    for name in _BY_NODE:
        arrays[name][nodes] = packed[name]
    in_use = _places_in_use(cache, nodes)
    for name in _BY_SET:
        arrays[name][in_use] = packed[name]


@inlined
def keep_longer(cache: Cache, node: int, index: int) -> None:
    """Postpone the expiry of a set that the search has chosen.

    It then outlives four times the capacity of sets that have only been scored.
    """
    cache.expiry[node, index] = cache.clock[node] + 4 * cache.masks.shape[1]


@routine
def read_set(cache: Cache, node: int, index: int, row: Ints) -> None:
    """Write the parents of a cached set into `row`, in ascending order and padded with NONE."""
    row[:] = NONE
    mask = cache.masks[node, index]
    while mask:
        add_parent(row, cache.candidates[node, lowest_bit(mask)])
        mask &= mask - 1


@inlined
def _slot_of(cache: Cache, node: int, candidate: int) -> int:
    """Return the node's slot that holds `candidate`, or NONE."""
    found = NONE
    for slot in range(SLOTS):
        found = max(found, slot if cache.candidates[node, slot] == candidate else NONE)
    return found


@routine
def _known_slots(cache: Cache, node: int, parents: Ints) -> tuple[int, bool]:
    """Return the mask of those `parents` that have a slot, and whether all of them have one."""
    mask = 0
    all_known = True
    for parent in parents:
        slot = _slot_of(cache, node, parent)
        if slot == NONE:
            all_known = False
        else:
            mask |= 1 << slot
    return mask, all_known


@inlined
def _move_set(cache: Cache, node: int, source: int, target: int) -> None:
    cache.masks[node, target] = cache.masks[node, source]
    cache.scores[node, target] = cache.scores[node, source]
    cache.expiry[node, target] = cache.expiry[node, source]


@routine
def _drop_supersets(cache: Cache, node: int, mask: int, start: int) -> None:
    """Drop the sets from index `start` on that contain `mask`."""
    kept = start
    for index in range(start, cache.size[node]):
        if cache.masks[node, index] & mask != mask:
            if kept != index:
                _move_set(cache, node, index, kept)
            kept += 1
    cache.size[node] = kept


@inlined
def _life_left(cache: Cache, node: int, index: int) -> int:
    """Return how many more sets the node can store before this one expires."""
    # A 32-bit difference stays correct when either counter overflows.
    return int(np.int32(cache.expiry[node, index] - cache.clock[node]))


@routine
def _least_used_slot(cache: Cache, node: int, spared: int) -> int:
    """Return the slot, outside the mask `spared`, whose sets will all expire soonest."""
    masks = cache.masks[node]
    size = cache.size[node]
    spared |= masks[size - 1]
    # Bisect for a remaining life that some slot's sets all fall short of.
    oldest = -(1 << 20)
    youngest = 4 * len(masks) + 1
    stale = ~spared
    while oldest + 1 < youngest and stale & (stale - 1):
        middle = max((oldest + youngest) // 2, youngest - 8 * len(masks))
        in_use = spared
        for index in range(size):
            in_use |= masks[index] if _life_left(cache, node, index) >= middle else 0
        if ~in_use:
            stale = ~in_use
            youngest = middle
        else:
            oldest = middle
    return int(lowest_bit(stale))


@inlined
def _link(cache: Cache, link: int, candidate: int) -> None:
    """Put a slot at the front of the list of the slots that hold `candidate`."""
    after = cache.first_link[candidate]
    cache.previous_link[link] = NONE
    cache.next_link[link] = after
    if after != NONE:
        cache.previous_link[after] = link
    cache.first_link[candidate] = link


@frugal_kernel
def link_all(cache: Cache) -> None:
    """Rebuild the linked lists of slots, as is needed after `unpack_nodes`."""
    cache.first_link[:] = NONE
    for node in range(len(cache.size)):
        for slot in range(SLOTS):
            if cache.candidates[node, slot] != NONE:
                _link(cache, node * SLOTS + slot, wide(cache.candidates[node, slot]))


@routine
def _give_slot(cache: Cache, node: int, candidate: int, spared: int) -> int:
    """Put `candidate` in one of the node's slots, and return that slot.

    If none is free, a slot outside the mask `spared` is emptied, and the sets that use it are
    dropped.
    """
    slot = _slot_of(cache, node, NONE)
    if slot == NONE:
        slot = _least_used_slot(cache, node, spared)
        _drop_supersets(cache, node, 1 << slot, 0)
        link = node * SLOTS + slot
        before = cache.previous_link[link]
        after = cache.next_link[link]
        if before == NONE:
            cache.first_link[cache.candidates[node, slot]] = after
        else:
            cache.next_link[before] = after
        if after != NONE:
            cache.previous_link[after] = before
    cache.candidates[node, slot] = candidate
    _link(cache, node * SLOTS + slot, candidate)
    return slot


@routine
def _evict_oldest_set(cache: Cache, node: int) -> None:
    """Drop the node's set that expires first, other than its required parents."""
    oldest = 0
    for index in range(cache.size[node] - 1):
        if _life_left(cache, node, index) <= _life_left(cache, node, oldest):
            oldest = index
    cache.size[node] -= 1
    for index in range(oldest, cache.size[node]):
        _move_set(cache, node, index + 1, index)


@routine
def store_set(cache: Cache, node: int, parents: Ints, score: float) -> bool:
    """Store a scored parent set, and return whether it was stored.

    It is not stored if the cache has it already, or has a subset that scores as well. Supersets
    that score no better are dropped.
    """
    mask, all_known = _known_slots(cache, node, parents)
    for index in range(cache.size[node]):
        if cache.scores[node, index] < score - TOLERANCE:
            break
        if cache.masks[node, index] & ~mask == 0:
            return False
    if not all_known:
        for parent in parents:
            if _slot_of(cache, node, parent) == NONE:
                mask |= 1 << _give_slot(cache, node, parent, mask)
    if cache.size[node] == cache.masks.shape[1]:
        _evict_oldest_set(cache, node)
    place = cache.size[node]
    while place and cache.scores[node, place - 1] < score:
        _move_set(cache, node, place - 1, place)
        place -= 1
    cache.size[node] += 1
    cache.clock[node] += 1
    cache.masks[node, place] = mask
    cache.scores[node, place] = score
    cache.expiry[node, place] = cache.clock[node]
    _drop_supersets(cache, node, mask, place + 1)
    return True


@inlined
def _find_mark(cache: Cache, node: int, parents: Ints, by_all: bool) -> tuple[int, int, int]:
    """Look up the *mark*, a 16-bit hash, which records that a set has been extended.

    Returns the start of the set's bucket, the place of its mark (the bucket's last place if the
    mark is absent), and the mark.
    """
    word = fingerprint(node if by_all else ~node - 1, parents)
    length = cache.extended.shape[1]
    first = min(
        (word >> 32 & 0x7FFFFFFF) % length // _MARKS_PER_BUCKET * _MARKS_PER_BUCKET,
        length - _MARKS_PER_BUCKET,
    )
    place = first
    mark = max(word & 0xFFFF, 1)
    while place < first + _MARKS_PER_BUCKET - 1 and cache.extended[node, place] != mark:
        place += 1
    return first, place, mark


@inlined
def _put_first(cache: Cache, node: int, first: int, place: int, mark: int) -> None:
    """Move a mark to the front of its bucket, so that the least recently used is lost first."""
    for later in range(place, first, -1):
        cache.extended[node, later] = cache.extended[node, later - 1]
    cache.extended[node, first] = mark


@routine
def mark_extended(cache: Cache, node: int, parents: Ints, by_all: bool) -> None:
    """Record that a set has been extended by all variables, or else by the likely parents.

    A record that is not looked up is eventually overwritten.
    """
    first, place, mark = _find_mark(cache, node, parents, by_all)
    _put_first(cache, node, first, place, mark)


@routine
def was_extended(cache: Cache, node: int, parents: Ints, by_all: bool) -> bool:
    """Return whether `mark_extended` has recorded this set, and refresh the record if so."""
    first, place, mark = _find_mark(cache, node, parents, by_all)
    if cache.extended[node, place] != mark:
        return False
    _put_first(cache, node, first, place, mark)
    return True

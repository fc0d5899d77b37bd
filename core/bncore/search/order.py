"""A node order over the cache, and the move of one node within it.

An order fixes a DAG: each node takes its best cached set among its predecessors.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE
from bncore.jit import inlined, wide
from bncore.scores.interface import TOLERANCE
from bncore.search.cache import SLOTS, Cache, keep_longer


class Order(NamedTuple):
    position: Floats  # in (0, 1): real numbers, so that moving one node shifts no other
    later: Ints  # mask of each node's slots whose variable does not precede it
    chosen: Ints  # index of each node's best set that avoids `later`


class Steps(NamedTuple):
    """Scratch space: the positions at which a moving node changes the score, and by how much."""

    position: Floats
    gain: Floats
    changed: Ints  # the nodes to which the move gave new parents


def new_order(n_nodes: int) -> Order:
    return Order(np.zeros(n_nodes), np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int32))


def new_steps(n_nodes: int) -> Steps:
    position, gain = np.zeros((2, n_nodes + SLOTS + 2))
    return Steps(position, gain, np.zeros(n_nodes, np.int32))


@inlined
def _first_avoiding(cache: Cache, node: int, avoided: int, start: int) -> int:
    """The index of the best set from `start` on that has none of the slots `avoided`, or NONE."""
    masks = cache.masks[node]
    for index in range(np.uint64(start), np.uint64(cache.size[node])):
        if masks[index] & avoided == 0:
            return wide(index)
    return NONE


@inlined
def choose(cache: Cache, order: Order, node: int) -> None:
    """Bring a node's choice up to date after it has moved or its sets have changed."""
    later, position = 0, order.position[node]
    for slot in range(SLOTS):
        later |= wide(order.position[cache.candidates[node, slot]] >= position) << slot
    order.later[node] = later
    order.chosen[node] = _first_avoiding(cache, node, later, 0)
    keep_longer(cache, node, order.chosen[node])


@inlined
def _insert_step(steps: Steps, n_steps: int, position: float, gain: float) -> int:
    """Keep the steps sorted by descending position."""
    place = n_steps
    while place and steps.position[place - 1] < position:
        steps.position[place], steps.gain[place] = steps.position[place - 1], steps.gain[place - 1]
        place -= 1
    steps.position[place], steps.gain[place] = position, gain
    return n_steps + 1


@inlined
def own_steps(cache: Cache, order: Order, node: int, steps: Steps) -> tuple[int, float, int]:
    """What the node loses at each candidate parent that it passes on its way to the front.

    Returns the number of steps, the position of its last required parent, and the sets read.
    """
    masks, n_steps = cache.masks[node], 0
    passed, bound, previous = 0, 1.0, NONE
    for index in range(cache.size[node]):
        mask = masks[index]
        if mask & passed:
            continue
        last_parent = 0.0
        while mask:
            slot = lowest_bit(mask)
            position = order.position[cache.candidates[node, slot]]
            passed |= wide(position >= bound) << slot
            last_parent = max(last_parent, position)
            mask &= mask - 1
        if last_parent < bound:
            if previous != NONE:
                steps.position[n_steps] = bound
                steps.gain[n_steps] = cache.scores[node, index] - cache.scores[node, previous]
                n_steps += 1
            bound, previous = last_parent, index
    return n_steps, bound, cache.size[node]


@inlined
def worth_to(cache: Cache, order: Order, child: int, bit: int) -> tuple[float, int]:
    """What a child gains if the candidate in one slot precedes it, and the work.

    The gain is infinite for a required parent.
    """
    with_it = without_it = order.chosen[child]
    work = 8
    if order.later[child] & bit:
        with_it = _first_avoiding(cache, child, order.later[child] & ~bit, 0)
        work += with_it
    elif cache.masks[child, with_it] & bit:
        without_it = _first_avoiding(cache, child, order.later[child] | bit, with_it)
    if without_it == NONE:
        return np.inf, work
    if with_it == without_it:
        return 0.0, work
    return cache.scores[child, with_it] - cache.scores[child, without_it], work


@inlined
def add_child_step(
    steps: Steps, n_steps: int, back: float, position: float, worth: float
) -> tuple[int, float]:
    """Returns the number of steps, and the position of the first required child."""
    if worth == np.inf:
        return n_steps, min(back, position)
    return _insert_step(steps, n_steps, position, worth), back


@inlined
def _child_steps(
    cache: Cache, order: Order, node: int, steps: Steps, n_steps: int
) -> tuple[int, float, int]:
    """Add what each possible child gains when the node comes before it.

    Returns the number of steps, the position of the first required child, and the work done.
    """
    back, link, work = 1.0, cache.first_link[node], 0
    while link != NONE:
        child = link >> 6
        worth, reading = worth_to(cache, order, child, 1 << (link & 63))
        if worth:
            n_steps, back = add_child_step(steps, n_steps, back, order.position[child], worth)
        link, work = cache.next_link[link], work + reading
    return n_steps, back, work


@inlined
def draw_position(
    steps: Steps,
    n_steps: int,
    now: float,
    limits: tuple[float, float],
    heat: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Heat bath over the gaps within the limits; return the new position and the gain.

    Gap k runs from step k - 1 down to step k. Overwrites the steps.
    """
    n_steps = _insert_step(steps, n_steps, limits[0], 0.0)
    n_steps = _insert_step(steps, n_steps, limits[1], 0.0)
    steps.position[n_steps] = 0.0
    level, level_now, best, upper = 0.0, 0.0, -np.inf, 1.0
    for gap in range(n_steps + 1):
        lower, gain = steps.position[gap], steps.gain[gap]
        is_open = limits[0] <= lower < upper <= limits[1]
        steps.gain[gap] = level if is_open else -np.inf
        best = max(best, steps.gain[gap])
        level_now = level if now <= upper else level_now
        level, upper = level + gain, lower
    total, drawn, upper = 0.0, NONE, 1.0
    for gap in range(n_steps + 1):
        shortfall = best - steps.gain[gap]
        if shortfall <= 12 * heat + TOLERANCE:
            weight = math.exp(-shortfall / heat) if shortfall > TOLERANCE else 1.0
            total += weight
            drawn = gap if rng.random() * total <= weight else drawn
    if drawn == NONE:
        return now, 0.0
    lower, upper = steps.position[drawn], steps.position[drawn - 1] if drawn else 1.0
    position = lower + (upper - lower) * rng.random()
    return (position, steps.gain[drawn] - level_now) if lower < position < upper else (now, 0.0)


@inlined
def move_node(
    cache: Cache,
    order: Order,
    steps: Steps,
    node: int,
    heat: float,
    rng: np.random.Generator,
) -> tuple[float, int, int]:
    """Move a node to a position drawn at temperature `heat`.

    Returns the gain, the number of nodes in `steps.changed`, and the work.
    """
    n_steps, front, own_work = own_steps(cache, order, node, steps)
    n_steps, back, work = _child_steps(cache, order, node, steps, n_steps)
    position, gain = draw_position(steps, n_steps, order.position[node], (front, back), heat, rng)
    order.position[node] = position

    before = order.chosen[node]
    choose(cache, order, node)
    steps.changed[0], n_changed = node, int(order.chosen[node] != before)
    link = cache.first_link[node]
    while link != NONE:
        child, bit = link >> 6, 1 << (link & 63)
        link = cache.next_link[link]
        is_later = position >= order.position[child]
        if is_later != (order.later[child] & bit != 0):
            order.later[child] ^= bit
            before = order.chosen[child]
            index = _first_avoiding(cache, child, order.later[child], before if is_later else 0)
            if index != before:
                order.chosen[child], steps.changed[n_changed] = index, child
                keep_longer(cache, child, index)
                n_changed += 1
    return gain, n_changed, 360 + 30 * n_steps + own_work + work

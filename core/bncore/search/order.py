"""A node ordering over the cache, and the move of one node within it.

An ordering determines a DAG: each node takes its best cached parent set among its predecessors. As
one node moves through the ordering, the graph's score is a step function of its position. The steps
lie at its candidate parents and at its possible children.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE
from bncore.jit import inlined, wide
from bncore.references import by_reference
from bncore.scores.interface import TOLERANCE
from bncore.search.cache import SLOTS, Cache, keep_longer


@by_reference
class Order(NamedTuple):
    """A node ordering and the parent sets that it determines. Each array has an entry per node."""

    # Real numbers in (0, 1), so that moving one node shifts no other. The exogenous columns have
    # further entries, which stay at 0.
    position: Floats
    later: Ints  # mask of each node's slots whose variable does not precede it
    chosen: Ints  # index of each node's best set that avoids `later`


@by_reference
class Steps(NamedTuple):
    """Scratch space for the step function of the node that is being moved."""

    position: Floats  # in descending order
    gain: Floats  # the change in score as the node passes that position towards the front
    changed: Ints  # the nodes to which the move gave new parents


def new_order(n_nodes: int, n_exogenous: int = 0) -> Order:
    """Return an ordering whose positions are still to be set."""
    position = np.zeros(n_nodes + n_exogenous)
    return Order(position, np.zeros(n_nodes, np.int64), np.zeros(n_nodes, np.int32))


def new_steps(n_nodes: int) -> Steps:
    """Return scratch space that is large enough for the move of any node."""
    position, gain = np.zeros((2, n_nodes + SLOTS + 2))
    return Steps(position, gain, np.zeros(n_nodes, np.int32))


@inlined
def _first_avoiding(cache: Cache, node: int, avoided: int, start: int) -> int:
    """Return the index of the best set from `start` on with no slot in `avoided`, or NONE."""
    masks = cache.masks[node]
    for index in range(np.uint64(start), np.uint64(cache.size[node])):
        if masks[index] & avoided == 0:
            return wide(index)
    return NONE


@inlined
def choose(cache: Cache, order: Order, node: int) -> None:
    """Choose the node's best set again, after it has moved or its cached sets have changed."""
    later = 0
    position = order.position[node]
    for slot in range(SLOTS):
        later |= wide(order.position[cache.candidates[node, slot]] >= position) << slot
    order.later[node] = later
    order.chosen[node] = _first_avoiding(cache, node, later, 0)
    keep_longer(cache, node, order.chosen[node])


@inlined
def _insert_step(steps: Steps, n_steps: int, position: float, gain: float) -> int:
    """Insert a step, keeping the positions in descending order, and return the new count."""
    place = n_steps
    while place and steps.position[place - 1] < position:
        steps.position[place] = steps.position[place - 1]
        steps.gain[place] = steps.gain[place - 1]
        place -= 1
    steps.position[place] = position
    steps.gain[place] = gain
    return n_steps + 1


@inlined
def own_steps(cache: Cache, order: Order, node: int, steps: Steps) -> tuple[int, float, int]:
    """Write the steps at which the node loses a parent as it moves towards the front.

    Returns the number of steps, the position of its last required parent, and the number of sets
    read.
    """
    masks = cache.masks[node]
    n_steps = 0
    passed = 0
    bound = 1.0
    previous = NONE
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
            bound = last_parent
            previous = index
    return n_steps, bound, cache.size[node]


@inlined
def gain_from_parent(cache: Cache, order: Order, child: int, bit: int) -> tuple[float, int]:
    """Return what a child gains if the candidate in slot `bit` precedes it, and the work done.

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
    """Add the step at a possible child, which gains `worth` from having the node as a parent.

    Returns the number of steps and `back`, the position of the first required child, which the node
    may not pass.
    """
    if worth == np.inf:
        return n_steps, min(back, position)
    return _insert_step(steps, n_steps, position, worth), back


@inlined
def _child_steps(
    cache: Cache, order: Order, node: int, steps: Steps, n_steps: int
) -> tuple[int, float, int]:
    """Add a step for each possible child that gains when the node precedes it.

    Returns the number of steps, the position of the first required child, and the work done.
    """
    back = 1.0
    link = cache.first_link[node]
    work = 0
    while link != NONE:
        child = link >> 6  # a link is child * SLOTS + slot
        worth, child_work = gain_from_parent(cache, order, child, 1 << (link & 63))
        if worth:
            n_steps, back = add_child_step(steps, n_steps, back, order.position[child], worth)
        link = cache.next_link[link]
        work = work + child_work
    return n_steps, back, work


@inlined
def draw_position(
    steps: Steps,
    n_steps: int,
    now: float,
    limits: tuple[float, float],
    temperature: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Draw a new position for a node that is at `now`, and return it with the gain in score.

    Gap k runs from step k - 1 down to step k. A gap within the `limits` is drawn with probability
    proportional to exp(score / temperature), which is a Gibbs or heat-bath draw, and the position
    is uniform within it. The steps are overwritten.
    """
    n_steps = _insert_step(steps, n_steps, limits[0], 0.0)
    n_steps = _insert_step(steps, n_steps, limits[1], 0.0)
    steps.position[n_steps] = 0.0
    # A gap's level is the score with the node in it, relative to the score with the node last.
    level = 0.0
    level_now = 0.0
    best = -np.inf
    upper = 1.0
    for gap in range(n_steps + 1):
        lower = steps.position[gap]
        gain = steps.gain[gap]
        is_open = limits[0] <= lower < upper <= limits[1]
        steps.gain[gap] = level if is_open else -np.inf
        best = max(best, steps.gain[gap])
        if now <= upper:
            level_now = level
        level = level + gain
        upper = lower
    # Reservoir sampling draws a gap in one pass. Weights below exp(-12) are ignored.
    total = 0.0
    drawn = NONE
    for gap in range(n_steps + 1):
        shortfall = best - steps.gain[gap]
        if shortfall <= 12 * temperature + TOLERANCE:
            weight = math.exp(-shortfall / temperature) if shortfall > TOLERANCE else 1.0
            total += weight
            if rng.random() * total <= weight:
                drawn = gap
    if drawn == NONE:
        return now, 0.0
    lower = steps.position[drawn]
    upper = steps.position[drawn - 1] if drawn else 1.0
    position = lower + (upper - lower) * rng.random()
    if not lower < position < upper:  # the gap is too narrow for floating point
        return now, 0.0
    return position, steps.gain[drawn] - level_now


@inlined
def move_node(
    cache: Cache,
    order: Order,
    steps: Steps,
    node: int,
    temperature: float,
    rng: np.random.Generator,
) -> tuple[float, int, int]:
    """Move a node to a position drawn at the given temperature, and update the chosen sets.

    Returns the gain in score, the number of nodes listed in `steps.changed`, and the work done.
    """
    n_steps, front, own_work = own_steps(cache, order, node, steps)
    n_steps, back, work = _child_steps(cache, order, node, steps, n_steps)
    position, gain = draw_position(
        steps, n_steps, order.position[node], (front, back), temperature, rng
    )
    order.position[node] = position

    before = order.chosen[node]
    choose(cache, order, node)
    steps.changed[0] = node
    n_changed = int(order.chosen[node] != before)
    link = cache.first_link[node]
    while link != NONE:
        child = link >> 6
        bit = 1 << (link & 63)
        link = cache.next_link[link]
        is_later = position >= order.position[child]
        if is_later != (order.later[child] & bit != 0):
            order.later[child] ^= bit
            before = order.chosen[child]
            index = _first_avoiding(cache, child, order.later[child], before if is_later else 0)
            if index != before:
                order.chosen[child] = index
                steps.changed[n_changed] = child
                keep_longer(cache, child, index)
                n_changed += 1
    return gain, n_changed, 360 + 30 * n_steps + own_work + work

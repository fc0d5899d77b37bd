"""Move all nodes of an ordering at once, so that each rank can move its own nodes.

A rank needs only the cached sets of its own nodes. It learns from *offers* how much each possible
child would gain from having one of those nodes as a parent. In one sweep all nodes move in the same
direction, to the front or to the back. A node then overtakes another only if it chose to pass that
node's old position, so required arcs hold and the ordering still determines a DAG.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE, is_node
from bncore.jit import frugal_kernel, kernel, wide
from bncore.search.cache import Cache
from bncore.search.likely import best_slots
from bncore.search.order import (
    Order,
    Steps,
    add_child_step,
    choose,
    draw_position,
    gain_from_parent,
    own_steps,
)

OFFER = np.dtype([("parent", np.int32), ("child", np.int32), ("worth", np.float64)])


@frugal_kernel
def make_offers(cache: Cache, order: Order, nodes: Ints, offers: np.ndarray) -> int:
    """Write what each of `nodes` gains from each candidate parent, and return the offers' count."""
    count = 0
    for node in nodes:
        chosen = order.chosen[node]
        later = order.later[node]
        wanted = cache.masks[node, chosen]
        # A better set matters only if a single one of its members follows the node.
        for index in range(chosen):
            lacking = cache.masks[node, index] & later
            wanted |= 0 if lacking & (lacking - 1) else lacking
        while wanted:
            slot = lowest_bit(wanted)
            wanted &= wanted - 1
            if not is_node(cache.candidates[node, slot], len(cache.size)):
                continue
            offer = offers[count]
            offer.parent = cache.candidates[node, slot]
            offer.child = node
            offer.worth = gain_from_parent(cache, order, wide(node), 1 << slot)[0]
            count += 1
    return count


@kernel
def draw_positions(
    cache: Cache,
    order: Order,
    steps: Steps,
    nodes: Ints,
    offers: np.ndarray,
    is_forwards: bool,
    rng: np.random.Generator,
    positions: Floats,
) -> int:
    """Write the best new position of each of `nodes` into `positions`, and return the work done.

    `offers` are those whose parent is one of `nodes`. The ordering itself is not changed.
    """
    # The offers to each parent form a linked list.
    first_offer = np.full(len(order.position), NONE, np.int32)
    next_offer = np.empty(len(offers), np.int32)
    work = 0
    for place in range(len(offers)):
        parent = offers[place].parent
        next_offer[place] = first_offer[parent]
        first_offer[parent] = place
    for turn, node in enumerate(nodes):
        n_steps, front, n_sets_read = own_steps(cache, order, wide(node), steps)
        back = 1.0
        place = first_offer[node]
        now = order.position[node]
        while place != NONE:
            position = order.position[offers[place].child]
            worth = offers[place].worth
            n_steps, back = add_child_step(steps, n_steps, back, position, worth)
            place = next_offer[place]
        limits = (front, now) if is_forwards else (now, back)
        positions[turn] = draw_position(steps, n_steps, now, limits, 0.0, rng)[0]
        work += 400 + 40 * n_steps + n_sets_read
    return work


@frugal_kernel
def choose_again(cache: Cache, order: Order, nodes: Ints) -> None:
    """Choose the best set of each of `nodes` again, once all positions have been updated."""
    for node in nodes:
        choose(cache, order, wide(node))


@frugal_kernel
def list_near(cache: Cache, order: Order, nodes: Ints, near: Ints) -> None:
    """Fill row i of `near` with members of the best sets of `nodes[i]`, padded with NONE."""
    for row, node in enumerate(nodes):
        mask = best_slots(cache, order, wide(node))
        for place in range(near.shape[1]):
            near[row, place] = cache.candidates[node, lowest_bit(mask)] if mask else NONE
            mask &= mask - 1

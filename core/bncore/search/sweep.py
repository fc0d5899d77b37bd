"""Move all nodes of an order at once, so that ranks can each move their own.

A rank needs only its own nodes' sets, and learns from *offers* what those nodes are worth to their
possible children. All nodes move the same way, to the front or to the back. One then passes another
only if it meant to, so required arcs hold, and the order still fixes a DAG.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE
from bncore.jit import frugal_kernel, kernel, wide
from bncore.search.cache import Cache
from bncore.search.likely import best_slots
from bncore.search.order import (
    Order,
    Steps,
    add_child_step,
    choose,
    draw_position,
    own_steps,
    worth_to,
)

OFFER = np.dtype([("parent", np.int32), ("child", np.int32), ("worth", np.float64)])


@frugal_kernel
def make_offers(cache: Cache, order: Order, nodes: Ints, offers: np.ndarray) -> int:
    """Write what each of `nodes` would gain from each candidate before it; return how many."""
    count = 0
    for node in nodes:
        chosen, later = order.chosen[node], order.later[node]
        wanted = cache.masks[node, chosen]
        for index in range(chosen):
            lacking = cache.masks[node, index] & later
            wanted |= 0 if lacking & (lacking - 1) else lacking
        while wanted:
            slot, offer = lowest_bit(wanted), offers[count]
            offer.parent, offer.child = cache.candidates[node, slot], node
            offer.worth = worth_to(cache, order, wide(node), 1 << slot)[0]
            wanted &= wanted - 1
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
    """Write where each of `nodes` goes, given the offers to them, and return the work."""
    first_offer = np.full(len(order.position), NONE, np.int32)
    next_offer, work = np.empty(len(offers), np.int32), 0
    for place in range(len(offers)):
        parent = offers[place].parent
        next_offer[place], first_offer[parent] = first_offer[parent], place
    for turn, node in enumerate(nodes):
        n_steps, front, reading = own_steps(cache, order, wide(node), steps)
        back, place, now = 1.0, first_offer[node], order.position[node]
        while place != NONE:
            position, worth = order.position[offers[place].child], offers[place].worth
            n_steps, back = add_child_step(steps, n_steps, back, position, worth)
            place = next_offer[place]
        limits = (front, now) if is_forwards else (now, back)
        positions[turn] = draw_position(steps, n_steps, now, limits, 0.0, rng)[0]
        work += 400 + 40 * n_steps + reading
    return work


@frugal_kernel
def choose_again(cache: Cache, order: Order, nodes: Ints) -> None:
    """Once all nodes have moved."""
    for node in nodes:
        choose(cache, order, wide(node))


@frugal_kernel
def list_near(cache: Cache, order: Order, nodes: Ints, near: Ints) -> None:
    """Fill row i of `near` with members of the best sets of `nodes[i]`, as far as they go."""
    for row, node in enumerate(nodes):
        mask = best_slots(cache, order, wide(node))
        for place in range(near.shape[1]):
            near[row, place] = cache.candidates[node, lowest_bit(mask)] if mask else NONE
            mask &= mask - 1

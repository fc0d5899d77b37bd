"""The local search: anneal a region of the order, then settle, growing the cache on the way.

A descent can be paused after any step, and all of its state is arrays.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import (
    NONE,
    Graph,
    count_parents,
    random_below,
)
from bncore.jit import frugal_kernel, inlined, kernel, wide
from bncore.lanes import lowest_bit
from bncore.scores.interface import TOLERANCE, WORK
from bncore.search.agenda import Agenda, enqueue, new_agenda, next_node
from bncore.search.cache import SLOTS, Cache, read_set, store_set
from bncore.search.finds import Finds, store_finds
from bncore.search.growth import Grower, scout
from bncore.search.order import Order, Steps, choose, move_node, new_order

_GROWTH_PER_MOVE = 3.0  # while annealing, the work that growth may do for each unit spent on moves


class Descent(NamedTuple):
    order: Order
    agenda: Agenda


def new_descent(n_nodes: int) -> Descent:
    return Descent(new_order(n_nodes), new_agenda(n_nodes))


@inlined
def _enqueue_family(descent: Descent, cache: Cache, node: int) -> None:
    enqueue(descent.agenda, node)
    mask = cache.masks[node, descent.order.chosen[node]]
    while mask:
        enqueue(descent.agenda, cache.candidates[node, lowest_bit(mask)])
        mask &= mask - 1


@frugal_kernel
def begin(order: Order, cache: Cache, graph: Graph, sequence: Ints) -> None:
    """Start from `sequence`, a topological order of the scored `graph`."""
    for rank in range(len(sequence)):
        node = wide(sequence[rank])
        order.position[node] = (rank + 0.5) / len(sequence)
        parents = graph.parents[node, : count_parents(graph.parents[node])]
        store_set(cache, node, parents, graph.scores[node])
    for node in range(len(sequence)):
        choose(cache, order, node)


@inlined
def _reach(node: int, region: Ints, is_reached: Bools, n_reached: int) -> int:
    if is_reached[node]:
        return n_reached
    is_reached[node], region[n_reached] = True, node
    return n_reached + 1


@kernel
def select_region(
    descent: Descent, cache: Cache, size: int, seeds: Ints, rng: np.random.Generator
) -> float:
    """Spread a region along the arcs from one of `seeds`; return its mean gain from parents."""
    region, chosen = descent.agenda.region, descent.order.chosen
    is_reached = np.zeros(len(region), np.bool_)
    n_reached, gain = 0, 0.0
    for n_taken in range(size):
        while n_taken == n_reached:  # at first, and whenever a component is used up
            seed = wide(seeds[random_below(rng, len(seeds))])
            seed = (
                random_below(rng, len(region))
                if is_reached[seed] and len(seeds) < len(region)
                else seed
            )
            n_reached = _reach(seed, region, is_reached, n_reached)
        other = n_taken + random_below(rng, n_reached - n_taken)
        region[n_taken], region[other] = region[other], region[n_taken]
        node = wide(region[n_taken])
        enqueue(descent.agenda, node)
        gain += cache.scores[node, chosen[node]] - cache.scores[node, cache.size[node] - 1]
        mask = cache.masks[node, chosen[node]]
        while mask:
            parent = wide(cache.candidates[node, lowest_bit(mask)])
            n_reached = _reach(parent, region, is_reached, n_reached)
            mask &= mask - 1
        link = cache.first_link[node]
        while link != NONE:
            child, slot = link // SLOTS, link % SLOTS
            if cache.masks[child, chosen[child]] >> slot & 1:
                n_reached = _reach(child, region, is_reached, n_reached)
            link = cache.next_link[link]
    descent.agenda.progress[0].region_size = size
    return gain / size


@inlined
def _move(
    descent: Descent,
    cache: Cache,
    steps: Steps,
    node: int,
    is_annealing: bool,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Move a node, and queue those that it disturbs. Returns their number, and the work."""
    heat = descent.agenda.progress[0].heat
    gain, n_changed, work = move_node(cache, descent.order, steps, node, heat, rng)
    n_disturbed = n_changed if is_annealing or gain > TOLERANCE else 0
    for child in steps.changed[:n_disturbed]:
        _enqueue_family(descent, cache, wide(child))
    return n_disturbed, work


@frugal_kernel
def advance(
    descent: Descent,
    cache: Cache,
    grower: Grower,
    steps: Steps,
    until: float,
    spare_finds: int,
    rng: np.random.Generator,
) -> bool:
    """Go on until the work meter reads `until`; return whether the descent has ended.

    With `spare_finds` above zero it only scouts, and pauses once there is room for no more.
    """
    progress, meter = descent.agenda.progress[0], grower.scorer.meter
    finds = grower.finds
    while meter[WORK] < until:
        is_annealing = progress.moves_left > 0
        node = next_node(descent.agenda)
        if node == NONE:
            return True
        if progress.credit >= 0:
            started = meter[WORK]
            scout(grower, cache, descent.order, node, not is_annealing, rng)
            progress.credit -= meter[WORK] - started
        if spare_finds:
            if finds.size[0] + spare_finds > len(finds.nodes):
                break
            continue
        if finds.size[0] and store_finds(finds, wide(0), cache, descent.order)[1]:
            _enqueue_family(descent, cache, node)
        finds.size[0] = 0
        work = _move(descent, cache, steps, node, is_annealing, rng)[1]
        meter[WORK] += work
        progress.credit += work * _GROWTH_PER_MOVE
    return False


@frugal_kernel
def absorb(
    descent: Descent,
    cache: Cache,
    steps: Steps,
    finds: Finds,
    is_pending: Bools,
    rng: np.random.Generator,
) -> float:
    """Store what has been scouted, and let the order settle without growth; return the work.

    Marks as pending the nodes that gain new parents.
    """
    start, work = 0, 150.0 * finds.size[0]
    while start < finds.size[0]:
        node = wide(finds.nodes[start])
        start, has_gained = store_finds(finds, wide(start), cache, descent.order)
        is_pending[node] |= has_gained
        enqueue(descent.agenda, node)
    while descent.agenda.progress[0].queue_size:
        node = next_node(descent.agenda)
        n_changed, moving = _move(descent, cache, steps, node, False, rng)
        work += moving
        for child in steps.changed[:n_changed]:
            is_pending[child] = True
    return work


@kernel
def read_graph(descent: Descent, cache: Cache, graph: Graph) -> None:
    """Overwrite `graph` with the one that the order fixes."""
    for node in range(len(graph.scores)):
        read_set(cache, node, wide(descent.order.chosen[node]), graph.parents[node])
        graph.scores[node] = cache.scores[node, descent.order.chosen[node]]

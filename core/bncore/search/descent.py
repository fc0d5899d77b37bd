"""The local search over node orderings.

A *descent* anneals a region of the ordering, and then makes greedy moves until none gains. It grows
the cache as it goes. It can be paused after any move, and all of its state is in arrays.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE, Graph, count_parents, is_node, random_below
from bncore.jit import frugal_kernel, inlined, kernel, wide
from bncore.references import by_reference
from bncore.scores.interface import TOLERANCE, WORK
from bncore.search.agenda import Agenda, enqueue, new_agenda, next_node
from bncore.search.cache import SLOTS, Cache, read_set, store_set
from bncore.search.growth import Grower, grow
from bncore.search.order import Order, Steps, choose, move_node, new_order

# While annealing, scoring new sets may take this much work for each unit that is spent on moves.
_GROWTH_PER_MOVE = 3.0

# The modes of `advance`. DESCEND grows each node's sets and moves the node. The other two only grow
# its sets, and differ in whether a wide table goes on from the likely parents to all variables.
DESCEND, GROW, GROW_THOROUGHLY = range(3)


@by_reference
class Descent(NamedTuple):
    """The state of a descent: the current ordering, and the moves that remain."""

    order: Order
    agenda: Agenda


def new_descent(n_nodes: int, n_exogenous: int) -> Descent:
    """Return a descent that has not begun."""
    return Descent(new_order(n_nodes, n_exogenous), new_agenda(n_nodes))


@inlined
def _enqueue_family(descent: Descent, cache: Cache, node: int) -> None:
    """Queue a node and its chosen parents."""
    enqueue(descent.agenda, node)
    mask = cache.masks[node, descent.order.chosen[node]]
    while mask:
        enqueue(descent.agenda, cache.candidates[node, lowest_bit(mask)])
        mask &= mask - 1


@frugal_kernel
def begin(order: Order, cache: Cache, graph: Graph, sequence: Ints) -> None:
    """Set the ordering to `sequence`, a topological order of `graph`, and cache its families.

    Nodes whose score is NaN belong to another rank, and get only a position.
    """
    for place in range(len(sequence)):
        order.position[sequence[place]] = (place + 0.5) / len(sequence)
    for node in sequence:
        if not np.isnan(graph.scores[node]):
            parents = graph.parents[node, : count_parents(graph.parents[node])]
            store_set(cache, wide(node), parents, graph.scores[node])
            choose(cache, order, wide(node))


@inlined
def _reach(node: int, region: Ints, is_reached: Bools, n_reached: int) -> int:
    """Add a node to the region's frontier if it is new, and return the number of nodes reached."""
    if not is_node(node, len(region)) or is_reached[node]:
        return n_reached
    is_reached[node] = True
    region[n_reached] = node
    return n_reached + 1


@kernel
def select_region(
    descent: Descent, cache: Cache, size: int, seeds: Ints, rng: np.random.Generator
) -> float:
    """Choose `size` nodes to anneal, spreading at random along the arcs from one of `seeds`.

    The nodes are written to the agenda's region and are queued. Returns the mean, over the region,
    of what a node's score gains from its parents.
    """
    region = descent.agenda.region
    chosen = descent.order.chosen
    is_reached = np.zeros(len(region), np.bool_)
    n_reached = 0
    gain = 0.0
    for n_taken in range(size):
        while n_taken == n_reached:  # at first, and whenever a component is used up
            seed = wide(seeds[random_below(rng, len(seeds))])
            if is_reached[seed] and len(seeds) < len(region):
                seed = random_below(rng, len(region))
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
            child = link // SLOTS
            slot = link % SLOTS
            if cache.masks[child, chosen[child]] >> slot & 1:
                n_reached = _reach(child, region, is_reached, n_reached)
            link = cache.next_link[link]
    descent.agenda.progress[0].region_size = size
    return gain / size


@frugal_kernel
def advance(
    descent: Descent,
    cache: Cache,
    grower: Grower,
    steps: Steps,
    until: float,
    mode: int,
    rng: np.random.Generator,
) -> bool:
    """Run the descent until the work meter reads `until`, and return whether it has ended."""
    progress = descent.agenda.progress[0]
    meter = grower.scorer.meter
    while meter[WORK] < until:
        is_annealing = progress.moves_left > 0
        node = next_node(descent.agenda)
        if node == NONE:
            return True
        has_gained = False
        if progress.credit >= 0:
            started = meter[WORK]
            is_thorough = not is_annealing and mode != GROW
            has_gained = grow(grower, cache, descent.order, node, is_thorough, rng)
            progress.credit -= meter[WORK] - started
        if mode != DESCEND:
            continue
        if has_gained:
            _enqueue_family(descent, cache, node)
        gain, n_changed, work = move_node(
            cache, descent.order, steps, node, progress.temperature, rng
        )
        if is_annealing or gain > TOLERANCE:
            for child in steps.changed[:n_changed]:
                _enqueue_family(descent, cache, wide(child))
        meter[WORK] += work
        progress.credit += work * _GROWTH_PER_MOVE
    return False


@kernel
def read_families(chosen: Ints, cache: Cache, nodes: Ints, families: Graph) -> None:
    """Overwrite row i of `families` with the parents and score of the chosen set of `nodes[i]`."""
    for place, node in enumerate(nodes):
        read_set(cache, wide(node), wide(chosen[node]), families.parents[place])
        families.scores[place] = cache.scores[node, chosen[node]]

"""The local search for dense linear graphs, which have too many good parent sets to cache.

One node at a time is moved along the ordering. Wherever it passes a node that is its parent or
child, or could usefully become one, both regressions are updated by stepwise selection. The node is
then reinserted at the best position seen. The idea is that of FLOP (the `flopsearch` package).

Node v owns fits 2 v and 2 v + 1. One is its current regression, and the other holds a trial, so
`fit ^ 1` switches between them. The last fit of all is that of the moving node.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.constraints import Constraints, may_add, may_remove
from bncore.graphs.dag import NONE, add_parent, count_parents
from bncore.jit import frugal_kernel, inlined, routine, wide
from bncore.references import by_reference
from bncore.scores.interface import TOLERANCE, WORK
from bncore.scores.moments import EXACT_FIT
from bncore.scores.stepwise import (
    Fits,
    add_to_fit,
    clear_fit,
    copy_fit,
    drop_from_fit,
    explains,
    fit_score,
    improve_fit,
    least_share,
    place_of,
)
from bncore.search.agenda import Agenda, enqueue, next_node


@by_reference
class DenseOrder(NamedTuple):
    """A node ordering, with each node's parents and the index of its regression."""

    sequence: Ints  # the nodes in order
    position: Ints  # each node's index in `sequence`, followed by -1 for each exogenous column
    parents: Ints  # parent lists
    # The remaining fields can be derived from those three.
    current_fit: Ints  # the index of each node's regression in `Fits`
    is_stale: Bools  # whether a node's fit must be recomputed from `parents`
    is_tried: Bools  # whether a node's trial fit applies once the moving node has passed it


def new_dense_order(n_nodes: int, max_parents: int, n_exogenous: int) -> DenseOrder:
    """Return an ordering whose sequence and positions are still to be set."""
    sequence = np.zeros(n_nodes, np.int32)
    position = np.full(n_nodes + n_exogenous, -1, np.int32)
    parents = np.full((n_nodes, max_parents), NONE, np.int32)
    is_stale, is_tried = np.ones((2, n_nodes), np.bool_)
    return DenseOrder(sequence, position, parents, 2 * np.arange(n_nodes), is_stale, is_tried)


@routine
def _adopt_fit(order: DenseOrder, fits: Fits, node: int, fit: int) -> None:
    """Make `fit` the node's current regression, and copy its parents into the parent lists."""
    order.current_fit[node] = fit
    order.parents[node] = NONE
    for parent in fits.parents[fit, : fits.size[fit]]:
        add_parent(order.parents[node], parent)


@inlined
def _would_take(fits: Fits, fit: int, child: int, parent: int, share: float) -> bool:
    """Return whether the fit has room for `parent`, and would gain by adding it."""
    variance = share * max(fits.residuals[fit, 0, child], EXACT_FIT)
    return explains(fits, fit, child, parent, variance) and fits.size[fit] < fits.parents.shape[1]


@routine
def _walk(
    order: DenseOrder,
    fits: Fits,
    constraints: Constraints,
    node: int,
    step: int,
    temperature: float,
    best: tuple[float, float, int],
    rng: np.random.Generator,
) -> tuple[float, float, int]:
    """Try the node at each position in one direction: `step` is 1 for the back, -1 for the front.

    `best` is the (gain plus noise, gain, position) of the best position so far, and the updated
    triple is returned. Each stretch of equal gain gets Gumbel noise scaled by the temperature, so
    the maximum is a draw with probability proportional to exp(gain / temperature).
    """
    position = order.position
    current_fit = order.current_fit
    moving_fit = len(fits.size) - 1
    share = least_share(fits)
    place = origin = wide(position[node])
    # To the nodes that it has passed, the moving node now seems to be last, or first.
    position[node] = step * len(position)
    copy_fit(fits, current_fit[node], moving_fit)
    gain = 0.0
    noise = best[0] - best[1]
    is_saved = False
    is_unchanged = best[2] == origin
    while 0 <= place + step < len(order.sequence):
        place += step
        other = wide(order.sequence[place])
        # The node that now comes first must release the other as a parent, and the other may take
        # it as one.
        releaser, taker = (other, node) if step > 0 else (node, other)
        releasing, taking = (
            (current_fit[other], moving_fit) if step > 0 else (moving_fit, current_fit[other])
        )
        lost = place_of(fits, releasing, taker)
        if lost != NONE and not may_remove(constraints, taker, releaser):
            break
        would_gain = _would_take(fits, taking, taker, releaser, share)
        takes = would_gain and may_add(constraints, releaser, taker)
        order.is_tried[other] = (lost != NONE) if step > 0 else takes
        for child, changes in ((releaser, lost != NONE), (taker, takes)):
            if changes:
                fit = moving_fit
                bound = place + (step > 0)
                if child == other:
                    fit = current_fit[other] ^ 1
                    bound = place
                    copy_fit(fits, current_fit[other], fit)
                gain -= fit_score(fits, fit, child)
                if child == releaser:
                    drop_from_fit(fits, fit, child, lost)
                else:
                    add_to_fit(fits, fit, child, releaser)
                improve_fit(fits, fit, child, constraints, position, bound)
                gain += fit_score(fits, fit, child)
                is_saved &= child == other
                is_unchanged = False
                noise = -temperature * math.log(-math.log(rng.random()))
        # Ties are broken at random, with a slight preference for a change of parents.
        tie_break = TOLERANCE * rng.random()
        drawn = gain + (noise - TOLERANCE / 2 if is_unchanged else noise) + tie_break
        if drawn > best[0]:
            best = drawn, gain, place
            if not is_saved:
                copy_fit(fits, moving_fit, current_fit[node] ^ 1)
                is_saved = True
    position[node] = origin
    fits.meter[WORK] += 8 * abs(place - origin)
    return best


@inlined
def _enqueue_family(agenda: Agenda, order: DenseOrder, node: int) -> None:
    """Queue a node and its parents."""
    enqueue(agenda, node)
    for parent in order.parents[node, : count_parents(order.parents[node])]:
        enqueue(agenda, wide(parent))


@routine
def _reinsert(
    order: DenseOrder,
    fits: Fits,
    constraints: Constraints,
    agenda: Agenda,
    node: int,
    rng: np.random.Generator,
) -> None:
    """Move a node to the best position in either direction, and queue the families that change."""
    origin = wide(order.position[node])
    temperature = agenda.progress[0].temperature
    best = (-temperature * math.log(-math.log(rng.random())), 0.0, origin)
    for step in range(-1, 2, 2):
        best = _walk(order, fits, constraints, wide(node), step, temperature, best, rng)
    _, gain, target = best
    step = 1 if target > origin else -1
    for place in range(origin, target + step, step):
        moved = wide(order.sequence[place + step]) if place != target else node
        order.sequence[place] = moved
        order.position[moved] = place
        if target != origin and (order.is_tried[moved] or moved == node):
            _adopt_fit(order, fits, moved, order.current_fit[moved] ^ 1)
            if abs(gain) > TOLERANCE:
                _enqueue_family(agenda, order, moved)


@frugal_kernel
def advance(
    order: DenseOrder,
    fits: Fits,
    constraints: Constraints,
    agenda: Agenda,
    until: float,
    rng: np.random.Generator,
) -> bool:
    """Run the descent until the work meter reads `until`, and return whether it has ended."""
    for node in range(len(order.current_fit)):
        if order.is_stale[node]:
            fit = 2 * node
            order.is_stale[node] = False
            clear_fit(fits, fit, node)
            for parent in order.parents[node, : count_parents(order.parents[node])]:
                add_to_fit(fits, fit, node, wide(parent))
            improve_fit(fits, fit, node, constraints, order.position, wide(order.position[node]))
            _adopt_fit(order, fits, node, fit)
    while fits.meter[WORK] < until:
        node = next_node(agenda)
        if node == NONE:
            return True
        _reinsert(order, fits, constraints, agenda, node, rng)
    return False

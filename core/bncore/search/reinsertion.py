"""The local search for dense linear graphs, whose parent sets are too many for any cache.

A node is walked along the order, and wherever it passes one that it feels, both regressions are
improved from where they stand. It then goes to the best place that it has seen. The idea is
that of FLOP (the `flopsearch` package).

Node v's parents are those of fit `held[v]`, which is 2 v or 2 v + 1. The other is for trials, and
the last fit is that of the node that is walking.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.constraints import Constraints, may_add, may_remove
from bncore.graphs.dag import NONE, add_parent, count_parents
from bncore.jit import frugal_kernel, inlined, routine, wide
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


class Lineup(NamedTuple):
    sequence: Ints  # the nodes in order
    position: Ints
    parents: Ints  # parent lists
    # The rest is worked out from these three.
    held: Ints
    is_stale: Bools  # whether a node's fit must be made anew from `parents`
    is_tried: Bools  # whether a node's other fit is what it would have once the walker has passed


def new_lineup(n_nodes: int, max_parents: int) -> Lineup:
    sequence, position = np.zeros((2, n_nodes), np.int32)
    parents = np.full((n_nodes, max_parents), NONE, np.int32)
    is_stale, is_tried = np.ones((2, n_nodes), np.bool_)
    return Lineup(sequence, position, parents, 2 * np.arange(n_nodes), is_stale, is_tried)


@routine
def _hold(lineup: Lineup, fits: Fits, node: int, fit: int) -> None:
    lineup.held[node], lineup.parents[node] = fit, NONE
    for parent in fits.parents[fit, : fits.size[fit]]:
        add_parent(lineup.parents[node], parent)


@inlined
def _would_take(fits: Fits, fit: int, child: int, parent: int, share: float) -> bool:
    variance = share * max(fits.residuals[fit, 0, child], EXACT_FIT)
    return explains(fits, fit, parent, variance) and fits.size[fit] < fits.parents.shape[1]


@routine
def _walk(
    lineup: Lineup,
    fits: Fits,
    rules: Constraints,
    node: int,
    step: int,
    heat: float,
    best: tuple[float, float, int],
    rng: np.random.Generator,
) -> tuple[float, float, int]:
    """Walk the node one way. Returns the best (gain with its noise, gain, position) so far.

    Gumbel noise on each stretch of equal gain makes the best of them a heat-bath draw.
    """
    position, held, walker, share = (
        lineup.position,
        lineup.held,
        len(fits.size) - 1,
        least_share(fits),
    )
    place = home = wide(position[node])
    position[node] = step * len(position)  # behind or ahead of all, as seen by those it has passed
    copy_fit(fits, held[node], walker)
    gain, noise, is_saved, is_home = 0.0, best[0] - best[1], False, best[2] == home
    while 0 <= place + step < len(position):
        place += step
        other = wide(lineup.sequence[place])
        # Either may have to give up the other as a parent, and the other may take it as one.
        loser, taker = (other, node) if step > 0 else (node, other)
        losing, taking = (held[other], walker) if step > 0 else (walker, held[other])
        lost = place_of(fits, losing, taker)
        if lost != NONE and not may_remove(rules, taker, loser):
            break
        takes = _would_take(fits, taking, taker, loser, share) and may_add(rules, loser, taker)
        lineup.is_tried[other] = (lost != NONE) if step > 0 else takes
        for child, changes in ((loser, lost != NONE), (taker, takes)):
            if changes:
                fit, bound = walker, place + (step > 0)
                if child == other:
                    fit, bound = held[other] ^ 1, place
                    copy_fit(fits, held[other], fit)
                gain -= fit_score(fits, fit, child)
                if child == loser:
                    drop_from_fit(fits, fit, child, lost)
                else:
                    add_to_fit(fits, fit, child, loser)
                improve_fit(fits, fit, child, rules, position, bound)
                gain += fit_score(fits, fit, child)
                is_saved &= child == other
                is_home, noise = False, -heat * math.log(-math.log(rng.random()))
        drawn = gain + (noise if not is_home else noise - TOLERANCE / 2) + TOLERANCE * rng.random()
        if drawn > best[0]:
            best = drawn, gain, place
            if not is_saved:
                copy_fit(fits, walker, held[node] ^ 1)
                is_saved = True
    position[node] = home
    fits.meter[WORK] += 8 * abs(place - home)
    return best


@inlined
def _enqueue_family(agenda: Agenda, lineup: Lineup, node: int) -> None:
    enqueue(agenda, node)
    for parent in lineup.parents[node, : count_parents(lineup.parents[node])]:
        enqueue(agenda, wide(parent))


@routine
def _reinsert(
    lineup: Lineup,
    fits: Fits,
    rules: Constraints,
    agenda: Agenda,
    node: int,
    rng: np.random.Generator,
) -> None:
    home, heat = wide(lineup.position[node]), agenda.progress[0].heat
    best = (-heat * math.log(-math.log(rng.random())), 0.0, home)
    for step in range(-1, 2, 2):
        best = _walk(lineup, fits, rules, wide(node), step, heat, best, rng)
    _, gain, target = best
    step = 1 if target > home else -1
    for place in range(home, target + step, step):
        moved = wide(lineup.sequence[place + step]) if place != target else node
        lineup.sequence[place], lineup.position[moved] = moved, place
        if target != home and (lineup.is_tried[moved] or moved == node):
            _hold(lineup, fits, moved, lineup.held[moved] ^ 1)
            if abs(gain) > TOLERANCE:
                _enqueue_family(agenda, lineup, moved)


@frugal_kernel
def advance(
    lineup: Lineup,
    fits: Fits,
    rules: Constraints,
    agenda: Agenda,
    until: float,
    rng: np.random.Generator,
) -> bool:
    """Go on until the work meter reads `until`; return whether the descent has ended."""
    for node in range(len(lineup.held)):
        if lineup.is_stale[node]:
            fit, lineup.is_stale[node] = 2 * node, False
            clear_fit(fits, fit, node)
            for parent in lineup.parents[node, : count_parents(lineup.parents[node])]:
                add_to_fit(fits, fit, node, wide(parent))
            improve_fit(fits, fit, node, rules, lineup.position, wide(lineup.position[node]))
            _hold(lineup, fits, node, fit)
    while fits.meter[WORK] < until:
        node = next_node(agenda)
        if node == NONE:
            return True
        _reinsert(lineup, fits, rules, agenda, node, rng)
    return False

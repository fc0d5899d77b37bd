"""Grow the cache where the search is: score the sets next to a node's present one.

In a wide table, a set is first extended by the node's likely parents alone. All variables are tried
on the empty set, on a set that a node has kept, and now and then on any other.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.graphs.constraints import Constraints, may_add, may_remove
from bncore.graphs.dag import (
    NONE,
    add_parent,
    copy_parents,
    count_parents,
    has_parent,
    random_below,
    remove_parent,
)
from bncore.jit import inlined, routine, wide
from bncore.scores.interface import (
    TOLERANCE,
    WORK,
    Scorer,
    candidate_at,
    gives_estimates,
    score_extensions,
    score_family,
)
from bncore.search.cache import SLOTS, Cache, mark_extended, read_set, store_set, was_extended
from bncore.search.likely import MOST_LIKELY, list_likely
from bncore.search.order import Order, choose

# How many extensions are kept, of those that break the order and of those that fit it.
_SHORTLISTS, _SHORTLISTS_OF_LIKELY = (12, 4), (4, 2)
_NEAR_MISSES = 3
# Parents that tell only together, as in an exclusive or, are found by straying from the best set.
_STRAY_CHANCE = 0.05
# The best extensions that fit depend on the order, and stored ones may have been evicted since.
_REPEAT_CHANCE = 0.002


class Grower(NamedTuple):
    """What growth needs beside the cache: the rules, and scratch space."""

    scorer: Scorer
    constraints: Constraints
    is_wide: bool
    scores: Floats  # (nodes,) of each extension
    shortlist: Ints  # (2, length): the best extensions that break the order, and that fit it
    rows: Ints  # (3, limit on parents + 1)
    likely: Ints
    is_listed: Bools


def new_grower(scorer: Scorer, constraints: Constraints, is_wide: bool) -> Grower:
    n_nodes, max_parents = constraints.required.shape
    return Grower(
        scorer,
        constraints,
        is_wide,
        np.zeros(n_nodes),
        np.zeros((2, _SHORTLISTS[0]), np.int32),
        np.zeros((3, max_parents + 1), np.int32),
        np.zeros(MOST_LIKELY, np.int32),
        np.zeros(n_nodes, np.bool_),
    )


@inlined
def _shortlist(best: Ints, scores: Floats, candidate: int, floor: float) -> float:
    """Insert a candidate that beats `floor` into `best`; return the score to beat next."""
    place = len(best) - 1
    while place and (best[place - 1] == NONE or scores[best[place - 1]] < scores[candidate]):
        best[place] = best[place - 1]
        place -= 1
    best[place] = candidate
    return floor if best[-1] == NONE else scores[best[-1]]


@routine
def _extend(
    grower: Grower,
    cache: Cache,
    order: Order,
    node: int,
    base: Ints,
    candidates: Ints,
    rng: np.random.Generator,
) -> float:
    """Score `base` with each further variable, and store the best. Returns its own score."""
    scores, size = grower.scores, count_parents(base)
    base_score = score_extensions(grower.scorer, node, base[:size], candidates, scores)
    mark_extended(cache, node, base[:size], len(candidates) == 0)
    store_set(cache, node, base[:size], base_score)
    if size == len(base) - 1:
        return base_score
    scores[node] = -np.inf
    for parent in base[:size]:
        scores[parent] = -np.inf
    lengths = _SHORTLISTS_OF_LIKELY if len(candidates) else _SHORTLISTS
    best, best_fitting = grower.shortlist[0, : lengths[0]], grower.shortlist[1, : lengths[1]]
    best[:] = best_fitting[:] = NONE
    floor = fitting_floor = base_score + TOLERANCE
    length = len(candidates) or len(scores)
    first = random_below(rng, length)  # so that ties favour no variable
    for turn in range(length):
        candidate = candidate_at(
            candidates, first + turn - (length if first + turn >= length else 0)
        )
        score = scores[candidate]
        if score > min(floor, fitting_floor) and may_add(grower.constraints, candidate, node):
            if order.position[candidate] < order.position[node]:
                if score > fitting_floor:
                    fitting_floor = _shortlist(best_fitting, scores, candidate, fitting_floor)
            elif score > floor:
                floor = _shortlist(best, scores, candidate, floor)
    extended = grower.rows[2]
    for shortlist in (best, best_fitting):
        for candidate in shortlist:
            if candidate != NONE:
                copy_parents(base, extended)
                add_parent(extended, candidate)
                score = scores[candidate]
                if gives_estimates(grower.scorer):
                    score = score_family(grower.scorer, node, extended[: size + 1])
                store_set(cache, node, extended[: size + 1], score)
                grower.scorer.meter[WORK] += 300
    return base_score


@routine
def _try_near_misses(
    grower: Grower, cache: Cache, order: Order, node: int, rng: np.random.Generator
) -> None:
    """Extend the single parents that fall least short of none.

    Two parents may each tell next to nothing, and much together. Beside a third that is rare.
    """
    base, misses, everyone = grower.rows[1], grower.likely[:_NEAR_MISSES], grower.likely[:0]
    # The empty set is never extended by the likely alone, so that mark is free to stand for this.
    is_done = was_extended(cache, node, base[:0], False)
    if is_done or len(base) <= 2 or gives_estimates(grower.scorer):  # which leave the misses out
        return
    mark_extended(cache, node, base[:0], False)
    base[:] = misses[:] = NONE
    alone, floor = _extend(grower, cache, order, node, base, everyone, rng), -np.inf
    for candidate, score in enumerate(grower.scores):
        if floor < score <= alone and may_add(grower.constraints, candidate, node):
            floor = _shortlist(misses, grower.scores, candidate, floor)
    for miss in misses[: count_parents(misses)]:
        base[0] = miss
        _extend(grower, cache, order, node, base, everyone, rng)
    choose(cache, order, node)


@inlined
def _pick_set(cache: Cache, order: Order, node: int, row: Ints, rng: np.random.Generator) -> None:
    """Most often the node's present set; else a better one, or one with a further candidate."""
    index = wide(order.chosen[node])
    if rng.random() < _STRAY_CHANCE:
        index = wide(random_below(rng, order.chosen[node] + 1))
    read_set(cache, node, index, row)
    if rng.random() < _STRAY_CHANCE and count_parents(row) < len(row) - 1:
        candidate = cache.candidates[node, random_below(rng, SLOTS)]
        if not has_parent(row, candidate):  # an empty slot matches the row's padding
            add_parent(row, candidate)


@routine
def grow(
    grower: Grower,
    cache: Cache,
    order: Order,
    node: int,
    is_thorough: bool,
    rng: np.random.Generator,
) -> bool:
    """Extend a set of the node's, and that set less each parent; return whether that gained."""
    picked, base = grower.rows[0], grower.rows[1]
    before, clock = cache.scores[node, order.chosen[node]], cache.clock[node]
    _pick_set(cache, order, node, picked, rng)
    for dropped in picked[: count_parents(picked) + 1]:
        copy_parents(picked, base)
        if dropped != NONE:
            if not may_remove(grower.constraints, dropped, node):
                continue
            remove_parent(base, dropped)
        grower.scorer.meter[WORK] += 50
        parents = base[: count_parents(base)]
        is_new, by_all = not was_extended(cache, node, parents, True), True
        if is_new and grower.is_wide and len(parents) and clock > 2:
            by_all = was_extended(cache, node, parents, False)
            is_new = not by_all or (is_thorough and dropped == NONE)
        if is_new or rng.random() < _REPEAT_CHANCE:
            n_likely = 0
            if not by_all:
                n_likely = list_likely(
                    cache, order, node, parents, grower.likely, grower.is_listed, rng
                )
            stored = cache.clock[node]
            _extend(grower, cache, order, node, base, grower.likely[:n_likely], rng)
            if cache.clock[node] != stored:
                choose(cache, order, node)
    if grower.is_wide and is_thorough and cache.masks[node, order.chosen[node]] == 0:
        _try_near_misses(grower, cache, order, node, rng)
    return bool(cache.scores[node, order.chosen[node]] > before + TOLERANCE)

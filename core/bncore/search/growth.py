"""Grow the cache where the search is: score the sets next to a node's present one."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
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
from bncore.jit import inlined, spliced, wide
from bncore.scores.interface import (
    TOLERANCE,
    WORK,
    Scorer,
    gives_estimates,
    score_extensions,
    score_family,
)
from bncore.search.cache import SLOTS, Cache, mark_extended, read_set, store_set
from bncore.search.order import Order, choose

_SHORTLIST, _FITTING_SHORTLIST = 12, 4
# Parents that tell only together, as in an exclusive or, are found by straying from the best set.
_STRAY_CHANCE = 0.05
# The best extensions that fit depend on the order, and stored ones may have been evicted since.
_REPEAT_CHANCE = 0.002


class Grower(NamedTuple):
    """What growth needs beside the cache: the rules, and scratch space."""

    scorer: Scorer
    constraints: Constraints
    scores: Floats  # (nodes,) of each extension
    shortlist: Ints  # (2, length): the best extensions that break the order, and that fit it
    rows: Ints  # (3, limit on parents + 1)


def new_grower(scorer: Scorer, constraints: Constraints) -> Grower:
    n_nodes, max_parents = constraints.required.shape
    return Grower(
        scorer,
        constraints,
        np.zeros(n_nodes),
        np.zeros((2, _SHORTLIST), np.int32),
        np.zeros((3, max_parents + 1), np.int32),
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


@spliced
def _extend(
    grower: Grower, cache: Cache, order: Order, node: int, base: Ints, rng: np.random.Generator
) -> bool:
    """Score the set `base` and its extensions by one variable, and store the best of them."""
    scores, size = grower.scores, count_parents(base)
    base_score = score_extensions(grower.scorer, node, base[:size], scores)
    stored = store_set(cache, node, base[:size], base_score)
    if size == len(base) - 1:
        return stored
    scores[node] = -np.inf
    for parent in base[:size]:
        scores[parent] = -np.inf
    best, best_fitting = grower.shortlist[0], grower.shortlist[1, :_FITTING_SHORTLIST]
    best[:] = best_fitting[:] = NONE
    floor = fitting_floor = base_score + TOLERANCE
    first = random_below(rng, len(scores))  # so that ties favour no variable
    for turn in range(len(scores)):
        candidate = first + turn - (len(scores) if first + turn >= len(scores) else 0)
        score = scores[candidate]
        if score > min(floor, fitting_floor) and may_add(grower.constraints, candidate, node):
            if order.position[candidate] < order.position[node]:
                if score > fitting_floor:
                    fitting_floor = _shortlist(best_fitting, scores, candidate, fitting_floor)
            elif score > floor:
                floor = _shortlist(best, scores, candidate, floor)
    extended = grower.rows[2, : size + 1]
    for shortlist in (best, best_fitting):
        for candidate in shortlist:
            if candidate != NONE:
                copy_parents(base[: size + 1], extended)
                add_parent(extended, candidate)
                score = scores[candidate]
                if gives_estimates(grower.scorer):
                    score = score_family(grower.scorer, node, extended)
                stored |= store_set(cache, node, extended, score)
                grower.scorer.meter[WORK] += 300
    return stored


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


@spliced
def grow(grower: Grower, cache: Cache, order: Order, node: int, rng: np.random.Generator) -> bool:
    """Extend a set of the node's, and that set less each parent; return whether the node gained."""
    picked, base = grower.rows[0], grower.rows[1]
    before = cache.scores[node, order.chosen[node]]
    _pick_set(cache, order, node, picked, rng)
    stored = False
    for dropped in picked[: count_parents(picked) + 1]:
        copy_parents(picked, base)
        if dropped != NONE:
            if not may_remove(grower.constraints, dropped, node):
                continue
            remove_parent(base, dropped)
        grower.scorer.meter[WORK] += 50
        if mark_extended(cache, node, base[: count_parents(base)]) or rng.random() < _REPEAT_CHANCE:
            stored |= _extend(grower, cache, order, node, base, rng)
    if stored:
        choose(cache, order, node)
    return bool(cache.scores[node, order.chosen[node]] > before + TOLERANCE)

"""Grow the cache by scoring the parent sets that are close to a node's chosen set.

To *extend* a set is to score it with each further variable in turn. In a wide table, a set is first
extended only by the node's likely parents. All variables are tried on the empty set, on a set that
the node keeps choosing, and occasionally on any other.

The subsets of a node's set are extended too, which tries each exchange of one parent. Where an
extension has to be confirmed by a fit, that would take most of the time, so a subset is only scored
until the node chooses it.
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
from bncore.jit import inlined, routine, separate, wide
from bncore.references import by_reference
from bncore.scores.interface import (
    TOLERANCE,
    WORK,
    Scorer,
    candidate_at,
    gives_estimates,
    score_extensions,
    score_family,
    suspected_pair,
)
from bncore.search.cache import SLOTS, Cache, mark_extended, read_set, store_set, was_extended
from bncore.search.likely import MAX_LIKELY, list_likely
from bncore.search.order import Order, choose

# How many extensions are stored: by a variable that follows the node, and by one that precedes it.
_SHORTLISTS = (12, 4)
_SHORTLISTS_OF_LIKELY = (4, 2)
_NEAR_MISSES = 3
# Parents that are informative only jointly, as in an exclusive or, are found by sometimes extending
# a set other than the chosen one.
_EXPLORE_PROBABILITY = 0.05
# A set is sometimes extended again, since the best extensions among a node's predecessors depend on
# the ordering, and those that were stored may have been evicted.
_REPEAT_PROBABILITY = 0.002


@by_reference
class Grower(NamedTuple):
    """The scorer, the constraints and the scratch space that growing the cache needs."""

    scorer: Scorer
    constraints: Constraints
    is_wide: bool
    scores: Floats  # (columns,): the score of the extension by each variable
    shortlist: Ints  # (2, length): the best variables that follow the node, and that precede it
    rows: Ints  # (3, limit on parents + 1): parent sets under construction
    likely: Ints  # the node's likely parents
    is_listed: Bools  # (columns,): scratch space for `list_likely`


def new_grower(scorer: Scorer, constraints: Constraints, is_wide: bool) -> Grower:
    """Return a grower with its scratch space allocated."""
    max_parents = constraints.required.shape[1]
    return Grower(
        scorer,
        constraints,
        is_wide,
        np.zeros(constraints.n_columns),
        np.zeros((2, _SHORTLISTS[0]), np.int32),
        np.zeros((3, max_parents + 1), np.int32),
        np.zeros(MAX_LIKELY, np.int32),
        np.zeros(constraints.n_columns, np.bool_),
    )


@inlined
def _shortlist(best: Ints, scores: Floats, candidate: int, threshold: float) -> float:
    """Insert a candidate into `best`, sorted by score, and return the next score to beat."""
    place = len(best) - 1
    while place and (best[place - 1] == NONE or scores[best[place - 1]] < scores[candidate]):
        best[place] = best[place - 1]
        place -= 1
    best[place] = candidate
    return threshold if best[-1] == NONE else scores[best[-1]]


@separate
def _add_suspected_pairs(grower: Grower, cache: Cache, node: int, base: Ints) -> None:
    """Store `base` with each pair of variables that the scorer suspects of acting together."""
    extended = grower.rows[2]
    turn = 0
    while True:
        pair = suspected_pair(grower.scorer, node, turn)
        if pair[0] == NONE:
            return
        turn += 1
        copy_parents(base, extended)
        size = count_parents(base)
        is_allowed = True
        for member in pair:
            if not has_parent(extended, member):
                is_allowed &= size < len(base) - 1 and may_add(grower.constraints, member, node)
                if is_allowed:
                    add_parent(extended, member)
                    size += 1
        if is_allowed and size > count_parents(base):
            parents = extended[:size]
            store_set(cache, node, parents, score_family(grower.scorer, node, parents))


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
    """Score `base` with each further variable, store the best sets, and return its own score.

    Only the `candidates` are tried, or all variables if that array is empty.
    """
    scores = grower.scores
    size = count_parents(base)
    base_score = score_extensions(grower.scorer, node, base[:size], candidates, scores)
    mark_extended(cache, node, base[:size], len(candidates) == 0)
    store_set(cache, node, base[:size], base_score)
    if size == len(base) - 1:
        return base_score
    scores[node] = -np.inf
    for parent in base[:size]:
        scores[parent] = -np.inf
    lengths = _SHORTLISTS_OF_LIKELY if len(candidates) else _SHORTLISTS
    best = grower.shortlist[0, : lengths[0]]
    best_preceding = grower.shortlist[1, : lengths[1]]
    best[:] = best_preceding[:] = NONE
    threshold = preceding_threshold = base_score + TOLERANCE
    length = len(candidates) or len(scores)
    first = random_below(rng, length)  # so that ties favour no variable
    for turn in range(length):
        place = first + turn
        if place >= length:
            place -= length
        candidate = candidate_at(candidates, place)
        score = scores[candidate]
        if score > min(threshold, preceding_threshold) and may_add(
            grower.constraints, candidate, node
        ):
            if order.position[candidate] < order.position[node]:
                if score > preceding_threshold:
                    preceding_threshold = _shortlist(
                        best_preceding, scores, candidate, preceding_threshold
                    )
            elif score > threshold:
                threshold = _shortlist(best, scores, candidate, threshold)
    extended = grower.rows[2]
    for shortlist in (best, best_preceding):
        for candidate in shortlist:
            if candidate != NONE:
                copy_parents(base, extended)
                add_parent(extended, candidate)
                score = scores[candidate]
                if gives_estimates(grower.scorer):
                    score = score_family(grower.scorer, node, extended[: size + 1])
                store_set(cache, node, extended[: size + 1], score)
                grower.scorer.meter[WORK] += 300
    if gives_estimates(grower.scorer):
        _add_suspected_pairs(grower, cache, node, base)
    return base_score


@routine
def _try_near_misses(
    grower: Grower, cache: Cache, order: Order, node: int, rng: np.random.Generator
) -> None:
    """Extend the single parents that come closest to beating the empty set.

    Two parents may each be almost uninformative, and yet informative together. This is tried only
    for a node with no parents, since it seldom happens when there is a third parent.
    """
    base = grower.rows[1]
    misses = grower.likely[:_NEAR_MISSES]
    all_variables = grower.likely[:0]
    # The empty set is never extended by the likely parents alone, so that mark can record this.
    is_done = was_extended(cache, node, base[:0], False)
    # A scorer that gives estimates does not score the variables that fail to gain.
    if is_done or len(base) <= 2 or gives_estimates(grower.scorer):
        return
    mark_extended(cache, node, base[:0], False)
    base[:] = misses[:] = NONE
    empty_score = _extend(grower, cache, order, node, base, all_variables, rng)
    threshold = -np.inf
    for candidate, score in enumerate(grower.scores):
        if threshold < score <= empty_score and may_add(grower.constraints, candidate, node):
            threshold = _shortlist(misses, grower.scores, candidate, threshold)
    for miss in misses[: count_parents(misses)]:
        base[0] = miss
        _extend(grower, cache, order, node, base, all_variables, rng)
    choose(cache, order, node)


@inlined
def _pick_set(cache: Cache, order: Order, node: int, row: Ints, rng: np.random.Generator) -> None:
    """Write into `row` the set to extend, which is most often the node's chosen set.

    Occasionally it is a better set that the ordering rules out, or has one more random candidate.
    """
    index = wide(order.chosen[node])
    if rng.random() < _EXPLORE_PROBABILITY:
        index = wide(random_below(rng, order.chosen[node] + 1))
    read_set(cache, node, index, row)
    if rng.random() < _EXPLORE_PROBABILITY and count_parents(row) < len(row) - 1:
        candidate = cache.candidates[node, random_below(rng, SLOTS)]
        if not has_parent(row, candidate):  # an empty slot matches the row's padding
            add_parent(row, candidate)


@inlined
def _score_once(grower: Grower, cache: Cache, order: Order, node: int, parents: Ints) -> None:
    """Store a set without extending it. It takes the mark that a narrow table has no use for."""
    if not was_extended(cache, node, parents, False):
        mark_extended(cache, node, parents, False)
        if store_set(cache, node, parents, score_family(grower.scorer, node, parents)):
            choose(cache, order, node)


@inlined
def grow(
    grower: Grower,
    cache: Cache,
    order: Order,
    node: int,
    is_thorough: bool,
    rng: np.random.Generator,
) -> bool:
    """Extend one of the node's sets, and each subset with one parent fewer.

    Updates the cache and the node's chosen set, and returns whether the node's score rose. With
    `is_thorough`, a set that has been extended by the likely parents is now extended by all
    variables.
    """
    picked = grower.rows[0]
    base = grower.rows[1]
    before = cache.scores[node, order.chosen[node]]
    clock = cache.clock[node]
    _pick_set(cache, order, node, picked, rng)
    # The last turn has the row's padding, NONE, and so extends the whole set.
    for dropped in picked[: count_parents(picked) + 1]:
        copy_parents(picked, base)
        if dropped != NONE:
            if not may_remove(grower.constraints, dropped, node):
                continue
            remove_parent(base, dropped)
        grower.scorer.meter[WORK] += 50
        parents = base[: count_parents(base)]
        is_new = not was_extended(cache, node, parents, True)
        if is_new and dropped != NONE and gives_estimates(grower.scorer) and not grower.is_wide:
            _score_once(grower, cache, order, node, parents)
            is_new = False
        by_all = True
        if is_new and grower.is_wide and len(parents) and clock > 2:
            by_all = was_extended(cache, node, parents, False)
            is_new = not by_all or (is_thorough and dropped == NONE)
        if is_new or rng.random() < _REPEAT_PROBABILITY:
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

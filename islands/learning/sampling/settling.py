"""Which arcs the samples have settled, so that a search on more rows need not question them.

An arc is *settled* if the evidence for it and for its direction is decisive. It stops being so once
a later search changes any arc at either of its ends.
"""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.graphs.dag import NONE, arc_list, parent_lists, random_order
from bncore.scores.interface import Scorer
from islands.common.team import Team
from islands.data.knowledge.knowledge import Knowledge, nothing_forbidden
from islands.data.knowledge.prior import arc_keys
from islands.data.schema.arcs import parents_of
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.search.shared_scoring import shared_scores
from islands.model.graphs.equivalence import reversible_arcs

NO_ARCS = np.zeros((0, 2), np.int64)
_DECISIVE_NATS = 20.0


class Settled(NamedTuple):
    """What the samples tell the search on all the rows."""

    arcs: Ints = NO_ARCS
    gain_per_row: float = 0.0  # of the last sample's graph, over that with no arcs
    doubt: float = 1.0  # the share of the nodes at which the last sample changed the graph


def is_among(arcs: Ints, others: Ints) -> Bools:
    """Return which of some (parent, child) rows are also rows of `others`."""
    return np.isin(arc_keys(arcs), arc_keys(others))


def changed_nodes(before: Ints, after: Ints) -> Ints:
    """Return the nodes at the ends of the arcs that only one of two parent lists has."""
    old, new = arc_list(before), arc_list(after)
    ends = np.union1d(old[~is_among(old, new)], new[~is_among(new, old)])
    return ends[ends < len(after)]


def untouched(arcs: Ints, before: Ints, after: Ints) -> Ints:
    """Return the arcs at whose ends two parent lists do not differ."""
    return arcs[~np.isin(arcs, changed_nodes(before, after)).any(axis=1)]


def _gains(scorer: Scorer, arcs: Ints, others: list[set[int]], team: Team) -> Floats:
    """Return what each arc adds to the score of its child, beside some other parents."""
    sets = [
        *others,
        *(own | {parent} for own, parent in zip(others, arcs[:, 0].tolist(), strict=True)),
    ]
    lists = np.full((len(sets), max(map(len, sets), default=0)), NONE, np.int32)
    for row, own in zip(lists, sets, strict=True):
        row[: len(own)] = sorted(own)
    without, with_arc = shared_scores(scorer, np.tile(arcs[:, 1], 2), lists, team).reshape(2, -1)
    with np.errstate(invalid="ignore"):  # a family may be too large to be scored
        return np.asarray(with_arc - without)


def _undirected(arcs: Ints, knowledge: Knowledge, scorer: Scorer, team: Team) -> Ints:
    """Return the arcs that an equivalent DAG reverses, unless their shapes decide against it."""
    # A small experiment fixes a direction in principle, but a sample may yet have it wrong.
    is_known = replace(knowledge, targets=knowledge.targets[:0]).fixer()
    pairs = [(parent, child) for parent, child in arcs.tolist()]
    parents = parents_of(arcs, knowledge.n_columns)
    others = {
        (parent, child): own
        for parent, child in sorted(reversible_arcs(pairs, is_known))
        if len(own := {*parents[parent], *parents[child]} - {parent}) < MAX_PARENTS
    }
    tried = np.array([*others], np.int64).reshape(-1, 2)
    forwards, backwards = (
        _gains(scorer, own, [*others.values()], team) for own in (tried, tried[:, ::-1])
    )
    decided = set(compress(others, forwards > backwards + _DECISIVE_NATS))
    left = reversible_arcs(pairs, lambda *arc: arc in decided or is_known(*arc))
    return np.array([*left], np.int64).reshape(-1, 2)


def settled_arcs(
    arcs: Ints, kept: Ints, candidates: Ints, knowledge: Knowledge, scorer: Scorer, team: Team
) -> Ints:
    """Return the `kept` arcs of a graph, and those `candidates` whose evidence is decisive."""
    knowledge = replace(knowledge, required=np.vstack((knowledge.required, kept)))
    new = candidates[~is_among(candidates, knowledge.required)]
    if not len(new):
        return kept
    new = new[~is_among(new, _undirected(arcs, knowledge, scorer, team))]
    parents = parents_of(arcs, knowledge.n_columns)
    others = [set(parents[child]) - {parent} for parent, child in new.tolist()]
    return np.vstack((kept, new[_gains(scorer, new, others, team) > _DECISIVE_NATS]))


def narrowed(knowledge: Knowledge, settled: Ints) -> Knowledge:
    """Return the constraints under which the settled arcs are required.

    A node's descendants by those arcs are forbidden as its parents. They never could be, but they
    would score well, and each trial of one takes a fit.
    """
    if not len(settled):
        return knowledge
    required = np.vstack((knowledge.required, settled))
    parents = parent_lists(required, knowledge.n_nodes)
    forbidden = nothing_forbidden(knowledge.n_columns)
    for child in random_order(parents, np.random.default_rng(0))[::-1].tolist():
        own = parents[child][parents[child] != NONE]
        forbidden[own] |= forbidden[child]
        forbidden[own, child >> 3] |= np.uint8(1 << child % 8)
    if len(knowledge.forbidden):
        forbidden |= knowledge.forbidden
    return replace(knowledge, required=required, forbidden=forbidden)

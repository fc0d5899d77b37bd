"""Arc strengths over bootstrap replicates, and the graph that most of them agree on."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints
from islands.data.knowledge.knowledge import Knowledge
from islands.model.graphs.equivalence import reversible_arcs
from islands.model.graphs.extension import elimination_order

# A direction is firm when it has at least this share of a pair's votes. An undirected edge votes
# half each way, so this is halfway between "always undirected" and "always directed this way".
FIRM = 0.75


class Strength(NamedTuple):
    """The bootstrap's support for one arc."""

    parent: int
    child: int
    strength: float  # the share of replicates that join the pair
    direction: float  # the share of those that point this way; an undirected edge counts half


def votes_of(
    arcs: Ints, is_fixed: Callable[[int, int], bool], identities: Collection[tuple[int, int]] = ()
) -> list[tuple[int, int, int]]:
    """Return one replicate's CPDAG as (parent, child, votes) triples.

    A directed arc gets two votes, and an undirected edge gets one in each direction. `is_fixed` and
    `identities` are as for `reversible_arcs`.
    """
    pairs = [(parent, child) for parent, child in arcs.tolist()]
    undirected = reversible_arcs(pairs, is_fixed, identities)
    forward = [(*arc, 1 if arc in undirected else 2) for arc in pairs]
    backward = [(child, parent, 1) for parent, child in undirected]
    return forward + backward


def add_votes(*ballots: Iterable[Iterable[int]]) -> Ints:
    """Sum collections of (parent, child, votes) triples into one sorted array of such rows."""
    totals: Counter[tuple[int, int]] = Counter()
    for ballot in ballots:
        for parent, child, votes in ballot:
            totals[parent, child] += votes
    return np.array([(*arc, totals[arc]) for arc in sorted(totals)], np.int64).reshape(-1, 3)


def strengths(votes: Ints, n_replicates: int) -> list[Strength]:
    """Return the support for both directions of each pair that has votes, strongest first."""
    totals = Counter({(parent, child): count for parent, child, count in votes.tolist()})
    rows = []
    for arc in {*totals, *((child, parent) for parent, child in totals)}:
        either_way = totals[arc] + totals[arc[::-1]]
        rows.append(Strength(*arc, either_way / (2 * n_replicates), totals[arc] / either_way))
    return sorted(rows, key=lambda row: (-row.strength, sorted(row[:2]), -row.direction, row))


class GrowingDag:
    """A DAG that is built one arc at a time, and always obeys the prior knowledge."""

    def __init__(self, knowledge: Knowledge, arcs: Iterable[Iterable[int]] = ()) -> None:
        self._knowledge = knowledge
        self.parents: list[set[int]] = [set() for _ in range(knowledge.n_columns)]
        for parent, child in arcs:
            self.parents[child].add(parent)

    def _is_ancestor(self, node: int, of: int) -> bool:
        reached = {of}
        frontier = {of}
        while frontier and node not in reached:
            frontier = {parent for child in frontier for parent in self.parents[child]} - reached
            reached |= frontier
        return node in reached

    def allows(self, parent: int, child: int) -> bool:
        """Return whether an arc would neither break a constraint nor close a cycle."""
        is_full = len(self.parents[child] - {parent}) >= self._knowledge.max_parents
        is_barred = is_full or self._knowledge.forbids(parent, child)
        return not (is_barred or self._is_ancestor(child, parent))

    def try_add(self, parent: int, child: int) -> bool:
        """Add the arc if it is allowed, and return whether it was."""
        if is_allowed := self.allows(parent, child):
            self.parents[child].add(parent)
        return is_allowed


def consensus(rows: list[Strength], knowledge: Knowledge, threshold: float = 0.5) -> Ints:
    """Return the arcs of a DAG that summarises the replicates and obeys the prior knowledge.

    It keeps the required arcs, and each pair whose strength is 1 or exceeds `threshold`. Firm
    directions are added first, in the order of `rows`. The other pairs are oriented so as to make
    few new colliders, and then so as to follow the prior. An arc that cannot be added is reversed,
    or dropped if that fails too.
    """
    dag = GrowingDag(knowledge)
    # The arcs of an identity are required, though the votes give them no direction.
    required = [(parent, child) for parent, child in knowledge.required.tolist()]
    settled = set(map(frozenset, required))
    kept = [row for row in rows if row.strength > threshold or row.strength == 1]
    kept = [row for row in kept if frozenset(row[:2]) not in settled]
    firm = required + [row[:2] for row in kept if row.direction >= FIRM]
    undirected = [
        row[:2] for row in kept if 1 - FIRM < row.direction < FIRM and row.parent < row.child
    ]
    preferred = knowledge.prior.preferred(undirected, 1 / (1 + knowledge.n_columns))
    ranks = elimination_order(firm, undirected, knowledge.n_columns, preferred)
    oriented = [(a, b) if ranks[a] < ranks[b] else (b, a) for a, b in undirected]
    for parent, child in (*firm, *oriented):
        if not dag.try_add(parent, child):
            dag.try_add(child, parent)
    arcs = [(parent, child) for child, found in enumerate(dag.parents) for parent in sorted(found)]
    return np.array(arcs, np.int64).reshape(-1, 2)

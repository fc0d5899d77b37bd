"""Add to a `Knowledge` the constraints that derived columns and copies put on the search."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bncore.arrays import Ints, Unsigned
from islands.data.knowledge.identities import MAX_ROUNDING, source_numbers
from islands.data.knowledge.knowledge import (
    Knowledge,
    forbid_arcs,
    forbid_parents,
    forbidden_children,
    nothing_forbidden,
)
from islands.data.schema.arcs import find_cycle
from islands.data.schema.dataset import Dataset
from islands.data.tables.limits import MAX_PARENTS


class Derivations:
    """The derived columns accepted so far, whose arcs form no cycle and obey the constraints."""

    def __init__(self, knowledge: Knowledge | None = None, max_parents: int | None = None) -> None:
        self.sources: dict[int, list[int]] = {}
        self.max_sources = MAX_PARENTS if max_parents is None else min(max_parents, MAX_PARENTS)
        self._knowledge = knowledge
        self._parents: dict[int, set[int]] = defaultdict(set)
        for parent, child in knowledge.required.tolist() if knowledge else ():
            self._parents[child].add(parent)

    def _with_ancestors(self, nodes: list[int]) -> set[int]:
        reached = set(nodes)
        frontier = set(nodes)
        while frontier:
            frontier = {parent for child in frontier for parent in self._parents[child]} - reached
            reached |= frontier
        return reached

    def try_add(self, node: int, sources: list[int]) -> bool:
        """Make the sources the node's only parents if the constraints allow, and tell if so."""
        knowledge = self._knowledge
        if (
            node in self.sources
            or len(sources) > self.max_sources
            or not self._parents[node].issubset(sources)
            or (knowledge and any(knowledge.forbids(source, node) for source in sources))
            or node in self._with_ancestors(sources)
        ):
            return False
        self.sources[node] = sources
        self._parents[node] = set(sources)
        return True


def _is_copy(dataset: Dataset, continuous: Ints, node: int, sources: list[int]) -> bool:
    """Return whether the column is its one source under other labels, or in another unit."""
    if len(sources) > 1 or dataset.variables[node].states:
        return len(sources) == 1
    pair = dataset.values[np.searchsorted(continuous, [node, *sources])]
    pair = pair[:, ~np.isnan(pair).any(axis=0)]
    pair /= np.abs(pair).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    # A change of unit leaves a squared correlation of 1, apart from rounding.
    one, other = pair - pair.mean(axis=1, keepdims=True)
    return bool((one @ other) ** 2 >= (1 - MAX_ROUNDING) * (one @ one) * (other @ other))


def _isolate_copy(forbidden: Unsigned, knowledge: Knowledge, copy: int, original: int) -> bool:
    """Forbid the arcs from a copy to every child that its original could have instead.

    `forbidden` is changed in place. Return whether the copy is left with no possible children.
    """
    is_needed = forbidden_children(forbidden, original) & ~forbidden_children(forbidden, copy)
    is_needed[knowledge.required[knowledge.required[:, 0] == copy, 1]] = True
    is_needed[[copy, original]] = False
    is_barred = ~is_needed
    is_barred[[copy, original]] = False
    children = np.flatnonzero(is_barred)
    forbid_arcs(forbidden, np.full(len(children), copy), children)
    return not is_needed.any()


def search_knowledge(dataset: Dataset, knowledge: Knowledge, max_parents: int | None) -> Knowledge:
    """Add to the user's knowledge the constraints that derived columns put on the search.

    A derived column has its sources as its only parents, and may itself be a parent. A copy may
    not be a parent, since it would score the same as its original. Where these constraints
    contradict the user's, the user's are kept.
    """
    if not (all_sources := source_numbers(dataset)):
        return knowledge
    n_columns = knowledge.n_columns
    forbidden = knowledge.forbidden.copy()
    if not len(forbidden):
        forbidden = nothing_forbidden(n_columns)
    derivations = Derivations(knowledge, max_parents)
    continuous = dataset.data.continuous
    required = knowledge.required.tolist()
    for node, sources in all_sources.items():
        if not derivations.try_add(node, sources):
            continue
        is_redundant = _is_copy(dataset, continuous, node, sources) and _isolate_copy(
            forbidden, knowledge, node, sources[0]
        )
        is_categorical = bool(dataset.variables[node].states)
        # A categorical copy's arc may point either way, or be too rare to be worth its penalty.
        if not is_categorical:
            required += [[source, node] for source in sources]
        if is_redundant or not is_categorical:
            is_other = np.ones(n_columns, bool)
            is_other[[node, *sources]] = False
            forbid_parents(forbidden, node, is_other)
    constrained = replace(knowledge, required=_distinct(required), forbidden=forbidden)
    start = _allowed_start(constrained)
    max_in_start = int(np.bincount(start[:, 1], minlength=1).max())
    return replace(constrained, start=start, max_parents=max(knowledge.max_parents, max_in_start))


def _distinct(arcs: list[list[int]]) -> Ints:
    return np.unique(np.array(arcs, np.int64).reshape(-1, 2), axis=0)


def _allowed_start(knowledge: Knowledge) -> Ints:
    """Return the required arcs, with those of the starting graph that do not contradict them."""
    required = knowledge.required.tolist()
    arcs = [arc for arc in knowledge.start.tolist() if not knowledge.forbids(*arc)]
    while cycle := find_cycle(arcs + required):
        links = [list(link) for link in pairwise(cycle)]
        arcs.remove(next(link for link in links if link not in required))
    return _distinct(arcs + required)

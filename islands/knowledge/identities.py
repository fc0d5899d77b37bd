"""Identities: columns that are tied by their definition, and not by anything to be discovered.

They are derived columns with their sources, copies, one-hot indicators and numeric recodings. The
network needs arcs among them to fit the table, but those are not findings and have no direction.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise
from typing import Self

import numpy as np

from bncore.arrays import Ints, Unsigned
from islands.knowledge.knowledge import Knowledge
from islands.schema.arcs import find_cycle
from islands.schema.dataset import Dataset
from islands.schema.encodings import find_copies, find_one_hot, find_recodings
from islands.tables.limits import MOST_PARENTS
from islands.units import some

MOST_ROUNDING = 0.002  # the share of a derived column's variance that may be rounding error


class Derivations:
    """The derived columns whose arcs agree with each other and with the user's knowledge."""

    def __init__(self, knowledge: Knowledge | None = None, max_parents: int | None = None) -> None:
        self.sources: dict[int, list[int]] = {}
        self.most_sources = MOST_PARENTS if max_parents is None else min(max_parents, MOST_PARENTS)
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
        """Make the sources the node's only parents, unless that breaks a constraint."""
        knowledge = self._knowledge
        if (
            node in self.sources
            or len(sources) > self.most_sources
            or not self._parents[node].issubset(sources)
            or (knowledge and any(knowledge.forbids(source, node) for source in sources))
            or node in self._with_ancestors(sources)
        ):
            return False
        self.sources[node] = sources
        self._parents[node] = set(sources)
        return True


@dataclass
class Identities:
    """A table's identities, by the numbers of their variables."""

    sources: dict[int, list[int]]  # of each derived column or copy
    copies: list[list[int]]  # categorical; only some scores give them `sources` too
    one_hot: list[list[int]]
    recodings: list[tuple[int, int]]  # (categorical, continuous)

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(
            source_numbers(dataset),
            find_copies(dataset),
            find_one_hot(dataset),
            find_recodings(dataset),
        )

    @property
    def _unmarked_copies(self) -> list[list[int]]:
        return [group for group in self.copies if group[-1] not in self.sources]

    @cached_property
    def pairs(self) -> set[tuple[int, int]]:
        """Every pair that an identity ties, in both orders."""
        pairs = {(source, node) for node, sources in self.sources.items() for source in sources}
        pairs.update(self.recodings)
        # A copy that has a source is joined to that alone, so its group needs no other pairs.
        for group in (*self.one_hot, *self._unmarked_copies):
            pairs.update(combinations(group, 2))
        return pairs | {(second, first) for first, second in pairs}

    def warnings(self, names: list[str]) -> list[str]:
        """Describe the identities that set no `sources`. `description` names the others."""

        def listed(groups: list[list[int]]) -> str:
            return some([f"({some([names[node] for node in group], 4)})" for group in groups])

        lines = []
        if copies := self._unmarked_copies:
            lines.append(
                f"Columns that differ only in their labels: {listed(copies)}. Arcs between them "
                "are left undirected and are not findings. --exclude leaves a column out."
            )
        if self.one_hot:
            lines.append(
                f"One-hot columns, of which each group is one variable: {listed(self.one_hot)}. "
                "Arcs within a group are left undirected and are not findings. For a simpler "
                "network, give each group as one categorical column."
            )
        if pairs := [f"{names[number]} (of {names[label]})" for label, number in self.recodings]:
            lines.append(
                f"Columns with one number for each state of another: {some(pairs)}. An arc between "
                "the two is left undirected and is not a finding. --exclude leaves one out."
            )
        return lines


def source_numbers(dataset: Dataset) -> dict[int, list[int]]:
    """Return the sources of each variable that has any."""
    number_of = {name: number for number, name in enumerate(dataset.names)}
    return {
        node: [number_of[name] for name in variable.sources]
        for node, variable in enumerate(dataset.variables)
        if variable.sources
    }


def _is_copy(dataset: Dataset, measured: Ints, node: int, sources: list[int]) -> bool:
    """Whether the column is its one source under other labels, or in another unit."""
    if len(sources) > 1 or dataset.variables[node].states:
        return len(sources) == 1
    pair = dataset.values[np.searchsorted(measured, [node, *sources])]
    pair = pair[:, ~np.isnan(pair).any(axis=0)]
    pair /= np.abs(pair).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    one, other = pair - pair.mean(axis=1, keepdims=True)
    return bool((one @ other) ** 2 >= (1 - MOST_ROUNDING) * (one @ one) * (other @ other))


def _forbidden_children(forbidden: Unsigned, parent: int) -> np.ndarray:
    return forbidden[:, parent >> 3] >> parent % 8 & 1 > 0


def _isolate_copy(forbidden: Unsigned, knowledge: Knowledge, copy: int, original: int) -> bool:
    """Forbid a copy the children that its original could have instead; tell if that is all."""
    is_needed = _forbidden_children(forbidden, original) & ~_forbidden_children(forbidden, copy)
    is_needed[knowledge.required[knowledge.required[:, 0] == copy, 1]] = True
    is_needed[[copy, original]] = False
    is_barred = ~is_needed
    is_barred[[copy, original]] = False
    forbidden[is_barred, copy >> 3] |= np.uint8(1 << copy % 8)
    return not is_needed.any()


def search_knowledge(dataset: Dataset, knowledge: Knowledge, max_parents: int | None) -> Knowledge:
    """Add to the user's knowledge the constraints that derived columns put on the search.

    A derived column has its sources as its only parents, and may itself be a parent. A copy may
    not, since it would tie with its original. What the user has said comes first.
    """
    if not (all_sources := source_numbers(dataset)):
        return knowledge
    n_nodes = knowledge.n_nodes
    forbidden = knowledge.forbidden.copy()
    if not len(forbidden):
        forbidden = np.zeros((n_nodes, (n_nodes + 7) // 8), np.uint8)
    derivations = Derivations(knowledge, max_parents)
    measured = dataset.data.continuous
    required = knowledge.required.tolist()
    for node, sources in all_sources.items():
        if not derivations.try_add(node, sources):
            continue
        is_redundant = _is_copy(dataset, measured, node, sources) and _isolate_copy(
            forbidden, knowledge, node, sources[0]
        )
        is_categorical = bool(dataset.variables[node].states)
        # A categorical copy's arc may point either way, or be too rare to be worth its penalty.
        if not is_categorical:
            required += [[source, node] for source in sources]
        if is_redundant or not is_categorical:
            is_other = np.ones(n_nodes, bool)
            is_other[[node, *sources]] = False
            forbidden[node] |= np.packbits(is_other, bitorder="little")
    constrained = replace(knowledge, required=_distinct(required), forbidden=forbidden)
    start = _allowed_start(constrained)
    most_parents = int(np.bincount(start[:, 1], minlength=1).max())
    return replace(constrained, start=start, max_parents=max(knowledge.max_parents, most_parents))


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

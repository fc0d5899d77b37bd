"""Group rows into queries, within which the same missing values have to be integrated out."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from bncore.arrays import Bools, Ints
from islands.data.rows import Rows
from islands.inference.methods.grouping import alike_rows
from islands.model.network import Network

_NUMBERS_AT_ONCE = 1 << 16  # so that they stay in the processor's cache


@dataclass
class Query:
    """Some rows in which the same unknown variables are tied together by the same families.

    Its answer is the product of those families as a function of the target, with the other
    unknowns integrated out. Without a target, that is the likelihood of the families' known cells.
    """

    network: Network
    target: int | None
    unknown: list[int]  # parents come before their children
    families: list[int]  # those that hold an unknown, in the same order
    rows: Ints
    columns: list[np.ndarray]  # of the whole table

    def members(self, node: int) -> list[int]:
        """Return the variables of a node's family: its parents, and then the node."""
        return [*self.network.families[node].parents, node]

    @property
    def arity(self) -> dict[int, int]:
        """The number of states of each categorical unknown."""
        return {node: n for node in self.unknown if (n := len(self.network.states[node]))}

    def cases(self, arity: dict[int, int]) -> dict[int, np.ndarray]:
        """Return the known columns, with a row for each combination of some unknowns' states."""
        n_combinations = math.prod(arity.values())
        states = np.indices([*arity.values()]).reshape(-1, n_combinations)
        tiled = np.tile(states, len(self.rows))
        return self.known(self.families, n_combinations) | dict(zip(arity, tiled, strict=True))

    def known(self, families: list[int], n_copies: int) -> dict[int, np.ndarray]:
        """Return the columns of the families' known members, with each row repeated."""
        nodes = {member for node in families for member in self.members(node)} - set(self.unknown)
        return {node: self.columns[node][self.rows].repeat(n_copies) for node in nodes}

    def parts(self, numbers_per_row: int) -> Iterator["Query"]:
        """Split the query by rows, into parts whose working arrays fit the processor's cache."""
        size = max(_NUMBERS_AT_ONCE // numbers_per_row, 1)
        for start in range(0, len(self.rows), size):
            yield replace(self, rows=self.rows[start : start + size])


def with_unknown_ancestors(network: Network, rows: Rows, marks: Bools) -> Bools:
    """Return marks of shape (variables, rows), after spreading them to the unknown parents.

    From the cells that count in the likelihood, that gives the families which affect an answer. Any
    other unknown has no known descendant and is barren: its family sums to one.
    """
    marks = marks.copy()
    for node in reversed(network.order):
        if marks[node].any():
            for parent in network.families[node].parents:
                marks[parent] |= marks[node] & ~rows.is_known[parent]
    return marks


def _reach(
    network: Network, rows: Rows, matters: Bools, target: int, is_asked: Bools
) -> tuple[dict[int, Bools], dict[int, Bools]]:
    """Follow missing values outward from the target, in all the rows that are asked at once.

    Return two mappings from a variable to a mask of rows. The first tells where the variable is one
    of the query's unknowns, and the second where its family contains one.
    """
    nowhere = np.zeros(rows.n_rows, bool)
    unknown = {target: is_asked}
    involved: dict[int, Bools] = {}
    pending = {target}
    while pending:
        node = pending.pop()
        for family in (node, *network.children[node]):
            new = unknown[node] & matters[family] & ~involved.get(family, nowhere)
            if new.any():
                involved[family] = involved.get(family, nowhere) | new
                for member in (*network.families[family].parents, family):
                    before = unknown.get(member, nowhere)
                    joins = new & ~rows.is_known[member] & ~before
                    if joins.any():
                        unknown[member] = before | joins
                        pending.add(member)
    return unknown, involved


def _queries(
    network: Network, rows: Rows, matters: Bools, target: int, is_asked: Bools
) -> Iterator[Query]:
    unknown, involved = _reach(network, rows, matters, target, is_asked)
    nodes = [node for node in network.order if node in unknown]
    families = [node for node in network.order if node in involved]
    marks = np.array([unknown[node] for node in nodes] + [involved[node] for node in families])
    for alike, own in alike_rows(marks):
        own_nodes = list(compress(nodes, own))
        own_families = list(compress(families, own[len(nodes) :]))
        if own_nodes:
            yield Query(network, target, own_nodes, own_families, alike, rows.columns)


def queries(network: Network, rows: Rows, target: int) -> Iterator[Query]:
    """Yield queries that cover each row in which the target is unknown, once."""
    matters = rows.is_observed.copy()
    matters[target] = True
    matters = with_unknown_ancestors(network, rows, matters)
    return _queries(network, rows, matters, target, ~rows.is_known[target])


def components(network: Network, rows: Rows, is_wanted: Bools) -> Iterator[Query]:
    """Yield queries without a target that cover each wanted unknown once, unless it is barren."""
    matters = with_unknown_ancestors(network, rows, rows.is_observed)
    is_pending = is_wanted & matters & ~rows.is_known
    for node in np.flatnonzero(is_pending.any(axis=1)).tolist():
        if is_pending[node].any():
            for query in _queries(network, rows, matters, node, is_pending[node].copy()):
                is_pending[np.ix_(np.array(query.unknown), query.rows)] = False
                yield replace(query, target=None)


def whole_query(network: Network, row: Rows, targets: list[int]) -> Query:
    """Return the query without a target that has all that bears on any of these, in one row."""
    matters = row.is_observed.copy()
    matters[targets] = True
    matters = with_unknown_ancestors(network, row, matters)
    families = [node for node in network.order if matters[node, 0]]
    unknown = [node for node in families if not row.is_known[node, 0]]
    return Query(network, None, unknown, families, np.zeros(1, np.intp), row.columns)

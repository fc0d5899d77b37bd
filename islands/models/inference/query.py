"""Rows that ask the same question: the same blanks stand between the target and what is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from bncore.arrays import Bools, Ints
from islands.data.new_rows import NewRows
from islands.models.grouping import alike_rows
from islands.models.model import Model

_NUMBERS_AT_ONCE = 1 << 16  # so that they stay in the processor's cache


@dataclass
class Query:
    """With no blank in its Markov blanket, the target is the only unknown."""

    model: Model
    target: int
    unknown: list[int]  # the target and those blanks; parents come before their children
    families: list[int]  # those that hold an unknown, in the same order
    rows: Ints
    columns: list[np.ndarray]  # of the whole table

    def members(self, node: int) -> list[int]:
        return [*self.model.families[node].parents, node]

    def known(self, families: list[int], n_copies: int) -> dict[int, np.ndarray]:
        """The known members of some families, with each row repeated."""
        nodes = {member for node in families for member in self.members(node)} - set(self.unknown)
        return {node: self.columns[node][self.rows].repeat(n_copies) for node in nodes}

    def parts(self, numbers_per_row: int) -> Iterator["Query"]:
        step = max(_NUMBERS_AT_ONCE // numbers_per_row, 1)
        for start in range(0, len(self.rows), step):
            yield replace(self, rows=self.rows[start : start + step])


def _informative(model: Model, rows: NewRows, target: int) -> Bools:
    """Where each family counts. A blank with nothing known below it sums out to one."""
    matters = rows.is_natural.copy()
    matters[target] = True
    for node in reversed(model.order):
        for parent in model.families[node].parents:
            matters[parent] |= matters[node] & ~rows.is_known[parent]
    return matters


def _reach(model: Model, rows: NewRows, target: int) -> tuple[dict[int, Bools], dict[int, Bools]]:
    """The rows in which each variable is an unknown, and those in which its family holds one."""
    matters, nowhere = _informative(model, rows, target), np.zeros(rows.n_rows, bool)
    unknown, involved = {target: ~nowhere}, dict[int, Bools]()
    pending = {target}
    while pending:
        node = pending.pop()
        for family in (node, *model.children[node]):
            if (new := unknown[node] & matters[family] & ~involved.get(family, nowhere)).any():
                involved[family] = involved.get(family, nowhere) | new
                for member in (*model.families[family].parents, family):
                    before = unknown.get(member, nowhere)
                    if (joins := new & ~rows.is_known[member] & ~before).any():
                        unknown[member] = before | joins
                        pending.add(member)
    return unknown, involved


def queries(model: Model, rows: NewRows, target: int) -> Iterator[Query]:
    """Each row is in one of them. The target's own cells are not looked at."""
    unknown, involved = _reach(model, rows, target)
    nodes, families = ([n for n in model.order if n in found] for found in (unknown, involved))
    marks = np.array([unknown[node] for node in nodes] + [involved[node] for node in families])
    for alike, own in alike_rows(marks):
        own_nodes = list(compress(nodes, own))
        own_families = list(compress(families, own[len(nodes) :]))
        yield Query(model, target, own_nodes, own_families, alike, rows.columns)

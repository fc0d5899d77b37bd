"""Fill in the cells that a network's identities determine.

A derived variable is one that an identity computes from its *sources*.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.rows import MISSING, OBSERVED, SET, Rows
from islands.model.families.terms import ColumnDict
from islands.model.network import Network


class Solved(NamedTuple):
    """The rows in which a missing source was worked out from a derived variable."""

    source: int
    derived: int
    rows: Ints
    log_jacobian: Floats  # ln |d source / d derived|


@dataclass
class DerivedCells:
    """Rows in which each identity that has a single missing member has been solved.

    A derived cell whose sources are all known is taken as given, and so has the status `SET`.
    """

    rows: Rows
    solved: list[Solved] = field(default_factory=list)
    # For each derived variable, the rows in which it tells nothing that the other cells do not.
    is_redundant: dict[int, Bools] = field(default_factory=dict)


class _Solver:
    """Changes a copy of some rows, one identity at a time."""

    def __init__(self, network: Network, rows: Rows) -> None:
        self._network = network
        self.columns = list(rows.columns)
        self.status = rows.status.copy()
        self.solved: list[Solved] = []
        self.is_redundant = {node: np.zeros(rows.n_rows, bool) for node in network.identities}

    def ignore(self, derived: int, rows: Ints) -> None:
        """Treat a derived variable as missing in some rows."""
        self.status[derived, rows] = MISSING
        self.is_redundant[derived][rows] = True

    def _take(self, nodes: list[int], rows: Ints) -> ColumnDict:
        return {node: self.columns[node][rows] for node in nodes}

    def _fill(self, node: int, rows: Ints, values: Floats, status: np.uint8) -> None:
        self.columns[node] = self.columns[node].astype(float)  # a copy
        self.columns[node][rows] = values
        self.status[node, rows] = status

    def use(self, node: int) -> int:
        """Use one identity wherever it can be, and return the number of cells that it filled."""
        identity = self._network.identities[node]
        own = self.status[node]
        n_unknown = (self.status[identity.parents] > SET).sum(axis=0)
        is_implied = (n_unknown == 0) & (own == OBSERVED)
        self.is_redundant[node] |= is_implied
        own[is_implied] = SET

        rows = np.flatnonzero((n_unknown == 0) & (own > SET))
        values = identity.response(self._take(identity.parents, rows))
        rows = rows[np.isfinite(values)]
        self._fill(node, rows, values[np.isfinite(values)], SET)
        self.is_redundant[node][rows] = True
        n_filled = len(rows)

        is_solvable = (n_unknown == 1) & (own == OBSERVED)
        for source in identity.parents:
            rows = np.flatnonzero(is_solvable & (self.status[source] > SET))
            if len(rows):
                n_filled += self._solve(node, source, rows)
        return n_filled

    def _solve(self, node: int, source: int, rows: Ints) -> int:
        """Solve the identity of `node` for one source, and return the number of cells filled."""
        identity = self._network.identities[node]
        family = self._network.families[source]
        columns = self._take([*identity.parents, *family.parents], rows)
        with np.errstate(all="ignore"):
            values = identity.solve(source, self.columns[node][rows], columns)
            log_jacobian = -np.log(np.abs(identity.derivative(source, columns | {source: values})))
            # Rounding can give a value that the source cannot have, and 0 = 0 × x fits any x.
            is_possible = np.isfinite(values + log_jacobian)
            if not family.identity:
                is_possible &= family.log_density(values, columns) != -np.inf
        self.ignore(node, rows[~is_possible])
        rows = rows[is_possible]
        self._fill(source, rows, values[is_possible], OBSERVED)
        self.status[node, rows] = SET
        self.solved.append(Solved(source, node, rows, log_jacobian[is_possible]))
        return len(rows)


def derive(network: Network, rows: Rows, is_ignored: Bools | bool = False) -> DerivedCells:
    """Solve the identities. Derived cells are taken as missing in the rows that `is_ignored`."""
    if not network.identities:
        return DerivedCells(rows)
    solver = _Solver(network, rows)
    for node, identity in network.identities.items():
        # An unseen value is treated as missing, so it must not be recovered from a total.
        is_spoiled = is_ignored | rows.is_unseen[identity.parents].any(axis=0)
        solver.ignore(node, np.flatnonzero(is_spoiled & rows.is_observed[node]))
    while sum(map(solver.use, network.identities)):
        pass
    return DerivedCells(Rows(solver.columns, solver.status), solver.solved, solver.is_redundant)

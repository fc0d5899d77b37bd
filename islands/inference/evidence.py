"""The observed values in some rows, with those that a model's identities determine."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.schema.new_rows import NewRows
from islands.model.network import Model


class Solved(NamedTuple):
    """The rows in which a missing source was worked out from a derived variable."""

    source: int
    derived: int
    rows: Ints
    log_jacobian: Floats  # ln |d source / d derived|


@dataclass
class Evidence:
    """What is known about each row. A derived variable is one that an identity computes."""

    columns: list[np.ndarray]  # for each variable: state codes, or values in their own units
    is_known: Bools  # shape (variables, rows)
    # The known cells that count in the likelihood: neither set by intervention nor redundant.
    is_natural: Bools
    solved: list[Solved] = field(default_factory=list)
    # For each derived variable, the rows in which it tells nothing that the other cells do not.
    is_redundant: dict[int, Bools] = field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.is_known.shape[1]

    @classmethod
    def of(cls, model: Model, rows: NewRows, is_impossible: Bools | None = None) -> Self:
        """Complete the rows by solving each identity that has a single missing member.

        Derived cells are taken as missing in the rows that `is_impossible` marks.
        """
        evidence = cls(list(rows.columns), rows.is_known.copy(), rows.is_natural.copy())
        for node, identity in model.identities.items():
            # An impossible value is treated as missing, so it must not be recovered from a total.
            is_spoiled = (
                np.zeros(rows.n_rows, bool) if is_impossible is None else is_impossible.copy()
            )
            for parent in identity.parents:
                is_spoiled[rows.unseen[parent].rows] = True
            evidence.is_redundant[node] = np.zeros(rows.n_rows, bool)
            evidence._ignore(node, np.flatnonzero(is_spoiled & rows.is_natural[node]))
        while sum(evidence._complete(model, node) for node in model.identities):
            pass
        return evidence

    def _ignore(self, derived: int, rows: Ints) -> None:
        """Treat a derived variable as missing in some rows."""
        self.is_known[derived, rows] = False
        self.is_natural[derived, rows] = False
        self.is_redundant[derived][rows] = True

    def _take(self, nodes: list[int], rows: Ints) -> dict[int, np.ndarray]:
        return {node: self.columns[node][rows] for node in nodes}

    def _fill(self, node: int, rows: Ints, values: Floats) -> None:
        self.columns[node] = self.columns[node].astype(float)  # a copy
        self.columns[node][rows] = values
        self.is_known[node, rows] = True

    def _complete(self, model: Model, node: int) -> int:
        """Use one identity wherever it can be, and return the number of cells that it filled."""
        identity = model.identities[node]
        n_missing = (~self.is_known[identity.parents]).sum(axis=0)
        self.is_redundant[node] |= (n_missing == 0) & self.is_natural[node]
        self.is_natural[node] &= n_missing > 0
        rows = np.flatnonzero((n_missing == 0) & ~self.is_known[node])
        values = identity.response(self._take(identity.parents, rows))
        rows = rows[np.isfinite(values)]
        self._fill(node, rows, values[np.isfinite(values)])
        self.is_redundant[node][rows] = True
        n_filled = len(rows)
        is_solvable = (n_missing == 1) & self.is_natural[node]
        for source in identity.parents:
            rows = np.flatnonzero(is_solvable & ~self.is_known[source])
            if len(rows):
                n_filled += self._solve(model, node, source, rows)
        return n_filled

    def _solve(self, model: Model, node: int, source: int, rows: Ints) -> int:
        """Solve the identity of `node` for one source, and return the number of cells filled."""
        identity = model.identities[node]
        family = model.families[source]
        columns = self._take([*identity.parents, *family.parents], rows)
        with np.errstate(all="ignore"):
            values = identity.solve(source, self.columns[node][rows], columns)
            log_jacobian = -np.log(np.abs(identity.derivative(source, columns | {source: values})))
            # Rounding can give a value that the source cannot have, and 0 = 0 × x fits any x.
            is_possible = np.isfinite(values + log_jacobian)
            if not family.identity:
                is_possible &= family.log_density(values, columns) != -np.inf
        self._ignore(node, rows[~is_possible])
        rows = rows[is_possible]
        self._fill(source, rows, values[is_possible])
        self.is_natural[source, rows] = True
        self.is_natural[node, rows] = False
        self.solved.append(Solved(source, node, rows, log_jacobian[is_possible]))
        return len(rows)

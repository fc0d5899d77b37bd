"""Some rows of a table, with what is known of each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bncore.arrays import Bools, Ints, Unsigned

# A cell's status. A variable that was set may still have a missing or an unseen value, so `SET` is
# a flag that can be added to those two.
OBSERVED = np.uint8(0)
# By an intervention. Such a cell acts on its children, but says nothing of its parents. The same
# goes for any cell that is taken as given, such as the past of a row that is to be scored.
SET = np.uint8(1)
MISSING = np.uint8(2)
UNSEEN = np.uint8(4)  # a state that the training table lacked, or a value that no model can have


@dataclass(frozen=True, eq=False)
class Rows:
    """A value and a status for each cell. Neither is changed once the rows are in use."""

    # For each variable, its state codes or its values in their own units. A missing cell holds an
    # imputed value, or an arbitrary one that the variable could have.
    columns: list[np.ndarray]
    status: Unsigned  # (columns, rows)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.status.shape[1]

    @cached_property
    def is_known(self) -> Bools:
        """Which cells have a value that a network can use: those that were observed or set."""
        return self.status <= SET

    @cached_property
    def is_observed(self) -> Bools:
        """Which cells count in the likelihood."""
        return self.status == OBSERVED

    @property
    def is_missing(self) -> Bools:
        """Which cells have no value at all."""
        return self.status & MISSING > 0

    @cached_property
    def is_unseen(self) -> Bools:
        """Which cells would count in the likelihood, but for a value that is new to the network."""
        return self.status == UNSEEN

    def is_set(self, column: int) -> Bools:
        """Return the rows in which one variable was set."""
        return self.status[column] & SET > 0

    def take(self, rows: Ints) -> Self:
        """Return a copy of some rows, which may repeat."""
        return type(self)([column[rows] for column in self.columns], self.status[:, rows])

    def marked(self, cells: Any, flag: np.uint8) -> Self:
        """Return the rows with a flag added to the status of `cells`, which is any numpy index."""
        status = self.status.copy()
        status[cells] |= flag
        return type(self)(self.columns, status)

    def padded(self, width: int, status: np.uint8 = MISSING) -> Self:
        """Return the rows with columns of zeros added, until they have so many."""
        return self.with_columns(np.zeros((width - len(self.columns), self.n_rows)), status)

    def with_columns(self, columns: Sequence[np.ndarray] | np.ndarray, status: np.uint8) -> Self:
        """Return the rows with further columns, all of whose cells have one status."""
        padded = np.pad(self.status, ((0, len(columns)), (0, 0)), constant_values=status)
        return type(self)([*self.columns, *columns], padded)

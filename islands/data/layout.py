"""Which column of a table, or of a network, is which.

The *variables* are numbered from 0: first the nodes, and then any hidden factors. The columns are
the nodes at lag 0, then all of them again at lag 1 and so on, and last the factors of each step
that has any. So a node's column at a lag is the same in every layout with as many nodes.
"""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Self


class Role(Enum):
    """What a column holds."""

    NODE = "a measured variable in the present step"
    COPY = "a measured variable in an earlier step"
    FACTOR = "a hidden factor"


@dataclass(frozen=True)
class Layout:
    """The columns of some variables at each lag."""

    n_nodes: int
    n_lags: int = 0
    n_factors: int = 0  # in each step
    # The number of steps, counted back from the present, whose variables have their parents and
    # their factors. It is above 1 only after `unrolled`.
    n_steps: int = 1

    @classmethod
    def of_width(cls, width: int, n_lags: int = 0, n_factors: int = 0, n_steps: int = 1) -> Self:
        """Return the layout that has so many columns in all."""
        return cls((width - n_factors * n_steps) // (1 + n_lags), n_lags, n_factors, n_steps)

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.factors.stop

    @property
    def lags(self) -> range:
        """Every lag, from 0."""
        return range(1 + self.n_lags)

    def nodes_at(self, lag: int = 0) -> range:
        """Return the columns of all the nodes at a lag."""
        return range(lag * self.n_nodes, (lag + 1) * self.n_nodes)

    @property
    def copies(self) -> range:
        """The columns of the lagged copies."""
        return range(self.n_nodes, self.factors.start)

    @property
    def past(self) -> range:
        """The copies that lie before the steps with parents, and so have none themselves."""
        return range(self.n_steps * self.n_nodes, self.factors.start)

    @cached_property
    def factors(self) -> range:
        """The columns of the hidden factors."""
        start = (1 + self.n_lags) * self.n_nodes
        return range(start, start + self.n_steps * self.n_factors)

    def column(self, variable: int, lag: int = 0) -> int:
        """Return the column of a variable at a lag."""
        if variable < self.n_nodes:
            return lag * self.n_nodes + variable
        return self.factors.start + lag * self.n_factors + variable - self.n_nodes

    def columns_of(self, variable: int) -> list[int]:
        """Return a variable's column at each lag that has it."""
        lags = self.lags if variable < self.n_nodes else range(self.n_steps)
        return [self.column(variable, lag) for lag in lags]

    def variable(self, column: int) -> int:
        """Return the variable that a column holds."""
        if column < self.factors.start:
            return column % self.n_nodes
        return self.n_nodes + (column - self.factors.start) % self.n_factors

    def lag(self, column: int) -> int:
        """Return how many steps before the present a column is."""
        if column < self.factors.start:
            return column // self.n_nodes
        return (column - self.factors.start) // self.n_factors

    def role(self, column: int) -> Role:
        """Return what a column holds."""
        if column >= self.factors.start:
            return Role.FACTOR
        return Role.COPY if column >= self.n_nodes else Role.NODE

    def moved(self, column: int, into: "Layout", steps_back: int = 0) -> int:
        """Return the column of another layout that holds the same variable, some steps earlier."""
        return into.column(self.variable(column), self.lag(column) + steps_back)

    def unrolled(self, n_steps: int) -> Self:
        """Return the layout in which so many steps have their parents and their factors."""
        return replace(self, n_lags=self.n_lags + n_steps - self.n_steps, n_steps=n_steps)

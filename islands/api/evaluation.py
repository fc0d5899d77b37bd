"""How well a network explains new rows: in all, by variable, by row and by cell."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from bncore.arrays import Floats

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(eq=False)
class Evaluation:
    """How well a network explains new rows. Log-likelihoods are in nats, and higher is better.

    Attributes:
        log_likelihood: The mean over the rows.
        log_likelihood_no_arcs: The same for the graph with no arcs, fitted to the same table.
        rows: The number of rows that were evaluated.
        blank_cells: The number of missing values, which are integrated out.
        unseen_cells: The number of new states, and of values that the model cannot have.
        variables: Each variable's part of the log-likelihoods and of the counts of cells.
        by_row: The log-likelihood of each row.
        by_cell: Each cell's part of that.
    """

    log_likelihood: float
    log_likelihood_no_arcs: float
    rows: int
    blank_cells: int
    unseen_cells: int
    variables: "DataFrame" = field(repr=False)
    by_row: Floats = field(repr=False)
    by_cell: "DataFrame" = field(repr=False)
    _surprises: Callable[[], Floats] = field(repr=False)  # of shape (variables, rows), by node
    _nodes: list[int] = field(repr=False)  # of the columns of `by_cell`

    @cached_property
    def surprise(self) -> "DataFrame":
        """Each cell's surprise given its parents: minus the logarithm of its p-value.

        It is NaN for a cell that is missing, was set by an intervention, or is derived.
        """
        import pandas as pd

        cells = self.by_cell
        return pd.DataFrame(self._surprises()[self._nodes].T, cells.index, cells.columns)

"""How well a network explains new rows: in all, by variable, by row and by cell."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from bncore.arrays import Floats, Ints
from islands.api.new_table import NewTable
from islands.api.training import Training
from islands.common.errors import InputError
from islands.common.units import counted
from islands.data.rows import SET, Rows
from islands.data.schema.new_rows import count_rows
from islands.data.time.timeline import has_past
from islands.inference.evaluation import log_likelihoods
from islands.inference.surprise import surprises
from islands.model.network import Network
from islands.model.standalone import implied_baseline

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


def _scored_rows(network: Network, table: NewTable) -> tuple[Rows, Ints]:
    """Return the rows as they are scored, and the number of cases that each one counts for."""
    source = table.sheet.source
    # A row with no values has a likelihood of 1, which would inflate the mean.
    has_value = (table.rows.is_known | table.rows.is_unseen).any(axis=0)
    weights = count_rows(table.sheet, table.reading) * has_value
    if not weights.any():
        raise InputError(f"every cell of {source} is blank")
    if not (timeline := table.timeline):
        return table.rows, weights

    is_scored = has_past(timeline.steps, network.n_lags)[timeline.positions]
    if not weights[is_scored].any():
        raise InputError(
            f"no row of {source} can be evaluated, since the network needs "
            f"{counted(network.n_lags, 'row')} before it, with no gap in time"
        )
    return table.with_past.marked(np.s_[:, ~is_scored], SET), weights * is_scored


def evaluation_of(network: Network, training: Training, table: NewTable) -> Evaluation:
    """Return the log-likelihood of a table's rows."""
    import pandas as pd

    rows, weights = _scored_rows(network, table)
    table.warn(f"such a cell counts as 1 row in {training.n_rows + 1:,}")
    no_arcs = training.no_arcs or implied_baseline(network)
    logs = log_likelihoods(network, no_arcs, rows, training.n_rows)
    nodes = training.schema.file_order
    cells = logs.with_arcs[nodes]
    is_counted = weights > 0  # 0 times infinity would spoil a sum
    is_impossible = np.isneginf(cells).any(axis=0) & is_counted
    table.warn_of_impossible(is_impossible, "the log-likelihood is minus infinity")

    n_cases = int(weights.sum())
    shares = weights[is_counted] / n_cases
    n_unseen = np.array([weights[table.rows.is_unseen[node]].sum() for node in nodes])
    n_known = np.array([weights @ table.rows.is_known[node] for node in nodes])
    names = [network.names[node] for node in nodes]
    parts = {
        "log_likelihood": [logs.with_arcs[node, is_counted] @ shares for node in nodes],
        "log_likelihood_no_arcs": [logs.no_arcs[node, is_counted] @ shares for node in nodes],
        "blank_cells": n_cases - n_known - n_unseen,
        "unseen_cells": n_unseen,
    }
    variables = pd.DataFrame(parts, pd.Index(names, name="variable"))
    return Evaluation(
        rows=n_cases,
        variables=variables,
        by_row=logs.with_arcs.sum(axis=0),
        by_cell=table.lined_up(pd.DataFrame(cells.T, columns=names)),
        _surprises=partial(surprises, network, rows, training.n_rows),
        _nodes=nodes,
        **{str(column): part.sum().item() for column, part in variables.items()},
    )

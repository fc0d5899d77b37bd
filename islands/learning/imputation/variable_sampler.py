"""Redraw one variable's missing values, each given its Markov blanket.

In a time series a value also fills some lagged copies, and so depends on the rows that follow it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.rows import SET
from islands.learning.fitting import Fitter
from islands.learning.imputation.blanket import Blanket
from islands.model.families.family import Family


@dataclass
class _RowBlanket:
    """The families that hold one column, with their values in some rows."""

    blanket: Blanket
    columns: dict[int, np.ndarray]
    is_left_out: dict[int, Bools]  # for each child, the rows in which its family does not count


@dataclass
class _SeriesBlanket(Blanket):
    """A Markov blanket that reaches into later rows."""

    later: list[_RowBlanket]  # for each lag

    def log_weight(
        self, value: np.ndarray, columns: dict[int, np.ndarray], is_intervened: Mapping[int, Bools]
    ) -> Floats:
        total = super().log_weight(value, columns, is_intervened)
        for row in self.later:
            total += row.blanket.log_weight(value, row.columns, row.is_left_out)
        return total


class VariableSampler:
    """Gibbs steps on the columns of `fitter`, whose rows have any time `steps`."""

    def __init__(self, fitter: Fitter, steps: Ints) -> None:
        self._fitter = fitter
        self._steps = steps if len(steps) else np.arange(fitter.rows.n_rows)
        self._layout = fitter.score.layout
        self._lags = self._layout.lags
        # A copy may be out of date, if its row and the original's were redrawn by different ranks.
        for node in self._layout.nodes_at(0):
            self.update_copies(node, np.arange(len(self._steps)))

    def _later_rows(self, rows: Ints, lag: int) -> tuple[Ints, Bools]:
        """Return the row that is `lag` steps after each of `rows`, and whether there is one."""
        if not lag:
            return rows, np.ones(len(rows), bool)
        wanted = self._steps[rows] + lag
        later = np.searchsorted(self._steps, wanted).clip(max=len(self._steps) - 1)
        return later, self._steps[later] == wanted

    def update_copies(self, node: int, rows: Ints) -> None:
        """Write a variable's values in `rows` into its lagged copies."""
        columns = self._fitter.columns
        for lag in self._lags[1:]:
            later, exists = self._later_rows(rows, lag)
            columns[self._layout.column(node, lag)][later[exists]] = columns[node][rows[exists]]

    def _row_blanket(
        self, families: Mapping[int, Family], node: int, rows: Ints, lag: int
    ) -> _RowBlanket:
        column = self._layout.column(node, lag)
        own = {
            child: family
            for child, family in families.items()
            if column == child or column in family.parents
        }
        later, exists = self._later_rows(rows, lag)
        blanket = Blanket(column, int(self._fitter.table.arity[node]), own)
        is_left_out = {
            child: ~exists | (self._fitter.rows.status[child, later] & SET > 0)
            for child in own
            if child != column
        }
        return _RowBlanket(
            *blanket.given(blanket.columns_of(self._fitter.columns, later)), is_left_out
        )

    def redraw(
        self, families: Mapping[int, Family], node: int, rows: Ints, rng: np.random.Generator
    ) -> None:
        """Redraw a variable in `rows`. `families` has all those that hold it, at any lag."""
        # Values that are further apart than the longest lag share no family, and are drawn at once.
        phases = self._steps[rows] % len(self._lags)
        for phase in np.unique(phases):
            own = rows[phases == phase]
            now, *later = (self._row_blanket(families, node, own, lag) for lag in self._lags)
            blanket = _SeriesBlanket(node, now.blanket.n_states, now.blanket.families, later)
            self._fitter.columns[node][own] = blanket.redraw(now.columns, now.is_left_out, rng)
            self.update_copies(node, own)

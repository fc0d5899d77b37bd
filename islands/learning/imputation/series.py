"""Redraw the missing values of a time series, each of which also fills some lagged copies.

Such a value depends on the rows that follow it, through the children of those copies.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats, Ints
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


class SeriesSampler:
    """Gibbs steps on the columns of `fitter`, whose rows have the time `steps`."""

    def __init__(self, fitter: Fitter, steps: Ints) -> None:
        self._fitter = fitter
        self._steps = steps
        self._n_nodes = fitter.score.n_nodes
        self._lags = range(len(fitter.columns) // self._n_nodes)
        # A copy may be out of date, if its row and the original's were redrawn by different ranks.
        for node in range(self._n_nodes):
            self.update_copies(node, np.arange(len(steps)))

    def _later_rows(self, rows: Ints, lag: int) -> tuple[Ints, Bools]:
        """Return the row that is `lag` steps after each of `rows`, and whether there is one."""
        wanted = self._steps[rows] + lag
        later = np.searchsorted(self._steps, wanted).clip(max=len(self._steps) - 1)
        return later, self._steps[later] == wanted

    def update_copies(self, node: int, rows: Ints) -> None:
        """Write a variable's values in `rows` into its lagged copies."""
        columns = self._fitter.columns
        for lag in self._lags[1:]:
            later, exists = self._later_rows(rows, lag)
            columns[lag * self._n_nodes + node][later[exists]] = columns[node][rows[exists]]

    def _row_blanket(
        self, families: Mapping[int, Family], node: int, rows: Ints, lag: int
    ) -> _RowBlanket:
        column = lag * self._n_nodes + node
        own = {
            child: family
            for child, family in families.items()
            if column == child or column in family.parents
        }
        later, exists = self._later_rows(rows, lag)
        blanket = Blanket(column, int(self._fitter.score.arity[node]), own)
        is_left_out = {
            child: ~exists | np.isin(later, self._fitter.intervention_rows[child])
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

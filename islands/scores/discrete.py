"""The scores of a table of states."""

import math
from dataclasses import replace

import numpy as np

from bncore.scores.discrete import DiscreteScorer, Formula, new_discrete_scorer
from bncore.scores.table import Table, bitset_bytes, build_table
from islands.data.dataset import Cells
from islands.scores.score import Prepared, Score

_BAYESIAN_PARENT_LIMIT = 8
_SCRATCH_BYTES_PER_ROW = 18


class DiscreteScore(Score):
    @property
    def _formula(self) -> Formula:
        return {
            "bic": Formula(0.0, 0.0, math.log(self.n_rows) / 2),
            "aic": Formula(0.0, 0.0, 1.0),
            "k2": Formula(1.0, 0.0, 0.0),
            "bdeu": Formula(0.0, float(self.scoring.ess), 0.0),
        }[self.scoring.score]

    def prepare(self, cells: Cells) -> Prepared:
        return build_table(cells.codes, cells.arity)

    def scorer(self, table: Prepared, n_bytes: int) -> DiscreteScorer:
        return new_discrete_scorer(Table(*table), self._formula, n_bytes)

    def example(self) -> tuple[Score, Cells]:
        cells = Cells(np.tile(np.eye(3, dtype=np.uint16), 8), np.zeros((0, 24)), np.full(3, 2))
        return replace(self, arity=cells.arity, n_rows=cells.n_rows), cells

    @property
    def parent_limit(self) -> int:
        """BIC never gains from more than log2(rows). K2 and BDeu have no bound of their own."""
        if self.scoring.score in ("k2", "bdeu"):
            return _BAYESIAN_PARENT_LIMIT
        return math.ceil(math.log2(self.n_rows + 1))

    @property
    def table_bytes(self) -> int:
        return 2 * len(self.arity) * self.n_rows + bitset_bytes(self.n_rows, int(self.arity.sum()))

    @property
    def scratch_bytes(self) -> int:
        return _SCRATCH_BYTES_PER_ROW * self.n_rows

    @property
    def memory_share(self) -> float:
        """BDeu needs a table of terms for each size of family."""
        return 1 / 2 if self.scoring.score == "bdeu" else 1 / 8

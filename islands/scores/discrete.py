"""The scores of a table of states."""

import math
from dataclasses import replace

import numpy as np

from bncore.scores.discrete import DiscreteScorer, Formula, new_discrete_scorer
from bncore.scores.penalties import InterventionRows
from bncore.scores.table import Table, bitset_bytes, build_table
from islands.schema.dataset import DataMatrix
from islands.scores.score import Prepared, Score, intervention_rows_of, take

_BAYESIAN_PARENT_LIMIT = 8
_SCRATCH_BYTES_PER_ROW = 18


class DiscreteScore(Score):
    def prepare(self, data: DataMatrix) -> Prepared:
        return (
            *build_table(data.codes, data.arity.clip(1), self.is_wide),
            *intervention_rows_of(data),
        )

    def scorer(self, table: Prepared, n_bytes: int) -> DiscreteScorer:
        name, ess = self.scoring.score, float(self.scoring.ess)
        formula = Formula(
            float(name == "k2"), ess * (name == "bdeu"), name == "mdl", self.penalties
        )
        arrays = iter(table)
        return new_discrete_scorer(
            take(Table, arrays), take(InterventionRows, arrays), formula, n_bytes
        )

    def example(self) -> tuple[Score, DataMatrix]:
        data = DataMatrix(np.tile(np.eye(3, dtype=np.uint16), 8), np.zeros((0, 24)), np.full(3, 2))
        return replace(self, arity=data.arity, n_rows=data.n_rows), data

    @property
    def parent_limit(self) -> int:
        """BIC never gains from more than log2(rows). K2 and BDeu have no bound of their own."""
        if self.scoring.is_bayesian:
            return _BAYESIAN_PARENT_LIMIT
        return math.ceil(math.log2(self.n_rows + 1))

    @property
    def table_bytes(self) -> int:
        bitsets = bitset_bytes(self.n_rows, int((self.arity - 1).clip(0).sum()))
        return 2 * len(self.arity) * self.n_rows + bitsets * (1 + self.is_wide)

    @property
    def scratch_bytes(self) -> int:
        return _SCRATCH_BYTES_PER_ROW * self.n_rows

    @property
    def memory_share(self) -> float:
        """BDeu needs a table of terms for each size of family."""
        return 1 / 2 if self.scoring.score == "bdeu" else 1 / 8

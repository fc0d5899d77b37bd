"""The scores of a table that has both states and measurements."""

import numpy as np

from bncore.scores.logistic import new_newton
from bncore.scores.mixed import MOST_CELLS, MixedScorer, new_scratch
from islands.schema.dataset import DataMatrix
from islands.scores.discrete import DiscreteScore
from islands.scores.gaussian import GaussianScore
from islands.scores.score import Prepared, Score


class MixedScore(GaussianScore):
    @property
    def _discrete(self) -> DiscreteScore:
        return DiscreteScore(self.scoring, self.arity, self.n_rows)

    def _needs_rows(self, data: DataMatrix) -> bool:
        return True

    def prepare(self, data: DataMatrix) -> Prepared:
        return (*self._discrete.prepare(data), *super().prepare(data))

    def scorer(self, table: Prepared, n_bytes: int) -> MixedScorer:
        arrays = iter(table)
        discrete = self._discrete.scorer(arrays, n_bytes // 2)
        gaussian = self._gaussian_scorer(arrays, min(MOST_CELLS, self.n_rows), discrete.meter)
        scratch = new_scratch(self.arity, self.n_rows, n_bytes // 2)
        return MixedScorer(
            self.arity == 0, discrete, gaussian, new_newton(), scratch, discrete.meter
        )

    def example(self) -> tuple[Score, DataMatrix]:
        return self._example(np.array([0, 2, 0]))

    @property
    def table_bytes(self) -> int:
        return super().table_bytes + self._discrete.table_bytes

    @property
    def scratch_bytes(self) -> int:
        return super().scratch_bytes + self._discrete.scratch_bytes + 8 * self.n_rows

    @property
    def memory_share(self) -> float:
        return 1 / 4

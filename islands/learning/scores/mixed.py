"""The score of a table that has both continuous and categorical variables, or a point mass."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bncore.arrays import Ints
from bncore.scores.categorical import LogisticScratch, score_logistic
from bncore.scores.continuous import MAX_CELLS, ContinuousScorer
from bncore.scores.discrete import DiscreteScorer
from bncore.scores.estimates import test_for_logistic
from bncore.scores.interface import Scorer
from bncore.scores.mixed import MixedScorer
from bncore.scores.moments import MAX_FEATURES
from bncore.scores.regression.interactions import MAX_INTERACTIONS
from bncore.scores.regression.logistic import MAX_COEFFICIENTS, MAX_REGRESSORS, new_logistic_fit
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.continuous import ContinuousScore
from islands.learning.scores.discrete import DiscreteScore
from islands.learning.scores.score import Prepared, Score


class MixedScore(ContinuousScore):
    """A score that uses counts, least squares or logistic regression, as each family needs."""

    @property
    def _discrete(self) -> DiscreteScore:
        return DiscreteScore(self.scoring, self.arity, self.n_rows, bonuses=self.bonuses)

    @property
    def _reads_rows(self) -> bool:
        return True

    def _keeps_features(self, data: DataMatrix) -> bool:
        return True

    def prepare(self, data: DataMatrix) -> Prepared:
        data = data.with_arity(self.arity)
        return (*self._discrete.prepare(data), *super().prepare(data))

    def unlinked_scorer(self, table: Prepared, n_bytes: int) -> MixedScorer:
        arrays = iter(table)
        discrete = self._discrete.scorer(arrays, n_bytes // 2)
        continuous = self._continuous_scorer(arrays, n_bytes // 2, discrete.meter)
        logistic = LogisticScratch(
            new_logistic_fit(continuous.rows, int(continuous.table.n_codes.max())),
            shape=np.zeros(3, np.int64),
            n_terms=np.zeros(len(continuous.rows.continuous), np.int64),
            products=np.zeros((MAX_INTERACTIONS, 2), np.int64),
            n_products=np.zeros(1, np.int64),
            pair_gains=np.zeros((len(continuous.rows.continuous),) * 2),
        )
        return MixedScorer(discrete, continuous, logistic, discrete.meter)

    def shared_routines(self, scorer: Scorer) -> dict[Callable[..., Any], tuple[Any, ...]]:
        routines = super().shared_routines(scorer.continuous)
        routines[score_logistic] = routines[test_for_logistic] = scorer.continuous, scorer.logistic
        return routines

    def continuous_part(self, scorer: Scorer) -> ContinuousScorer:
        return scorer.continuous

    def can_score(self, child: int, parents: Ints) -> bool:
        arity = self.arity[parents]
        if self.arity[child] and arity.all():
            return True
        profile = self.profiles.get(child)
        if not profile or profile.point_mass is not None:
            n_regressors = 1 + int(np.maximum(arity, 1).sum())
            n_coefficients = n_regressors * max(int(self.arity[child]), 2)
            return n_regressors <= MAX_REGRESSORS and n_coefficients <= MAX_COEFFICIENTS
        n_cells = math.prod(np.maximum(arity, 1).tolist())
        is_additive = int(np.maximum(arity - 1, 1).sum()) <= MAX_FEATURES
        return is_additive or n_cells <= min(MAX_CELLS, self.n_rows)

    def categorical_scorer(self, table: Prepared) -> DiscreteScorer:
        return self._discrete.categorical_scorer(table)

    def example(self) -> tuple[Score, DataMatrix]:
        return self._example(np.array([0, 2, 0]))

    @property
    def table_bytes(self) -> int:
        return super().table_bytes + self._discrete.table_bytes

    @property
    def scratch_bytes(self) -> int:
        return super().scratch_bytes + self._discrete.scratch_bytes

    @property
    def memory_share(self) -> float:
        return 1 / 4

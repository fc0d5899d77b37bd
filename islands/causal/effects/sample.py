"""The rows that an effect is estimated from, in an order and in folds that only they determine."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.causal.regression.design import Predictors
from islands.causal.regression.stack import (
    MAX_TRAINING_ROWS,
    Folds,
    Learner,
    Progress,
    Stack,
    propensities,
)

_N_FOLDS = 5
_MAX_PARTITIONS = 3
_WORK_PER_ROW = 10  # in cells, besides its own
_SMALL_WORK = 200_000  # cells, which take about a second
_MIXING = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Sample:
    """A cause, its covariates and an outcome. The last axis of each array is the rows."""

    predictors: Predictors  # the cause, which is never missing, and then the covariates
    outcome: Floats  # (outputs, rows): its values or its states' indicators, with NaN if missing
    has_states: bool
    weights: Floats
    clusters: Ints | None  # rows may depend on each other within a cluster
    places: Ints  # in the table
    progress: Progress = lambda name, share: None
    has_levels: bool = False  # whether each cluster has a level of its own that is adjusted for

    @property
    def n_rows(self) -> int:
        return len(self.places)

    @property
    def cause(self) -> Floats:
        return self.predictors.values[0]

    @property
    def n_cause_states(self) -> int:
        """The number of the cause's states, which is 0 if it is continuous."""
        return int(self.predictors.arity[0])

    @property
    def covariates(self) -> Predictors:
        return self.predictors.take_variables(slice(1, None))

    @property
    def is_observed(self) -> np.ndarray:
        """Whether each row has an outcome."""
        return ~np.isnan(self.outcome[0])

    def n_at_rarer(self, levels: Iterable[float], rows: Bools | bool = True) -> int:
        """Count the outcomes at the rarer of some states, or all of them for a continuous cause."""
        causes = self.cause[self.is_observed & rows]
        if not self.n_cause_states:
            return len(causes)
        return min(int(np.count_nonzero(causes == level)) for level in levels)

    def take_rows(self, rows: Ints) -> Self:
        """Return the sample of some of the rows."""
        return replace(
            self,
            predictors=self.predictors.take_rows(rows),
            outcome=self.outcome[:, rows],
            weights=self.weights[rows],
            clusters=None if self.clusters is None else self.clusters[rows],
            places=self.places[rows],
        )

    def take_covariates(self, places: Ints) -> Self:
        """Return the sample with some of the covariates."""
        return replace(self, predictors=self.predictors.take_variables(np.r_[0, 1 + places]))

    def shuffled(self, seed: int) -> Self:
        """Return the rows in a random order, which is the same whatever order they had."""
        digests = np.zeros(self.n_rows, np.uint64)
        for column in (*self.predictors.values, self.weights):
            # The last digits are left out, since the order of a sum could have changed them.
            digests = (digests ^ column.view(np.uint64) >> np.uint64(16)) * _MIXING
            digests ^= digests >> np.uint64(32)
        outcome = np.arange(1, len(self.outcome) + 1) @ self.outcome
        order = np.lexsort((digests, self.cause, outcome))
        return self.take_rows(np.random.default_rng(seed).permutation(order))

    def _turns(self, order: Ints) -> Ints:
        """Deal the rows out in an order: by whole clusters, or else by the cause's states."""
        if self.clusters is None:
            strata = self.cause[order] if self.n_cause_states else np.zeros(self.n_rows)
            return order[np.lexsort((strata, self.is_observed[order]))].argsort()
        _, firsts, numbers = np.unique(self.clusters[order], return_index=True, return_inverse=True)
        return firsts.argsort().argsort()[numbers][order.argsort()]

    @cached_property
    def folds(self) -> Folds:
        """The folds.

        Inverse propensities in a small sample depend on the folds, so that is partitioned several
        times.
        """
        work = self.n_rows * (len(self.predictors.arity) + _WORK_PER_ROW)
        n_partitions = np.clip(
            _SMALL_WORK // work, 1, _MAX_PARTITIONS if self.n_cause_states else 1
        )
        n_folds = _N_FOLDS if self.n_rows <= MAX_TRAINING_ROWS else 2
        rng = np.random.default_rng(0)  # the rows' order is already random
        turns = np.array([self._turns(rng.permutation(self.n_rows)) for _ in range(n_partitions)])
        return Folds(turns % n_folds, self.weights / self.weights.mean(), self.progress)

    @cached_property
    def response_weights(self) -> Floats:
        """The inverse of each row's probability of having an outcome, or 0 if it has none."""
        is_observed = self.is_observed
        if is_observed.all():
            return np.ones(self.n_rows)
        codes = is_observed.astype(float)
        chances = propensities("the missing outcomes", self.predictors, codes, 2, self.folds)[1]
        return is_observed / chances.clip(is_observed.mean() * least_ratio(self.n_rows))

    def outcome_model(self, family: Learner | None) -> Stack:
        """Fit the outcome's mean, given the cause and the covariates."""
        return Stack(
            "the outcome",
            self.predictors,
            self.outcome,
            self.folds,
            are_states=self.has_states,
            has_cause=True,
            family=family,
        )


def least_ratio(n_rows: float) -> float:
    """Return how small a propensity can be, against its mean, and still be weighted for.

    For two equally common states this is the bound 5 / (√n ln n) of Gruber and others (2022).
    It is at most a tenth.
    """
    return 10 / max(np.sqrt(n_rows) * np.log1p(n_rows), 100)

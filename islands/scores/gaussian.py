"""The scores of a table of measurements."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE, parent_lists
from bncore.scores.gaussian import CURVE_TERMS, Design, GaussianScorer
from bncore.scores.interface import Scorer
from bncore.scores.logistic import MOST_COEFFICIENTS
from bncore.scores.moments import EXACT_FIT, MOST_FEATURES, Moments, new_factor
from bncore.scores.penalties import InterventionRows, parameter_penalty
from bncore.scores.stepwise import Fits, new_fits
from islands.schema.dataset import DataMatrix, Dataset
from islands.schema.transform import Transform
from islands.scores.features import compact_correlations, contrasts, normalise
from islands.scores.score import Prepared, Score, intervention_rows_of, take
from islands.scores.settings import Scoring

_MOST_EXACT_BYTES = 1 << 30  # of correlations
_MOST_PARENTS, _ROWS_PER_PARENT = 32, 8
_WHITENED_ROWS = 16  # of the scratch space, those that a usual family touches


@dataclass
class GaussianScore(Score):
    is_compact: bool = False

    @classmethod
    def of(cls, scoring: Scoring, dataset: Dataset) -> Self:
        transforms = {node: v.transform for node, v in enumerate(dataset.variables) if v.transform}
        is_compact = 8 * int(_feature_counts(dataset.arity).sum()) ** 2 > _MOST_EXACT_BYTES
        return cls(scoring, dataset.arity, dataset.n_rows, transforms, dataset.curves, is_compact)

    @property
    def _n_features(self) -> int:
        return int(_feature_counts(self.arity).sum()) + CURVE_TERMS * len(set(self.curves[:, 0]))

    def _features(self, data: DataMatrix) -> tuple[Floats, Design]:
        first = np.concatenate(([0], np.cumsum(_feature_counts(self.arity))))
        curving, first_curve = np.unique(self.curves[:, 0]), np.full(len(self.arity), NONE)
        first_curve[curving] = first[-1] + CURVE_TERMS * np.arange(len(curving))
        features, slopes = np.zeros((self._n_features, data.n_rows)), np.zeros(len(self.arity))
        intervention_rows, measured = data.intervention_rows(), data.continuous
        for (node, transform), values in zip(self.transforms.items(), data.values, strict=True):
            features[first[node]] = modelled = transform.apply(values)
            slope = transform.log_slope(modelled)
            slopes[node] = slope.sum() - slope[intervention_rows[node]].sum()
            if first_curve[node] != NONE:
                features[first_curve[node] :][:CURVE_TERMS] = transform.curve_terms(modelled)
        for node in np.flatnonzero(self.arity > 1).tolist():
            features[first[node] : first[node + 1]] = contrasts(data.codes[node], self.arity[node])
        squares = normalise(features)[first[measured]]
        n_kept = data.n_rows - np.array(list(map(len, intervention_rows)))[measured]
        slopes[measured] -= n_kept / 2 * (np.log(2 * np.pi * squares / n_kept.clip(1)) + 1)
        # A constant fits exactly, and is to score zero.
        price = parameter_penalty(self.penalties, data.n_rows)
        slopes[self.arity == 1] = data.n_rows / 2 * math.log(EXACT_FIT) + 2 * price
        return features, Design(
            first, first_curve, parent_lists(self.curves, len(first) - 1), slopes
        )

    def _needs_rows(self, data: DataMatrix) -> bool:
        return self.is_compact or len(data.targets) > 0

    def prepare(self, data: DataMatrix) -> Prepared:
        features, design = self._features(data)
        moments = Moments(
            compact_correlations(features) if self.is_compact else features @ features.T,
            features if self._needs_rows(data) else features[:, :0].copy(),
            np.ascontiguousarray(features.T[: data.n_rows if len(data.targets) else 0]),
        )
        return (*moments, *design, *intervention_rows_of(data))

    def _gaussian_scorer(
        self, arrays: Iterator[np.ndarray], n_groups: int, meter: Floats
    ) -> GaussianScorer:
        moments, design, intervention_rows = (
            take(Moments, arrays),
            take(Design, arrays),
            take(InterventionRows, arrays),
        )
        factor = new_factor(
            self._n_features, int(np.diff(intervention_rows.start).max()) + n_groups
        )
        return GaussianScorer(
            moments, design, intervention_rows, self.n_rows, self.penalties, factor, meter
        )

    def scorer(self, table: Prepared, n_bytes: int) -> Scorer:
        return self._gaussian_scorer(iter(table), 1, np.zeros(2))

    def linear_fits(self, scorer: Scorer, n_fits: int, max_parents: int) -> Fits | None:
        if (
            not isinstance(scorer, GaussianScorer)
            or self.is_compact
            or len(scorer.intervention_rows.rows)
        ):
            return None
        n_nodes, price = len(self.arity), parameter_penalty(self.penalties, self.n_rows)
        correlations = np.ascontiguousarray(scorer.moments.correlations[:n_nodes, :n_nodes])
        price += self.penalties.per_arc
        return new_fits(correlations, self.n_rows, price, n_fits, max_parents, scorer.meter)

    def can_score(self, child: int, parents: Ints) -> bool:
        n_features = int(_feature_counts(self.arity[parents]).sum())
        if not self.arity[child]:
            return n_features <= MOST_FEATURES
        n_coefficients = (n_features + 1) * (self.arity[child] - 1)
        is_fittable = n_features <= MOST_FEATURES and n_coefficients < MOST_COEFFICIENTS
        return bool(self.arity[parents].all() or is_fittable)

    def _example(self, arity: Ints) -> tuple[Score, DataMatrix]:
        ramp = np.arange(24)
        codes = np.array([ramp * n_states // len(ramp) for n_states in arity], np.uint16)
        values = np.array([ramp + np.sin(ramp * (node + 1)) for node in np.flatnonzero(arity == 0)])
        transforms = dict.fromkeys(np.flatnonzero(arity == 0).tolist(), Transform())
        toy = type(self)(
            self.scoring, arity, len(ramp), transforms, self.curves[:0], self.is_compact
        )
        return toy, DataMatrix(codes, values, arity)

    def example(self) -> tuple[Score, DataMatrix]:
        return self._example(np.zeros(3, np.int64))

    @property
    def kernel_name(self) -> str:
        return super().kernel_name + " compact" * self.is_compact

    @property
    def parent_limit(self) -> int:
        """As the parents near the rows in number, any of them fit."""
        return min(_MOST_PARENTS, 1 + self.n_rows // _ROWS_PER_PARENT)

    @property
    def table_bytes(self) -> int:
        return self._n_features * (
            (2 if self.is_compact else 8) * self._n_features + 16 * self.n_rows
        )

    @property
    def scratch_bytes(self) -> int:
        return 8 * _WHITENED_ROWS * self._n_features

    @property
    def memory_share(self) -> float:
        return 0.0


def _feature_counts(arity: Ints) -> Ints:
    """A constant has one too, of zeros."""
    return np.maximum(arity - 1, 1)

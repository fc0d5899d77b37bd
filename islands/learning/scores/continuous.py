"""The score of a table whose variables are all continuous."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import bncore.scores.continuous_table  # noqa: F401  # it registers the scorer's routines
from bncore.arrays import Bools, Floats, Ints
from bncore.scores.continuous import (
    KEPT_FORM,
    N_SHARED_ROUTINES,
    ContinuousScorer,
    Scales,
    score_continuous,
)
from bncore.scores.estimates import new_candidates, test_for_continuous
from bncore.scores.gaussian import Design, GaussianScorer
from bncore.scores.interface import Scorer
from bncore.scores.memo import new_memo
from bncore.scores.moments import EXACT_FIT, MAX_FEATURES, Moments, new_cholesky
from bncore.scores.penalties import InterventionRows, parameter_penalty
from bncore.scores.regression.additive import new_additive_fit
from bncore.scores.regression.family_rows import Covariates, max_cells, new_family_rows
from bncore.scores.stepwise import Fits, new_fits
from islands.data.schema.dataset import MISSING_CODE, DataMatrix, Dataset
from islands.data.schema.transform import Profile, Transform
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.scores.covariates import covariates_of
from islands.learning.scores.features import (
    compact_correlations,
    contrasts,
    normalise,
    one_feature_each,
)
from islands.learning.scores.profiling import ordinal_profile
from islands.learning.scores.scales import for_correlations, scales_of
from islands.learning.scores.score import Prepared, Score, intervention_rows_of, take
from islands.learning.scores.settings import Scoring
from islands.learning.scores.suspects import find_pairs, find_suspects

_MAX_EXACT_BYTES = 1 << 30  # a larger correlation matrix is stored with 16-bit entries
_DEFAULT_MAX_PARENTS = 32
_ROWS_PER_PARENT = 8
_FIRST_SAMPLE_SIZE = 2000
# These two estimate the part of the scratch space that a typical family touches.
_WHITENED_ROWS = 16  # each as long as the number of features
_SCRATCH_BYTES_PER_ROW = 160  # for each row of the table
_MIN_SHARE_CONTINUOUS = 0.45  # of the variables, for linear regressions to guide the search


def scored_arity(scoring: Scoring, dataset: Dataset) -> Ints:
    """Return each variable's number of states, or 0 if regressions take it as continuous.

    Under a flexible score they take an ordered category so.
    """
    is_ordinal = [scoring.is_flexible and variable.is_ordinal for variable in dataset.variables]
    return np.where(is_ordinal, 0, dataset.arity)


@dataclass
class ContinuousScore(Score):
    """The score of continuous variables. `MixedScore` extends it to categorical ones."""

    is_compact: bool = False  # whether the correlations have 16 bits

    @classmethod
    def of(cls, scoring: Scoring, dataset: Dataset) -> Self:
        """Return the score for a dataset's shape, transforms and profiles."""
        arity = scored_arity(scoring, dataset)
        transforms, profiles = {}, {}
        for node, variable in enumerate(dataset.variables):
            if variable.transform:
                transforms[node], profiles[node] = variable.transform, variable.profile
            elif variable.states and not arity[node]:
                codes = dataset.codes[node]
                profile = ordinal_profile(codes[codes != MISSING_CODE], len(variable.states))
                transforms[node], profiles[node] = Transform(), profile
        is_compact = 8 * int(_feature_counts(arity).sum()) ** 2 > _MAX_EXACT_BYTES
        return cls(scoring, arity, dataset.n_rows, transforms, profiles, is_compact)

    @property
    def _n_features(self) -> int:
        return int(_feature_counts(self.arity).sum())

    @property
    def _reads_rows(self) -> bool:
        """Whether some regressions pass over the rows, and not the correlations alone."""
        return self.is_flexible

    def features(self, data: DataMatrix) -> tuple[Floats, Design]:
        """Return the normalised columns of the design matrix, and the `Design` that maps them."""
        data = data.with_arity(self.arity)
        counts = _feature_counts(self.arity)
        first = np.concatenate(([0], np.cumsum(counts)))
        features = np.zeros((self._n_features, data.n_rows))
        # Each continuous variable's log-likelihood with no parents, Jacobian included.
        likelihoods = np.zeros(len(self.arity))
        intervention_rows = data.intervention_rows()
        for node, values in zip(self.transforms, data.values, strict=True):
            features[first[node]], slopes = for_correlations(
                self.transforms[node], self.profiles[node], values
            )
            likelihoods[node] = slopes.sum() - slopes[intervention_rows[node]].sum()
        # These are the categorical variables that have few enough states for contrasts.
        for node in np.flatnonzero(self.arity - 1 == counts).tolist():
            features[first[node] : first[node + 1]] = contrasts(data.codes[node], self.arity[node])
        continuous = data.continuous
        squares = normalise(features)[first[continuous]]
        n_kept = data.n_rows - np.array(list(map(len, intervention_rows)))[continuous]
        likelihoods[continuous] -= n_kept / 2 * (np.log(2 * np.pi * squares / n_kept.clip(1)) + 1)
        # A constant variable fits exactly. This cancels the kernel's terms, so that it scores zero.
        penalty = parameter_penalty(self.penalties, data.n_rows)
        likelihoods[self.arity == 1] = data.n_rows / 2 * math.log(EXACT_FIT) + 2 * penalty
        return features, Design(first, np.maximum(self.arity - 1, 1), likelihoods)

    def _keeps_features(self, data: DataMatrix) -> bool:
        """Return whether the kernels need the features themselves, beside their correlations."""
        return self.is_compact or len(data.targets) > 0

    def prepare(self, data: DataMatrix) -> Prepared:
        data = data.with_arity(self.arity)
        features, design = self.features(data)
        moments = Moments(
            compact_correlations(features) if self.is_compact else features @ features.T,
            features if self._keeps_features(data) else features[:, :0].copy(),
            features.T[: data.n_rows if len(data.targets) else 0].copy(),
        )
        suspects = find_suspects(self, features, design.first_feature)
        pairs = find_pairs(self, features, design.first_feature)
        del features  # it may be as large as the table, and the covariates are too
        table, scales = covariates_of(self, data, self._reads_rows)
        return (*moments, *design, *intervention_rows_of(data), *table, *scales, suspects, pairs)

    def _continuous_scorer(
        self, arrays: Iterator[np.ndarray], n_bytes: int, meter: Floats
    ) -> ContinuousScorer:
        """Build a scorer from the arrays of `prepare`, which it consumes in the same order."""
        moments = take(Moments, arrays)
        design = take(Design, arrays)
        intervention_rows = take(InterventionRows, arrays)
        table = take(Covariates, arrays)
        rows = new_family_rows(table, min(MAX_PARENTS, len(self.arity)))
        n_cells = len(rows.cell_effects)
        max_left_out = int(np.diff(intervention_rows.start).max())
        cholesky = new_cholesky(self._n_features, max_left_out + n_cells)
        n_effects = n_cells + int(np.sort(table.n_codes)[-MAX_PARENTS:].sum())
        return ContinuousScorer(
            GaussianScorer(
                moments, design, intervention_rows, self.n_rows, self.penalties, cholesky, meter
            ),
            table,
            take(Scales, arrays),
            self.new_prior(),
            is_plain=np.array([not self.is_flexible]),
            keeps_fit=np.array([False]),
            kept_form=np.zeros(1, KEPT_FORM),
            rows=rows,
            fit=new_additive_fit(table, rows, n_effects, self.penalties.factor),
            group_start=np.zeros(n_cells + 1, np.int64),
            candidates=new_candidates(next(arrays), next(arrays), int(table.n_codes.max())),
            memo=new_memo(n_bytes),
            meter=meter,
            addresses=np.zeros(N_SHARED_ROUTINES, np.int64),
        )

    def unlinked_scorer(self, table: Prepared, n_bytes: int) -> Scorer:
        return self._continuous_scorer(iter(table), n_bytes, np.zeros(2))

    def shared_routines(self, scorer: Scorer) -> dict[Callable[..., Any], tuple[Any, ...]]:
        return dict.fromkeys((score_continuous, test_for_continuous), (scorer,))

    def continuous_part(self, scorer: Scorer) -> ContinuousScorer:
        """Return the part of one of this score's scorers that fits continuous children."""
        return scorer

    def linear_fits(self, scorer: Scorer, n_fits: int, max_parents: int) -> Fits | None:
        if self.is_compact or np.mean(self.arity <= 1) < _MIN_SHARE_CONTINUOUS:
            return None
        gaussian = self.continuous_part(scorer).gaussian
        correlations = one_feature_each(
            gaussian.moments.correlations, gaussian.design.first_feature
        )
        penalty = parameter_penalty(self.penalties, self.n_rows) + self.penalties.per_arc
        return new_fits(
            correlations, self.n_rows, penalty, n_fits, max_parents, scorer.meter, self.bonuses
        )

    def plain_switch(self, scorer: Scorer) -> Bools | None:
        return self.continuous_part(scorer).is_plain if self.is_flexible else None

    def _example(self, arity: Ints) -> tuple[Score, DataMatrix]:
        """Return a score and a tiny table whose variables have these numbers of states."""
        ramp = np.arange(24)
        continuous = np.flatnonzero(arity == 0).tolist()
        codes = np.array([ramp * n_states // len(ramp) for n_states in arity], np.uint16)
        values = np.array([ramp + np.sin(ramp * (node + 1)) for node in continuous], float)
        transforms = dict.fromkeys(continuous, Transform())
        profiles = dict.fromkeys(continuous, Profile())
        toy = type(self)(self.scoring, arity, len(ramp), transforms, profiles, self.is_compact)
        return toy, DataMatrix(codes, values, arity)

    def example(self) -> tuple[Score, DataMatrix]:
        return self._example(np.zeros(3, np.int64))

    @property
    def kernel_name(self) -> str:
        return f"{super().kernel_name} compact" if self.is_compact else super().kernel_name

    @property
    def parent_limit(self) -> int:
        """The default of `--max-parents`. Nearly as many parents as rows would fit any child."""
        return min(_DEFAULT_MAX_PARENTS, 1 + self.n_rows // _ROWS_PER_PARENT)

    @property
    def table_bytes(self) -> int:
        correlations = (2 if self.is_compact else 8) * self._n_features**2
        n_lines = sum(len(scales_of(profile)) for profile in self.profiles.values())
        covariates = 4 * n_lines * self.n_rows if self._reads_rows else 0
        return correlations + 8 * self._n_features * self.n_rows + covariates

    @property
    def scratch_bytes(self) -> int:
        slots = self.n_rows + max_cells(self.n_rows) if self._reads_rows else 0
        return 8 * _WHITENED_ROWS * self._n_features + _SCRATCH_BYTES_PER_ROW * slots

    @property
    def first_sample_size(self) -> float:
        return _FIRST_SAMPLE_SIZE if self._reads_rows else math.inf

    @property
    def memory_share(self) -> float:
        return 1 / 8 if self._reads_rows else 0.0


def _feature_counts(arity: Ints) -> Ints:
    """Return each variable's number of features.

    A constant has one, of zeros, and so has a variable with too many states for a dense design.
    """
    return np.where(arity - 1 > MAX_FEATURES, 1, np.maximum(arity - 1, 1))

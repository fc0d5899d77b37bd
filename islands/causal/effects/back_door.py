"""Doubly robust estimates of an effect that adjusting for the covariates identifies.

Each takes the mean effect in a model of the outcome, and corrects it by that model's residuals,
weighted by a model of the cause. Its bias is the product of the two models' errors, so with
cross-fitting its interval holds though both were chosen from the data (Chernozhukov and others
2018).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from bncore.arrays import Bools, Floats
from islands.causal.effects.intervals import (
    Estimate,
    cluster_sums,
    group_means,
    regression,
    weighted_mean,
)
from islands.causal.effects.sample import Sample, least_ratio
from islands.causal.regression.design import Basis, straight_terms
from islands.causal.regression.stack import Learner, Stack, propensities

_N_GRID_POINTS = 33  # at which the mean response to a continuous cause is found
_N_GRID_ROWS = 1000
_MAX_LINE_CELLS = 4_000_000  # in a larger sample the models hardly shrink
_ROWS_PER_LINE = 4
_SPLINE_SIZES = (1, 3, 5, 8)  # in degrees of freedom
_ROWS_PER_FREEDOM = 10
_TEST_LEVEL = 0.05
_ROUNDING = 1e-3  # a cause that varies less than this, in standard deviations, is determined
_REACH = 4.0  # in mean absolute deviations, which is 3.2 standard deviations of normal noise


class BackDoor(ABC):
    """The effects of some levels of a cause. Contrast k compares level k + 1 with the first."""

    def __init__(self, sample: Sample, levels: Sequence[float], family: Learner | None) -> None:
        self.sample = sample
        self.levels = levels
        self.model = sample.outcome_model(family)
        self.residuals = np.nan_to_num(sample.outcome - self.model.held_out)
        means = self.model.held_out_at(levels, sample.n_rows)
        self.contrasts = means[1:] - means[0]  # (contrasts, outputs, rows), as the model has them

    def ends(self, contrast: int) -> tuple[float, float]:
        """Return the baseline, and the level that a contrast compares with it."""
        return self.levels[0], self.levels[contrast + 1]

    @cached_property
    def _lines(self) -> Floats:
        """The covariates as columns, for the last regression, or none if they are too many.

        Both models shrink weak confounders, and the bias that they leave adds up where there are
        many. A regression that does not shrink them removes it.
        """
        covariates = self.sample.covariates
        basis, terms = Basis(covariates), straight_terms(covariates)
        if basis.widths(terms).sum() * covariates.n_rows > _MAX_LINE_CELLS:
            terms = []
        return basis.matrix(terms, covariates)[1:]

    def _lines_for(self, weights: Floats) -> Floats:
        effective_rows = weights.sum() ** 2 / (weights @ weights)
        return self._lines[: None if _ROWS_PER_LINE * len(self._lines) <= effective_rows else 0]

    @abstractmethod
    def estimate(self, contrast: int, rows: Bools, state: int | None = None) -> Estimate:
        """Estimate the mean effect in some rows, or in those of them with a state of the cause.

        Apart from that state, only the covariates may decide which rows they are.
        """

    @abstractmethod
    def has_overlap(self, contrast: int, state: int | None = None) -> Bools:
        """Return whether rows like each one are seen at both levels, or at that besides `state`."""

    def best_supported(self, contrast: int, state: int | None = None) -> Bools:
        """Return the rows to estimate the effect in, once overlap has failed."""
        return self.has_overlap(contrast, state)

    @abstractmethod
    def surprise(self, contrast: int) -> Floats:
        """Return how far each row's cause is above its expectation, in steps of the contrast."""


class States(BackDoor):
    """Augmented inverse probability weighting (Robins, Rotnitzky and Zhao 1994)."""

    @cached_property
    def _chances(self) -> Floats:
        sample = self.sample
        compared = np.union1d(self.levels, ())
        # The states that are not compared count as one.
        codes = np.where(
            np.isin(sample.cause, compared), np.searchsorted(compared, sample.cause), len(compared)
        )
        n_states = max(codes.max() + 1, len(compared))
        found = propensities("the cause", sample.covariates, codes * 1.0, n_states, sample.folds)
        chances = np.zeros((sample.n_cause_states, sample.n_rows))
        chances[compared.astype(int)] = found[: len(compared)]
        return chances

    def _pair(self, contrast: int) -> tuple[int, int]:
        baseline, level = self.ends(contrast)
        return int(baseline), int(level)

    def _floor(self, state: int) -> float:
        """Return the least propensity that counts as overlap.

        A rare state is known no better than in a table of its own rows and as many others.
        """
        share = float(self._chances[state].mean())
        return share * least_ratio(self.sample.n_rows * min(2 * share, 1))

    def estimate(self, contrast: int, rows: Bools, state: int | None = None) -> Estimate:
        sample = self.sample
        weights = sample.weights * rows
        target = weights if state is None else weights * (sample.cause == state)
        value, influence = weighted_mean(self.contrasts[contrast], target)
        is_in_arm = np.array([sample.cause == arm for arm in self._pair(contrast)], float)
        balancing = np.zeros(sample.n_rows)
        for arm, is_in in zip(self._pair(contrast), is_in_arm, strict=True):
            own = is_in * weights * sample.response_weights
            if arm != state:
                own *= 1 if state is None else self._chances[state]
                own /= self._chances[arm].clip(self._floor(arm))
            balancing += own / own.sum()
        design = np.vstack((is_in_arm, self._lines_for(balancing)))
        means, gains, residuals = regression(design, self.residuals, balancing)
        correction = means[:, 1] - means[:, 0]
        return Estimate(value + correction, influence + (gains[1] - gains[0]) * residuals)

    def has_overlap(self, contrast: int, state: int | None = None) -> Bools:
        arms = [arm for arm in self._pair(contrast) if arm != state]
        return np.all([self._chances[arm] >= self._floor(arm) for arm in arms], axis=0)

    def best_supported(self, contrast: int, state: int | None = None) -> Bools:
        """Return the rows whose mean effect has the least variance (Crump and others 2009)."""
        arms = [arm for arm in self._pair(contrast) if arm != state]
        variances = np.sum([1 / self._chances[arm].clip(self._floor(arm)) for arm in arms], axis=0)
        ordered = np.sort(variances if state is None else variances[self.sample.cause == state])
        limit = ordered[np.argmin(ordered.cumsum() / np.arange(1, len(ordered) + 1) ** 2)]
        return (variances <= limit) & self.has_overlap(contrast, state)

    def surprise(self, contrast: int) -> Floats:
        pair = self._pair(contrast)
        first, second = (self._chances[arm].clip(self._floor(arm)) for arm in pair)
        cause = self.sample.cause
        return np.isin(cause, pair) * ((cause == pair[1]) - second / (first + second))


class Doses(BackDoor):
    """A partially linear regression (Robinson 1988) on a spline of a continuous cause.

    The outcome model gives the mean response to each dose, and a regression of its residuals on
    the dose corrects that, as in Kennedy and others (2017). In place of their density weights,
    which are unstable, the regression holds the expected dose fixed.
    """

    def __init__(
        self, sample: Sample, levels: Sequence[float], family: Learner | None, is_slope: bool
    ) -> None:
        super().__init__(sample, levels, family)
        self._is_slope = is_slope  # whether the levels only mark the range of a slope

    @cached_property
    def _expected(self) -> Floats:
        sample = self.sample
        return Stack("the cause", sample.covariates, sample.cause[None], sample.folds).held_out[0]

    @cached_property
    def _spread(self) -> Floats:
        """The mean absolute deviation of the cause from its expectation, in rows like each."""
        sample = self.sample
        deviations = np.abs(sample.cause - self._expected)[np.newaxis]
        return Stack("the cause's spread", sample.covariates, deviations, sample.folds).held_out[0]

    @cached_property
    def _responses(self) -> tuple[Floats, Floats]:
        """Some doses, and the response to each in the first rows, as (doses, outputs, rows)."""
        doses = np.quantile(self.sample.cause, np.linspace(0, 1, _N_GRID_POINTS))
        doses = np.union1d(doses, self.levels)
        return doses, self.model.held_out_at(doses, _N_GRID_ROWS)

    def _design(self, size: int, weights: Floats) -> tuple[Floats, Floats]:
        """Return the regressors, which begin with the dose's spline, and that at the levels."""
        sample = self.sample
        doses = sample.cause
        is_fitted = weights > 0
        spline = _natural_spline(np.r_[self.levels, doses], doses[is_fitted], size)
        at_levels, at_rows = np.hsplit(spline, [len(self.levels)])
        expected = _natural_spline(self._expected, self._expected[is_fitted], size)
        design = np.vstack((at_rows, expected))
        if sample.has_levels and sample.clusters is not None:
            # Fixed effects: no model of a few dozen series' levels is as good as their own means.
            design = np.vstack((design, group_means(design, sample.clusters, weights)))
        return np.vstack((design, self._lines_for(weights), np.ones(len(doses)))), at_levels

    def _is_curved(self, targets: Floats, weights: Floats, size: int, larger: int) -> bool:
        """Return whether a larger spline explains what one of this size leaves (a score test)."""
        from scipy.special import chdtrc

        design = self._design(size, weights)[0]
        wider, at_levels = self._design(larger, weights)
        residuals = regression(design, targets, weights)[2]
        slopes = regression(design, wider[: len(at_levels)], weights)[0]
        added = (wider[: len(at_levels)] - slopes @ design) * weights
        for own in residuals:
            scores = added * own
            variance = scores @ scores.T
            if self.sample.clusters is not None:
                sums = cluster_sums(scores, self.sample.clusters)
                variance *= max(np.square(sums).sum() / (variance.trace() or 1), 1)
            total = scores.sum(axis=1)
            statistic = total @ np.linalg.pinv(variance, 1e-10, hermitian=True) @ total
            if chdtrc(larger - size, statistic) < _TEST_LEVEL / len(residuals):
                return True
        return False

    def _spline_size(self, targets: Floats, weights: Floats) -> int:
        """Return the smallest size that fits. A probability is bounded, so it is never a line."""
        most = max(np.count_nonzero(weights) / _ROWS_PER_FREEDOM, 1)
        sizes = [size for size in _SPLINE_SIZES if size <= most]
        for size, larger in pairwise(sizes[int(self.sample.has_states) :]):
            if not self._is_curved(targets, weights, size, larger):
                return size
        return sizes[-1]

    def estimate(self, contrast: int, rows: Bools, state: int | None = None) -> Estimate:
        sample = self.sample
        weights = sample.weights * rows
        doses, responses = self._responses
        shares = weights[: responses.shape[-1]]
        curves = (responses @ shares).T / (shares.sum() or 1)
        at_rows = np.array([np.interp(sample.cause, doses, curve) for curve in curves])
        fitting = weights * sample.response_weights
        size = self._spline_size(self.residuals + at_rows, fitting)
        design, at_levels = self._design(size, fitting)
        _, gains, residuals = regression(design, self.residuals + at_rows, fitting)
        step = at_levels[:, contrast + 1] - at_levels[:, 0]
        gain = step @ gains[: len(step)]
        value, influence = weighted_mean(self.contrasts[contrast], weights)
        value, influence = value + self.residuals @ gain, influence + gain * residuals
        first, second = np.searchsorted(doses, self.ends(contrast))
        bends = curves[:, second] - curves[:, first] - at_rows @ gain
        if size == 1:
            return Estimate(value - bends, influence)
        # The model's bends that a curved spline lacks may be either noise or real. So half of
        # them is kept, and that half counts as one more standard error.
        error = np.linalg.norm(influence, axis=1)
        inflation = np.hypot(error, bends / 2) / np.where(error, error, 1)
        return Estimate(value - bends / 2, influence * inflation[:, np.newaxis])

    def has_overlap(self, contrast: int, state: int | None = None) -> Bools:
        spread = self._spread
        cause = self.sample.cause
        if self._is_slope:
            return spread > max(spread.mean() * least_ratio(len(cause)), _ROUNDING * cause.std())
        levels = np.array(self.ends(contrast))[:, np.newaxis]
        is_near = np.abs(levels - self._expected) <= _REACH * spread
        return np.all(is_near & (cause.min() <= levels) & (levels <= cause.max()), axis=0)

    def surprise(self, contrast: int) -> Floats:
        return (self.sample.cause - self._expected) / (self.levels[contrast + 1] - self.levels[0])


def _natural_spline(values: Floats, training: Floats, size: int) -> Floats:
    """Return up to `size` columns of a cubic spline that is linear beyond its outer knots."""
    centre, scale = training.mean(), training.std() or 1.0
    line = (values - centre) / scale
    knots = np.unique((np.quantile(training, np.linspace(0.05, 0.95, size + 1)) - centre) / scale)
    if len(knots) < 3:
        return line[np.newaxis]
    cubes = (line - knots[:, np.newaxis]).clip(0) ** 3
    differences = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, np.newaxis])
    return np.vstack((line, differences[:-1] - differences[-1]))


def back_door(
    sample: Sample, levels: Sequence[float], is_slope: bool, family: Learner | None = None
) -> BackDoor:
    """Fit the estimator that suits the cause."""
    if sample.n_cause_states:
        return States(sample, levels, family)
    return Doses(sample, levels, family, is_slope)

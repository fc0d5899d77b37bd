"""How strongly each covariate confounds, and which of them and which rows an estimate can use."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.causal.effects.sample import Sample
from islands.causal.regression.design import Basis, Part, Predictors, lines
from islands.causal.regression.penalised import inverse_root, normal_equations
from islands.causal.regression.stack import MAX_TRAINING_ROWS
from islands.data.time.screening import ForwardSelection

_MAX_COVARIATES = 200  # a table with more is screened
_ROWS_PER_COVARIATE = 4  # and so is one with fewer rows than this for each
_MAX_SCREENED_CELLS = 40_000_000
_COST_OF_BIAS = 4.0  # against variance, since an interval shows only the variance
_RIDGE = 1e-5  # for columns that are collinear


def _standardised(targets: Floats) -> Floats:
    centred = targets - np.nanmean(targets, axis=1, keepdims=True)
    spread = np.nanstd(centred, axis=1, keepdims=True)
    return centred / np.where(spread, spread, 1)


def forward_selection(responses: Floats, blocks: list[Floats], penalty: float) -> list[int]:
    """Return the blocks of columns from which a stepwise regression of any response takes one."""
    owners = np.arange(len(blocks)).repeat([len(block) for block in blocks])
    if not len(owners):
        return []
    candidates: np.ndarray = np.vstack(blocks, dtype=np.float32)
    residuals: np.ndarray = _standardised(responses).astype(np.float32)
    is_free = np.ones(len(owners), bool)
    chosen: list[int] = []
    while True:
        selection = ForwardSelection(residuals, candidates)
        selection.select(is_free, penalty)
        chosen += selection.selected
        is_free[chosen] = False
        if not selection.is_full:
            return list(dict.fromkeys(owners[chosen].tolist()))
        residuals = np.where(np.isnan(residuals), np.nan, selection.residuals)


def _cause_columns(sample: Sample) -> Floats:
    own = sample.predictors.take_variables([0])
    return Basis(own).blocks([(Part(0),)], own)[0]


def screened(sample: Sample, kept: Collection[int]) -> Ints:
    """Return the covariates to adjust for: all, or on a wide table those that predict either end.

    This is double selection (Belloni, Chernozhukov and Hansen 2014). A confounder is lost only if
    it is weak on both the cause and the outcome. The places `kept` are returned in any case.
    """
    n_covariates = len(sample.covariates.arity)
    if n_covariates <= min(_MAX_COVARIATES, sample.n_rows // _ROWS_PER_COVARIATE):
        return np.arange(n_covariates)
    first = sample.take_rows(np.arange(min(sample.n_rows, _MAX_SCREENED_CELLS // n_covariates)))
    blocks = Basis(first.covariates).blocks(lines(n_covariates), first.covariates)
    responses = np.vstack((_cause_columns(first), first.outcome))
    # Among so many columns, about one that is irrelevant gains this much by chance.
    chosen = forward_selection(responses, blocks, max(math.log(n_covariates), 1))
    return np.array(sorted({*chosen, *kept}), np.intp)


def _partial_r_squared(predictors: Predictors, targets: Floats, weights: Floats) -> Floats:
    """Return the share that each predictor explains of what the others leave, in linear fits."""
    basis = Basis(predictors)
    terms = lines(len(predictors.arity))
    targets = _standardised(targets)
    gram, moments = normal_equations(basis, terms, predictors, targets, weights)
    root = inverse_root(gram + _RIDGE * weights.sum() * np.eye(len(gram)))
    inverse = root.T @ root
    slopes = inverse @ moments
    unexplained = max((np.square(targets) @ weights).sum() - (slopes * moments).sum(), _RIDGE)
    ends = 1 + np.r_[0, basis.widths(terms).cumsum()]
    spans = map(slice, ends[:-1], ends[1:])
    gains = np.array([(slopes[s] * np.linalg.solve(inverse[s, s], slopes[s])).sum() for s in spans])
    return gains / (gains + unexplained)


class Confounding(NamedTuple):
    """Each covariate's partial R² with the cause, and with the outcome given the cause."""

    of_cause: Floats
    of_outcome: Floats

    @property
    def bias(self) -> Floats:
        """The bias of leaving each out, in standard errors for each root of a row."""
        return np.sqrt(self.of_outcome * self.of_cause / (1 - self.of_cause).clip(_RIDGE))


def confounding(sample: Sample) -> Confounding:
    """Measure the covariates as confounders, as Cinelli and Hazlett (2020) do."""
    seen = sample.take_rows(np.flatnonzero(sample.is_observed)[:MAX_TRAINING_ROWS])
    weights = seen.weights / seen.weights.mean()
    return Confounding(
        _partial_r_squared(seen.covariates, _cause_columns(seen), weights),
        _partial_r_squared(seen.predictors, seen.outcome, weights)[1:],
    )


def complete_enough(sample: Sample) -> Bools:
    """Return the rows that have all those covariates which it would be worse to do without.

    A row that lacks a confounder leaves a share of its bias in the estimate, and to leave the row
    out adds variance. The strongest confounders are required, as far as that lowers the error.
    """
    is_missing = np.isnan(sample.covariates.values)
    is_kept = best = np.ones(sample.n_rows, bool)
    if not is_missing.any():
        return best
    biases = confounding(sample).bias * is_missing.mean(axis=1)
    left = biases.sum()
    least = _COST_OF_BIAS * left**2 + 1 / sample.is_observed.sum()
    for place in np.argsort(-biases, kind="stable")[: np.count_nonzero(biases)]:
        is_kept = is_kept & ~is_missing[place]
        left -= biases[place]
        n_rows = np.count_nonzero(is_kept & sample.is_observed)
        if n_rows and (error := _COST_OF_BIAS * left**2 + 1 / n_rows) < least:
            least, best = error, is_kept
    return best

"""Cross-fitting: each row is predicted by models that were fitted to the other folds.

The models are mixed with the non-negative weights that predict the held-out rows best, as in
stacked regression (Breiman 1996).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.causal.regression.boosting import Cases
from islands.causal.regression.design import Predictors
from islands.causal.regression.members import Predict, mean_models, probability_models
from islands.common.errors import InputError

# Is told what is being done, and the share of that which is done.
Progress = Callable[[str, float], None]
# Fits a further model to some rows. Its predictions have the shape (outputs, rows).
Learner = Callable[[Ints], Predict]

MAX_TRAINING_ROWS = 200_000  # more would cost time and memory, and hardly improve a prediction


@dataclass
class Folds:
    """Rows in a random order, each with its folds and its weight."""

    numbers: Ints  # (partitions, rows): the predictions of several partitions are averaged
    weights: Floats  # with a mean of 1
    progress: Progress

    @cached_property
    def held_out(self) -> list[Ints]:
        """The rows of each fold of each partition."""
        folds = range(self.numbers.max() + 1)
        return [np.flatnonzero(numbers == fold) for numbers in self.numbers for fold in folds]


class _Mixture:
    """The models of one target in every fold, and their weights."""

    def __init__(
        self, models: list[list[Predict]], predictors: Predictors, target: Floats, folds: Folds
    ) -> None:
        from scipy.optimize import nnls

        self._models = models
        found = np.zeros((len(models[0]), len(target)))
        for own, rows in zip(models, folds.held_out, strict=True):
            given = predictors.take_rows(rows)
            found[:, rows] += np.array([predict(given) for predict in own]) / len(folds.numbers)
        is_finite = np.isfinite(found).all(axis=1)
        found[~is_finite] = 0
        is_seen = ~np.isnan(target)
        errors = ((found - target) * np.sqrt(folds.weights))[is_finite][:, is_seen]
        # Least squares on the simplex: the last equation fixes the weights' sum, up to a factor.
        errors /= np.linalg.norm(errors, axis=1).min() or 1
        equations = np.vstack((np.linalg.qr(errors.T, "r"), np.ones(len(errors))))
        self._weights = np.zeros(len(found))
        self._weights[is_finite] = nnls(equations, np.eye(len(equations))[-1])[0]
        self._weights /= self._weights.sum()
        self.held_out = self._weights @ found

    def predict(self, fold: int, rows: Predictors) -> Floats:
        """Return the prediction of one fold's models."""
        members = zip(self._weights, self._models[fold], strict=True)
        return np.sum([weight * predict(rows) for weight, predict in members if weight], axis=0)


class Stack:
    """Cross-fitted predictions of some targets, as arrays of shape (outputs, rows).

    A row whose targets are NaN is predicted, but not fitted. If `are_states`, the targets are the
    indicators of a variable's states, and the predictions sum to 1. `is_propensity` chooses
    logistic models for those, which are accurate near 0. With `has_cause`, the first predictor is
    the cause.
    """

    def __init__(
        self,
        name: str,
        predictors: Predictors,
        targets: Floats,
        folds: Folds,
        *,
        are_states: bool = False,
        is_propensity: bool = False,
        has_cause: bool = False,
        family: Learner | None = None,
    ) -> None:
        self._predictors = predictors
        self._folds = folds
        self._is_propensity = is_propensity
        self._has_cause = has_cause
        self._n_outputs = len(targets)
        # The commonest state has what the others leave.
        self._rest = int(np.nansum(targets, axis=1).argmax()) if are_states else None
        is_seen = ~np.isnan(targets[0])
        splits = [_split(is_seen, rows) for rows in folds.held_out]
        if not all(len(training) for training, _ in splits):
            raise InputError(f"too few rows have a value of {name} to estimate an effect")
        folds.progress(f"modelling {name}", 0)
        families = [family(training) for training, _ in splits] if family else []
        outputs = [output for output in range(len(targets)) if output != self._rest]
        self._mixtures = {}
        for place, output in enumerate(outputs):
            models = []
            for fold, split in enumerate(splits):
                models.append(self._models(targets[output], split))
                if families:
                    models[-1].append(partial(_one_output, families[fold], output))
                folds.progress(
                    f"modelling {name}", (place + (fold + 1) / len(splits)) / len(outputs)
                )
            self._mixtures[output] = _Mixture(models, predictors, targets[output], folds)
        found = [mixture.held_out for mixture in self._mixtures.values()]
        self.held_out = self._completed(found, predictors.n_rows)

    def _models(self, target: Floats, split: tuple[Ints, Ints]) -> list[Predict]:
        own = target[split[0]]
        centre, scale = (0.0, 1.0) if self._is_propensity else (own.mean(), own.std() or 1.0)
        training, held_out = (
            Cases(
                self._predictors.take_rows(rows),
                (target[rows] - centre) / scale,
                self._folds.weights[rows],
                np.zeros(len(rows)),
            )
            for rows in split
        )
        if self._is_propensity:
            return probability_models(training, held_out)
        models = mean_models(training, held_out, self._has_cause)
        return [partial(_rescaled, predict, centre, scale) for predict in models]

    def _completed(self, fitted: Sequence[Floats], n_rows: int) -> Floats:
        found = np.zeros((self._n_outputs, n_rows))
        found[list(self._mixtures)] = np.reshape(fitted, (-1, n_rows))
        if self._rest is not None:
            found = found.clip(0, 1)
            found[self._rest] = (1 - found.sum(axis=0)).clip(0)
            found /= found.sum(axis=0)
        return found

    def _at_levels(self, fold: int, levels: Sequence[float] | Floats, rows: Predictors) -> Floats:
        found = np.zeros((self._n_outputs, len(levels), rows.n_rows))
        for span, own in rows.chunks() if rows.n_rows else ():
            given = own.at_levels(levels)
            fitted = [mixture.predict(fold, given) for mixture in self._mixtures.values()]
            found[..., span] = self._completed(fitted, given.n_rows).reshape(found[..., span].shape)
            done = (fold + min(span.stop / rows.n_rows, 1)) / len(self._folds.held_out)
            self._folds.progress("predicting the outcome", done)
        return found.swapaxes(0, 1)

    def held_out_at(self, levels: Sequence[float] | Floats, n_rows: int) -> Floats:
        """Predict the first rows at each level of the cause, as (levels, outputs, rows)."""
        found = np.zeros((len(levels), self._n_outputs, min(n_rows, self._predictors.n_rows)))
        for fold, held_out in enumerate(self._folds.held_out):
            rows = held_out[held_out < n_rows]
            found[..., rows] += self._at_levels(fold, levels, self._predictors.take_rows(rows))
        return found / len(self._folds.numbers)

    def averaged_at(self, levels: Sequence[float], rows: Predictors) -> Floats:
        """Predict any rows at each level of the cause, by the mean of all the folds' models."""
        n_folds = len(self._folds.held_out)
        each = (self._at_levels(fold, levels, rows) for fold in range(n_folds))
        return reduce(np.add, each) / n_folds


def _split(is_seen: Bools, fold: Ints) -> tuple[Ints, Ints]:
    """Return the rows to fit a fold's models to, and those on which its trees are stopped."""
    is_training = is_seen.copy()
    is_training[fold] = False
    training = np.flatnonzero(is_training)[:MAX_TRAINING_ROWS]
    return training, fold[is_seen[fold]][: MAX_TRAINING_ROWS // 4]


def _rescaled(predict: Predict, centre: float, scale: float, rows: Predictors) -> Floats:
    return centre + scale * predict(rows)


def _one_output(predict: Predict, output: int, rows: Predictors) -> Floats:
    return predict(rows)[output]


def indicators(codes: Floats, n_states: int) -> Floats:
    """Return a row of zeros and ones for each state, with NaN where the code is missing."""
    return np.where(np.isnan(codes), np.nan, codes == np.arange(n_states)[:, np.newaxis])


def _calibrated(chances: Floats, is_met: Floats, weights: Floats) -> Floats:
    """Replace each probability by the frequency of the event among the rows with similar ones.

    This is isotonic calibration (van der Laan and others 2024). A model that is too sure of a few
    rows would give them huge weights, and one that is too smooth would hide a lack of overlap.
    """
    from scipy.optimize import isotonic_regression

    ranks = np.unique(chances, return_inverse=True)[1]
    events, totals = np.bincount(ranks, weights * is_met), np.bincount(ranks, weights)
    frequencies = isotonic_regression(events / totals, weights=totals).x
    if is_met.any() and not frequencies[0]:
        # A few rows without the event do not show that it is impossible, so one more is counted.
        is_zero = frequencies == 0
        frequencies[is_zero] = min(1 / (totals[is_zero].sum() + 1), frequencies[~is_zero][0])
    return frequencies[ranks]


def propensities(name: str, predictors: Predictors, codes: Floats, n: int, folds: Folds) -> Floats:
    """Return each row's held-out probability of each of a variable's `n` states."""
    targets = indicators(codes, n)
    stack = Stack(name, predictors, targets, folds, are_states=True, is_propensity=True)
    pairs = zip(stack.held_out, targets, strict=True)
    return np.array([_calibrated(chances, is_met, folds.weights) for chances, is_met in pairs])

"""Estimates of an effect whose cause and outcome share a cause that was not measured."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bncore.arrays import Floats
from islands.causal.effects.back_door import back_door
from islands.causal.effects.intervals import (
    Estimate,
    Interval,
    cluster_sums,
    critical_values,
    regression,
)
from islands.causal.effects.sample import Sample
from islands.causal.regression.design import Basis, Part, Predictors, Term, lines
from islands.causal.regression.stack import Stack


def _residuals(name: str, predictors: Predictors, targets: Floats, sample: Sample) -> Floats:
    return np.nan_to_num(targets - Stack(name, predictors, targets, sample.folds).held_out)


def _outcome_residuals(predictors: Predictors, sample: Sample) -> Floats:
    stack = Stack(
        "the outcome", predictors, sample.outcome, sample.folds, are_states=sample.has_states
    )
    return np.nan_to_num(sample.outcome - stack.held_out)


def instrumental_slope(sample: Sample, instruments: Predictors) -> Interval:
    """Estimate the slope on a continuous or binary cause, in the partially linear IV model.

    The covariates are partialled out of everything (Chernozhukov and others 2018). The interval
    holds the slopes that Anderson and Rubin's (1949) test does not reject, so it is valid for weak
    instruments too, and may then be unbounded.
    """
    covariates = sample.covariates
    columns = (
        Basis(instruments).matrix(lines(len(instruments.arity)), instruments)[1:].astype(float)
    )
    moved = _residuals("the instruments", covariates, columns, sample)
    cause = _residuals("the cause", covariates, sample.cause[np.newaxis], sample)
    # Several instruments become one, by a first stage that leaves each row's own fold out.
    combined = moved[0].copy()
    folds = sample.folds.numbers[0]
    for fold in np.unique(folds) if len(moved) > 1 else ():
        slopes = regression(moved, cause, sample.weights * (folds != fold))[0][0]
        combined[folds == fold] = slopes @ moved[:, folds == fold]
    informed = replace(sample, predictors=sample.predictors.joined(instruments))
    combined *= sample.weights * informed.response_weights
    numerators = cluster_sums(combined * _outcome_residuals(covariates, sample), sample.clusters)
    denominators = cluster_sums(combined * cause, sample.clusters)[0]
    above, below = numerators.sum(axis=1), denominators.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = above / below
        limit = critical_values(numerators - slope[:, np.newaxis] * denominators) ** 2
        # The slopes s with (above - s below)² ≤ limit Σ (numerator - s denominator)².
        square = below**2 - limit * (denominators @ denominators)
        linear = above * below - limit * (numerators @ denominators)
        constant = above**2 - limit * np.square(numerators).sum(axis=1)
        root = np.sqrt((linear**2 - square * constant).clip(0))
        low = np.where(square > 0, (linear - root) / square, -np.inf)
        high = np.where(square > 0, (linear + root) / square, np.inf)
    return Interval(slope, low, high)


def front_door(
    sample: Sample, mediators: Predictors, levels: Sequence[float], is_slope: bool
) -> list[Estimate]:
    """Estimate each contrast as the cause's effect on the mediators, times theirs on the outcome.

    Each mediator acts through its states, or through a line and a square, and those effects add.
    """
    terms: list[Term] = lines(len(mediators.arity))
    terms += [(Part(own, "square"),) for own in np.flatnonzero(mediators.arity == 0).tolist()]
    columns = Basis(mediators).matrix(terms, mediators)[1:].astype(float)
    informed = replace(sample, predictors=sample.predictors.joined(mediators))
    slopes, gains, residuals = regression(
        _residuals("the mediators", sample.predictors, columns, sample),
        _outcome_residuals(sample.predictors, sample),
        sample.weights * informed.response_weights,
    )
    first_step = back_door(replace(sample, outcome=columns, has_states=False), levels, is_slope)
    estimates = []
    for contrast in range(len(levels) - 1):
        change, influence = first_step.estimate(contrast, np.ones(sample.n_rows, bool))
        estimates.append(Estimate(slopes @ change, slopes @ influence + change @ gains * residuals))
    return estimates

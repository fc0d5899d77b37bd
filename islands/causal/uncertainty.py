"""How far a fitted family's parameters may be from the truth, given its parents and its form.

Either the parameters are drawn, and the draws carried through the network, or the variance of one
contrast is found by the delta method.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bncore.arrays import Floats
from islands.causal.coefficients import (
    DRAW,
    Errors,
    drawn_stretch,
    logistic_errors,
    regression_errors,
)
from islands.data.schema.dataset import MISSING, DataMatrix
from islands.learning.fitting import Fitter
from islands.model.families.family import Family, Logistic, Table
from islands.model.families.regression import Regression, TwoPart
from islands.model.families.terms import Columns, Line, Predictor, cell_of

Rows = dict[int, np.ndarray]
# Returns a quantity of a family in each row, such as its mean or the probability of a state.
Measure = Callable[[Any, Rows], Floats]
Slot = tuple[str, ...]  # the attributes that lead from a family to one of its predictors

_ROWS_FOR_A_GRADIENT = 300
_STEP = 0.01  # of a predictor, for a numerical derivative
# The score's regressions weigh rows as under Student's t, if the noise has this excess kurtosis.
_HEAVY_TAILS = 1.0
_T_FREEDOM = 5.0
# A calibration is fitted to the column's quantiles, whose errors stretch or shrink the effects of
# all parents. This is the relative standard error of that, times √rows, as found by simulation.
_CALIBRATION_ERROR = 0.5
_NO_SPREAD = Predictor(np.zeros(1), [], [])


def state_probabilities(family: Family, columns: Columns) -> Floats:
    """Return a categorical family's probabilities, of shape (states, rows or 1)."""
    if isinstance(family, Logistic):
        log_odds = family.predictor(columns).T
        odds = np.exp(log_odds - log_odds.max(axis=0))
        return odds / odds.sum(axis=0)
    assert family.table is not None
    return np.atleast_2d(family.table[tuple(columns[parent] for parent in family.parents)]).T


def thinned(columns: Rows, max_rows: int = _ROWS_FOR_A_GRADIENT) -> Rows:
    """Return the columns, or if they are long, some rows from all over them."""
    n_rows = len(next(iter(columns.values())))
    if n_rows <= max_rows:
        return columns
    # Steps by the golden ratio cannot fall in with a period of the table.
    rows = (np.arange(max_rows) * (np.sqrt(5) - 1) / 2 % 1 * n_rows).astype(np.intp)
    return {node: column[rows] for node, column in columns.items()}


class Uncertainty(ABC):
    """The sampling distribution of one family's parameters."""

    @abstractmethod
    def drawn(self, n_draws: int, rng: np.random.Generator) -> Family:
        """Return the family whose parameters depend on the column `DRAW`. Draw 0 is the fit."""

    @abstractmethod
    def variance(self, measure: Measure, before: Rows, after: Rows) -> float:
        """Return the variance of the change in a measure's mean, between two sets of rows."""

    def slope_variance(self, parent: int) -> float | None:
        """Return the variance of the response's slope on a parent's z, if it is one coefficient."""
        return None


class _TableUncertainty(Uncertainty):
    """A Dirichlet distribution for each combination of the parents' states, about its fit."""

    def __init__(self, family: Table, columns: Rows, n_rows: int, inflation: float) -> None:
        self._family = family
        self._shape = family.table.shape[:-1]
        counts = self._counts(columns) if family.parents else np.array(n_rows)
        self._weights = counts / inflation + 1

    def _counts(self, columns: Rows) -> np.ndarray:
        cells = cell_of(columns, self._family.parents, self._shape)
        return np.bincount(cells, minlength=np.prod(self._shape)).reshape(self._shape)

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Family:
        table = self._family.table
        shapes = (table * self._weights[..., np.newaxis]).astype(np.float32)
        draws = rng.standard_gamma(shapes, (n_draws, *table.shape), np.float32) + np.float32(1e-30)
        tables = draws / draws.sum(axis=-1, keepdims=True, dtype=np.float64)
        tables[0] = table
        return Table([DRAW, *self._family.parents], tables)

    def variance(self, measure: Measure, before: Rows, after: Rows) -> float:
        # The measure is a probability, and the rows differ in a parent, so they share no cell.
        total = 0.0
        for columns in (before, after):
            cells = tuple(columns[parent] for parent in self._family.parents)
            shares = self._counts(columns)[cells] / len(cells[0])
            probabilities = measure(self._family, columns)
            variances = probabilities * (1 - probabilities) / (self._weights[cells] + 1)
            total += float(np.mean(shares * variances))
        return total


def _with_added(holder: Any, slot: Slot, extra: Predictor) -> Any:
    """Return a copy of a family in which `extra` is added to one of its predictors."""
    name, *rest = slot
    old = getattr(holder, name) or _NO_SPREAD
    if rest:
        return replace(holder, **{name: _with_added(old, tuple(rest), extra)})
    terms = old.terms + extra.terms
    new = Predictor(old.constant + extra.constant, terms, old.coefficients + extra.coefficients)
    return replace(holder, **{name: new})


class _Residuals:
    """The errors of a regression's location and of its spread."""

    def __init__(self, family: Regression, own: Floats, columns: Rows) -> None:
        self._family = family
        self._columns = columns
        self._spread = np.broadcast_to(family.spread(columns), len(own))
        noise = (family.transform.standardise(own) - family.location(columns)) / self._spread
        self._variance = max(float(np.mean(noise**2)), np.finfo(float).eps)
        self._squares = noise**2 / self._variance
        self._kurtosis = max(float(np.mean(self._squares**2)), 1.5)

    @cached_property
    def location(self) -> list[Errors]:
        squares = self._squares
        precision = self._spread**-2.0
        if self._family.noise_scores and self._kurtosis - 3 > _HEAVY_TAILS:
            # One reweighting of least squares has the variance of least squares on these residuals.
            weights = 1 / (1 + squares / np.mean(np.sqrt(squares)) ** 2 / _T_FREEDOM)
            slope = np.mean(weights * (2 * weights - 1))  # of the weighted residual
            squares = squares * (1 + (weights - slope) / weights.mean()) ** 2
        squares = squares * self._variance
        return regression_errors(self._family.predictor, self._columns, precision, squares)

    @cached_property
    def spread(self) -> list[Errors]:
        precision = np.full(len(self._squares), 4 / (self._kurtosis - 1))
        predictor = self._family.log_spread or _NO_SPREAD
        return regression_errors(predictor, self._columns, precision, np.ones_like(precision))


class _PredictorUncertainty(Uncertainty):
    """Normal errors in each of a family's predictors. An identity has none."""

    def __init__(self, family: Family, own: np.ndarray, columns: Rows, inflation: float) -> None:
        self._family = family
        self._own = own
        self._columns = columns
        self._inflation = inflation

    @cached_property
    def _residuals(self) -> _Residuals:
        family = self._family
        if isinstance(family, Regression):
            return _Residuals(family, self._own, self._columns)
        assert isinstance(family, TwoPart)
        rest = self._own != family.point_mass
        columns = {parent: column[rest] for parent, column in self._columns.items()}
        return _Residuals(family.rest, self._own[rest], columns)

    @cached_property
    def _errors(self) -> list[tuple[Slot, Errors]]:
        family = self._family
        columns = self._columns
        slots: dict[Slot, list[Errors]] = {}
        if isinstance(family, Logistic):
            probabilities = state_probabilities(family, columns)
            slots["predictor",] = logistic_errors(family.predictor, columns, probabilities)
        elif isinstance(family, Regression | TwoPart):
            within: Slot = ()
            if isinstance(family, TwoPart):
                within = ("rest",)
                mass = np.broadcast_to(np.exp(family.log_shares(columns)[0]), (1, len(self._own)))
                slots["log_odds",] = logistic_errors(family.log_odds, columns, mass)
            slots[*within, "predictor"] = self._residuals.location
            slots[*within, "log_spread"] = self._residuals.spread
        return [(slot, errors) for slot, found in slots.items() for errors in found]

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Family:
        family = self._family
        for slot, errors in self._errors:
            inflated = replace(errors, root=errors.root * self._inflation**0.5)
            family = _with_added(family, slot, inflated.drawn(n_draws, rng))
        slot = ("rest", "predictor") if isinstance(family, TwoPart) else ("predictor",)
        fitted = self._family.rest if isinstance(self._family, TwoPart) else self._family
        if isinstance(fitted, Regression) and fitted.calibration:
            error = _CALIBRATION_ERROR * np.sqrt(self._inflation / len(self._own))
            stretch = drawn_stretch(fitted.predictor, self._columns, error, n_draws, rng)
            family = _with_added(family, slot, stretch)
        return family

    def _derivatives(self, measure: Measure, slot: Slot, n_outputs: int, rows: Rows) -> Floats:
        """Return the measure's derivative in each row, with respect to each output."""
        steps = np.vstack((np.zeros(n_outputs), _STEP * np.eye(n_outputs)))
        moved = (_with_added(self._family, slot, Predictor(step, [], [])) for step in steps)
        values = np.array([measure(family, rows) for family in moved])
        return (values[1:] - values[0]) / _STEP

    def variance(self, measure: Measure, before: Rows, after: Rows) -> float:
        total = 0.0
        ends = (-1, thinned(before)), (1, thinned(after))
        for slot, errors in self._errors:
            gradient = np.zeros((errors.n_outputs, errors.basis.size))
            for sign, rows in ends:
                n_rows = len(next(iter(rows.values())))
                for output, own in enumerate(self._derivatives(measure, slot, len(gradient), rows)):
                    weights = np.broadcast_to(sign * own / n_rows, n_rows)
                    gradient[output] += errors.basis.weighted_sums(rows, weights)
            total += errors.variance(gradient)
        return self._inflation * total

    def slope_variance(self, parent: int) -> float | None:
        family = self._family
        if not (isinstance(family, Regression) and family.predictor.line(parent)):
            return None
        errors = self._residuals.location[0]
        gradient = [0.0]
        for term in errors.basis.terms:
            is_own = isinstance(term, Line) and term.parents == [parent]
            gradient += [family.transform.scale * is_own] * term.n_coefficients
        return self._inflation * errors.variance(np.array(gradient))


def _inflation(fitter: Fitter, observed: DataMatrix, node: int, parents: list[int]) -> float:
    """Return the factor by which dependent rows and imputed cells raise a family's variances.

    Only the rows that have the child and a parent bear on that parent's effect. A single random
    imputation of the others adds a variance of its own.
    """
    is_missing = observed.codes[[node, *parents]] == MISSING
    share = (is_missing | is_missing[0]).mean(axis=1).max()
    share = min(float(share), 1 - 1 / observed.n_rows)
    return fitter.score.penalties.factor * (1 / (1 - share) + share / (1 + share))


def uncertainty_of(fitter: Fitter, observed: DataMatrix, node: int, family: Family) -> Uncertainty:
    """Return the uncertainty of a family that `fitter` fitted, to the completed `observed`."""
    rows = fitter.own_rows(node)
    if not rows.any():  # the variable is set in every row, and its family is a stand-in
        rows = ~rows
    columns = fitter.fitted_columns([node, *family.parents], rows)
    own = columns.pop(node)
    inflation = _inflation(fitter, observed, node, family.parents)
    if isinstance(family, Table):
        return _TableUncertainty(family, columns, len(own), inflation)
    return _PredictorUncertainty(family, own, columns, inflation)

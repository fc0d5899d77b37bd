"""How far a fitted family's parameters may be from the truth, given its parents and its form.

Either the parameters are drawn, and the draws carried through the network, or the variance of one
contrast is found by the delta method.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bncore.arrays import Floats
from islands.model.families.coefficients import Errors
from islands.model.families.terms import ColumnDict, Predictor

# Returns a quantity of a family in each row, such as its mean or the probability of a state.
Measure = Callable[[Any, ColumnDict], Floats]

_ROWS_FOR_A_GRADIENT = 300
_INCREMENT = 0.01  # of a predictor, for a numerical derivative


def thinned(columns: ColumnDict, max_rows: int = _ROWS_FOR_A_GRADIENT) -> ColumnDict:
    """Return the columns, or if they are long, some rows from all over them."""
    n_rows = len(next(iter(columns.values())))
    if n_rows <= max_rows:
        return columns
    # Steps by the golden ratio cannot fall in with a period of the table.
    rows = (np.arange(max_rows) * (np.sqrt(5) - 1) / 2 % 1 * n_rows).astype(np.intp)
    return {node: column[rows] for node, column in columns.items()}


def with_added(family: Any, name: str, extra: Predictor) -> Any:
    """Return a copy of a family in which `extra` is added to one of its predictors."""
    old = family.predictors.get(name)
    return family.with_predictors({name: old + extra if old else extra})


@dataclass
class Uncertainty:
    """The sampling distribution of a family's parameters: normal `errors` in its predictors."""

    family: Any
    own: np.ndarray  # the rows of its fit
    columns: ColumnDict
    inflation: float  # multiplies all variances

    @cached_property
    def errors(self) -> list[tuple[str, Errors]]:
        """Each independent group of errors, with the name of the predictor that it is added to."""
        return []

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Any:
        """Return the family whose parameters depend on the column `DRAW`. Draw 0 is the fit."""
        family = self.family
        for name, errors in self._inflated():
            family = with_added(family, name, errors.drawn(n_draws, rng))
        return family

    def one_draw(self, rng: np.random.Generator) -> Any:
        """Return an ordinary family of the same kind, with one draw of its parameters."""
        family = self.family
        for name, errors in self._inflated():
            family = with_added(family, name, errors.one_draw(rng))
        return family

    def _inflated(self) -> Iterator[tuple[str, Errors]]:
        for name, errors in self.errors:
            yield name, replace(errors, root=errors.root * self.inflation**0.5)

    def _derivatives(self, measure: Measure, name: str, n_outputs: int, rows: ColumnDict) -> Floats:
        """Return the measure's derivative in each row, with respect to each output."""
        shifts = np.vstack((np.zeros(n_outputs), _INCREMENT * np.eye(n_outputs)))
        moved = (with_added(self.family, name, Predictor(shift, [], [])) for shift in shifts)
        values = np.array([measure(family, rows) for family in moved])
        return (values[1:] - values[0]) / _INCREMENT

    def variance(self, measure: Measure, before: ColumnDict, after: ColumnDict) -> float:
        """Return the variance of the change in a measure's mean, between two sets of rows."""
        total = 0.0
        ends = (-1, thinned(before)), (1, thinned(after))
        for name, errors in self.errors:
            gradient = np.zeros((errors.n_outputs, errors.basis.size))
            for sign, rows in ends:
                n_rows = len(next(iter(rows.values())))
                for output, own in enumerate(self._derivatives(measure, name, len(gradient), rows)):
                    weights = np.broadcast_to(sign * own / n_rows, n_rows)
                    gradient[output] += errors.basis.weighted_sums(rows, weights)
            total += errors.variance(gradient)
        return self.inflation * total

    def slope_variance(self, parent: int) -> float | None:
        """Return the variance of the response's slope on a parent's z, if it is one coefficient."""
        return None

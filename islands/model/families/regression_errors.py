"""The sampling errors of a location-scale regression."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.model.families.coefficients import Errors, sandwich_errors
from islands.model.families.terms import ColumnDict, Line, Predictor
from islands.model.families.uncertainty import Uncertainty


class _Residuals(NamedTuple):
    """What the errors need to know of the rows other than a point mass."""

    columns: ColumnDict
    information: Floats  # the precision of each row's residual, up to a common factor
    squares: Floats  # of the residuals, times that
    kurtosis: float


class RegressionUncertainty(Uncertainty):
    """The errors of the location and of the spread, by the sandwich estimate."""

    @property
    def _regression(self) -> Any:
        return self.family.without_point_mass

    @cached_property
    def _residuals(self) -> _Residuals:
        own = self.own
        columns = self.columns
        if self.family.point_mass is not None:
            is_kept = own != self.family.point_mass
            own = own[is_kept]
            columns = {parent: column[is_kept] for parent, column in columns.items()}
        family = self._regression
        locations = np.broadcast_to(family.location(columns), len(own))
        if family.is_fitted_to_means:
            residuals, information = family.mean_table(columns, len(own)).working(own, locations)
        else:
            residuals = family.standardise(own)[0] - locations
            information = np.broadcast_to(family.spread(columns), len(own)) ** -2.0
        squares = residuals**2 * information
        variance = max(float(squares.mean()), np.finfo(float).eps)
        kurtosis = max(float(np.mean((squares / variance) ** 2)), 1.5)
        return _Residuals(columns, information, squares, kurtosis)

    @cached_property
    def _location_errors(self) -> list[Errors]:
        columns, information, squares, _ = self._residuals
        return sandwich_errors(self._regression.predictor, columns, information, squares)

    @cached_property
    def errors(self) -> list[tuple[str, Errors]]:
        residuals = self._residuals
        precision = np.full(len(residuals.squares), 4 / (residuals.kurtosis - 1))
        log_spread = self._regression.log_spread or Predictor(np.zeros(1), [], [])
        of_spread = sandwich_errors(
            log_spread, residuals.columns, precision, np.ones_like(precision)
        )
        return [
            *(("predictor", errors) for errors in self._location_errors),
            *(("log_spread", errors) for errors in of_spread),
        ]

    def slope_variance(self, parent: int) -> float | None:
        if self.family.point_mass is not None or not self.family.predictor.line(parent):
            return None
        errors = self._location_errors[0]
        gradient = [0.0]
        for term in errors.basis.terms:
            is_own = isinstance(term, Line) and term.parents == [parent]
            gradient += [self.family.transform.scale * is_own] * term.n_coefficients
        return self.inflation * errors.variance(np.array(gradient))

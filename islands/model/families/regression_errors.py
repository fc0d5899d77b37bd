"""The sampling errors of a location-scale regression."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.model.families.coefficients import Errors, drawn_stretch, sandwich_errors
from islands.model.families.terms import ColumnDict, Line, Predictor
from islands.model.families.uncertainty import Uncertainty, with_added

# The score's regressions weigh rows as under Student's t, if the noise has this excess kurtosis.
_HEAVY_TAILS = 1.0
_T_FREEDOM = 5.0
# A calibration is fitted to the column's quantiles, whose errors stretch or shrink the effects of
# all parents. This is the relative standard error of that, times √rows, as found by simulation.
_CALIBRATION_ERROR = 0.5


class _Residuals(NamedTuple):
    """What the errors need to know of the rows other than a point mass."""

    columns: ColumnDict
    spread: Floats
    variance: float  # of the residuals over the spread
    squares: Floats  # of those, over that variance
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
        spread = np.broadcast_to(family.spread(columns), len(own))
        noise = (family.transform.standardise(own) - family.location(columns)) / spread
        variance = max(float(np.mean(noise**2)), np.finfo(float).eps)
        squares = noise**2 / variance
        return _Residuals(columns, spread, variance, squares, max(float(np.mean(squares**2)), 1.5))

    @cached_property
    def _location_errors(self) -> list[Errors]:
        columns, spread, variance, squares, kurtosis = self._residuals
        if self._regression.noise_scores and kurtosis - 3 > _HEAVY_TAILS:
            # One reweighting of least squares has the variance of least squares on these residuals.
            weights = 1 / (1 + squares / np.mean(np.sqrt(squares)) ** 2 / _T_FREEDOM)
            slope = np.mean(weights * (2 * weights - 1))  # of the weighted residual
            squares = squares * (1 + (weights - slope) / weights.mean()) ** 2
        return sandwich_errors(self._regression.predictor, columns, spread**-2, squares * variance)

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

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Any:
        family = super().drawn(n_draws, rng)
        if not self._regression.calibration:
            return family
        error = _CALIBRATION_ERROR * np.sqrt(self.inflation / len(self.own))
        stretch = drawn_stretch(self._regression.predictor, self.columns, error, n_draws, rng)
        return with_added(family, "predictor", stretch)

    def slope_variance(self, parent: int) -> float | None:
        if self.family.point_mass is not None or not self.family.predictor.line(parent):
            return None
        errors = self._location_errors[0]
        gradient = [0.0]
        for term in errors.basis.terms:
            is_own = isinstance(term, Line) and term.parents == [parent]
            gradient += [self.family.transform.scale * is_own] * term.n_coefficients
        return self.inflation * errors.variance(np.array(gradient))

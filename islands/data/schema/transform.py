"""How a continuous variable's values become the numbers that are modelled."""

import math
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats


@dataclass(frozen=True)
class Transform:
    """The standardisation z = (f(x) - centre) / scale, with f(x) = x or ln(x + log_shift)."""

    centre: float = 0.0
    scale: float = 1.0
    log_shift: float | None = None

    def quantity(self, name: str) -> str:
        """Return f(x) in words, for a variable of this name."""
        if self.log_shift is None:
            return name
        return f"ln({name} + {self.log_shift:g})" if self.log_shift else f"ln({name})"

    def standardise(self, values: Floats) -> Floats:
        """Return z for each value."""
        if self.log_shift is not None:
            values = np.log(np.maximum(values + self.log_shift, np.finfo(float).tiny))
        return (values - self.centre) / self.scale

    def invert(self, standardised: Floats) -> Floats:
        """Return the value for each z."""
        values = standardised * self.scale + self.centre
        return values if self.log_shift is None else np.exp(values) - self.log_shift

    def log_slope(self, standardised: Floats) -> Floats:
        """Return ln(dz / dx) at each z, which turns a density of z into one of x."""
        is_log = self.log_shift is not None
        return -math.log(self.scale) - is_log * (standardised * self.scale + self.centre)


@dataclass(frozen=True)
class Profile:
    """What the flexible forms of `mdl` need to know of a continuous column, beside its transform.

    The defaults are those of a plain score, which takes a column as it is.
    """

    # A value beyond these bounds is an outlier. Scores and coefficients see a stand-in on its side,
    # which has the leverage of an ordinary row. At the bound, a row that is extreme in two columns
    # would still go far to join them.
    low: float | None = None
    high: float | None = None
    low_stand_in: float = 0.0
    high_stand_in: float = 0.0
    point_mass: float | None = None  # a value that many rows share, such as a cost of zero
    spline_low: float = -1.0  # the ends of a spline of this variable, as values of z
    spline_high: float = 1.0
    rounding: float = 0.0  # the typical step of z between recorded values; 0 if few are tied
    untransformed: Transform | None = None  # the other scale of a column taken as a logarithm
    untransformed_rounding: float = 0.0

    @property
    def has_outliers(self) -> bool:
        return self.low is not None or self.high is not None

    def winsorised(self, values: Floats) -> Floats:
        """Return the values with each outlier moved in."""
        if self.low is not None:
            values = np.where(values < self.low, self.low_stand_in, values)
        if self.high is not None:
            values = np.where(values > self.high, self.high_stand_in, values)
        return values

    def is_outlier(self, values: Floats) -> Bools:
        return np.abs(self.winsorised(values) - values) > 0

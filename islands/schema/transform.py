"""How a measurement's values become the numbers that are modelled."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from bncore.arrays import Bools, Floats

# Normal scores, clipped so that a curve cannot chase a few extreme rows.
KNOT_SCORES = np.linspace(-2.5, 2.5, 41)
KNOT_QUANTILES = np.array([NormalDist().cdf(score) for score in KNOT_SCORES])


@dataclass
class Transform:
    """z = (f(x) - centre) / scale, with f(x) = x or ln(x + log_shift).

    A value outside the bounds is wild, and has z = 0, where it can make no correlation.
    """

    centre: float = 0.0
    scale: float = 1.0
    log_shift: float | None = None
    low: float | None = None
    high: float | None = None
    knots: list[float] = field(default_factory=list)  # z at KNOT_QUANTILES, if it has curve terms

    @property
    def is_reshaping(self) -> bool:
        return (self.log_shift, self.low, self.high) != (None, None, None)

    def quantity(self, name: str) -> str:
        """Return f(x) in words, for a variable of this name."""
        if self.log_shift is None:
            return name
        return f"ln({name} + {self.log_shift:g})" if self.log_shift else f"ln({name})"

    def is_wild(self, values: Floats) -> Bools:
        low, high = (
            (-np.inf if self.low is None else self.low),
            (np.inf if self.high is None else self.high),
        )
        return (values < low) | (values > high)

    def standardise(self, values: Floats) -> Floats:
        """Return z for any value, without regard to the bounds."""
        if self.log_shift is not None:
            values = np.log(np.maximum(values + self.log_shift, np.finfo(float).tiny))
        return (values - self.centre) / self.scale

    def apply(self, values: Floats) -> Floats:
        """Return z as the scores see it, which is 0 for an outlier."""
        if (self.low, self.high) == (None, None):
            return self.standardise(values)
        return np.where(self.is_wild(values), 0.0, self.standardise(values))

    def without_outliers(self, values: Floats) -> Floats:
        """Return a copy of a column in its own units, with its centre in place of each outlier."""
        return np.where(self.is_wild(values), self.invert(np.zeros(1)), values)

    def invert(self, modelled: Floats) -> Floats:
        values = modelled * self.scale + self.centre
        return values if self.log_shift is None else np.exp(values) - self.log_shift

    def log_slope(self, modelled: Floats) -> Floats:
        """ln(dz / dx), which turns a density of z into one of x."""
        is_log = self.log_shift is not None
        return -math.log(self.scale) - is_log * (modelled * self.scale + self.centre)

    def curve_terms(self, modelled: Floats) -> Floats:
        """The square and the cube of the normal score. Tied knots share their mean score."""
        knots, tie = np.unique(self.knots, return_inverse=True)
        scores = np.interp(modelled, knots, np.bincount(tie, KNOT_SCORES) / np.bincount(tie))
        return np.array([scores * scores, scores * scores * scores])

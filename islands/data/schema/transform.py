"""How a continuous variable's values become the numbers that are modelled."""

import math
from dataclasses import dataclass, field

import numpy as np

from bncore.arrays import Bools, Floats
from islands.data.schema.monotone import MonotoneMap


@dataclass(frozen=True)
class Transform:
    """The standardisation z = (f(x) - centre) / scale.

    f(x) is x, or ln(x + log_shift), or Johnson's (1949) curve asinh((x - origin) / width), which is
    straight within about `width` of its origin and logarithmic further out.
    """

    centre: float = 0.0
    scale: float = 1.0
    log_shift: float | None = None
    origin: float = 0.0
    width: float | None = None

    @property
    def is_linear(self) -> bool:
        """Whether f(x) is x."""
        return self.log_shift is None and self.width is None

    def quantity(self, name: str) -> str:
        """Return f(x) in words, for a variable of this name."""
        if self.width is not None:
            sign = "-" if self.origin > 0 else "+"
            moved = f"({name} {sign} {abs(self.origin):.4g})" if self.origin else name
            return f"asinh({moved} / {self.width:.4g})"
        if self.log_shift is None:
            return name
        return f"ln({name} + {self.log_shift:g})" if self.log_shift else f"ln({name})"

    def standardise(self, values: Floats) -> Floats:
        """Return z for each value."""
        if self.width is not None:
            values = np.arcsinh((values - self.origin) / self.width)
        elif self.log_shift is not None:
            values = np.log(np.maximum(values + self.log_shift, np.finfo(float).tiny))
        return (values - self.centre) / self.scale

    def invert(self, standardised: Floats) -> Floats:
        """Return the value for each z."""
        values = standardised * self.scale + self.centre
        if self.width is not None:
            return self.origin + self.width * np.sinh(values)
        return values if self.log_shift is None else np.exp(values) - self.log_shift

    def log_slope(self, standardised: Floats) -> Floats:
        """Return ln(dz / dx) at each z, which turns a density of z into one of x."""
        shaped = standardised * self.scale + self.centre
        if self.width is not None:
            return -math.log(self.scale * self.width / 2) - np.logaddexp(shaped, -shaped)
        return -math.log(self.scale) - (self.log_shift is not None) * shaped


@dataclass(frozen=True)
class Profile:
    """What the flexible forms of `mdl` need to know of a continuous column, beside its transform.

    The defaults are those of a plain score, which takes a column as it is.
    """

    # The fences, on each side where some value is far out. Such a value is an outlier unless the
    # variable's parents explain it.
    low: float | None = None
    high: float | None = None
    point_mass: float | None = None  # a value that many rows share, such as a cost of zero
    spline_low: float = -1.0  # the ends of a spline of this variable, as values of z
    spline_high: float = 1.0
    resolution: float = 0.0  # the width of the interval that a value stands for; 0 if few are tied
    untransformed: Transform | None = None  # the column's own scale, if its transform is curved
    # The map from z to normal scores, if z is far from normal.
    normal_scores: MonotoneMap | None = field(default=None, compare=False)
    is_ordinal: bool = False  # whether the values are the codes of an ordered category

    @property
    def has_fences(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def fences(self) -> tuple[float, float]:
        """The two fences, of which an absent one is infinitely far."""
        return (
            -math.inf if self.low is None else self.low,
            math.inf if self.high is None else self.high,
        )

    def held(self, values: Floats) -> Floats:
        """Return the values, with each that is far out at its fence."""
        return values.clip(*self.fences) if self.has_fences else values

    def is_far(self, values: Floats) -> Bools:
        low, high = self.fences
        return (values < low) | (values > high)

"""The values that a continuous column takes: its range, and how it was rounded."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bncore.arrays import Floats
from islands.data.schema.transform import Transform
from islands.model.families.terms import Fields, read_numbers

_FREQUENT_SHARE = 0.01  # of the rows, for a value to be drawn exactly
_MIN_FREQUENT_ROWS = 3
_NEAR_AN_END = 2.5  # times the resolution
_WIDENING = 1000.0  # times the range so far, for a series that may wander


def interval(values: Floats, resolution: float, transform: Transform) -> tuple[Floats, Floats]:
    """Return the ends of the interval that each recorded value stands for."""
    half = resolution / 2
    if transform.log_shift is None:
        return values - half, values + half
    return np.maximum(values - half, (values - transform.log_shift) / 2), values + half


@dataclass
class Support:
    """The range of a column in the training rows, and the values to which it is rounded."""

    low: float
    high: float
    is_whole: bool
    # If many rows are tied, a value stands for an interval of this width around it. Otherwise 0.
    resolution: float
    frequent: Floats  # ascending values that are not whole, to which draws within half of it go

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Describe a column that has at least one value."""
        distinct, counts = np.unique(values, return_counts=True)
        is_whole = bool((distinct == distinct.round()).all() and np.abs(distinct).max() < 2**53)
        frequent = distinct[counts >= max(_FREQUENT_SHARE * len(values), _MIN_FREQUENT_ROWS)]
        resolution = 0.0
        if len(frequent) and len(distinct) > 1:
            resolution = float(np.quantile(np.diff(distinct), 0.5, method="lower"))
        if not resolution or (is_whole and resolution == 1):
            frequent = frequent[:0]
        return cls(float(distinct[0]), float(distinct[-1]), is_whole, resolution, frequent)

    @classmethod
    def widened(cls, values: Floats) -> Self:
        """Describe a series that may leave its range, but for an end at which many values stop.

        A column of one sign keeps that sign.
        """
        support = cls.of(values)
        reach = _WIDENING * (support.high - support.low)
        max_at_open_end = max(_FREQUENT_SHARE * len(values), _MIN_FREQUENT_ROWS)
        if np.count_nonzero(values == support.low) <= max_at_open_end:
            support.low = 0.0 if support.low >= 0 else support.low - reach
        if np.count_nonzero(values == support.high) <= max_at_open_end:
            support.high = 0.0 if support.high <= 0 else support.high + reach
        return support

    def _bounds(self, medians: Floats) -> tuple[Floats, Floats]:
        """Return the range for predictions, which is open on a side where the median is beyond it.

        Such a prediction is an extrapolation. Even so, a column of one sign keeps that sign.
        """
        floor = 0.0 if self.low >= 0 else -np.inf
        ceiling = 0.0 if self.high <= 0 else np.inf
        low = np.where(medians < self.low - self.resolution / 2, floor, self.low)
        high = np.where(medians > self.high + self.resolution / 2, ceiling, self.high)
        return low, high

    def recorded(self, values: Floats, medians: Floats | None = None) -> Floats:
        """Return the values in the column's range, and rounded. See `Continuous.recorded`."""
        bounds = (self.low, self.high) if medians is None else self._bounds(medians)
        values = values.clip(*bounds)
        if len(self.frequent):
            midpoints = (self.frequent[1:] + self.frequent[:-1]) / 2
            nearest = self.frequent[np.searchsorted(midpoints, values)]
            values = np.where(np.abs(values - nearest) <= self.resolution / 2, nearest, values)
        return values.round() + 0.0 if self.is_whole else values  # the sum turns -0 into 0

    def rounded_near_ends(self, values: Floats) -> Floats:
        """Return values with about the mean of the recorded ones. See `Continuous.for_moments`."""
        to_an_end = np.minimum(values - self.low, self.high - values)
        is_near = to_an_end < _NEAR_AN_END * self.resolution
        return np.where(is_near, self.recorded(values, values), values)

    def to_json(self) -> Fields:
        fields = {"low": self.low, "high": self.high, "is_whole": self.is_whole}
        return fields | {"step": self.resolution, "frequent": self.frequent.tolist()}

    @classmethod
    def from_json(cls, fields: Fields) -> Self:
        low, high, resolution = read_numbers(
            [fields["low"], fields["high"], fields["step"]], 3
        ).tolist()
        frequent = read_numbers(fields["frequent"], len(fields["frequent"]))
        if low > high or resolution < 0:
            raise ValueError("its support needs a range, and a step that is not negative")
        if not isinstance(fields["is_whole"], bool):
            raise ValueError("its support needs true or false for is_whole")
        return cls(low, high, fields["is_whole"], resolution, np.sort(frequent))

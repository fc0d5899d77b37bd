"""Increasing piecewise-linear functions, which carry one distribution over into another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bncore.arrays import Floats
from islands.model.families.terms import Fields, read_numbers

_MAX_KNOTS = 64


@dataclass
class MonotoneMap:
    """Straight lines between knots (x, y), which go on beyond the ends with slopes of their own."""

    x: Floats
    y: Floats
    end_slopes: Floats  # below the first knot, and above the last

    def __call__(self, values: Floats) -> Floats:
        below = np.minimum(values - self.x[0], 0.0) * self.end_slopes[0]
        above = np.maximum(values - self.x[-1], 0.0) * self.end_slopes[1]
        return np.interp(values, self.x, self.y) + below + above

    @property
    def inverse(self) -> "MonotoneMap":
        return MonotoneMap(self.y, self.x, 1 / self.end_slopes)

    @cached_property
    def _log_slopes(self) -> Floats:
        return np.log(np.insert(self.end_slopes, 1, np.diff(self.y) / np.diff(self.x)))

    def log_slope(self, values: Floats) -> Floats:
        return self._log_slopes[np.searchsorted(self.x, values)]

    def to_json(self) -> Fields:
        return {"x": self.x.tolist(), "y": self.y.tolist(), "end_slopes": self.end_slopes.tolist()}

    @classmethod
    def from_json(cls, fields: Fields) -> Self:
        x = read_numbers(fields["x"], len(fields["x"]))
        y = read_numbers(fields["y"], len(x))
        end_slopes = read_numbers(fields["end_slopes"], 2)
        if not len(x) or (np.concatenate((np.diff(x), np.diff(y), end_slopes)) <= 0).any():
            raise ValueError("a map needs knots that increase, and slopes above zero")
        return cls(x, y, end_slopes)


def simplest_map(
    through: MonotoneMap, misfit: Callable[[Floats], Floats], required: Iterable[int] = ()
) -> MonotoneMap | None:
    """Keep as few of a map's knots as fit, adding the worst each time (Douglas and Peucker 1973).

    `misfit` is given a map's values at all the knots, and is at most 1 where they are close enough.
    Returns None if the identity will do.
    """
    kept = sorted(set(required))
    while True:
        simple = MonotoneMap(through.x[kept], through.y[kept], through.end_slopes) if kept else None
        errors = misfit(simple(through.x) if simple else through.x)
        errors[kept] = 0.0
        if errors.max() <= 1 or len(kept) >= _MAX_KNOTS:
            return simple
        kept = sorted([*kept, int(errors.argmax())])

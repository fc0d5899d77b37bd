"""Increasing piecewise-linear functions, which carry one distribution over into another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bncore.arrays import Floats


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

    def to_json(self) -> dict[str, Any]:
        return {"x": self.x.tolist(), "y": self.y.tolist(), "end_slopes": self.end_slopes.tolist()}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Read a map, or raise ValueError or KeyError."""
        x, y, end_slopes = (np.array(fields[key], np.float64) for key in ("x", "y", "end_slopes"))
        is_shaped = x.ndim == 1 and len(x) and y.shape == x.shape and end_slopes.shape == (2,)
        if not (is_shaped and np.isfinite([*x, *y, *end_slopes]).all()):
            raise ValueError(
                "a map needs finite numbers: an x and a y for each knot, and two slopes"
            )
        if (np.concatenate((np.diff(x), np.diff(y), end_slopes)) <= 0).any():
            raise ValueError("a map needs knots that increase, and slopes above zero")
        return cls(x, y, end_slopes)

"""A variable's distribution in each of some rows, as weighted values."""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.transform import Transform


class Particles(NamedTuple):
    rows: Ints
    values: np.ndarray  # (rows, particles), or (particles,) for all rows: codes or modelled values
    log_weights: Floats  # (rows, particles), less any constant for each row
    variance: float = 0.0  # of a normal about each value

    def _weights(self) -> Floats:
        weights = np.exp(self.log_weights - self.log_weights.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def chances(self, n_states: int) -> Floats:
        """Of shape (rows, states)."""
        places = n_states * np.arange(len(self.rows))[:, np.newaxis] + self.values
        totals = np.bincount(places.ravel(), self._weights().ravel(), n_states * len(self.rows))
        return totals.reshape(-1, n_states).astype(np.float64, copy=False)

    def moments(self, transform: Transform) -> Floats:
        """Of shape (rows, 2): the mean and the standard deviation, in the column's own units."""
        # Those units come last, since the square of 1e-200 is zero.
        means, variances = self.values, np.array(self.variance)
        unit, origin = transform.scale, transform.centre
        if transform.log_shift is not None:  # each is log-normal
            spread = self.variance * transform.scale**2
            means = np.exp(self.values * transform.scale + spread / 2)
            variances = means**2 * np.expm1(spread)
            unit, origin = math.exp(transform.centre), -transform.log_shift
        weights = self._weights()
        mean = (weights * means).sum(axis=1, keepdims=True)
        variance = (weights * (variances + (means - mean) ** 2)).sum(axis=1)
        return np.column_stack((origin + unit * mean, unit * np.sqrt(variance)))

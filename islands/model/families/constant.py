"""The family of a continuous variable that an intervention holds at one value."""

from dataclasses import dataclass

import numpy as np

from bncore.arrays import Floats
from islands.model.families.family import Continuous, Transient
from islands.model.families.terms import Columns


@dataclass
class Constant(Transient, Continuous):
    """A continuous variable that is held at one value."""

    value: float

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        return np.where(own == self.value, 0.0, -np.inf)

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        return np.full(np.shape(normal_scores), self.value)

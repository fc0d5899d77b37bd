"""One variable's distribution given its parents."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Floats, Unsigned
from islands.models.terms import Columns, Predictor


@dataclass
class Family(ABC):
    parents: list[int]

    @abstractmethod
    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        """For each row, of the variable's `own` column."""

    @abstractmethod
    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> np.ndarray: ...


def draw_states(chances: Floats, n_rows: int, rng: np.random.Generator) -> Unsigned:
    """`chances` has shape (rows or 1, states), and need not sum to one."""
    thresholds = chances.cumsum(axis=1)
    is_past = rng.random((n_rows, 1)) >= thresholds[:, :-1] / thresholds[:, -1:]
    return is_past.sum(axis=1, dtype=np.uint16)


@dataclass
class Table(Family):
    probabilities: Floats  # one axis for each parent, and the variable's own last

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities[(*(columns[p] for p in self.parents), own)])

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Unsigned:
        thresholds = self.probabilities.cumsum(axis=-1)
        thresholds /= thresholds[..., -1:]
        configuration, draws = tuple(columns[p] for p in self.parents), rng.random(n_rows)
        codes = np.zeros(n_rows, np.uint16)
        for state in range(thresholds.shape[-1] - 1):
            codes += draws >= thresholds[(*configuration, state)]
        return codes


@dataclass
class Additive(Family):
    """A distribution whose parameters are sums of terms."""

    predictor: Predictor

    @abstractmethod
    def log_density_at(self, own: np.ndarray, outputs: Floats) -> Floats:
        """The predictor's `outputs` lie along the first axis, and the rest is broadcast."""

    @abstractmethod
    def sharpness(self, slopes: Floats) -> float:
        """A bound on the log density's curvature, where the outputs move with these slopes."""

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        return self.log_density_at(own, self.predictor(columns).T)


@dataclass
class Regression(Additive):
    """A normal distribution, in the measurement's modelled units."""

    deviation: float

    def mean(self, columns: Columns) -> Floats:
        return self.predictor(columns)[:, 0]

    def log_density_at(self, own: np.ndarray, outputs: Floats) -> Floats:
        errors = (own - outputs[0]) / self.deviation
        return -errors * errors / 2 - math.log(self.deviation * math.sqrt(2 * math.pi))

    def sharpness(self, slopes: Floats) -> float:
        return float(np.abs(slopes).max() / self.deviation) ** 2

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Floats:
        return self.mean(columns) + self.deviation * rng.normal(size=n_rows)


class Logistic(Additive):
    """Its predictor has each state's log odds."""

    def log_density_at(self, own: np.ndarray, outputs: Floats) -> Floats:
        log_odds = np.ascontiguousarray(outputs)  # numpy is slow to reduce a short last axis
        log_odds = log_odds - log_odds.max(axis=0)
        chosen = np.take_along_axis(log_odds, own[np.newaxis], axis=0)[0]
        return chosen - np.log(np.exp(log_odds).sum(axis=0))

    def sharpness(self, slopes: Floats) -> float:
        return float(np.ptp(slopes)) ** 2 / 4

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Unsigned:
        log_odds = self.predictor(columns)
        return draw_states(np.exp(log_odds - log_odds.max(axis=1, keepdims=True)), n_rows, rng)

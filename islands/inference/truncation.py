"""Evidence that a continuous variable lies in a range, as two families.

p(x, x in the range | parents) is P(the range | parents) times the density of x truncated to it. The
first factor becomes an observed variable, and the second replaces x's family. No draw of x then
misses the range, however narrow or far out that is.
"""

import math
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Bools, Floats
from islands.model.families.family import Continuous, Transient
from islands.model.families.terms import Columns
from islands.model.normal import log_normal_between, scores_between

_INFINITY = 0x7FF << 52  # its bits, which are above those of every finite float


class Range(NamedTuple):
    """The values from `low` to `high`, both included. Either may be infinite."""

    low: float
    high: float

    def holds(self, values: Floats) -> Bools:
        return (self.low <= values) & (values <= self.high)


def _first_float(is_reached: Callable[[float], bool]) -> float:
    """Return the lowest float that passes a test which all higher ones pass too.

    Floats are in the order of their bits, so bisecting those needs no scale. The answer is infinite
    if every finite float passes, or none does.
    """

    def value(bits: int) -> float:
        return math.copysign(struct.unpack("d", struct.pack("q", abs(bits)))[0], bits)

    low = -_INFINITY
    high = _INFINITY
    while high - low > 1:
        middle = (low + high) // 2
        if is_reached(value(middle)):
            high = middle
        else:
            low = middle
    return -math.inf if low == -_INFINITY else value(high)


@dataclass
class Truncated(Transient, Continuous):
    """A continuous family, given that its value is at least `start` and less than `stop`."""

    whole: Continuous
    start: float
    stop: float

    @classmethod
    def to(cls, family: Continuous, recorded: Range) -> Self:
        """Truncate a family to the values that, once rounded as its column is, lie in a range."""

        def rounded(value: float) -> float:
            return float(family.recorded(np.array([value]), np.array([value]))[0])

        start = _first_float(lambda value: rounded(value) >= recorded.low)
        stop = _first_float(lambda value: rounded(value) > recorded.high)
        return cls(family.parents, family, start, stop)

    def given(self, known: Mapping[int, np.ndarray]) -> Self:
        return replace(self, whole=self.whole.given(known))

    def _end_scores(self, columns: Columns) -> list[Floats]:
        ends = np.array([[self.start], [self.stop]])
        return [self.whole.score_below(end, columns) if np.isfinite(end) else end for end in ends]

    def log_mass(self, columns: Columns) -> Floats:
        """Return the log probability of the range under the whole family."""
        low, high = self._end_scores(columns)
        with np.errstate(invalid="ignore"):
            return np.where(low < high, log_normal_between(low, high), -np.inf)

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        log_mass = self.log_mass(columns)
        is_inside = (self.start <= own) & (own < self.stop) & np.isfinite(log_mass)
        logs = self.whole.log_density(own, columns) - np.nan_to_num(log_mass)
        return np.where(is_inside, logs, -np.inf)

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        with np.errstate(invalid="ignore"):
            scores = scores_between(normal_scores, *self._end_scores(columns))
        return self.whole.quantile(scores, columns).clip(
            self.start, np.nextafter(self.stop, -np.inf)
        )

    def recorded(self, values: Floats, medians: Floats | None = None) -> Floats:
        return self.whole.recorded(values, medians)

    def for_moments(self, values: Floats) -> Floats:
        return self.whole.recorded(values, values)  # in a short range, rounding does not cancel


@dataclass
class Event(Transient):
    """A variable that is known to have happened, with a probability that its parents determine."""

    log_probability: Callable[[Columns], Floats]

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        return self.log_probability(columns) + np.zeros(len(own))

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        return np.zeros(n_rows, np.uint16)

"""The distribution of one variable given its parents.

Continuous values are always in their columns' own units. A family keeps whatever transforms it
needs, and its log density is in those own units too. A transform turns a value x into f(x), which
is x, a logarithm or a curve between the two, and then standardises that to z.

A family is known only by what it offers. Every one has a density, draws and JSON. Some also offer
parts that make inference exact or a description fuller, such as a `table` or an `equation`, and
the others return None for those. `kinds.py` lists the families that can be fitted and stored.

In the methods here, `own` is the variable's own column, and `columns` has those of its parents.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from bncore.arrays import Floats, Unsigned
from islands.data.schema.transform import Transform
from islands.model.bisection import bisect
from islands.model.families.family_data import FamilyData
from islands.model.families.support import Support, interval
from islands.model.families.terms import (
    ColumnDict,
    Columns,
    Fields,
    JsonVariables,
    Predictor,
    Renumbering,
    Slope,
)
from islands.model.families.uncertainty import Uncertainty
from islands.model.normal import even_scores, log_normal_density, normal_cdf, normal_quantile

_MAX_NORMAL_SCORE = 8.0  # beyond this, the normal distribution function is 1 to machine precision
_POINTS_FOR_A_RESPONSE = 16
_DRAWS_FOR_A_MEDIAN = 255  # which only tells whether it lies beyond the training range
_SCORES_FOR_A_MEAN = np.linspace(-6, 6, 601)

# The scale on which a family's `response` is: that of the variable, its logarithm, or log odds.
ResponseScale = Literal["identity", "log", "logit"]


class WeightedPredictor(NamedTuple):
    """A sum of terms, with the Fisher information that each row holds about its value."""

    predictor: Predictor
    weights: Floats | float


class Equation(NamedTuple):
    """A regression on the scale of a family's `transform`: a location plus a spread of noise."""

    location: Predictor
    spread: Callable[[Columns], Floats | float]
    noise: Callable[[Floats], Floats]  # its quantiles, at some normal scores
    has_normal_noise: bool
    is_approximate: bool  # whether a monotone map follows, so that it is not quite on that scale


class LinearGaussian(NamedTuple):
    """A family under which z is normal, with a mean that is linear in the z of some parents.

    Each z is a variable after `Transform.standardise`.
    """

    transform: Transform
    mean: Callable[[Columns], Floats]
    slopes: dict[int, Slope]  # of the mean on each of those parents' z; one number for all rows
    deviation: float


@dataclass
class Family(ABC):
    """The conditional distribution of a variable, which can be evaluated, sampled and stored."""

    kind: ClassVar[str]  # its name in JSON
    is_categorical: ClassVar[bool] = True
    parents: list[int]

    @abstractmethod
    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        """Return the log density, or log probability, of each row of the `own` column."""

    @abstractmethod
    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the variable in each row."""

    @abstractmethod
    def response(self, columns: Columns) -> Floats:
        """Return the mean, probability or log odds in which a parent's effect is measured."""

    @abstractmethod
    def response_name(self, name: str, states: list[str]) -> str:
        """Return the `response` in words, for a variable with this name and these states."""

    @abstractmethod
    def to_json(self, names: list[str]) -> Fields:
        """Return the JSON fields that this kind of family adds to those of any variable."""

    @classmethod
    @abstractmethod
    def from_json(cls, fields: Fields, node: int, variables: JsonVariables) -> Self:
        """Read a family from JSON, or raise ValueError or KeyError.

        `variables.number_of` holds only the family's parents, in their order.
        """

    @classmethod
    @abstractmethod
    def fit(cls, data: FamilyData) -> Self | None:
        """Fit the family to a variable's rows, or return None if it is not the kind for them."""

    @abstractmethod
    def uncertainty(self, own: np.ndarray, columns: ColumnDict, inflation: float) -> Uncertainty:
        """Return the sampling distribution of the parameters, given the rows of their fit.

        `inflation` multiplies all variances.
        """

    @property
    def predictors(self) -> dict[str, Predictor]:
        """The sums of terms through which the parents act, by the names of their fields."""
        return {}

    def with_predictors(self, changed: Mapping[str, Any]) -> Self:
        """Return a copy in which some of the `predictors` are replaced."""
        return replace(self, **changed) if changed else self

    def renumbered(self, number_of: Renumbering) -> Self:
        """Return the same distribution, in a network whose columns have other numbers.

        A family that has columns' numbers outside its `parents` and `predictors` must extend this.
        """
        moved = {name: own.renumbered(number_of) for name, own in self.predictors.items()}
        return replace(self.with_predictors(moved), parents=list(map(number_of, self.parents)))

    def given(self, known: Mapping[int, np.ndarray]) -> Self:
        """Return the same distribution, made quick to evaluate many times in each of some rows.

        Its columns must then include `ROW`. See `Predictor.given`.
        """
        return self.with_predictors({name: p.given(known) for name, p in self.predictors.items()})

    def probabilities(self, columns: Columns) -> Floats:
        """Return the probability of each state, with shape (states, rows or 1).

        A continuous variable with a point mass has two: that of its other values, and the mass.
        """
        raise NotImplementedError

    def probability(self, state: int, columns: Columns) -> Floats:
        """Return the probability of one state in each row."""
        return self.probabilities(columns)[state]

    def sample_cases(
        self, columns: Columns, shape: tuple[int, int], rng: np.random.Generator
    ) -> np.ndarray:
        """Make several draws for each of some cases. `columns` has all of a case's in turn."""
        return self.sample(columns, math.prod(shape), rng).reshape(shape)

    @property
    def response_scale(self) -> ResponseScale | None:
        """The scale of the `response`, if it is one on which a reader can judge an effect."""
        return None

    def slope(self, parent: int, columns: Columns) -> Slope | None:
        """Return the `response`'s slope for a unit of a parent's f(x), or None if nonlinear."""
        return None

    def changes_spread(self, parent: int) -> bool:
        """Return whether a parent has an effect on the variable's spread."""
        return self.spread_predictor is not None and parent in self.spread_predictor.parents

    def location_predictors(self, columns: Columns) -> list[WeightedPredictor]:
        """Return the sums of terms behind the `response`, if the family can also have a spread."""
        return []

    @property
    def log_odds(self) -> Predictor | None:
        """The sum of terms behind the `probabilities`, if there is one."""
        return None

    @property
    def continuous(self) -> "Continuous | None":
        """The family itself, if its variable is continuous."""
        return None

    @property
    def identity(self) -> "Identity | None":
        """The family itself, if its variable is an exact function of its parents."""
        return None

    @property
    def table(self) -> Floats | None:
        """The family's table of probabilities, if it has one."""
        return None

    def relative_log_spread(self, columns: Columns) -> Floats | float:
        """Return the log of the factor by which each row's parents widen the noise."""
        return 0.0

    @property
    def spread_predictor(self) -> Predictor | None:
        """The sum of terms that is added to the log standard deviation, if that varies."""
        return None


class Transient(Family):
    """A family that serves one question. It was not fitted, so it has no effects and no JSON."""

    def response(self, columns: Columns) -> Floats:
        raise NotImplementedError

    def response_name(self, name: str, states: list[str]) -> str:
        raise NotImplementedError

    def to_json(self, names: list[str]) -> Fields:
        raise NotImplementedError

    @classmethod
    def from_json(cls, fields: Fields, node: int, variables: JsonVariables) -> Self:
        raise NotImplementedError

    @classmethod
    def fit(cls, data: FamilyData) -> None:
        return None

    def uncertainty(self, own: np.ndarray, columns: ColumnDict, inflation: float) -> Uncertainty:
        raise NotImplementedError


def draw_states(weights: Floats, n_rows: int, rng: np.random.Generator) -> Unsigned:
    """Draw each row's state, from weights of shape (rows or 1, states) that need not sum to one."""
    thresholds = weights.cumsum(axis=1)
    is_past = rng.random((n_rows, 1)) >= thresholds[:, :-1] / thresholds[:, -1:]
    return is_past.sum(axis=1, dtype=np.uint16)


class Continuous(Family):
    """A continuous variable's family.

    Inference and imputation need only `log_density` and `quantile`. All else that they use has a
    default that is built on those two.
    """

    is_categorical = False
    transform = Transform()  # the scale on which the variable is modelled
    point_mass: float | None = None  # a value that has a probability of its own
    support: Support | None = None  # the range of the other values in the training rows

    @property
    def continuous(self) -> Self:
        return self

    @abstractmethod
    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        """Return each row's conditional quantile at the probability Φ(normal score).

        A score may lie far in a tail, where a probability would round to 0 or 1. The quantile never
        falls as the score rises, but may have flat stretches and jumps.
        """

    def mean(self, columns: Columns, normal_scores: Floats | None = None) -> Floats:
        """Return each row's mean.

        Where a rough one will do, it is the mean of the quantiles at a few `normal_scores`, whose
        shape is (scores, rows or 1).
        """
        if normal_scores is None:
            return self.moments(columns)[0]
        return self.quantile(normal_scores, columns).mean(axis=0)

    def moments(self, columns: Columns) -> tuple[Floats, Floats]:
        """Return each row's mean and standard deviation, by the trapezoid rule."""
        weights = np.exp(log_normal_density(_SCORES_FOR_A_MEAN))
        weights /= weights.sum()
        values = self.for_moments(self.quantile(_SCORES_FOR_A_MEAN[:, np.newaxis], columns))
        means = weights @ values
        # hypot does not overflow in extreme units, as a sum of squares would.
        return means, np.hypot.reduce(np.sqrt(weights)[:, np.newaxis] * (values - means))

    def response(self, columns: Columns) -> Floats:
        return self.mean(columns, even_scores(_POINTS_FOR_A_RESPONSE)[:, np.newaxis])

    def response_name(self, name: str, states: list[str]) -> str:
        return f"the mean of {name}"

    @property
    def without_point_mass(self) -> "Continuous":
        """The family of the values other than any `point_mass`."""
        return self

    @property
    def equation(self) -> Equation | None:
        """The regression equation that a table of coefficients can show, if there is one."""
        return None

    @property
    def resolution(self) -> float:
        """The width of the interval that a recorded value stands for, or 0 if it is exact."""
        return self.support.resolution if self.support else 0.0

    def interval(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the ends of the interval that each recorded value stands for."""
        return interval(values, self.resolution, self.transform)

    def is_extrapolation(self, value: float) -> bool:
        """Return whether a value is known to lie outside the range of the training rows."""
        if not (support := self.without_point_mass.support):
            return False
        ends = [support.low, support.high, *([] if self.point_mass is None else [self.point_mass])]
        return not min(ends) <= value <= max(ends)

    def linear_gaussian(self, unknown: Collection[int]) -> LinearGaussian | None:
        """Return the family as linear Gaussian in its `unknown` parents, or None if it is not."""
        return None

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Floats:
        return self.recorded(self.quantile(rng.normal(size=n_rows), columns))

    def sample_cases(
        self, columns: Columns, shape: tuple[int, int], rng: np.random.Generator
    ) -> Floats:
        draws = self.quantile(rng.normal(size=math.prod(shape)), columns)
        return self.recorded_cases(draws.reshape(shape))

    def recorded_cases(self, draws: Floats) -> Floats:
        """Return draws of shape (cases, draws) as `recorded`, each with its case's median."""
        return self.recorded(
            draws, np.median(draws[:, :_DRAWS_FOR_A_MEDIAN], axis=1, keepdims=True)
        )

    def recorded(self, values: Floats, medians: Floats | None = None) -> Floats:
        """Return values of `quantile` as the column would hold them: in its range, and rounded.

        A prediction gives the `medians` of the distributions that the values come from, so that
        evidence far outside the training rows can carry it beyond the range.
        """
        return values

    def for_moments(self, values: Floats) -> Floats:
        """Return values of `quantile` as they count towards a mean and a standard deviation.

        They keep the column's sign, and are rounded near the ends of its range. Elsewhere rounding
        errors cancel, and each jump would only slow the integration down.
        """
        return values

    def score_below(self, own: Floats, columns: Columns) -> Floats:
        """Return the normal score of the probability that `quantile` gives less than `own`."""
        ends = np.full(len(own), _MAX_NORMAL_SCORE)
        return bisect(lambda scores: self.quantile(scores, columns) < own, -ends, ends)

    def draw_normal_scores(self, own: Floats, columns: Columns, rng: np.random.Generator) -> Floats:
        """Return the normal scores at which the family's quantiles equal the values `own`.

        If a value has positive probability, as a point mass does, a whole interval of scores gives
        it, and a score is drawn from within that.
        """
        ends = np.array(
            [self.score_below(end, columns) for end in (own, np.nextafter(own, np.inf))]
        )
        below, up_to = normal_cdf(ends.clip(-_MAX_NORMAL_SCORE, _MAX_NORMAL_SCORE))
        return normal_quantile(below + rng.random(len(own)) * (up_to - below))


@dataclass
class Identity(Continuous):
    """A derived variable, which is an exact function of its continuous parents."""

    @property
    def identity(self) -> Self:
        return self

    def uncertainty(self, own: np.ndarray, columns: ColumnDict, inflation: float) -> Uncertainty:
        return Uncertainty(self, own, columns, inflation)  # a definition has no errors

    @abstractmethod
    def solve(self, parent: int, own: Floats, columns: Columns) -> Floats:
        """Return the value of one parent that gives `own`. It is not finite if none does."""

    @abstractmethod
    def derivative(self, parent: int, columns: Columns) -> Floats:
        """Return the variable's derivative with respect to one parent, in each row."""

    @abstractmethod
    def formula(self, names: list[str]) -> str:
        """Return the function as text."""

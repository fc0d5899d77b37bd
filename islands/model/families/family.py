"""The distribution of one variable given its parents.

Continuous values are always in their columns' own units. A family keeps whatever transforms it
needs, and its log density is in those own units too. A transform turns a value x into f(x), which
is x or a logarithm, and then standardises that to z.

In the methods here, `own` is the variable's own column, and `columns` has those of its parents.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from bncore.arrays import Floats, Unsigned
from islands.data.schema.transform import Transform
from islands.model.families.terms import (
    Columns,
    Fields,
    Line,
    Predictor,
    Schema,
    read_numbers,
    read_transform,
)
from islands.model.normal import normal_cdf, normal_quantile

_NEARLY_LINEAR = 0.95  # the share of an effect's variance that a line must explain
_IDENTITY_TOLERANCE = 1e-3  # in standard deviations of the derived column
_MAX_NORMAL_SCORE = 8.0  # beyond this, the normal distribution function is 1 to machine precision
_BISECTIONS = 30


class Slope(NamedTuple):
    """A rate of change with a continuous parent, after that parent's transform."""

    transform: Transform
    values: Floats

    @classmethod
    def of(cls, predictor: Predictor, parent: int, columns: Columns, unit: float) -> Self | None:
        """Return the slope of a predictor's last output, times `unit`, for a unit of f(x).

        A spline that is nearly straight over these rows counts as its least-squares line. Return
        None if it bends more than that, or if the parent has no linear term.
        """
        own = predictor.part(parent)
        lines = [term for term in own.terms if isinstance(term, Line)]
        if not lines:
            return None
        transform = lines[0].transform
        slopes = own.coefficients[0][0, -1:]
        if len(own.terms) > 1:
            covariances = np.cov(lines[0].design(columns), own(columns)[:, -1])
            # This compares the squared correlation, without dividing by a variance of zero.
            if covariances[0, 1] ** 2 <= _NEARLY_LINEAR * covariances.diagonal().prod():
                return None
            slopes = covariances[0, 1:] / covariances[0, 0]
        return cls(transform, slopes * unit / transform.scale)


class WeightedPredictor(NamedTuple):
    """A sum of terms, with the Fisher information that each row holds about its value."""

    predictor: Predictor
    weights: Floats | float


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
    def from_json(cls, fields: Fields, node: int, schema: Schema) -> Self:
        """Read a family from JSON, or raise ValueError or KeyError.

        `schema.number_of` holds only the family's parents, in their order.
        """

    def given(self, known: Mapping[int, np.ndarray]) -> Self:
        """Return the same distribution, made quick to evaluate many times in each of some rows.

        Its columns must then include `ROW`. See `Predictor.given`.
        """
        return self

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
    def from_json(cls, fields: Fields, node: int, schema: Schema) -> Self:
        raise NotImplementedError


def draw_states(weights: Floats, n_rows: int, rng: np.random.Generator) -> Unsigned:
    """Draw each row's state, from weights of shape (rows or 1, states) that need not sum to one."""
    thresholds = weights.cumsum(axis=1)
    is_past = rng.random((n_rows, 1)) >= thresholds[:, :-1] / thresholds[:, -1:]
    return is_past.sum(axis=1, dtype=np.uint16)


@dataclass
class Table(Family):
    """The conditional probability table of a categorical variable with categorical parents."""

    kind = "table"
    probabilities: Floats  # one axis for each parent, and the variable's own last

    @property
    def table(self) -> Floats:
        return self.probabilities

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities[(*(columns[p] for p in self.parents), own)])

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Unsigned:
        thresholds = self.probabilities.cumsum(axis=-1)
        thresholds /= thresholds[..., -1:]
        configuration = tuple(columns[p] for p in self.parents)
        draws = rng.random(n_rows)
        last = thresholds.shape[-1] - 1
        codes = np.zeros(n_rows, np.uint16)
        for bit in reversed(range(last.bit_length())):  # a binary search in every row at once
            below = np.minimum(codes + ((1 << bit) - 1), last)
            codes += (draws >= thresholds[(*configuration, below)]) * np.uint16(1 << bit)
        return codes

    def response(self, columns: Columns) -> Floats:
        return self.probabilities[(*(columns[parent] for parent in self.parents), -1)]

    def response_name(self, name: str, states: list[str]) -> str:
        return f"P({name} = {states[-1]})"

    def to_json(self, names: list[str]) -> Fields:
        return {"probabilities": self.probabilities.tolist()}

    @classmethod
    def from_json(cls, fields: Fields, node: int, schema: Schema) -> Self:
        parents = list(schema.number_of.values())
        table = read_numbers(fields["probabilities"], *(schema.arity[n] for n in (*parents, node)))
        if (table < 0).any() or not np.allclose(table.sum(axis=-1), 1):
            raise ValueError("its probabilities do not sum to one")
        return cls(parents, table)


@dataclass
class Logistic(Family):
    """A multinomial logistic regression, which gives each state's log odds against the first."""

    kind = "logistic"
    predictor: Predictor

    def given(self, known: Mapping[int, np.ndarray]) -> Self:
        return replace(self, predictor=self.predictor.given(known))

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        log_odds = self.predictor(columns).T  # of shape (states, rows)
        log_odds = log_odds - log_odds.max(axis=0)  # so that the exponentials cannot overflow
        n_rows = log_odds.shape[1]
        chosen = log_odds.take(own.astype(np.intp) * n_rows + np.arange(n_rows))
        return chosen - np.log(np.exp(log_odds).sum(axis=0))

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Unsigned:
        log_odds = self.predictor(columns)
        return draw_states(np.exp(log_odds - log_odds.max(axis=1, keepdims=True)), n_rows, rng)

    def response(self, columns: Columns) -> Floats:
        return self.predictor(columns)[:, -1]

    def response_name(self, name: str, states: list[str]) -> str:
        return f"the log odds of {name} = {states[-1]}"

    def slope(self, parent: int, columns: Columns) -> Slope | None:
        return Slope.of(self.predictor, parent, columns, 1.0)

    def to_json(self, names: list[str]) -> Fields:
        return self.predictor.to_json(names)

    @classmethod
    def from_json(cls, fields: Fields, node: int, schema: Schema) -> Self:
        predictor = Predictor.from_json(fields, schema, schema.arity[node])
        if not predictor.terms:
            raise ValueError(f"it is no valid {cls.kind!r} family")
        return cls(list(schema.number_of.values()), predictor)


class Continuous(Family):
    """A continuous variable's family.

    Inference and imputation use only `log_density`, `quantile` and `linear_gaussian`.
    """

    is_categorical = False

    @property
    def continuous(self) -> Self:
        return self

    @abstractmethod
    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        """Return each row's conditional quantile at the probability Φ(normal score).

        A score may lie far in a tail, where a probability would round to 0 or 1. The quantile never
        falls as the score rises, but may have flat stretches and jumps.
        """

    @property
    def step(self) -> float:
        """The width of the interval that a recorded value stands for, or 0 if it is exact."""
        return 0.0

    def linear_gaussian(self, unknown: Collection[int]) -> LinearGaussian | None:
        """Return the family as linear Gaussian in its `unknown` parents, or None if it is not."""
        return None

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Floats:
        return self.recorded(self.quantile(rng.normal(size=n_rows), columns))

    def recorded(self, values: Floats, medians: Floats | None = None) -> Floats:
        """Return values of `quantile` as the column would hold them: in its range, and rounded.

        A prediction gives the `medians` of the distributions that the values come from, so that
        evidence far outside the training rows can carry it beyond the range.
        """
        return values

    def for_moments(self, values: Floats) -> Floats:
        """Return values of `quantile` as they count towards a mean and a standard deviation.

        They keep the column's sign, and are rounded near the ends of its range. Elsewhere rounding
        errors cancel, and each step would only slow the integration down.
        """
        return values

    def score_below(self, own: Floats, columns: Columns) -> Floats:
        """Return the normal score of the probability that `quantile` gives less than `own`."""
        scores = np.zeros(len(own))
        for step in _MAX_NORMAL_SCORE / 2.0 ** np.arange(1, _BISECTIONS + 1):
            scores = scores + np.where(self.quantile(scores, columns) < own, step, -step)
        return scores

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

    constant: float
    weights: Floats  # one for each parent
    transform: Transform  # gives the column's spread, and is the one that its children's terms use

    @property
    def identity(self) -> Self:
        return self

    @abstractmethod
    def solve(self, parent: int, own: Floats, columns: Columns) -> Floats:
        """Return the value of one parent that gives `own`. It is not finite if none does."""

    @abstractmethod
    def derivative(self, parent: int, columns: Columns) -> Floats:
        """Return the variable's derivative with respect to one parent, in each row."""

    @abstractmethod
    def formula(self, names: list[str]) -> str:
        """Return the function as text."""

    def _others(self, parent: int | None) -> list[tuple[int, float]]:
        """Return each parent with its weight, leaving out `parent` unless that is None."""
        pairs = zip(self.parents, self.weights.tolist(), strict=True)
        return [(other, weight) for other, weight in pairs if other != parent]

    def _weight(self, parent: int) -> float:
        return float(self.weights[self.parents.index(parent)])

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        return self.response(columns) + np.zeros_like(normal_scores)

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        """Return a narrow Student's t density, with 4 degrees of freedom, about the exact value.

        An identity has no density. Inference solves it for one parent, and uses this only where
        several identities must be solved together.
        """
        # These lie one standard deviation apart, about the column's centre.
        low, high = self.transform.invert(np.array([-0.5, 0.5]))
        width = _IDENTITY_TOLERANCE * float(high - low)
        errors = (own - self.response(columns)) / width
        return math.log(3 / 8 / width) - 2.5 * np.log1p(errors * errors / 4)

    def response_name(self, name: str, states: list[str]) -> str:
        return name

    def slope(self, parent: int, columns: Columns) -> Slope:
        return Slope(Transform(), self.derivative(parent, columns))

    def to_json(self, names: list[str]) -> Fields:
        return {
            "transform": asdict(self.transform),
            "constant": self.constant,
            "weights": self.weights.tolist(),
        }

    @classmethod
    def from_json(cls, fields: Fields, node: int, schema: Schema) -> Self:
        parents = list(schema.number_of.values())
        weights = read_numbers(fields["weights"], len(parents))
        if not parents or not weights.all() or any(schema.arity[parent] for parent in parents):
            raise ValueError("it needs continuous parents, with weights that are not zero")
        constant = read_numbers(fields["constant"]).item()
        return cls(parents, constant, weights, read_transform(fields["transform"]))


class Sum(Identity):
    """A derived variable that equals the constant plus each parent times its weight."""

    kind = "sum"

    def _without(self, parent: int | None, columns: Columns) -> Floats:
        """Return the sum without one parent's term, or the whole sum if `parent` is None."""
        terms = (weight * columns[other] for other, weight in self._others(parent))
        return sum(terms, np.full(1, self.constant))

    def response(self, columns: Columns) -> Floats:
        return self._without(None, columns)

    def solve(self, parent: int, own: Floats, columns: Columns) -> Floats:
        return (own - self._without(parent, columns)) / self._weight(parent)

    def derivative(self, parent: int, columns: Columns) -> Floats:
        return np.full(len(columns[parent]), self._weight(parent))

    def formula(self, names: list[str]) -> str:
        terms = [f"{weight:.6g} × {names[parent]}" for parent, weight in self._others(None)]
        if self.constant:
            terms.append(f"{self.constant:.6g}")
        return " + ".join(terms).replace("+ -", "- ")


def _power(values: Floats, exponent: float, keeps_sign: bool) -> Floats:
    """Raise absolute values to a power, so that a fractional power of a negative draw exists."""
    magnitudes = np.abs(values) ** exponent
    return np.copysign(magnitudes, values) if keeps_sign else magnitudes


class Product(Identity):
    """A derived variable that equals the constant times each parent to the power of its weight."""

    kind = "product"

    def _without(self, parent: int | None, columns: Columns) -> Floats:
        """Return the product without one parent's factor, or all of it if `parent` is None."""
        product = np.full(1, self.constant)
        for other, weight in self._others(parent):
            product = product * _power(columns[other], weight, weight % 2 == 1)
        return product

    def response(self, columns: Columns) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._without(None, columns)

    def solve(self, parent: int, own: Floats, columns: Columns) -> Floats:
        """Return the value of one parent that gives `own`: the positive root of an even power."""
        weight = self._weight(parent)
        with np.errstate(divide="ignore", invalid="ignore"):
            power = own / self._without(parent, columns)
            root = _power(power, 1 / weight, keeps_sign=True)
        return root if weight % 2 == 1 else np.where(power >= 0, root, np.nan)

    def derivative(self, parent: int, columns: Columns) -> Floats:
        weight = self._weight(parent)
        with np.errstate(divide="ignore", invalid="ignore"):
            own_part = weight * _power(columns[parent], weight - 1, weight % 2 != 1)
            return own_part * self._without(parent, columns)

    def formula(self, names: list[str]) -> str:
        factors = [f"{names[parent]}^{weight:.6g}" for parent, weight in self._others(None)]
        return " × ".join([f"{self.constant:.6g}", *factors])

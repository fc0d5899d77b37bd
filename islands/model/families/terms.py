"""The parts of a regression's mean, or of a logistic model's log odds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.transform import Transform

Fields = dict[str, Any]  # an object of a JSON model
ROW = -1  # the key of a column of row numbers, which `Predictor.given` reads like a parent
_NEARLY_LINEAR = 0.95  # the share of an effect's variance that a line must explain


class Columns(Protocol):
    """Each variable over the same rows: state codes, or continuous values in their own units."""

    def __getitem__(self, node: int, /) -> np.ndarray: ...


def cell_of(columns: Columns, parents: list[int], shape: tuple[int, ...]) -> Ints:
    """Return each row's combination of the parents' states. The last parent varies fastest."""
    if len(parents) == 1:
        return columns[parents[0]]
    return np.ravel_multi_index(tuple(columns[parent] for parent in parents), shape)


# Some variables over the same rows, by their columns' numbers.
ColumnDict = dict[int, np.ndarray]
# Gives the new number of a column.
Renumbering = Callable[[int], int]


class JsonVariables(NamedTuple):
    """What the reader of one family needs to know about the variables of a JSON model."""

    number_of: dict[str, int]
    arity: list[int]  # 0 for a continuous variable


def read_numbers(values: Any, *shape: int) -> Floats:
    """Return JSON numbers as an array, or raise ValueError unless they are finite and fit."""
    array = np.array(values, np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"it needs finite numbers of shape {shape}, and has shape {array.shape}")
    return array


def read_transform(fields: Fields) -> Transform:
    """Return a transform from its JSON, or raise ValueError."""
    transform = Transform(fields["centre"], fields["scale"], fields["log_shift"])
    read_numbers([transform.centre, transform.scale, transform.log_shift or 0], 3)
    if not transform.scale > 0:
        raise ValueError("a transform needs a scale above zero")
    return transform


@dataclass
class Term(ABC):
    """A function of some parents that is linear in its coefficients."""

    kind: ClassVar[str]  # its name in JSON
    parents: list[int]

    @property
    @abstractmethod
    def n_coefficients(self) -> int: ...

    @abstractmethod
    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        """Return shape (outputs, rows), from coefficients of shape (coefficients, outputs)."""

    def to_json(self) -> Fields:
        """Return the keys that this kind of term adds to those of all terms."""
        return {}


@dataclass
class Effects(Term):
    """One coefficient for each combination of the states of some categorical parents."""

    kind = "effects"
    shape: tuple[int, ...]

    @property
    def n_coefficients(self) -> int:
        return math.prod(self.shape)

    def design(self, columns: Columns) -> Floats:
        """Return the design matrix, of shape (coefficients, rows)."""
        cells = cell_of(columns, self.parents, self.shape)
        return (cells == np.arange(self.n_coefficients)[:, np.newaxis]).astype(np.float64)

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        return coefficients.T.take(cell_of(columns, self.parents, self.shape), axis=1)


@dataclass
class Line(Term):
    """A slope on one continuous parent, after its transform."""

    kind = "line"
    transform: Transform

    @property
    def n_coefficients(self) -> int:
        return 1

    def design(self, columns: Columns) -> Floats:
        """Return the design matrix, of shape (1, rows)."""
        return self.transform.standardise(columns[self.parents[0]])[np.newaxis]

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        return coefficients.T * self.design(columns)

    def to_json(self) -> Fields:
        return {"transform": asdict(self.transform)}


@dataclass
class Spline(Term):
    """A smooth function of one continuous parent, given by its values at some knots.

    It is straight between them, and flat beyond them, where the parent's line alone goes on.
    """

    kind = "spline"
    transform: Transform
    knots: Floats  # ascending values of the parent, after its transform

    @property
    def n_coefficients(self) -> int:
        return len(self.knots)

    def places(self, columns: Columns) -> tuple[Ints, Floats]:
        """Return the knot below each row's value, and the share of the way to the next."""
        standardised = self.transform.standardise(columns[self.parents[0]])
        places = np.interp(standardised, self.knots, np.arange(len(self.knots)))
        below = np.nan_to_num(places).astype(np.intp).clip(max=len(self.knots) - 2)
        return below, places - below

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        if coefficients.shape[1] == 1:
            standardised = self.transform.standardise(columns[self.parents[0]])
            return np.interp(standardised, self.knots, coefficients[:, 0])[np.newaxis]
        below, share = self.places(columns)  # several outputs share one search for the knots
        rises = np.diff(coefficients, axis=0).T.take(below, axis=1)
        return coefficients.T.take(below, axis=1) + share * rises

    def to_json(self) -> Fields:
        return {"transform": asdict(self.transform), "knots": self.knots.tolist()}


def _read_term(fields: Fields, variables: JsonVariables) -> Term:
    parents = [variables.number_of[name] for name in fields["parents"]]
    shape = tuple(variables.arity[parent] for parent in parents)
    if fields["kind"] == Effects.kind and parents and all(shape):
        return Effects(parents, shape)
    if fields["kind"] == Line.kind and shape == (0,):
        return Line(parents, read_transform(fields["transform"]))
    if fields["kind"] == Spline.kind and shape == (0,):
        knots = read_numbers(fields["knots"], len(fields["knots"]))
        if len(knots) < 2 or (np.diff(knots) <= 0).any():
            raise ValueError("a spline needs at least two knots, which increase")
        return Spline(parents, read_transform(fields["transform"]), knots)
    raise ValueError(f"there is no term {fields['kind']!r} of {fields['parents']}")


@dataclass
class Predictor:
    """A constant plus a sum of terms, for one or more outputs."""

    constant: Floats  # (outputs,)
    terms: list[Term]
    coefficients: list[Floats]  # for each term

    def __call__(self, columns: Columns) -> Floats:
        """Return shape (rows, outputs), or (1, outputs) if there are no terms."""
        # The rows lie along the last axis in memory, since numpy is slow on a short one.
        total = self.constant[:, np.newaxis]
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            total = total + term.value(columns, coefficients)
        return total.T

    @property
    def parents(self) -> set[int]:
        """The parents that some term depends on."""
        return {parent for term in self.terms for parent in term.parents}

    def add(self, term: Term, coefficients: Floats) -> None:
        self.terms.append(term)
        self.coefficients.append(coefficients)

    def given(self, known: Mapping[int, np.ndarray]) -> "Predictor":
        """Return the predictor with the terms of the `known` columns summed once for each row.

        The result finds those sums by the column `ROW`, which may name each row many times.
        """
        fixed = Predictor(np.zeros_like(self.constant), [], [])
        varying = Predictor(self.constant, [], [])
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            is_known = all(parent in known for parent in term.parents)
            (fixed if is_known else varying).add(term, coefficients)
        if fixed.terms:
            sums = fixed(known)
            varying.add(Effects([ROW], (len(sums),)), sums)
        return varying

    def __add__(self, other: "Predictor") -> "Predictor":
        """Return the sum. A term that both share stays one, so a line is still seen to be one."""
        total = Predictor(self.constant + other.constant, list(self.terms), list(self.coefficients))
        place_of = {id(term): place for place, term in enumerate(self.terms)}
        for term, coefficients in zip(other.terms, other.coefficients, strict=True):
            if (place := place_of.get(id(term))) is None:
                total.add(term, coefficients)
            else:
                total.coefficients[place] = total.coefficients[place] + coefficients
        return total

    def renumbered(self, number_of: Renumbering) -> "Predictor":
        """Return the same predictor of columns that have other numbers."""
        terms = [replace(term, parents=list(map(number_of, term.parents))) for term in self.terms]
        return Predictor(self.constant, terms, self.coefficients)

    def has_spline(self, parent: int) -> bool:
        """Return whether a parent's effect bends."""
        return any(isinstance(term, Spline) for term in self.part(parent).terms)

    def last_output(self) -> "Predictor":
        """Return the predictor of the last output alone."""
        return Predictor(self.constant[-1:], self.terms, [c[:, -1:] for c in self.coefficients])

    def part(self, parent: int) -> "Predictor":
        """Return the sum of the terms that depend on one parent."""
        own = Predictor(np.zeros_like(self.constant), [], [])
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            if parent in term.parents:
                own.add(term, coefficients)
        return own

    def line(self, parent: int) -> tuple[Transform, Floats] | None:
        """Return a parent's transform and each output's slope on it, or None if it is nonlinear."""
        terms = zip(self.terms, self.coefficients, strict=True)
        match [pair for pair in terms if parent in pair[0].parents]:
            case [(Line(transform=transform), coefficients)]:
                return transform, coefficients[0]
        return None

    def to_json(self, names: list[str]) -> Fields:
        terms = [
            {
                "kind": term.kind,
                "parents": [names[parent] for parent in term.parents],
                **term.to_json(),
                "coefficients": coefficients.tolist(),
            }
            for term, coefficients in zip(self.terms, self.coefficients, strict=True)
        ]
        return {"constant": self.constant.tolist(), "terms": terms}

    @classmethod
    def from_json(cls, fields: Fields, variables: JsonVariables, n_outputs: int) -> Self:
        terms = [_read_term(described, variables) for described in fields["terms"]]
        coefficients = [
            read_numbers(described["coefficients"], term.n_coefficients, n_outputs)
            for term, described in zip(terms, fields["terms"], strict=True)
        ]
        return cls(read_numbers(fields["constant"], n_outputs), terms, coefficients)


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

"""The parts of a regression's mean, or of a logistic model's log odds."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from bncore.arrays import Floats, Ints
from islands.schema.transform import KNOT_SCORES, Transform

Fields = dict[str, Any]  # an object of a JSON model


class Columns(Protocol):
    """Each variable over the same rows: state codes, or continuous values in their own units."""

    def __getitem__(self, node: int, /) -> np.ndarray: ...


def cell_of(columns: Columns, parents: list[int], shape: tuple[int, ...]) -> Ints:
    """The last parent varies fastest."""
    return np.ravel_multi_index(tuple(columns[parent] for parent in parents), shape)


class Schema(NamedTuple):
    """What the reader of one family needs to know about the variables of a JSON model."""

    number_of: dict[str, int]
    arity: list[int]  # 0 for a continuous variable
    transforms: dict[int, Transform]


def read_numbers(values: Any, *shape: int) -> Floats:
    """Return JSON numbers as an array, or raise ValueError unless they are finite and fit."""
    array = np.array(values, np.float64)
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"it needs finite numbers of shape {shape}, and has shape {array.shape}")
    return array


@dataclass
class Term(ABC):
    """A function of some parents that is linear in its coefficients."""

    kind: ClassVar[str]  # its name in JSON
    parents: list[int]

    @property
    @abstractmethod
    def n_coefficients(self) -> int: ...

    @abstractmethod
    def design(self, columns: Columns) -> Floats:
        """Return the design matrix, of shape (coefficients, rows)."""

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        """Return shape (outputs, rows), from coefficients of shape (coefficients, outputs)."""
        return coefficients.T @ self.design(columns)


@dataclass
class Effects(Term):
    """One coefficient for each combination of the states of some categorical parents."""

    kind = "effects"
    shape: tuple[int, ...]

    @property
    def n_coefficients(self) -> int:
        return math.prod(self.shape)

    def design(self, columns: Columns) -> Floats:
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
        return self.transform.standardise(columns[self.parents[0]])[np.newaxis]

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        return coefficients.T * self.design(columns)


@dataclass
class Curve(Term):
    """The square and the cube of one continuous parent's normal score."""

    kind = "curve"
    transform: Transform

    @property
    def n_coefficients(self) -> int:
        return 2

    def design(self, columns: Columns) -> Floats:
        return self.transform.curve_terms(self.transform.standardise(columns[self.parents[0]]))


def _read_term(fields: Fields, schema: Schema) -> Term:
    parents = [schema.number_of[name] for name in fields["parents"]]
    shape = tuple(schema.arity[parent] for parent in parents)
    if fields["kind"] == Effects.kind and parents and all(shape):
        return Effects(parents, shape)
    if fields["kind"] == Line.kind and shape == (0,):
        return Line(parents, schema.transforms[parents[0]])
    if fields["kind"] == Curve.kind and shape == (0,):
        read_numbers(schema.transforms[parents[0]].knots, len(KNOT_SCORES))
        return Curve(parents, schema.transforms[parents[0]])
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
                "coefficients": coefficients.tolist(),
            }
            for term, coefficients in zip(self.terms, self.coefficients, strict=True)
        ]
        return {"constant": self.constant.tolist(), "terms": terms}

    @classmethod
    def from_json(cls, fields: Fields, schema: Schema, n_outputs: int) -> Self:
        terms = [_read_term(described, schema) for described in fields["terms"]]
        coefficients = [
            read_numbers(described["coefficients"], term.n_coefficients, n_outputs)
            for term, described in zip(terms, fields["terms"], strict=True)
        ]
        return cls(read_numbers(fields["constant"], n_outputs), terms, coefficients)

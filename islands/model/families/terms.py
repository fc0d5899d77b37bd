"""The parts of a regression's mean, or of a logistic model's log odds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from bncore.arrays import Floats, Ints
from bncore.scores.regression.splines import warp
from islands.data.schema.transform import Transform

Fields = dict[str, Any]  # an object of a JSON model
ROW = -1  # the key of a column of row numbers, which `Predictor.given` reads like a parent
_NEARLY_LINEAR = 0.95  # the share of an effect's variance that a line must explain
# A coarse spline is straight between these quantiles of its parent. As a basis for errors it leaves
# out the smoothing, and the larger variance makes up for the bias that smoothing brings.
_COARSE_QUANTILES = np.array([0.02, 0.15, 0.38, 0.62, 0.85, 0.98])
_COARSE_POLYNOMIALS = 3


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


def transform_fields(transform: Transform) -> Fields:
    """Return the JSON of a transform."""
    fields = asdict(transform)
    if transform.width is None:
        del fields["origin"], fields["width"]
    return fields


def read_transform(fields: Fields) -> Transform:
    """Return a transform from its JSON, or raise ValueError."""
    centre, scale, log_shift = fields["centre"], fields["scale"], fields["log_shift"]
    origin, width = fields.get("origin", 0.0), fields.get("width")
    given = [
        centre,
        scale,
        origin,
        *(number for number in (log_shift, width) if number is not None),
    ]
    read_numbers(given, len(given))
    if not scale > 0:
        raise ValueError("a transform needs a scale above zero")
    if width is not None and not width > 0:
        raise ValueError("a transform needs a width above zero, or none")
    return Transform(centre, scale, log_shift, origin, width)


# A term's design in sparse form: some coefficient in each row, and what multiplies it.
Entry = tuple[Ints | int, Floats | float]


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

    def entries(self, columns: Columns) -> list[Entry]:
        """Return the design, if the term is one that is fitted."""
        raise NotImplementedError

    def coarsened(self, columns: Columns) -> "Term":
        """Return a like term with no more coefficients than these rows can settle unsmoothed."""
        return self

    def renumbered(self, number_of: Renumbering) -> Self:
        return replace(self, parents=list(map(number_of, self.parents)))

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

    def entries(self, columns: Columns) -> list[Entry]:
        return [(cell_of(columns, self.parents, self.shape), 1.0)]


@dataclass
class Line(Term):
    """A slope on one continuous parent, after its transform. It is flat beyond any fences."""

    kind = "line"
    transform: Transform
    low: float | None = None  # the fences, in the parent's own units
    high: float | None = None

    @property
    def n_coefficients(self) -> int:
        return 1

    def design(self, columns: Columns) -> Floats:
        """Return the design matrix, of shape (1, rows)."""
        values = columns[self.parents[0]]
        if self.low is not None or self.high is not None:
            values = np.clip(values, self.low, self.high)
        return self.transform.standardise(values)[np.newaxis]

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        return coefficients.T * self.design(columns)

    def entries(self, columns: Columns) -> list[Entry]:
        return [(0, self.design(columns)[0])]

    def to_json(self) -> Fields:
        fences = {"low": self.low, "high": self.high}
        fences = {side: fence for side, fence in fences.items() if fence is not None}
        return {"transform": transform_fields(self.transform), **fences}

    @classmethod
    def from_json(cls, parents: list[int], fields: Fields) -> Self:
        fences = (read_numbers(fields[s]).item() if s in fields else None for s in ("low", "high"))
        return cls(parents, read_transform(fields["transform"]), *fences)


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

    def entries(self, columns: Columns) -> list[Entry]:
        below, share = self.places(columns)
        return [(below, 1 - share), (below + 1, share)]

    def coarsened(self, columns: Columns) -> "Spline":
        values = self.transform.standardise(columns[self.parents[0]])
        knots = np.unique(np.quantile(values, _COARSE_QUANTILES))
        return replace(self, knots=knots if len(knots) > 1 else self.knots[[0, -1]])

    def to_json(self) -> Fields:
        return {"transform": transform_fields(self.transform), "knots": self.knots.tolist()}


@dataclass
class Polynomials(Term):
    """The basis that a continuous parent has in an interaction: 1, its line, T_2(u), T_3(u)...

    These are Chebyshev polynomials of the parent's position u, which runs from -1 to 1 between two
    `ends` and stops there.
    """

    kind = "polynomials"
    line: Line
    transform: Transform  # of the position
    ends: tuple[float, float]
    size: int

    @property
    def n_coefficients(self) -> int:
        return self.size

    def design(self, columns: Columns) -> Floats:
        """Return the design matrix, of shape (coefficients, rows)."""
        along = np.interp(self.transform.standardise(columns[self.parents[0]]), self.ends, (-1, 1))
        design = chebvander(warp(along), self.size - 1).T
        design[1] = self.line.design(columns)[0]
        return design

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        return coefficients.T @ self.design(columns)

    def entries(self, columns: Columns) -> list[Entry]:
        return list(enumerate(self.design(columns)))

    def coarsened(self, columns: Columns) -> "Polynomials":
        return replace(self, size=min(self.size, _COARSE_POLYNOMIALS))

    def renumbered(self, number_of: Renumbering) -> Self:
        return replace(super().renumbered(number_of), line=self.line.renumbered(number_of))

    def to_json(self) -> Fields:
        position = {"transform": transform_fields(self.transform), "ends": list(self.ends)}
        return {"line": self.line.to_json(), **position, "size": self.size}


@dataclass
class Interaction(Term):
    """The product of each column of one parent's design with each of another's.

    The second parent's columns vary fastest among the coefficients.
    """

    kind = "interaction"
    first: Term
    second: Term

    @property
    def n_coefficients(self) -> int:
        return self.first.n_coefficients * self.second.n_coefficients

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        # The first parent gives each row its own coefficients for the second's design.
        n_outputs = coefficients.shape[1]
        by_row = self.first.value(columns, coefficients.reshape(self.first.n_coefficients, -1))
        by_row = by_row.reshape(-1, n_outputs, by_row.shape[-1])
        return sum((by_row[at] * by for at, by in self.second.entries(columns)), np.zeros((1, 1)))

    def entries(self, columns: Columns) -> list[Entry]:
        width = self.second.n_coefficients
        seconds = self.second.entries(columns)
        return [
            (width * (at if isinstance(at, int) else at.astype(np.intp)) + other_at, by * other_by)
            for at, by in self.first.entries(columns)
            for other_at, other_by in seconds
        ]

    def coarsened(self, columns: Columns) -> "Interaction":
        return Interaction(
            self.parents, self.first.coarsened(columns), self.second.coarsened(columns)
        )

    def renumbered(self, number_of: Renumbering) -> Self:
        first, second = self.first.renumbered(number_of), self.second.renumbered(number_of)
        return replace(super().renumbered(number_of), first=first, second=second)

    def to_json(self) -> Fields:
        return {"bases": [member.to_json() for member in (self.first, self.second)]}


@dataclass
class _PartlyKnown(Term):
    """A term of which some parents are not passed in, but looked up by the column `ROW`."""

    whole: Term
    known: ColumnDict

    @property
    def n_coefficients(self) -> int:
        return self.whole.n_coefficients

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        own = {parent: columns[parent] for parent in self.parents}
        own |= {parent: column[columns[ROW]] for parent, column in self.known.items()}
        return self.whole.value(own, coefficients)


def _read_basis(parent: int, n_states: int, fields: Fields) -> Term:
    """Read one parent's part in an interaction."""
    if n_states:
        return Effects([parent], (n_states,))
    low, high = read_numbers(fields["ends"], 2).tolist()
    if not (low < high and isinstance(fields["size"], int) and fields["size"] >= 2):
        raise ValueError("a basis needs two ends that increase, and a size of at least 2")
    line = Line.from_json([parent], fields["line"])
    return Polynomials(
        [parent], line, read_transform(fields["transform"]), (low, high), fields["size"]
    )


def _read_term(fields: Fields, variables: JsonVariables) -> Term:
    parents = [variables.number_of[name] for name in fields["parents"]]
    shape = tuple(variables.arity[parent] for parent in parents)
    if fields["kind"] == Effects.kind and parents and all(shape):
        return Effects(parents, shape)
    if fields["kind"] == Line.kind and shape == (0,):
        return Line.from_json(parents, fields)
    if fields["kind"] == Spline.kind and shape == (0,):
        knots = read_numbers(fields["knots"], len(fields["knots"]))
        if len(knots) < 2 or (np.diff(knots) <= 0).any():
            raise ValueError("a spline needs at least two knots, which increase")
        return Spline(parents, read_transform(fields["transform"]), knots)
    if fields["kind"] == Interaction.kind and len(shape) == 2 and not shape[1]:
        bases = zip(parents, shape, fields["bases"], strict=True)
        return Interaction(parents, *(_read_basis(*basis) for basis in bases))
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
            unknown = [parent for parent in term.parents if parent not in known]
            own = {parent: known[parent] for parent in term.parents if parent in known}
            if not unknown:
                fixed.add(term, coefficients)
            else:
                varying.add(_PartlyKnown([ROW, *unknown], term, own) if own else term, coefficients)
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
        terms = [term.renumbered(number_of) for term in self.terms]
        return Predictor(self.constant, terms, self.coefficients)

    def is_flexible_in(self, parent: int) -> bool:
        """Return whether a parent's effect bends, or depends on another parent."""
        return any(isinstance(term, Spline | Interaction) for term in self.part(parent).terms)

    def without_idle_splines(self) -> "Predictor":
        """Return the same sum, less any spline that is 0 everywhere."""
        kept = Predictor(self.constant, [], [])
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            if coefficients.any() or not isinstance(term, Spline):
                kept.add(term, coefficients)
        return kept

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

    def split(self) -> tuple["Predictor", "Predictor"]:
        """Return the sum of the constant and the additive terms, and that of the interactions."""
        additive = Predictor(self.constant, [], [])
        joint = Predictor(np.zeros_like(self.constant), [], [])
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            (joint if isinstance(term, Interaction) else additive).add(term, coefficients)
        return additive, joint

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
        None if it bends more than that, or if the parent has no linear term. With an interaction,
        each row has a slope of its own.
        """
        own, joint = predictor.part(parent).split()
        lines = [term for term in own.terms if isinstance(term, Line)]
        if not lines:
            return None
        transform = lines[0].transform
        slopes = own.coefficients[0][0, -1:]
        varying = np.zeros(1)
        if joint.terms:
            held = {member: columns[member] for member in joint.parents}
            standardised = transform.standardise(columns[parent])
            below, above = (
                joint(held | {parent: transform.invert(standardised + z)}) for z in (-0.5, 0.5)
            )
            varying = (above - below)[:, -1]
        if len(own.terms) > 1:
            (of_line, shared), (_, of_curve) = np.cov(lines[0].design(columns), own(columns)[:, -1])
            whole = of_curve + of_line * np.mean(varying**2)
            # This compares the bend's variance with the whole, without dividing by one of zero.
            if of_curve * of_line - shared**2 >= (1 - _NEARLY_LINEAR) * whole * of_line:
                return None
            slopes = np.array([shared / of_line])
        slopes = slopes + varying
        return cls(transform, slopes * unit / transform.scale)

"""The predictors of a regression, and the columns that an additive model makes of them."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np

from bncore.arrays import Bools, Floats, Ints

_MAX_INDICATORS = 256  # of one variable: those of its commonest states
_BOUNDS = (0.01, 0.99)
_FARTHEST = 1e4  # in standard deviations, so that no product overflows
_N_KNOTS = 15
_CHUNK_ROWS = 8192  # of a design matrix, which is never held whole


class Predictors(NamedTuple):
    """Some variables' values in some rows."""

    values: Floats  # (variables, rows): numbers or the codes of states, with NaN where missing
    arity: Ints  # (variables,): the number of states, which is 0 for a continuous variable
    # (variables,): whether the values have an order. Those of a continuous variable do, and so do
    # three or more states that are numbers, which may be either quantities or codes.
    is_ordered: Bools

    @classmethod
    def continuous(cls, *columns: Floats) -> Self:
        """Return some continuous variables."""
        return cls(np.array(columns), np.zeros(len(columns), np.int64), np.ones(len(columns), bool))

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    def take_rows(self, rows: Ints | slice) -> Self:
        """Return the same variables in some of the rows."""
        return self._replace(values=self.values[:, rows])

    def take_variables(self, places: Sequence[int] | Ints | slice) -> Self:
        """Return some of the variables."""
        chosen = places if isinstance(places, slice) else np.asarray(places, np.intp)
        return type(self)(self.values[chosen], self.arity[chosen], self.is_ordered[chosen])

    def joined(self, other: "Predictors") -> Self:
        """Return these variables, followed by others of the same rows."""
        values = np.vstack((self.values, other.values))
        return type(self)(
            values, np.r_[self.arity, other.arity], np.r_[self.is_ordered, other.is_ordered]
        )

    def at_levels(self, levels: Sequence[float] | Floats) -> Self:
        """Return the rows once for each level, with the first variable set to that level."""
        values = np.tile(self.values, len(levels))
        values[0] = np.repeat(levels, self.n_rows)
        return self._replace(values=values)

    def chunks(self) -> Iterator[tuple[slice, Self]]:
        """Yield the rows a few thousand at a time."""
        for start in range(0, max(self.n_rows, 1), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            yield rows, self.take_rows(rows) if self.n_rows > _CHUNK_ROWS else self


class Part(NamedTuple):
    """One way in which a variable may act. The `line` of states is their indicators."""

    variable: int
    # States with no order have only their indicators, whatever the shape.
    # A `curve` is piecewise linear. It and a `square` are level beyond the training rows. A
    # `bounded` line is level beyond their outer percentiles, so that no product explodes.
    shape: Literal["line", "bounded", "square", "curve"] = "line"


Term = tuple[Part, ...]  # stands for the products of its parts' columns


class Basis:
    """Turns variables into centred columns, on the scale of some training rows.

    A missing value counts as the mean, and adds an indicator to the variable's line.
    """

    def __init__(self, training: Predictors) -> None:
        self._training = training
        self._points: dict[Part, Floats] = {}
        self._scaling: dict[Part, tuple[Floats, Floats]] = {}
        self._in_training: dict[Part, Floats] = {}  # kept if the rows are few
        self._widths: dict[Part, int] = {}
        self._has_missing = np.isnan(training.values).sum(axis=1) > 0

    def _has_indicators(self, part: Part) -> bool:
        _, arity, is_ordered = self._training
        return arity[part.variable] > 0 and (part.shape == "line" or not is_ordered[part.variable])

    def _points_of(self, part: Part) -> Floats:
        """Return the states with indicators, a curve's knots, or the mean and bounds."""
        if part not in self._points:
            column = self._training.values[part.variable]
            seen = column[~np.isnan(column)]
            if not len(seen):
                points = np.zeros(3)
            elif self._has_indicators(part):
                states, counts = np.unique(seen, return_counts=True)
                n_kept = 1 if len(states) == 2 else _MAX_INDICATORS
                points = states[np.argsort(-counts, kind="stable")[:n_kept]]
            elif part.shape == "curve":
                # Chebyshev's points crowd in the tails, where the values are far apart.
                shares = np.sin(np.linspace(0, np.pi / 2, _N_KNOTS)) ** 2
                points = np.unique(np.quantile(seen, shares, method="nearest"))
            else:
                bounds = _BOUNDS if part.shape == "bounded" else (0, 1)
                points = np.r_[seen.mean(), np.quantile(seen, bounds)]
            self._points[part] = points[:, np.newaxis]
        return self._points[part]

    def _unscaled(self, part: Part, rows: Predictors) -> Floats:
        column = rows.values[part.variable]
        points = self._points_of(part)
        if self._has_indicators(part):
            columns = (column == points).astype(float)
        elif part.shape == "curve":
            # With independent coefficients, these ramps add up to a random walk over the ranks.
            columns = ((column - points[:-1]) / np.diff(points, axis=0)).clip(0, 1)
        elif part.shape == "line":
            columns = column - points[:1]
        else:
            mean, low, high = points[:, 0]
            columns = (column.clip(low, high) - mean)[np.newaxis] / (high - low or np.inf)
            columns = np.square(columns) if part.shape == "square" else columns
        if self._has_missing[part.variable] and part.shape == "line":
            return np.vstack((columns, np.isnan(column)))
        return columns

    def _columns(self, part: Part, rows: Predictors) -> Floats:
        if rows is self._training and part in self._in_training:
            return self._in_training[part]
        columns = self._unscaled(part, rows)
        if part not in self._scaling:
            own = columns if rows is self._training else self._unscaled(part, self._training)
            own = np.where(np.isnan(own), 0, own)
            spread = own.std(axis=1, keepdims=True)
            # A group of indicators or ramps shares one scale, so that rare ones are shrunk more.
            if self._has_indicators(part) or part.shape == "curve":
                spread = np.sqrt(np.square(spread).sum(keepdims=True))
            self._scaling[part] = own.mean(axis=1, keepdims=True), np.where(spread, spread, np.inf)
        mean, spread = self._scaling[part]
        columns = ((columns - mean) / spread).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
        columns[np.isnan(columns)] = 0
        if rows is self._training and rows.n_rows <= _CHUNK_ROWS:
            self._in_training[part] = columns
        return columns

    def blocks(self, terms: Sequence[Term], rows: Predictors) -> list[Floats]:
        """Return each term's columns, in an array of shape (columns, rows)."""
        return np.split(self.matrix(terms, rows), 1 + np.r_[0, self.widths(terms).cumsum()])[1:-1]

    def matrix(self, terms: Sequence[Term], rows: Predictors) -> Floats:
        """Return a constant and then all the terms' columns, in single precision for speed."""
        parts = {part: self._columns(part, rows) for part in set().union(*terms)}
        ends = (1 + np.r_[0, self.widths(terms).cumsum()]).tolist()
        matrix = np.empty((ends[-1], rows.n_rows), np.float32)
        matrix[0] = 1
        for term, (start, end) in zip(terms, pairwise(ends), strict=True):
            matrix[start:end] = reduce(_products, map(parts.__getitem__, term))
        return matrix

    def widths(self, terms: Sequence[Term]) -> Ints:
        """Return each term's number of columns."""
        none = self._training.take_rows(slice(0))
        for part in set().union(*terms) - self._widths.keys():
            self._widths[part] = len(self._unscaled(part, none))
        return np.array([math.prod(map(self._widths.__getitem__, term)) for term in terms], np.intp)


def _products(first: Floats, second: Floats) -> Floats:
    return (first[:, np.newaxis] * second).reshape(len(first) * len(second), first.shape[1])


def lines(n_variables: int) -> list[Term]:
    """Return the terms of a plain linear regression."""
    return [(Part(variable),) for variable in range(n_variables)]


def straight_terms(rows: Predictors) -> list[Term]:
    """Return a line for each variable, which for ordered states runs through their ranks."""
    is_ranked = rows.is_ordered & (rows.arity > 0)
    return [(Part(own, "bounded" if flag else "line"),) for own, flag in enumerate(is_ranked)]

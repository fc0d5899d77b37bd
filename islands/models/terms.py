"""The parts of a regression's mean, or of a logistic model's log odds."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.transform import Transform


class Columns(Protocol):
    """By variable, over the same rows: state codes, or a measurement's modelled values."""

    def __getitem__(self, node: int, /) -> np.ndarray: ...


def cell_of(columns: Columns, parents: list[int], shape: tuple[int, ...]) -> Ints:
    """The last parent varies fastest."""
    return np.ravel_multi_index(tuple(columns[parent] for parent in parents), shape)


@dataclass
class Term(ABC):
    parents: list[int]

    @abstractmethod
    def design(self, columns: Columns) -> Floats:
        """Of shape (coefficients, rows)."""

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        """Of shape (rows, outputs), from coefficients of shape (coefficients, outputs)."""
        return self.design(columns).T @ coefficients


@dataclass
class Effects(Term):
    """One for each cell of some parents that have states."""

    shape: tuple[int, ...]

    def design(self, columns: Columns) -> Floats:
        cells = cell_of(columns, self.parents, self.shape)
        return (cells == np.arange(math.prod(self.shape))[:, np.newaxis]).astype(np.float64)

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        return coefficients[cell_of(columns, self.parents, self.shape)]


class Line(Term):
    def design(self, columns: Columns) -> Floats:
        return columns[self.parents[0]][np.newaxis]

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        return np.outer(coefficients, columns[self.parents[0]]).T


@dataclass
class Curve(Term):
    transform: Transform  # the parent's

    def design(self, columns: Columns) -> Floats:
        return self.transform.curve_terms(columns[self.parents[0]])


@dataclass
class Predictor:
    constant: Floats  # (outputs,)
    terms: list[Term]
    coefficients: list[Floats]  # for each term

    def __call__(self, columns: Columns) -> Floats:
        """Of shape (rows, outputs), or (1, outputs) if there are no terms."""
        total = self.constant[np.newaxis]
        for term, coefficients in zip(self.terms, self.coefficients, strict=True):
            total = total + term.value(columns, coefficients)
        return total

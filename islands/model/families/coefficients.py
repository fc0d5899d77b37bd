"""The sampling errors of a predictor's coefficients, as a normal distribution about their fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bncore.arrays import Floats
from islands.model.families.terms import (
    ColumnDict,
    Columns,
    Entry,
    Predictor,
    Term,
)

DRAW = -1  # the key of the column that says which draw of the parameters each row uses

_MAX_JOINT_CELLS = 256  # the errors of a term with more cells are taken as independent
_MAX_DESIGN_ENTRIES = 20_000_000
# The precision of a coefficient on which no row bears, such as that of an empty cell. The unit is
# the child's standard deviation, or a log odds.
_PRIOR_PRECISION = 0.25


@dataclass
class Basis:
    """A constant and some terms, whose coefficients are numbered in turn."""

    terms: list[Term]
    has_constant: bool = True

    @property
    def size(self) -> int:
        return self.has_constant + sum(term.n_coefficients for term in self.terms)

    def entries(self, columns: Columns) -> list[Entry]:
        """Return the design in the sparse form of `Term.entries`."""
        found: list[Entry] = [(0, 1.0)] if self.has_constant else []
        start = len(found)
        for term in self.terms:
            found += [(start + place, value) for place, value in term.entries(columns)]
            start += term.n_coefficients
        return found

    def design(self, columns: Columns, n_rows: int) -> Floats:
        """Return the design matrix, of shape (coefficients, rows)."""
        design = np.zeros((self.size, n_rows))
        rows = np.arange(n_rows)
        for places, values in self.entries(columns):
            design[places, slice(None) if isinstance(places, int) else rows] = values
        return design

    def weighted_sums(self, columns: Columns, weights: Floats) -> Floats:
        """Return the design matrix times a weight for each row."""
        sums = np.zeros(self.size)
        for places, values in self.entries(columns):
            if isinstance(places, int):
                sums[places] += np.sum(values * weights)
            else:
                sums += np.bincount(places, values * weights, self.size)
        return sums


@dataclass
class _Drawn(Term):
    """A basis whose coefficients depend on the row's draw: (draws, coefficients, outputs)."""

    basis: Basis

    @property
    def n_coefficients(self) -> int:
        return self.basis.size

    def value(self, columns: Columns, coefficients: Floats) -> Floats:
        flat = coefficients.reshape(-1, coefficients.shape[-1]).T
        starts = columns[DRAW] * self.n_coefficients
        entries = self.basis.entries(columns)
        return sum((flat.take(starts + at, axis=1) * by for at, by in entries), np.zeros((1, 1)))


@dataclass
class Errors:
    """The errors of some coefficients. They are in order of output, and then as in the basis."""

    basis: Basis
    root: Any  # a dense or a sparse matrix, which times its transpose is their covariance
    degrees_of_freedom: float = np.inf  # of that covariance

    @property
    def n_outputs(self) -> int:
        return self.root.shape[0] // self.basis.size

    def _draws(self, n_draws: int, rng: np.random.Generator) -> Floats:
        """Draw the errors, with shape (draws, coefficients, outputs)."""
        scores = rng.standard_normal((self.root.shape[1], n_draws))
        if np.isfinite(self.degrees_of_freedom):
            scores /= np.sqrt(rng.chisquare(self.degrees_of_freedom, n_draws))
            scores *= np.sqrt(self.degrees_of_freedom)
        return (self.root @ scores).reshape(self.n_outputs, -1, n_draws).T.copy()

    def as_predictor(self, coefficients: Floats) -> Predictor:
        """Return the basis as terms, with coefficients of shape (coefficients, outputs)."""
        sizes = [self.basis.has_constant, *(term.n_coefficients for term in self.basis.terms)]
        constant, *parts = np.split(coefficients, np.cumsum(sizes)[:-1])
        return Predictor(constant.sum(axis=0), list(self.basis.terms), parts)

    def one_draw(self, rng: np.random.Generator) -> Predictor:
        """Return one draw of the errors, as ordinary terms."""
        return self.as_predictor(self._draws(1, rng)[0])

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Predictor:
        """Return a predictor of the errors under each draw. The first draw has none."""
        errors = self._draws(n_draws, rng)
        errors[0] = 0.0
        return Predictor(np.zeros(self.n_outputs), [_Drawn([], self.basis)], [errors])

    def variance(self, gradient: Floats) -> float:
        """Return the variance of a weighted sum of the coefficients."""
        variance = float(np.sum((self.root.T @ gradient.ravel()) ** 2))
        return variance * (1 + 2.5 / self.degrees_of_freedom)  # as wide as Student's t at 95%


def _bases(predictor: Predictor, columns: Columns) -> tuple[Basis, list[Basis]]:
    """Split a predictor's terms into those whose errors are correlated, and the very large."""
    terms = [term.coarsened(columns) for term in predictor.terms]
    large = [Basis([term], False) for term in terms if term.n_coefficients > _MAX_JOINT_CELLS]
    return Basis([term for term in terms if term.n_coefficients <= _MAX_JOINT_CELLS]), large


def _independent(basis: Basis, columns: Columns, information: Floats) -> Errors:
    """Return the errors of cells, given each row's information of shape (outputs, rows)."""
    from scipy.sparse import diags_array

    sums = np.concatenate([basis.weighted_sums(columns, row) for row in information])
    return Errors(basis, diags_array((sums + _PRIOR_PRECISION) ** -0.5))


def _thinned_design(basis: Basis, columns: ColumnDict, n_rows: int, width: int) -> Any:
    """Return the design of evenly spaced rows, and the stride between them."""
    stride = 1 + n_rows * width * basis.size // _MAX_DESIGN_ENTRIES
    thinned = {node: column[::stride] for node, column in columns.items()}
    return basis.design(thinned, len(range(0, n_rows, stride))), stride


def _inverse_root(information: Floats) -> Floats:
    """Return a root of the covariance, given the rows' information and with the prior's."""
    values, vectors = np.linalg.eigh(information)
    return vectors / np.sqrt(np.maximum(values, 0.0) + _PRIOR_PRECISION)


def fisher_errors(predictor: Predictor, columns: ColumnDict, information: Floats) -> list[Errors]:
    """Return the errors of a weighted regression, if each row has the precision `information`."""
    basis, large = _bases(predictor, columns)
    design, stride = _thinned_design(basis, columns, len(information), 1)
    root = _inverse_root(stride * (design * information[::stride]) @ design.T)
    others = [_independent(other, columns, information[np.newaxis]) for other in large]
    return [Errors(basis, root), *others]


def sandwich_errors(
    predictor: Predictor, columns: ColumnDict, information: Floats, squares: Floats
) -> list[Errors]:
    """Return the errors of a weighted regression, by the sandwich estimate.

    `information` is each row's precision, and `squares` its squared residual times that.
    """
    joint, *others = fisher_errors(predictor, columns, information)
    basis, root = joint.basis, joint.root
    design, stride = _thinned_design(basis, columns, len(information), 1)
    whitened = root.T @ design * np.sqrt(stride * information[::stride])
    # A row's leverage is what the fit has taken from its squared residual, on average.
    leverages = (whitened**2).sum(axis=0) / stride
    excess = (whitened * (squares[::stride] + leverages - 1)) @ whitened.T
    values, vectors = np.linalg.eigh(np.eye(basis.size) + excess)
    root = root @ vectors * np.sqrt(np.maximum(values, 0.0))
    freedom = max(len(information) - stride * leverages.sum(), 1.0)
    return [Errors(basis, root, freedom), *others]


def logistic_errors(
    predictor: Predictor, columns: ColumnDict, probabilities: Floats
) -> list[Errors]:
    """Return the errors of log odds, given each output's probability in each row."""
    basis, large = _bases(predictor, columns)
    n_outputs, n_rows = probabilities.shape
    design, stride = _thinned_design(basis, columns, n_rows, n_outputs)
    weighted = probabilities[:, np.newaxis, ::stride] * design
    stacked = weighted.reshape(n_outputs * basis.size, -1)
    information = -stacked @ stacked.T
    for output, own in enumerate(weighted):
        block = slice(output * basis.size, (output + 1) * basis.size)
        information[block, block] += own @ design.T
    # With an output for every state, a shift of all of them is free, but changes no probability.
    variances = probabilities * (1 - probabilities) if n_outputs == 1 else probabilities
    others = [_independent(other, columns, variances) for other in large]
    return [Errors(basis, _inverse_root(stride * information)), *others]

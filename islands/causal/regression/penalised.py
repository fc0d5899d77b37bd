"""Ridge and logistic regressions on a basis, with penalties that the marginal likelihood chooses.

The coefficients of each term have a normal prior with a variance of its own, which is found by
MacKay's (1992) fixed-point iteration. A term that explains nothing is thus shrunk away, and a
strong one is hardly shrunk at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Floats, Ints
from islands.causal.regression.design import Basis, Predictors, Term

_N_ITERATIONS = 10
_N_NEWTON_STEPS = 8
# In a sparse fit a term's first degree of freedom counts so many times more. A single column then
# needs a z-statistic of about 3 to stay.
_SPARSITY = 2.0
_NEGLIGIBLE = 0.02  # degrees of freedom, below which a term is dropped
_MIN_CURVATURE = 1e-6  # of a row's loss, which keeps the equations solvable
_LEAST_NOISE = 1e-5  # single precision resolves no smaller share of the variance
_TINY = 1e-10


@dataclass
class Additive:
    """A fitted sum of terms."""

    basis: Basis
    terms: list[Term]
    coefficients: Floats  # begins with the constant

    def predict(self, rows: Predictors) -> Floats:
        """Return the sum in each row: a mean, or the log odds of a binary target."""
        parts = (self.basis.matrix(self.terms, own) for _, own in rows.chunks())
        return np.concatenate([_sums(self.coefficients, matrix) for matrix in parts])

    def sizes(self) -> Floats:
        """Return each term's sum of squared coefficients, which is roughly its variance."""
        owners = _owners(self.basis, self.terms)
        return _totals(owners, self.coefficients[1:] ** 2, self.terms)


def _sums(factors: Floats, matrix: Floats) -> Floats:
    """Multiply a vector by a matrix in single precision, without making a double of the matrix."""
    return (factors.astype(np.float32) @ matrix).astype(float)


def _owners(basis: Basis, terms: Sequence[Term]) -> Ints:
    """Return the term of each column after the constant."""
    return np.arange(len(terms)).repeat(basis.widths(terms))


def _totals(owners: Ints, values: Floats, terms: Sequence[Term]) -> Floats:
    """Return the sum of some columns' values in each term."""
    return np.bincount(owners, values, len(terms)).astype(float)


def normal_equations(
    basis: Basis, terms: Sequence[Term], rows: Predictors, targets: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return X'WX and X'Wy, where X begins with a constant. `targets` has the rows last."""
    gram = moments = np.zeros(())
    for span, own in rows.chunks():
        roots = np.sqrt(weights[span]).astype(np.float32)
        matrix = basis.matrix(terms, own)
        matrix *= roots
        gram = gram + (matrix @ matrix.T).astype(float)
        moments = moments + (matrix @ (roots * targets[..., span].astype(np.float32)).T)
    return gram, moments.astype(float)


def inverse_root(gram: Floats) -> Floats:
    """Return the R for which R'R is the inverse of a Gram matrix that may be singular."""
    from scipy.linalg import lapack

    scales = 1 / np.sqrt(gram.diagonal() + _TINY)
    scaled = gram * scales * scales[:, np.newaxis]
    # The products were summed in single precision, so collinear columns need a ridge of that size.
    for ridge in np.geomspace(1e-6, 1, 4):
        np.fill_diagonal(scaled, 1 + ridge)
        root, failure = lapack.dpotrf(scaled.T, lower=True)
        if not failure:
            break
    return lapack.dtrtri(root, lower=True, overwrite_c=True)[0] * scales


def _ridge(gram: Floats, moments: Floats, penalties: Floats) -> tuple[Floats, Floats]:
    """Return a ridge regression's coefficients, and the degrees of freedom that each one takes."""
    root = inverse_root(gram + np.diag(penalties))
    variances = np.einsum("ij,ij->j", root, root)
    return root.T @ (root @ moments), (1 - penalties * variances).clip(0)


def _pooled_variances(squares: Floats, freedom: Floats, kinds: Ints) -> Floats:
    """Return each term's prior variance, as if it had one more coefficient typical of its kind.

    Many weak terms thus keep each other in the model.
    """
    typical = np.bincount(kinds, squares) / (np.bincount(kinds, freedom) + _TINY)
    return (squares + typical[kinds]) / (freedom + 1)


def least_squares(
    basis: Basis,
    terms: list[Term],
    rows: Predictors,
    target: Floats,
    weights: Floats,
    has_cause: bool,
    is_sparse: bool = False,
) -> Additive:
    """Fit terms to a standardised target. With `has_cause`, the first term is not shrunk."""
    gram, moments = normal_equations(basis, terms, rows, target, weights)
    total = weights @ np.square(target)
    owners = np.r_[-1, _owners(basis, terms)]
    labels = [str([(part.shape, has_cause and not part.variable) for part in t]) for t in terms]
    kinds = np.unique(labels, return_inverse=True)[1]
    is_free = owners < has_cause
    penalties = np.where(is_free, _TINY, float(len(terms)))
    kept = np.arange(len(owners))
    for remaining in reversed(range(_N_ITERATIONS)):
        own = gram[np.ix_(kept, kept)]
        coefficients, freedom = _ridge(own, moments[kept], penalties[kept])
        if not remaining or is_free[kept].all():
            break
        unexplained = total - coefficients @ (2 * moments[kept] - own @ coefficients)
        noise = max(unexplained / max(rows.n_rows - freedom.sum(), 1), _LEAST_NOISE)
        squares = _totals(owners[kept[1:]], coefficients[1:] ** 2, terms)
        taken = _totals(owners[kept[1:]], freedom[1:], terms)
        if is_sparse:
            variances = squares / (taken + _SPARSITY * taken.clip(max=1) + _TINY)
        else:
            variances = _pooled_variances(squares, taken, kinds)
        penalties = np.where(is_free, _TINY, noise / (variances[owners] + _TINY**2))
        kept = np.flatnonzero(is_free | (taken[owners] > _NEGLIGIBLE))
    return Additive(basis, [terms[place] for place in np.unique(owners[kept[1:]])], coefficients)


def logistic(
    basis: Basis, terms: list[Term], rows: Predictors, target: Floats, weights: Floats
) -> Additive:
    """Fit the log odds of a target of zeros and ones, by Newton's method."""
    from scipy.special import expit, logit

    owners = _owners(basis, terms)
    kinds = np.unique([term[0].shape for term in terms], return_inverse=True)[1]
    share = (weights @ target + 0.5) / (weights.sum() + 1)
    coefficients = np.r_[logit(share), np.zeros(len(owners))]
    penalties = np.r_[_TINY, np.ones(len(owners))]
    matrix = basis.matrix(terms, rows)
    for _ in range(_N_NEWTON_STEPS if terms else 0):
        chances = expit(_sums(coefficients, matrix))
        curvature = weights * np.maximum(chances * (1 - chances), _MIN_CURVATURE)
        weighted = matrix * np.sqrt(curvature).astype(np.float32)
        gradient = _sums(weights * (target - chances), matrix.T) - penalties * coefficients
        step, freedom = _ridge(weighted @ weighted.T, gradient, penalties)
        coefficients = _improved(
            coefficients, coefficients + step, matrix, target, weights, penalties
        )
        squares = _totals(owners, coefficients[1:] ** 2, terms)
        variances = _pooled_variances(squares, _totals(owners, freedom[1:], terms), kinds)
        penalties[1:] = 1 / (variances[owners] + _TINY)
    return Additive(basis, terms, coefficients)


def _improved(
    old: Floats, new: Floats, matrix: Floats, target: Floats, weights: Floats, penalties: Floats
) -> Floats:
    """Halve a step of a logistic regression's coefficients until it lowers the penalised loss."""

    def loss(coefficients: Floats) -> Floats:
        odds = _sums(coefficients, matrix)
        return weights @ (np.logaddexp(0, odds) - target * odds) + penalties @ coefficients**2 / 2

    before = loss(old)
    for _ in range(_N_ITERATIONS):
        if loss(new) <= before:
            return new
        new = (old + new) / 2
    return old

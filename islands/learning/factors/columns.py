"""A complete table as the linear algebra of hidden factors sees it."""

from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.penalties import Penalties
from islands.data.schema.dataset import DataMatrix
from islands.learning.factors.choice import Wanted
from islands.learning.scores.continuous import ContinuousScore
from islands.learning.scores.score import Score

_POWER_STEPS = 4
_MIN_EIGENVALUE = 1e-10  # a direction with less of the variance is rounding error


class FactorDesign(NamedTuple):
    """The features of all columns, each with mean 0 and variance 1, and the interventions."""

    features: Floats  # (features, rows)
    first_feature: Ints  # column c has those from first_feature[c] up to first_feature[c + 1]
    children: Ints  # the nodes on which the factors act, in ascending order
    upstream: Ints  # those that may act on the factors
    experiments: list[Ints | slice]  # the rows of each
    targets: Ints  # (pairs, 2): an experiment, and the place in `children` of a node that it sets

    @classmethod
    def of(cls, score: Score, data: DataMatrix, wanted: Wanted) -> Self:
        """Lay out a complete table, with each column on the scale that `score` prefers."""
        assert isinstance(score, ContinuousScore)
        children = wanted.children
        features, design = score.features(data)
        features *= np.sqrt(data.n_rows)
        targets = data.targets[np.isin(data.targets[:, 1], children)]
        targets[:, 1] = np.searchsorted(children, targets[:, 1])
        experiments: list[Ints | slice] = [slice(None)]
        if len(targets):
            sizes = np.bincount(data.experiments, minlength=targets[:, 0].max() + 1)
            by_experiment = np.argsort(data.experiments, kind="stable")
            experiments = [*np.split(by_experiment, sizes.cumsum()[:-1])]
        return cls(features, design.first_feature, children, wanted.upstream, experiments, targets)

    @property
    def n_rows(self) -> int:
        """The number of cases."""
        return self.features.shape[1]

    @property
    def experiment_sizes(self) -> Ints:
        """The number of rows of each experiment."""
        return np.array([self.features[0, rows].size for rows in self.experiments])

    def of_columns(self, columns: Ints) -> Floats:
        """Return the features of some columns."""
        bounds = self.first_feature
        return self.features[[f for c in columns.tolist() for f in range(bounds[c], bounds[c + 1])]]

    def explained(self, values: Floats, columns: Ints) -> Floats:
        """Return the fitted values of centred rows, each regressed on some columns."""
        basis = orthonormal(self.of_columns(columns))
        return values @ basis.T @ basis


def parameter_penalty(penalties: Penalties, n_rows: int) -> float:
    """Return what the score charges for a coefficient."""
    return float(penalties.per_parameter + penalties.per_log_rows * np.log(n_rows))


def standardised(values: Floats) -> Floats:
    """Return each centred row over its standard deviation. A row of zeros stays so."""
    return values / np.sqrt(values.var(axis=1, keepdims=True) + _MIN_EIGENVALUE)


def orthonormal(vectors: Floats) -> Floats:
    """Return an orthonormal basis of the span of some rows, whose entries are of the order of 1."""
    variances, directions = np.linalg.eigh(vectors @ vectors.T)
    is_kept = variances > _MIN_EIGENVALUE * vectors.shape[1]
    return (directions[:, is_kept] / np.sqrt(variances[is_kept])).T @ vectors


def principal_components(values: Floats, number: int) -> tuple[Floats, Floats]:
    """Return the leading variances of a (variables, rows) matrix, and the variables' weights.

    They are found by subspace iteration, whose cost is in proportion to the matrix's size. SciPy's
    `svds` takes two to three times as long, for a precision that a starting point does not need.
    """
    start = np.random.default_rng(0).normal(size=(values.shape[1], number))
    weights = np.linalg.qr(values @ start.astype(values.dtype))[0]
    for _ in range(_POWER_STEPS):
        weights = np.linalg.qr(values @ (weights.T @ values).T)[0]
    scores = weights.T @ values
    variances, rotation = np.linalg.eigh(scores @ scores.T / values.shape[1])
    return variances[::-1], (weights @ rotation).T[::-1]

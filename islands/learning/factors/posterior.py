"""The distribution of the factors in each row, and values drawn from it."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.learning.factors.columns import FactorDesign, orthonormal


class FactorPosterior(NamedTuple):
    """A normal distribution for each row. The rows of one experiment have the same covariance."""

    means: Floats  # (factors, rows)
    covariances: Floats  # (experiments, factors, factors)
    causes: Ints  # the nodes on which the prior depends

    def rotated(self, matrix: Floats) -> "FactorPosterior":
        """Return the distribution of `matrix` times the factors."""
        covariances = matrix @ self.covariances @ matrix.T
        return FactorPosterior(matrix @ self.means, covariances, self.causes)

    def divergence(self, columns: FactorDesign) -> float:
        """Return the Kullback-Leibler divergence from the prior, summed over the rows.

        The likelihood given drawn values exceeds that of the observed columns by this much.
        """
        traces = np.trace(self.covariances, axis1=1, axis2=2)
        spreads = traces - len(self.means) - np.linalg.slogdet(self.covariances)[1]
        shifts = self.means - columns.explained(self.means, self.causes)
        return float(columns.experiment_sizes @ spreads + np.square(shifts).sum()) / 2

    def draw(self, columns: FactorDesign, rng: np.random.Generator) -> Floats:
        """Draw each row's factors, so that a search can take them for measured.

        The means would not do. Each holds a little of every child's noise, so the children would
        be correlated given them. Where there are enough rows, the draws are made uncorrelated with
        all columns, which gives the table exactly the moments that EM expects.
        """
        n_rows = columns.n_rows
        noise = rng.normal(size=self.means.shape)
        noise -= noise.mean(axis=1, keepdims=True)
        known = columns.features
        if 2 * len(known) >= n_rows:
            known = np.vstack((self.means, columns.of_columns(self.causes)))
        noise -= np.linalg.lstsq(known @ known.T, known @ noise.T)[0].T @ known
        noise = np.sqrt(n_rows) * orthonormal(noise)
        values = self.means.copy()
        for rows, covariance in zip(columns.experiments, self.covariances, strict=True):
            values[:, rows] += np.linalg.cholesky(covariance) @ noise[:, rows]
        return values

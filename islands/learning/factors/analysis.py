"""Factor analysis given a graph, by EM (Rubin and Thayer 1982).

Each child is a linear function of its parents and of the factors, plus normal noise. The factors
are independent standard normals, given any measured causes. A row in which a child was set says
nothing through that child.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE
from bncore.scores.penalties import Penalties
from islands.learning.factors.causes import causes_penalty, chosen_causes
from islands.learning.factors.columns import (
    FactorDesign,
    orthonormal,
    parameter_penalty,
    principal_components,
    standardised,
)
from islands.learning.factors.posterior import FactorPosterior
from islands.learning.factors.rotation import without_narrowest

_MAX_STEPS = 60
_MIN_GAIN = 0.05  # nats in a step, for every 100 children or fewer
_MIN_VARIANCE = 1e-6


class Fit(NamedTuple):
    """A number of factors, fitted together with the coefficients of one graph."""

    score: float  # the graph's score under linear families, less a constant of the table
    posterior: FactorPosterior
    loadings: Floats  # (children, factors)
    variances: Floats  # (children,) of the noise

    @property
    def n_factors(self) -> int:
        """The number of factors."""
        return self.loadings.shape[1]

    @property
    def signals(self) -> Floats:
        """The loadings in standard deviations of each child's noise."""
        return self.loadings / np.sqrt(self.variances)[:, np.newaxis]

    @property
    def leverages(self) -> Floats:
        """Each child's share in what is known of the factors: 1 if one of them is its copy."""
        return (self.signals @ self.posterior.covariances.mean(axis=0) * self.signals).sum(axis=1)

    def without_narrowest(self) -> "Fit":
        """Drop the factor that acts on the fewest children. The rest are not refitted or scored."""
        kept = without_narrowest(self.signals)
        return Fit(-np.inf, self.posterior.rotated(kept), self.loadings @ kept.T, self.variances)


class FactorAnalysis:
    """Fits any number of factors to the children of one graph, given as parent lists.

    `bonus` is added to each fit's score: what a prior takes off the penalty for the children's
    arcs, and what the graph's other nodes score.
    """

    def __init__(
        self, columns: FactorDesign, parents: Ints, penalties: Penalties, bonus: float = 0.0
    ) -> None:
        self._columns = columns
        is_own = np.ones((len(columns.children), columns.n_rows), bool)
        for experiment, place in columns.targets.tolist():
            is_own[place, columns.experiments[experiment]] = False
        self._n_rows = is_own.sum(axis=1)
        # Each child's parents are partialled out once, so that a step solves only for loadings.
        self.residuals = columns.features[columns.first_feature[columns.children]] * is_own
        bases = [np.zeros((0, columns.n_rows))] * len(columns.children)
        for place, row in enumerate(parents[columns.children]):
            design = columns.of_columns(row[row != NONE])
            if self._n_rows[place] < columns.n_rows:  # the features' means are not 0 in these rows
                design = np.vstack((design, np.ones(columns.n_rows))) * is_own[place]
            if len(design):
                bases[place] = basis = orthonormal(design)
                self.residuals[place] -= basis @ self.residuals[place] @ basis
        self._basis = np.vstack(bases)
        self._owners = np.repeat(np.arange(len(bases)), list(map(len, bases)))
        self._squares = np.einsum("ij,ij->i", self.residuals, self.residuals)
        self._per_parameter = parameter_penalty(penalties, columns.n_rows)
        n_arcs = np.count_nonzero(parents[columns.children] != NONE)
        arc_penalty = penalties.per_arc * n_arcs - bonus
        self._graph_penalty = arc_penalty + self._per_parameter * len(self._basis)
        self._penalties = penalties
        self._sizes = columns.experiment_sizes

    def _sum_by_child(self, parts: Floats) -> Floats:
        """Add up what the basis vectors of each child's parents contribute."""
        sums = np.zeros((len(self.residuals), *parts.shape[1:]))
        owners, starts = np.unique(self._owners, return_index=True)
        sums[owners] = np.add.reduceat(parts, starts)
        return sums

    def _step(self, posterior: FactorPosterior, rescales: bool = True) -> Fit:
        """Fit the parameters to the expected moments, and return the posterior under them."""
        experiments = self._columns.experiments
        set_in, set_child = self._columns.targets.T
        means = posterior.means
        moments = np.array([means[:, rows] @ means[:, rows].T for rows in experiments])
        moments += self._sizes[:, np.newaxis, np.newaxis] * posterior.covariances
        causes = posterior.causes
        expected = self._columns.explained(means, causes)
        if rescales:
            # Rescaling the factors' own noise to unit covariance speeds EM up greatly (Liu, Rubin
            # and Wu 1998).
            noise = (moments.sum(axis=0) - expected @ expected.T) / means.shape[1]
            whitening = np.linalg.inv(np.linalg.cholesky(noise))
            means = whitening @ means
            expected = whitening @ expected
            moments = whitening @ moments @ whitening.T
        identity = np.eye(len(means))
        overlaps = self._basis @ means.T
        spreads = moments.sum(axis=0) - self._sum_by_child(_outer(overlaps))
        np.subtract.at(spreads, set_child, moments[set_in])
        products = self.residuals @ means.T
        loadings = np.linalg.solve(spreads + _MIN_VARIANCE * identity, products[..., np.newaxis])
        loadings = loadings[..., 0]
        unexplained = self._squares - (loadings * products).sum(axis=1)
        variances = np.maximum(unexplained / self._n_rows.clip(1), _MIN_VARIANCE)

        # What a child has beyond its parents' effects is its residual plus these basis vectors.
        shifts = (overlaps * loadings[self._owners]).sum(axis=1)
        weights = loadings.T / variances
        evidence = weights @ self.residuals + (weights[:, self._owners] * shifts) @ self._basis
        evidence += expected
        means = np.empty_like(means)
        precisions = np.tile(identity + weights @ loadings, (len(experiments), 1, 1))
        signals = loadings[set_child] / np.sqrt(variances[set_child, np.newaxis])
        np.subtract.at(precisions, set_in, _outer(signals))
        covariances = np.linalg.inv(precisions)
        for rows, covariance in zip(experiments, covariances, strict=True):
            means[:, rows] = covariance @ evidence[:, rows]
        deviance = (
            self._n_rows @ np.log(variances)
            + ((self._squares + self._sum_by_child(shifts**2)) / variances).sum()
            + self._sizes @ np.linalg.slogdet(precisions)[1]
            + (np.square(expected) - means * evidence).sum()
        )
        penalty = self._graph_penalty + self._per_parameter * loadings.size
        penalty += causes_penalty(self._columns, causes, len(means), self._penalties)
        posterior = FactorPosterior(means, covariances, causes)
        return Fit(-deviance / 2 - penalty, posterior, loadings, variances)

    def fit(self, start: Floats) -> Fit:
        """Run EM from rough values of the factors, of shape (factors, rows)."""
        covariances = np.tile(_MIN_VARIANCE * np.eye(len(start)), (len(self._sizes), 1, 1))
        causes = chosen_causes(self._columns, start, self._penalties)
        fit = self._step(FactorPosterior(start, covariances, causes))
        min_gain = _MIN_GAIN * max(len(self.residuals) / 100, 1)
        for _ in range(_MAX_STEPS if len(start) else 0):
            before = fit.score
            fit = self._step(fit.posterior)
            if fit.score < before + min_gain:
                break
        return fit

    def loadings(self, posterior: FactorPosterior) -> Floats:
        """Return each child's coefficients on factors that have been fitted already."""
        return self._step(posterior, rescales=False).loadings

    def components(self, means: Floats, number: int) -> Floats:
        """Return the leading principal components of what the graph and some factors leave."""
        known = orthonormal(means)
        left = standardised(self.residuals - self.residuals @ known.T @ known)
        return principal_components(left, number)[1] @ left

    def with_more(self, means: Floats, number: int) -> Fit:
        """Fit some factors together with a `number` of further ones."""
        return self.fit(np.vstack((means, self.components(means, number))))

    def has_correlated_residuals(self) -> bool:
        """Return whether the graph leaves the children more correlated than chance would.

        Between independent columns, a squared correlation averages 1 / rows (Schott 2005).
        """
        residuals = standardised(self.residuals)
        n_children, n_rows = residuals.shape
        # Both products have the same sum of squares, so the smaller is formed.
        products = residuals @ residuals.T if n_children < n_rows else residuals.T @ residuals
        squares = np.square(products / n_rows).sum() - n_children
        return bool(squares * n_rows > n_children * (n_children - 1) * self._penalties.factor)


def _outer(vectors: Floats) -> Floats:
    return vectors[:, :, np.newaxis] * vectors[:, np.newaxis, :]

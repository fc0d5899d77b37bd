"""Factor analysis given a graph, against the multivariate normal distribution."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import islands
from bncore.graphs.dag import parent_lists
from bncore.scores.penalties import Penalties
from confounded import confounded
from islands.learning.factors.analysis import FactorAnalysis
from islands.learning.factors.columns import FactorDesign
from islands.learning.factors.rotation import varimax, without_narrowest

N_NODES = 9
ARCS = np.array([(node - 1, node) for node in range(N_NODES) if node % 3])


def fitted(frame, **options):
    problem = islands.check(frame, **options).problem
    columns = FactorDesign.of(problem.score, problem.dataset.data, problem.wanted_factors)
    analysis = FactorAnalysis(columns, parent_lists(ARCS, N_NODES), Penalties(0.0, 0.0, 0.0, 1.0))
    return columns, analysis.with_more(np.zeros((0, len(frame))), 2)


def test_the_likelihood_and_the_posterior_leave_out_the_cells_that_were_set():
    set_in = np.arange(600) % 4 - 1
    frame = confounded(N_NODES, set_in=set_in).frame
    frame["set"] = [f"v{node:02}" if node >= 0 else "" for node in set_in]
    columns, fit = fitted(frame, interventions="set")
    errors = np.empty_like(columns.features)
    for node, own in enumerate(columns.features):
        design = np.vstack((np.ones(600), columns.features[ARCS[ARCS[:, 1] == node, 0]])).T
        rest = own - fit.loadings[node] @ fit.posterior.means
        errors[node] = (
            own - design @ np.linalg.lstsq(design[set_in != node], rest[set_in != node])[0]
        )
    total = 0.0
    for node in range(-1, 3):
        kept = np.arange(N_NODES) != node
        own = errors[np.ix_(kept, set_in == node)]
        covariance = fit.loadings[kept] @ fit.loadings[kept].T + np.diag(fit.variances[kept])
        total += multivariate_normal(cov=covariance).logpdf(own.T).sum()
        total += own.size * np.log(2 * np.pi) / 2
        means = fit.loadings[kept].T @ np.linalg.solve(covariance, own)
        np.testing.assert_allclose(fit.posterior.means[:, set_in == node], means, atol=0.02)
    assert fit.score == pytest.approx(total, abs=0.2)


def test_drawn_values_have_the_moments_that_em_expects():
    columns, fit = fitted(confounded(N_NODES).frame)
    means, (covariance,), _ = fit.posterior
    values = fit.posterior.draw(columns, np.random.default_rng(0))
    np.testing.assert_allclose(values @ columns.features.T, means @ columns.features.T, atol=1e-6)
    np.testing.assert_allclose(values @ values.T, means @ means.T + 600 * covariance, atol=1e-6)


def test_the_factor_of_one_column_is_the_narrowest_although_it_is_the_strongest():
    signals = np.random.default_rng(0).normal(size=(30, 3)) * [1, 1, 0.02]
    signals[0, 2] = 50
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    kept = without_narrowest(signals @ turn) @ turn.T
    assert np.abs(kept[:, 2]).max() < 0.05


def test_varimax_separates_factors_with_children_of_their_own():
    loadings = np.kron(np.diag([2.0, 1.0]), np.ones((5, 1)))
    turned = loadings @ np.array([[0.8, -0.6], [-0.6, -0.8]])
    np.testing.assert_allclose(turned @ varimax(turned).T, loadings, atol=1e-3)

"""The parts of the regression kernels, against numpy, SciPy and scikit-learn."""

import numba
import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.chebyshev import chebvander
from scipy import stats
from sklearn.linear_model import LogisticRegression

from bncore import float_simd
from bncore.float_simd import WIDTH, aligned_zeros
from bncore.scores.regression import splines
from bncore.scores.regression.backfitting import shrink_effects
from bncore.scores.regression.noise import new_histogram, noise_likelihood
from islands.learning.options import Options
from islands.running.build_problem import read_problem
from support import family_score


def singles(values):
    array = aligned_zeros(len(values))
    array[:] = values
    return array


@numba.njit
def logs_and_exponentials(values, logs, exponentials):
    for slot in range(0, len(values), WIDTH):
        vector = float_simd.load(values, slot)
        float_simd.store(logs, slot, float_simd.log(float_simd.absolute(vector)))
        float_simd.store(exponentials, slot, float_simd.exp(vector))


def test_vector_logarithms_and_exponentials_have_single_precision():
    values = singles(np.random.default_rng(0).uniform(-40, 60, 1024))
    logs, exponentials = aligned_zeros(2, 1024)
    logs_and_exponentials(values, logs, exponentials)
    np.testing.assert_allclose(logs, np.log(np.abs(values)), atol=1e-6)
    np.testing.assert_allclose(exponentials, np.exp(values.astype(float)), rtol=1e-5)
    assert logs.ctypes.data % 64 == 0


@numba.njit
def long_sums(values, ones):
    sums = np.zeros(splines.SUMS)
    splines.project(ones, values, ones, len(ones), 8, sums)
    return sums[0], sums[8], splines.dot(values, ones, ones, len(ones))


def test_a_sum_over_millions_of_rows_keeps_its_precision():
    n_rows = 1 << 22
    sums = long_sums(singles(np.full(n_rows, 0.1)), singles(np.ones(n_rows)))
    np.testing.assert_allclose(sums, 0.1 * n_rows, rtol=1e-5)


@numba.njit
def block_arithmetic(line, positions, weights, coefficients, factor, values):
    ones = np.ones_like(line)
    sums = np.zeros(splines.SUMS)
    splines.factorise_block(line, positions, ones, weights, len(line), 8, sums, factor)
    splines.subtract_block(line, positions, len(line), coefficients, values)


def test_a_splines_block_is_its_line_and_chebyshev_polynomials():
    rng = np.random.default_rng(1)
    line = singles(rng.normal(size=320))
    positions = singles(rng.uniform(-1, 1, 320))
    weights = singles(rng.uniform(0.5, 2, 320))
    design = np.insert(chebvander(positions.astype(float), 8), 1, line, axis=1)
    coefficients = rng.normal(size=splines.BLOCK)
    factor = np.zeros((splines.BLOCK, splines.BLOCK))
    values = aligned_zeros(320)
    block_arithmetic(line, positions, weights, coefficients, factor, values)
    np.fill_diagonal(factor, 1 / factor.diagonal())
    np.testing.assert_allclose(factor @ factor.T, design.T * weights @ design, atol=1e-3)
    np.testing.assert_allclose(-values, design @ coefficients, atol=1e-4)


@numba.njit
def bayes_factors(priors, coordinates, weights, sums):
    return splines.best_prior(priors, coordinates, 2.0), shrink_effects(weights, sums, 2.0)


def test_splines_and_shrunk_effects_gain_their_marginal_likelihood():
    roughness = np.arange(4.0)
    priors = splines.spline_priors(roughness, np.array([0.2, 0.5]), choice_penalty=1.5)
    coordinates = np.array([30.0, -9.0, 4.0, 0.5])
    weights = np.array([50.0, 200.0, 10.0])
    means = np.array([0.9, -0.4, 1.5])
    (_, spline_gain), (ratio, effects_gain) = bayes_factors(
        priors, coordinates, weights, weights * means
    )

    def log_ratio(values, sampling_variances, prior_variances):
        with_prior = stats.norm.logpdf(values, 0, np.sqrt(sampling_variances + prior_variances))
        return (with_prior - stats.norm.logpdf(values, 0, np.sqrt(sampling_variances))).sum()

    grid = [2 * 3.0**power * decay**roughness for power in range(1, 17) for decay in (0.2, 0.5)]
    best = max(log_ratio(coordinates, 2.0, variances) for variances in grid)
    assert spline_gain == pytest.approx(best - 1.5, abs=1e-3)
    assert effects_gain == pytest.approx(log_ratio(means, 2 / weights, 2 * ratio))
    assert effects_gain > max(log_ratio(means, 2 / weights, 2 * ratio * k) for k in (1 / 4, 4))


@numba.njit
def likelihood_of(residuals, histogram):
    n_rows = len(residuals)
    ones = np.ones_like(residuals)
    return noise_likelihood(residuals, ones, ones, n_rows, n_rows, 0.0, 4.0, histogram)


@pytest.mark.parametrize("law", [stats.norm, stats.laplace, stats.uniform, stats.expon, stats.t(3)])
def test_the_noise_likelihood_comes_near_that_of_the_true_density(law):
    values = law.rvs(size=8000, random_state=0)
    found, is_free = likelihood_of(singles(values - values.mean()), new_histogram(8000))
    truth = law.logpdf(values).sum()
    normal = stats.norm.logpdf(values, values.mean(), values.std()).sum()
    assert is_free == (law is not stats.norm)
    assert found < truth + 10  # leaving each row out prevents overfitting
    assert found >= normal + 0.75 * (truth - normal) - 0.01 * is_free - 0.1


@pytest.mark.parametrize("n_states", [2, 7])
def test_a_logistic_fit_reaches_the_maximum_with_rare_states_and_many_cells(n_states):
    rng = np.random.default_rng(n_states)
    groups = rng.choice(6, (3, 3000), p=[0.5, 0.3, 0.1, 0.05, 0.03, 0.02])
    x = rng.normal(size=3000) + 0.5 * groups[0]
    log_odds = np.outer(x, rng.normal(size=n_states)) + rng.normal(size=(6, n_states))[groups[1]]
    y = (log_odds + rng.gumbel(size=log_odds.shape)).argmax(axis=1)
    frame = pd.DataFrame(dict(zip("abc", groups, strict=True))).astype(str).radd("s")
    design = pd.get_dummies(frame.assign(x=x), drop_first=True).to_numpy(float)
    model = LogisticRegression(C=1e8, tol=1e-9, max_iter=5000).fit(design, y)
    n_parameters = (design.shape[1] + 1) * (len(model.classes_) - 1)
    expected = model.predict_log_proba(design)[y[:, None] == model.classes_].sum()
    problem = read_problem(frame.assign(x=x, y=pd.Categorical(y)), Options.of(score="bic"))
    found = family_score(problem, 4, [0, 1, 2, 3]) + np.log(3000) / 2 * n_parameters
    assert found == pytest.approx(expected, abs=0.1)

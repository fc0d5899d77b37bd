"""Inference on models that are written by hand, against closed forms and brute force."""

import json
from itertools import product

import numpy as np
import pytest
from scipy import special, stats

from handmade import NAN, PLAIN, Formula, model_of, normal, predict, rows_of
from islands.data.schema.monotone import MonotoneMap
from islands.data.schema.transform import Transform
from islands.formats.json_format import json_lines, parse_json
from islands.inference.evaluation import log_likelihoods
from islands.inference.methods.choice import answer
from islands.inference.methods.query import queries
from islands.learning.imputation.blanket import Blanket
from islands.model.families.derived import Product, Sum
from islands.model.families.logistic import Logistic
from islands.model.families.regression import Regression
from islands.model.families.table import ProbabilityTable
from islands.model.families.terms import Effects, Line, Predictor
from islands.model.network import random_network


class Poisson(Formula):
    """Its quantile function is all flat stretches and jumps."""

    def log_density(self, own, columns):
        return stats.poisson.logpmf(own, self._centre(columns))

    def quantile(self, normal_scores, columns):
        return np.searchsorted(stats.poisson.cdf(np.arange(60), 3), special.ndtr(normal_scores))


def particles_of(model, rows, target):
    return [found for query in queries(model, rows, target) for found in answer(query)]


def parts_of(model, rows):
    return log_likelihoods(model, model, rows_of(model, rows), 100).with_arcs.T


def brute_force(values, logs, cell_size):
    """Return the log integral, the mean and the standard deviation, from an even grid."""
    weights = special.softmax(logs)
    mean = np.sum(weights * values)
    deviation = np.sqrt(np.sum(weights * (values - mean) ** 2))
    return special.logsumexp(logs) + np.log(cell_size), mean, deviation


@pytest.mark.parametrize(
    ("function", "noise", "observed"),
    [
        (np.square, 0.02, [-0.2, 0.0, 0.01, 0.3, 1.0, 3.7, 9.0]),
        (np.square, 0.02, [150.0, 900.0]),  # 12 and 30 standard deviations out
        (np.square, 0.5, [-1.0, 2.0, 30.0]),
        (np.square, 0.001, [0.002, 2.0]),
        (lambda x: np.sin(3 * x), 0.02, [0.4, 1.0]),
        (np.exp, 0.02, [0.1, 5.0, 40.0]),
    ],
)
def test_one_unknown_behind_a_sharp_nonlinear_term(function, noise, observed):
    model = model_of(normal(0.1), Formula([0], function, noise))
    rows = [[NAN, y] for y in observed]
    found = predict(model, rows_of(model, rows), 0)
    x, step = np.linspace(-32, 32, 1_000_001, retstep=True)
    for y, moments, parts in zip(observed, found, parts_of(model, rows), strict=True):
        logs = -((x - 0.1) ** 2 + ((y - function(x)) / noise) ** 2) / 2 - np.log(2 * np.pi * noise)
        log_integral, mean, deviation = brute_force(x, logs, step)
        assert moments == pytest.approx([mean, deviation], abs=2e-3 * deviation)
        assert parts.tolist() == pytest.approx([0, log_integral], abs=1e-3)


def test_jumps_in_a_childs_density_take_few_points():
    child = normal(slopes={0: 1.0})
    child.noise_scores = MonotoneMap(np.array([-0.2, 0.3]), np.array([-1.0, 1.0]), np.full(2, 0.4))
    model = model_of(normal(), child)
    x, step = np.linspace(-10, 10, 200_001, retstep=True)
    for y in np.linspace(-2, 2, 8):
        (found,) = particles_of(model, rows_of(model, [[NAN, y]]), 0)
        logs = stats.norm.logpdf(x) + child.log_density(np.full(len(x), y), {0: x})
        expected = brute_force(x, logs, step)
        assert [*found.log_evidence(), *found.moments()[0]] == pytest.approx(expected, abs=1e-3)
        assert len(found.values) < 260


@pytest.mark.parametrize(
    ("noise", "y"), [(2.0, 1.0), (0.3, 0.5), (0.3, 4.0), (0.02, 1.0), (0.02, 6.0), (0.3, 60.0)]
)
def test_two_unknowns_behind_a_sharp_nonlinear_term(noise, y):
    model = model_of(normal(0.1), normal(), Formula([0, 1], lambda a, b: a * a + b / 2, noise))
    x, step = np.linspace(-12, 12, 100_001, retstep=True)
    logs = stats.norm.logpdf(x, 0.1) + stats.norm.logpdf(y, x * x, np.hypot(noise, 0.5))
    log_integral, mean, deviation = brute_force(x, logs, step)
    found = predict(model, rows_of(model, [[NAN, NAN, y]]), 0)[0]
    assert found == pytest.approx([mean, deviation], abs=0.12 * deviation)
    assert parts_of(model, [[NAN, NAN, y]]).sum() == pytest.approx(log_integral, abs=0.25)


def test_sampling_agrees_with_the_closed_form_on_a_chain():
    linear = [normal(), *(normal(0, 0.6, {node: 0.8}) for node in range(5))]
    opaque = [normal(), *(Formula([node], lambda x: 0.8 * x, 0.6) for node in range(5))]
    rows = [[NAN] * 5 + [y] for y in (0.0, 2.0, 9.0)]
    exact, sampled = (model_of(*families) for families in (linear, opaque))
    expected = predict(exact, rows_of(exact, rows), 2)
    np.testing.assert_allclose(predict(sampled, rows_of(sampled, rows), 2), expected, atol=0.05)
    np.testing.assert_allclose(parts_of(sampled, rows), parts_of(exact, rows), atol=0.05)


def test_a_family_of_whole_numbers_is_integrated_and_imputed():
    model = model_of(Poisson([], lambda: 3, 0), normal(0, 1.5, {0: 1.0}))
    counts = np.arange(40)
    logs = stats.poisson.logpmf(counts, 3) + stats.norm.logpdf(5.2, counts, 1.5)
    log_integral, mean, deviation = brute_force(counts, logs, 1)
    rows = rows_of(model, [[NAN, 5.2], [NAN, NAN]])
    np.testing.assert_allclose(predict(model, rows, 0), [[mean, deviation], [3, 3**0.5]], atol=3e-3)
    assert parts_of(model, [[NAN, 5.2]]).sum() == pytest.approx(log_integral, abs=2e-3)
    blanket = Blanket(0, 0, dict(enumerate(model.families)))
    columns = {0: np.ones(4000), 1: np.full(4000, 5.2)}
    rng = np.random.default_rng(0)
    for _ in range(15):
        columns[0] = blanket.redraw(columns, {}, rng)
    shares = np.bincount(columns[0].astype(int), minlength=40) / 4000
    np.testing.assert_allclose(shares, special.softmax(logs), atol=0.025)


@pytest.mark.parametrize("child", [normal(0, 1, {0: 1.0}), Formula([0], lambda x: x, 1)])
def test_quantiles(child):
    model = model_of(normal(), child)
    levels = np.array([0.025, 0.5, 0.9])
    (found,) = particles_of(model, rows_of(model, [[NAN, 2.0], [NAN, -1.0]]), 0)
    expected = stats.norm.ppf(levels, [[1.0], [-0.5]], 0.5**0.5)
    np.testing.assert_allclose(found.quantiles(levels), expected, atol=0.03)


def test_the_quantiles_of_a_mixture_and_of_a_family_of_whole_numbers():
    shift = Predictor(np.zeros(1), [Effects([0], (2,))], [np.array([[0.0], [5.0]])])
    table = ProbabilityTable([], np.array([0.3, 0.7]))
    model = model_of(
        table, Regression([0], shift, PLAIN, 1.0), Poisson([], lambda: 3, 0), arity=[2, 0, 0]
    )
    levels = [0.01, 0.25, 0.9]
    rows = rows_of(model, [[NAN, NAN, NAN]] * 2)
    found = predict(model, rows, 1, levels)[:, 2:]
    np.testing.assert_allclose(stats.norm.cdf(found[..., None], [0, 5]) @ [0.3, 0.7], [levels] * 2)
    assert (predict(model, rows, 2, levels)[:, 2:] == stats.poisson.ppf(levels, 3)).all()


def test_categorical_parts_follow_the_chain_rule():
    rng = np.random.default_rng(1)
    model = random_network(7, rng)
    every = np.array(list(product(*(range(len(states)) for states in model.states))))
    joint = np.exp(sum(f.log_density(every.T[n], every.T) for n, f in enumerate(model.families)))
    rows = np.where(rng.random((60, 7)) < 0.4, NAN, model.sample(60, rng).codes.T)
    for row, parts in zip(rows, parts_of(model, rows), strict=True):
        matches = np.ones(len(every), bool)
        for node in model.order:
            before = joint[matches].sum()
            matches &= np.isnan(row[node]) | (every[:, node] == row[node])
            assert parts[node] == pytest.approx(np.log(joint[matches].sum() / before), abs=1e-9)


def test_mixed_rows_have_their_marginal_likelihood():
    shift = Predictor(np.zeros(1), [Effects([0], (2,))], [np.array([[0.0], [2.0]])])
    odds = Predictor(np.zeros(2), [Line([1], PLAIN)], [np.array([[0.0, 1.5]])])
    model = model_of(
        ProbabilityTable([], np.array([0.3, 0.7])),
        Regression([0], shift, PLAIN, 1.0),
        Logistic([1], odds),
        normal(0, 0.5, {1: 1.0}, Transform(log_shift=0.0)),
        arity=[2, 0, 2, 0],
    )
    x, step = np.linspace(-10, 12, 5001, retstep=True)
    prior = step * (0.3 * stats.norm.pdf(x) + 0.7 * stats.norm.pdf(x, 2))
    state = special.expit(-1.5 * x)
    value = stats.lognorm.pdf(4.0, 0.5, scale=np.exp(x))
    found = parts_of(model, [[NAN, NAN, 0, NAN], [NAN, NAN, NAN, 4.0], [NAN, NAN, 0, 4.0]])
    expected = np.log([prior @ state, prior @ value, prior @ (state * value)])
    np.testing.assert_allclose(found.sum(axis=1), expected, atol=1e-5)


@pytest.fixture
def with_total():
    """Two sources, their weighted sum, and a child of that sum."""
    total = Sum([0, 1], 1.0, np.array([1.0, -2.0]), Transform(scale=2.0))
    return model_of(normal(1.0), normal(0, 0.5, {0: 0.3}), total, normal(0, 1, {2: 0.7}))


def test_a_sum_has_the_likelihood_and_predictions_of_a_singular_normal(with_total):
    loadings = np.array([[1, 0, 0], [0.3, 0.5, 0], [0.4, -1, 0], [0.28, -0.7, 1]])
    covariance = loadings @ loadings.T
    means = np.array([1, 0.3, 1.4, 0.98])
    row = means + loadings @ [0.5, -1.2, 0.8]
    for is_known in map(np.array, product([False, True], repeat=4)):
        given = [np.where(is_known, row, NAN)]
        if is_known[:3].all():
            is_known[2] = False
        known = covariance[np.ix_(is_known, is_known)]
        if is_known.any():
            expected = stats.multivariate_normal(means[is_known], known).logpdf(row[is_known])
            assert parts_of(with_total, given).sum() == pytest.approx(expected, abs=0.01)
        for target in np.flatnonzero(np.isnan(given[0])):
            slopes = np.linalg.solve(known, covariance[is_known, target])
            variance = covariance[target, target] - slopes @ covariance[is_known, target]
            expected = [means[target] + slopes @ (row - means)[is_known], abs(variance) ** 0.5]
            found = predict(with_total, rows_of(with_total, given), target)[0]
            assert found == pytest.approx(expected, abs=0.02)


def test_a_ratio_is_solved_for_any_member():
    logged = Transform(log_shift=0.0)
    ratio = Product([0, 1], 2.0, np.array([1.0, -2.0]), PLAIN)
    model = model_of(normal(4, 0.2, None, logged), normal(0.5, 0.1, None, logged), ratio)
    for target, value in enumerate([60.0, 2.0, 30.0]):
        assert predict(model, rows_of(model, [[60, 2, 30]]), target)[0] == pytest.approx([value, 0])
    alone = stats.lognorm.logpdf(30, np.hypot(0.2, 0.2), scale=2 * np.exp(3))
    given_weight = stats.lognorm.logpdf(30, 0.2, scale=120 / np.e)
    found = parts_of(model, [[NAN, NAN, 30], [60, NAN, 30], [60, 2, 30.4], [NAN, 2, -1]])
    np.testing.assert_allclose(found[:, 2], [alone, given_weight, 0, 0], atol=1e-4)
    impossible = [[NAN, NAN, -1]]
    assert parts_of(model, impossible).sum() == 0
    assert predict(model, rows_of(model, impossible), 0)[0, 0] == pytest.approx(np.exp(4.02))


def test_two_identities_are_solved_together():
    total = Sum([0, 1], 0.0, np.array([1.0, 1.0]), PLAIN)
    ratio = Product([0, 1], 1.0, np.array([1.0, -1.0]), PLAIN)
    model = model_of(normal(5), normal(4), total, ratio)
    mean, deviation = predict(model, rows_of(model, [[NAN, NAN, 10, 1.5]]), 0)[0]
    assert (mean, deviation) == pytest.approx((6, 0), abs=0.01)
    expected = stats.norm.logpdf([6, 4], [5, 4]).sum() + np.log(10 / 2.5**2)
    assert parts_of(model, [[NAN, NAN, 10, 1.5]]).sum() == pytest.approx(expected, abs=0.01)


def test_an_identity_is_sampled_exactly_after_a_trip_through_json(with_total):
    model = parse_json("\n".join(json_lines(with_total)))
    first, second, total, _ = model.sample(50, np.random.default_rng(0)).values
    np.testing.assert_allclose(total, 1 + first - 2 * second)


def test_a_json_model_of_version_1_keeps_its_meaning():
    def variable(name, parents, transform, terms):
        fields = {"name": name, "parents": parents, "family": "regression", "transform": transform}
        return fields | {"deviation": 0.5, "constant": [0.2], "terms": terms}

    line = {"kind": "line", "parents": ["x"], "coefficients": [[0.8]]}
    variables = [
        variable("y", ["x"], {"centre": 10.0, "scale": 3.0}, [line]),
        variable("x", [], {"centre": 1.0, "scale": 2.0, "log_shift": 1.0, "high": 900.0}, []),
    ]
    document = {"format": "islands model", "version": 1, "variables": variables}
    model = parse_json(json.dumps(document))
    found = predict(model, rows_of(model, [[NAN, np.exp(4) - 1]]), 0)[0]
    assert found == pytest.approx([10 + 3 * (0.2 + 0.8 * 1.5), 1.5])

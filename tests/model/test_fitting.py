"""Families that are fitted to few rows, and those of derived columns."""

import numpy as np
import pandas as pd
import pytest

import islands
from islands.model.families.smoothing import smoothed_probabilities

pytestmark = [
    pytest.mark.usefixtures("compiled_for_regressions"),
    pytest.mark.filterwarnings("ignore::islands.InputWarning"),
]


def test_an_unseen_combination_follows_those_that_share_a_parent():
    counts = np.zeros((3, 3, 2), np.int64)
    counts[0, :, 0] = counts[:, 0, 0] = 50
    counts[1:, 1:, 1] = 50
    counts[0, 0] = counts[2, 2] = 0
    probabilities = smoothed_probabilities(counts, 1.0)
    assert probabilities[0, 0, 0] > 0.8
    assert probabilities[2, 2, 1] == pytest.approx(0.5, abs=0.05)
    assert probabilities[1, 1, 1] > 0.98
    np.testing.assert_allclose(probabilities.sum(axis=-1), 1)


def test_sparse_tables_are_nearer_the_truth_than_under_a_uniform_prior():
    rng = np.random.default_rng(0)
    log_odds = (np.indices([2] * 7).T @ np.linspace(-2, 1.5, 7)).T
    chances = 1 / (1 + np.exp(-log_odds))
    truth = np.stack((1 - chances, chances), axis=-1)
    counts = rng.multinomial(300, truth.ravel() / truth.sum()).reshape(truth.shape)
    uniform = (counts + 0.5) / (counts.sum(axis=-1, keepdims=True) + 1)
    ours, theirs = (
        np.sum(truth * np.log(truth / found))
        for found in (smoothed_probabilities(counts, 1.0), uniform)
    )
    assert ours < 0.7 * theirs


@pytest.mark.parametrize("n_natural", [1, 2, 3])
@pytest.mark.parametrize("arcs", [[], [("x", "y")]])
def test_a_variable_that_was_nearly_always_set_keeps_its_spread(n_natural, arcs):
    frame = pd.DataFrame(np.random.default_rng(0).normal(0, 3, (200, 2)), columns=["x", "y"])
    frame["set"] = [""] * n_natural + ["y"] * (200 - n_natural)
    result = islands.learn(frame, interventions="set", require=arcs, epochs=1)
    assert 1 < result.predict(pd.DataFrame({"x": [0.0]}), "y")["sd(y)"].item() < 6


@pytest.mark.parametrize("score", ["mdl", "bic"])
@pytest.mark.parametrize("kind", ["table", "logistic", "regression"])
def test_rows_in_which_the_child_was_set_are_left_out_of_its_fit(kind, score):
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], 4000) if kind == "table" else rng.normal(size=4000)
    is_set = np.arange(4000) % 2 == 1
    y = np.where(is_set, -2 * x, 2 * x) + rng.logistic(size=4000)
    if kind != "regression":
        y = y > 0
    frame = pd.DataFrame({"x": x, "y": y, "set": np.where(is_set, "y", "")})
    result = islands.learn(frame, interventions="set", require=[("x", "y")], score=score, epochs=1)
    assert result.network.families[1].kind == kind
    found = result.predict(pd.DataFrame({"x": [1]}), "y").iloc[0]
    if kind == "regression":
        assert found.iloc[:2].tolist() == pytest.approx([2, np.pi / 3**0.5], rel=0.07)
    else:
        assert found["P(y=True)"] == pytest.approx(1 / (1 + np.exp(-2)), abs=0.03)


@pytest.mark.parametrize(
    "formula",
    [lambda a, b: a + b, lambda a, b: 3 + a - 0.25 * b, lambda a, b: 1e4 * a / b**2],
    ids=["sum", "weighted", "ratio"],
)
def test_a_derived_column_is_exact_and_rounding_it_costs_nothing(formula):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.lognormal(4, 0.4, 600), "b": rng.lognormal(5, 0.4, 600)})
    frame["c"] = formula(frame.a, frame.b)
    result = islands.learn(frame[:500], epochs=1)
    drawn = result.sample(100)
    np.testing.assert_allclose(drawn.c, formula(drawn.a, drawn.b), atol=1e-9)
    new = frame[500:]
    exact, rounded = (result.evaluate(rows).log_likelihood for rows in (new, new.round(2)))
    assert rounded == pytest.approx(exact, abs=0.01)
    for name in frame:
        np.testing.assert_allclose(result.predict(new, name)[name], new[name])

"""Rows that each lack other cells, which are solved together, against a fine grid."""

from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np
import pytest
from scipy.stats import norm

from handmade import NAN, PLAIN, model_of, normal, predict, rows_of
from islands.inference.methods import batches
from islands.inference.posterior import posterior
from islands.learning.imputation.joint_draws import draw_jointly
from islands.model.families.terms import Predictor, Spline

KNOTS = np.linspace(-4, 4, 161)
FULL = (0.6, 1.1, -0.4)
ROWS = [row for row in product(*((value, NAN) for value in FULL)) if 0 < np.isnan(row).sum() < 3]


def chain(curve):
    """Return a → b → c with a → c, in which b bends with a, and its joint density."""
    bend = Predictor(np.zeros(1), [Spline([0], PLAIN, KNOTS)], [curve(KNOTS)[:, np.newaxis]])
    straight = normal(0.2, 0.8, {0: 0.7})
    bent = replace(straight, predictor=straight.predictor + bend)

    def density(a, b, c):
        of_b = norm.pdf(b, 0.2 + 0.7 * a + curve(np.clip(a, -4, 4)), 0.8)
        return norm.pdf(a) * of_b * norm.pdf(c, 0.5 * a - b, 0.6)

    return model_of(normal(), bent, normal(0, 0.6, {0: 0.5, 1: -1.0})), density


def on_grid(density, row):
    """Return a row's likelihood, and the mean and the standard deviation of a in it."""
    grid = np.linspace(-9, 9, 721)
    cells = np.meshgrid(*(grid if np.isnan(value) else [value] for value in row))
    masses = density(*cells) * (grid[1] - grid[0]) ** np.isnan(row).sum()
    mean = np.average(cells[0], weights=masses)
    return masses.sum(), mean, np.sqrt(np.average((cells[0] - mean) ** 2, weights=masses))


def gentle(a):
    return 0.2 * np.sin(a)


@pytest.mark.parametrize("curve", [gentle, lambda a: a**2 - 0.7 * a], ids=["gentle", "two modes"])
def test_likelihoods_and_predictions_are_those_of_a_grid(curve):
    model, density = chain(curve)
    with patch.object(batches, "answer", wraps=batches.answer) as one_at_a_time:
        found = posterior(model, rows_of(model, ROWS)).likelihoods().by_cell.sum(axis=0)
    assert one_at_a_time.called == (curve is not gentle)
    expected = np.array([on_grid(density, row) for row in ROWS])
    np.testing.assert_allclose(found, np.log(expected[:, 0]), atol=0.02)
    lacks_a = np.isnan(ROWS)[:, 0]
    predicted = predict(model, rows_of(model, ROWS), 0)
    np.testing.assert_allclose(predicted[lacks_a], expected[lacks_a, 1:], atol=0.03)


def test_joint_draws_have_the_posteriors_moments():
    model, density = chain(gentle)
    rows = rows_of(model, [(NAN, NAN, 1.5), (NAN, 1.0, 1.5)] * 4000)
    families = dict(enumerate(model.families))
    assert not draw_jointly(families, rows, ~rows.is_known, np.random.default_rng(0)).any()
    for drawn, b in zip(rows.columns[0].reshape(-1, 2).T, (NAN, 1.0), strict=True):
        assert [drawn.mean(), drawn.std()] == pytest.approx(
            on_grid(density, (NAN, b, 1.5))[1:], abs=0.04
        )

"""The fitted model is the one that was scored, and it agrees with its rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import islands

pytestmark = pytest.mark.filterwarnings("ignore::islands.InputWarning")
ARC = [("x", "y")]


def mean_of(result, **given):
    return result.query("y", given=given).y.item()


def humps_above_a_floor(x, rng):
    """The heap at the floor is a wide step, and for large x the noise is far narrower."""
    latent = x + 0.3 * np.exp(-0.6 * x) * rng.normal(size=len(x))
    latent = latent.clip(np.quantile(latent, 0.07))
    return (10 * (latent + 2 * np.tanh(3 * latent))).round(1)


CHILDREN = {
    "floor": humps_above_a_floor,
    "linear": lambda x, rng: x + rng.normal(size=len(x)),
    "curved": lambda x, rng: np.sin(2 * x) + rng.normal(size=len(x)) / 2,
    "spread": lambda x, rng: np.exp(x / 2) * rng.normal(size=len(x)),
    "heavy": lambda x, rng: x + rng.standard_t(3, len(x)),
    "lognormal": lambda x, rng: np.exp(x / 2 + rng.normal(size=len(x))),
    "shifted gamma": lambda x, rng: rng.gamma(0.5, np.exp(x / 3)) - 1,
    "bounded": lambda x, rng: stats.norm.cdf(x + rng.normal(size=len(x))),
    "counts": lambda x, rng: rng.poisson(np.exp(3 + x / 2)),
    "point mass": lambda x, rng: (rng.random(len(x)) < 0.5) * rng.gamma(2, np.exp(x / 2)),
    "typo": lambda x, rng: x + rng.normal(size=len(x)) + 9999 * (np.arange(len(x)) == 7),
}


@pytest.mark.parametrize("kind", CHILDREN)
def test_the_fitted_likelihood_is_the_score_plus_its_penalties(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    table = pd.DataFrame({"x": x, "y": CHILDREN[kind](x, rng)})
    likelihood = len(table) * islands.fit(table, ARC).evaluate(table).log_likelihood
    # The penalties are at least those of five parameters, and at most those of some 50 knots.
    assert 15 < likelihood - islands.score(table, ARC).score < 200


def event_table(rng):
    table = pd.DataFrame({"x": rng.normal(size=2000), "event": (np.arange(2000) % 250 == 3) * 1})
    return table.assign(y=table.x + 30 * table.event + rng.normal(size=2000))


def test_a_rare_event_is_no_outlier():
    result = islands.learn(event_table(np.random.default_rng(0)), epochs=3)
    assert mean_of(result, event=1, x=0) == pytest.approx(30, abs=1.5)


def test_a_child_follows_a_parent_that_is_far_out():
    rng = np.random.default_rng(1)
    x = np.append(rng.normal(size=997), [60, 80, 100])
    result = islands.fit(pd.DataFrame({"x": x, "y": 3 * x + rng.normal(size=1000)}), ARC)
    assert mean_of(result, x=90) == pytest.approx(270, rel=0.01)


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_typing_error_leaves_the_slope_and_the_noise(column):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": rng.normal(size=1000)})
    table["y"] = 2 * table.x + rng.normal(size=1000) / 2
    table.loc[7, column] = 99999
    result = islands.fit(table, ARC)
    low, high = (result.query("y", given={"x": value}).iloc[0] for value in (-1, 1))
    assert high["q50(y)"] - low["q50(y)"] == pytest.approx(4, abs=0.15)
    assert high["q95(y)"] - high["q05(y)"] == pytest.approx(1.645, rel=0.15)


def test_each_group_has_the_mean_of_its_rows():
    rng = np.random.default_rng(3)
    x = np.arange(3000) % 3
    y = rng.gamma(2, 2, 3000) * np.where(rng.random(3000) < 0.05 * x, 6, 1)
    result = islands.fit(pd.DataFrame({"x": x, "y": y}), ARC)
    means = [mean_of(result, x=state) for state in range(3)]
    assert means == pytest.approx([y[x == state].mean() for state in range(3)], rel=0.02)


def test_a_slope_on_the_mean_is_found_where_only_a_tail_moves():
    rng = np.random.default_rng(4)
    x = rng.uniform(0, 1, 20_000)
    y = rng.normal(size=20_000) + (rng.random(20_000) < 0.3 * x) * rng.exponential(20, 20_000)
    result = islands.fit(pd.DataFrame({"x": x, "y": y}), ARC)
    assert [mean_of(result, x=v) for v in (0.25, 0.75)] == pytest.approx([1.5, 4.5], abs=0.4)


def test_a_weak_parent_of_a_peaked_and_rounded_child_beats_a_shuffled_one():
    rng = np.random.default_rng(5)
    x = rng.normal(size=5000)
    hidden = 0.2 * x + rng.normal(size=5000)
    table = pd.DataFrame({"x": x, "y": np.round(3 * hidden + 30 * (hidden - 0.3).clip(0) ** 2)})
    real, shuffled = (
        islands.fit(own, ARC).tests.evidence.item() for own in (table, table.assign(x=x[::-1]))
    )
    # The hidden value's own gain is 5000 ln(1.04) / 2, which is 98.
    assert 60 < real < 130
    assert shuffled < 0


def test_a_parent_does_not_cost_its_child_the_heaps_of_its_distribution():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 5000))
    latent = 0.2 * x + np.sqrt(0.96) * noise
    table = pd.DataFrame({"x": x, "y": latent + 0.075 * np.sin(10 * latent)})
    gain = islands.score(table, ARC).score - islands.score(table, []).score
    true_gain = -len(x) / 2 * np.log(1 - np.corrcoef(x, latent)[0, 1] ** 2)
    assert gain == pytest.approx(true_gain, abs=15)


@pytest.mark.parametrize("seed", [1, 3])
def test_a_tail_that_leaves_the_noise_normal_still_moves_its_groups_mean(seed):
    rng = np.random.default_rng(seed)
    x = np.arange(400) % 2
    y = rng.lognormal(0, 0.8, 400) * np.where(x * (rng.random(400) < 0.05), 6, 1)
    result = islands.fit(pd.DataFrame({"x": x, "y": y}), ARC)
    for group in (0, 1):
        assert mean_of(result, x=group) == pytest.approx(y[x == group].mean(), rel=0.03)


def test_a_point_mass_counts_by_its_probability():
    rng = np.random.default_rng(6)
    x = rng.normal(size=4000)
    table = pd.DataFrame({"x": x, "y": (np.arange(4000) % 4 > 0) * rng.gamma(2, 1, 4000)})
    network = islands.fit(table, [], lags=0, penalty_factor=1)
    zero = pd.DataFrame({"x": [np.nan], "y": [0.0]})
    assert network.evaluate(zero).log_likelihood == pytest.approx(np.log(0.25), abs=0.01)

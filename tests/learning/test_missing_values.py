"""Imputation draws missing values from the right distribution, and does not distort the graph."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import islands
from bncore.graphs.dag import parent_lists
from bncore.imputation import redraw_cells
from islands.learning.imputation.blanket import Blanket
from islands.learning.imputation.completion import complete_from
from islands.learning.options import Options
from islands.model.families.table import ProbabilityTable
from islands.model.graphs.comparison import compare
from islands.model.network import random_network
from islands.running.build_problem import read_problem
from support import frame_of, noisy_copy


def with_missing(values, fraction, rng):
    return np.where(rng.random(len(values)) < fraction, np.nan, values)


def test_imputation_invents_no_arcs():
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=20_000)
    b = noisy_copy(a, rng)
    independent = with_missing(rng.integers(3, size=len(a)), 0.8, rng)
    frame = pd.DataFrame(
        {"A": a, "B": with_missing(b, 0.3, rng), "C": noisy_copy(b, rng), "D": independent}
    )
    result = islands.learn(frame, epochs=2)
    assert set(map(frozenset, result.arcs)) == {frozenset("AB"), frozenset("BC")}
    assert "imputed" in result.summary["score_refers_to"]
    as_state = islands.learn(frame, epochs=2, missing="state")
    assert frozenset("AC") in set(map(frozenset, as_state.arcs))


def test_a_tenth_of_the_values_missing_changes_few_edges():
    frame = frame_of(random_network(20, np.random.default_rng(3)), 5000)
    incomplete = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    found = islands.learn(incomplete, epochs=3).arcs
    expected = islands.learn(frame, epochs=3).arcs
    assert compare(found, expected).skeleton.f > 0.9


def test_categorical_values_are_drawn_from_their_posterior():
    rng = np.random.default_rng(0)
    a = rng.integers(2, size=40_000)
    b = noisy_copy(a, rng, 0.2)
    codes = np.array([a, b, noisy_copy(b, rng, 0.1)], np.uint16)
    codes[1, :10_000] = 0
    cells = np.column_stack((np.arange(10_000), np.ones(10_000))).astype(np.int32)
    redraw_cells(codes, np.full(3, 2), parent_lists(np.array([(0, 1), (1, 2)]), 3), cells, 20, rng)
    a, b, c = codes[:, :10_000]
    assert b[(a == 0) & (c == 1)].mean() == pytest.approx(
        0.2 * 0.9 / (0.2 * 0.9 + 0.8 * 0.1), abs=0.05
    )


class NormalFamily:
    """A normal distribution whose mean is any function of the parents."""

    def __init__(self, parents, mean, standard_deviation):
        self.parents = parents
        self.continuous = self
        self._mean = mean
        self._standard_deviation = standard_deviation

    def quantile(self, normal_scores, columns):
        mean = self._mean(*(columns[parent] for parent in self.parents))
        return mean + self._standard_deviation * normal_scores

    def log_density(self, own, columns):
        return stats.norm.logpdf(own, self.quantile(0.0, columns), self._standard_deviation)

    def draw_normal_scores(self, own, columns, rng):
        return (own - self.quantile(0.0, columns)) / self._standard_deviation

    def linear_gaussian(self, parents):
        return None


def imputed_parent(effect, is_intervened):
    """Impute a standard normal x many times, given that effect(x) plus noise was 2."""
    families = {0: NormalFamily([], lambda: 0.0, 1.0), 1: NormalFamily([0], effect, 0.7)}
    blanket = Blanket(0, 0, families)
    columns = {0: np.zeros(4000), 1: np.full(4000, 2.0)}
    rng = np.random.default_rng(0)
    for _ in range(40):
        columns[0] = blanket.redraw(columns, {1: np.full(4000, is_intervened)}, rng)
    return columns[0]


@pytest.mark.parametrize("effect", [np.square, np.exp])
def test_the_metropolis_hastings_step_samples_a_posterior_that_is_not_normal(effect):
    """The proposal is normal, so a step that always accepted would miss these posteriors."""
    grid = np.linspace(-6, 6, 12_001)
    density = stats.norm.pdf(grid) * stats.norm.pdf(2.0, effect(grid), 0.7)
    distribution = density.cumsum() / density.sum()
    draws = imputed_parent(effect, is_intervened=False)
    assert stats.kstest(draws, lambda x: np.interp(x, grid, distribution)).statistic < 0.03


def test_a_child_that_was_intervened_on_says_nothing_about_its_parent():
    draws = imputed_parent(np.exp, is_intervened=True)
    assert stats.kstest(draws, "norm").statistic < 0.03


def test_a_variable_with_many_states_is_drawn_from_its_posterior():
    rng = np.random.default_rng(0)
    prior = rng.dirichlet(np.ones(150))
    means = np.linspace(-3, 3, 150)
    families = {
        0: ProbabilityTable([], prior),
        1: NormalFamily([0], lambda state: means[state], 0.7),
    }
    columns = {0: np.zeros(20_000, np.uint16), 1: np.full(20_000, 1.0)}
    for _ in range(3):
        columns[0] = Blanket(0, 150, families).redraw(columns, {}, rng)
    posterior = prior * stats.norm.pdf(1.0, means, 0.7)
    frequencies = np.bincount(columns[0], minlength=150) / 20_000
    assert frequencies == pytest.approx(posterior / posterior.sum(), abs=0.006)


def test_refitting_between_sweeps_recovers_a_correlation_that_the_first_draw_weakens():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 2000))
    frame = pd.DataFrame({"x": x, "y": with_missing(0.8 * x + 0.6 * noise, 0.6, rng)})
    problem = read_problem(frame, Options.of(score="bic"))
    filled = complete_from(problem.score, problem.dataset.data, np.array([(0, 1)]))
    assert np.corrcoef(filled.values)[0, 1] == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("n_places", [1024, 1025, 2048, 2049])
def test_a_variable_near_the_most_states_that_a_logistic_model_can_have(n_places):
    rng = np.random.default_rng(0)
    places = np.arange(8 * n_places) % n_places
    price = rng.normal(size=len(places))
    frame = pd.DataFrame({"place": [f"p{place}" for place in places], "price": price})
    frame["days"] = np.where(rng.random(len(price)) < 0.01, np.nan, price + rng.random(len(price)))
    result = islands.learn(frame, epochs=1)
    assert list(map(set, result.arcs)) == [{"price", "days"}]


@pytest.mark.usefixtures("compiled_for_regressions")
@pytest.mark.parametrize("is_given", [True, False])
def test_a_cause_that_is_missing_where_its_effect_is_high_keeps_its_distribution(is_given):
    rng = np.random.default_rng(0)
    z = rng.normal(size=1500)
    x = z + rng.normal(size=len(z))
    y = 2 * x + 3 * z + rng.normal(size=len(z))
    frame = pd.DataFrame({"z": with_missing(z, 0.7 * (y > 0), rng), "x": x, "y": y})
    assert frame["z"].mean() < -0.35
    arcs = [("z", "x"), ("z", "y"), ("x", "y")]
    result = islands.fit(frame, arcs) if is_given else islands.learn(frame, require=arcs, epochs=1)
    assert result.query("z")["z"][0] == pytest.approx(0, abs=0.1)
    assert result.query("y", do={"x": 1})["y"][0] == pytest.approx(2, abs=0.3)


@pytest.mark.usefixtures("compiled_for_regressions")
def test_the_values_imputed_from_a_given_graph_are_rounded_as_the_column_is():
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = (5 * x + 3 * rng.normal(size=len(x))).round()
    result = islands.fit(pd.DataFrame({"x": x, "y": with_missing(y, 0.3, rng)}), [("x", "y")])
    imputed = result.record.data.columns()[1]
    assert (imputed == imputed.round()).all()


@pytest.mark.parametrize("seed", [3, 4, 8, 22])
def test_a_tight_relation_keeps_its_small_noise(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(50, 10, 500)
    turn = rng.random(500)
    y = x + rng.normal(0, 0.2, 500)
    frame = pd.DataFrame(
        {"x": np.where(turn < 0.2, np.nan, x), "y": np.where(turn > 0.8, np.nan, y)}
    )
    answer = islands.learn(frame, epochs=3).query("x", given={"y": 50})
    assert answer["sd(x)"].item() == pytest.approx((frame.y - frame.x).std(), rel=0.15)


def test_imputed_values_obey_an_identity():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"gross": rng.normal(90, 3, 600), "tare": rng.normal(20, 2, 600)}).round(1)
    frame["net"] = frame.gross - frame.tare
    frame["fee"] = frame.net / 2 + rng.normal(size=600)
    frame.loc[::4, ["gross", "net"]] = np.nan
    problem = read_problem(frame, Options.of())
    number = {name: place for place, name in enumerate(problem.dataset.names)}
    pairs = [("gross", "net"), ("tare", "net"), ("net", "fee")]
    arcs = np.array([[number[parent], number[child]] for parent, child in pairs])
    values = complete_from(problem.score, problem.dataset.data, arcs).values
    filled = pd.DataFrame(values.T, columns=problem.dataset.names)[::4]
    np.testing.assert_allclose(filled.net, filled.gross - filled.tare, atol=0.051)
    assert (filled.fee - filled.net / 2).std() == pytest.approx(1, abs=0.2)


def test_a_curve_is_not_followed_beyond_the_rows_in_which_its_child_is_known():
    rng = np.random.default_rng(163)  # by chance, y turns sharply up at its last observed row
    x = rng.normal(size=300)
    y = x + rng.normal(size=300)
    is_missing = rng.random(300) < 1 / (1 + np.exp(-0.5 - x))
    fitted = islands.fit(pd.DataFrame({"x": x, "y": np.where(is_missing, np.nan, y)}), [("x", "y")])
    assert fitted.query("y", given={"x": 2.5}).y.item() < 8

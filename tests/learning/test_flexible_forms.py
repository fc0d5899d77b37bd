"""What `mdl` learns with splines, a changing spread, an estimated noise and a point mass."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import islands
from bncore.graphs.dag import arc_list
from bncore.scores.evaluation import family_scores
from islands.common.team import Team
from islands.learning.fitting import Fitter
from islands.learning.options import Options
from islands.learning.search.archipelago import Archipelago
from islands.running.build_problem import read_problem
from reference import best_graph_score, least_squares_bic
from support import family_score, island_on, linear_frame

N = 1500


def learned_arcs(frame, epochs=40, **options):
    island, problem = island_on(frame, score="mdl", **options)
    for _ in range(epochs):
        island.run_epoch()
    names = problem.dataset.names
    return {(names[parent], names[child]) for parent, child in arc_list(island.best.parents)}


def joined(arcs):
    return {"".join(sorted(arc)) for arc in arcs}


def bent(rng):
    x = rng.normal(size=N)
    law = stats.norm(np.sin(2 * x) + x**2 / 2, 0.3)
    return x, law


def widening(rng):
    x = rng.normal(size=N)
    return x, stats.norm(x, np.exp(np.tanh(x)))


def skewed(rng):
    x = rng.normal(size=N)
    return x, stats.gumbel_r(x, 1.0)


def widening_by_group(rng):
    group = rng.integers(3, size=N)
    return np.array(list("abc"))[group], stats.norm(0, np.array([1, 5, 0.4])[group])


@pytest.mark.parametrize("make", [bent, widening, skewed, widening_by_group])
def test_the_score_and_the_fitted_family_come_near_the_true_likelihood(make):
    rng = np.random.default_rng(0)
    x, law = make(rng)
    y = law.rvs(size=N, random_state=rng)
    problem = read_problem(pd.DataFrame({"x": x, "y": y}), Options())
    truth = law.logpdf(y).sum()
    score = family_score(problem, 1, [0])
    assert truth - 55 < score < truth
    fitter = Fitter(problem.score, problem.dataset.data)
    (family,) = fitter.families([1], [[0]])
    assert family.log_density(y, fitter.columns).sum() == pytest.approx(truth, abs=25)
    plain = family_score(
        read_problem(pd.DataFrame({"x": x, "y": y}), Options.of(score="bic")), 1, [0]
    )
    assert score > plain + 50


def test_a_linear_gaussian_family_keeps_its_exact_plain_score():
    frame = linear_frame(4, 800, seed=1, density=1)
    expected = least_squares_bic(frame.to_numpy().T, 3, [0, 1, 2]) - 3 * np.log(4)
    found = family_score(read_problem(frame, Options()), 3, [0, 1, 2])
    assert found == pytest.approx(expected, abs=1e-7)


def test_a_two_part_family_scores_its_point_mass_and_the_rest_apart():
    rng = np.random.default_rng(2)
    group = rng.integers(2, size=N)
    is_zero = rng.random(N) < np.array([0.2, 0.7])[group]
    y = np.where(is_zero, 0, rng.normal(size=N) + 2 * group)
    problem = read_problem(pd.DataFrame({"g": pd.Categorical(group), "y": y}), Options())
    shares = np.array([is_zero[group == state].mean() for state in (0, 1)])
    zeros = stats.bernoulli.logpmf(is_zero, shares[group]).sum() - np.log(N)
    rest = least_squares_bic(np.array([group, y])[:, ~is_zero], 1, [0])
    assert family_score(problem, 1, [0]) == pytest.approx(zeros + rest - np.log(2), abs=0.02)


def test_rows_in_which_the_child_was_set_count_for_nothing():
    rng = np.random.default_rng(3)
    x, law = bent(rng)
    problem = read_problem(pd.DataFrame({"x": x, "y": law.rvs(random_state=rng)}), Options())
    data = problem.dataset.data
    is_set = np.arange(N) % 3 == 0
    data = data._replace(experiments=is_set.astype(np.int32), targets=np.array([(1, 1)]))
    before = family_score(problem, 1, [0], data)
    data.values[1, is_set] = rng.normal(size=is_set.sum())
    assert family_score(problem, 1, [0], data) == pytest.approx(before, abs=1e-3)
    (family,) = Fitter(problem.score, data).families([1], [[0]])
    middle = family.quantile(np.array([-1.0, 1.0]), {0: np.zeros(2)})
    assert middle == pytest.approx([-0.3, 0.3], abs=0.08)


@pytest.mark.parametrize("noise", ["uniform", "exponential"])
def test_noise_that_is_not_normal_directs_a_linear_chain(noise):
    draws = getattr(np.random.default_rng(4), noise)(size=(3, N))
    chain = (draws - draws.mean()).cumsum(axis=0)
    frame = pd.DataFrame(dict(zip("cab", chain, strict=True)))
    assert learned_arcs(frame) == {("c", "a"), ("a", "b")}


def test_a_categorical_child_may_depend_on_a_spline():
    rng = np.random.default_rng(5)
    x = rng.uniform(-2, 2, N)
    probability = 1 / (1 + np.exp(1 - x**2))
    frame = pd.DataFrame({"x": x, "y": np.where(rng.random(N) < probability, "yes", "no")})
    problem = read_problem(frame, Options())
    assert family_score(problem, 1, [0]) > family_score(problem, 1, []) + 100
    (family,) = Fitter(problem.score, problem.dataset.data).families([1], [[0]])
    found = np.exp(family.log_density(np.ones(3, int), {0: np.array([-1.5, 0, 1.5])}))
    assert found == pytest.approx([0.777, 0.269, 0.777], abs=0.06)


def test_among_many_columns_it_finds_effects_that_leave_no_correlation():
    rng = np.random.default_rng(6)
    frame = pd.DataFrame(rng.normal(size=(N, 80))).add_prefix("v")
    frame["v1"] += 0.5 * frame.v0**2
    frame["v3"] *= np.exp(0.5 * frame.v2)
    frame["g"] = rng.choice(["narrow", "wide"], N)
    frame["v4"] *= np.where(frame.g == "wide", 2, 1)
    assert joined(learned_arcs(frame, epochs=100)) == {"v0v1", "v2v3", "gv4"}


@pytest.mark.parametrize("kind", ["heavy", "mostly zero", "counts"])
def test_independent_columns_of_any_shape_get_no_arc(kind):
    rng = np.random.default_rng(7)
    shape = (1000, 20)
    values = {
        "heavy": rng.standard_t(2, shape),
        "mostly zero": rng.lognormal(size=shape) * (rng.random(shape) < 0.2),
        "counts": rng.poisson(8, shape),
    }[kind]
    assert learned_arcs(pd.DataFrame(values).add_prefix("v")) == set()


@pytest.mark.parametrize("n_extreme", [1, 3])
def test_a_row_that_is_extreme_in_every_column_adds_no_arc(n_extreme):
    rng = np.random.default_rng(7)
    ordinary = pd.DataFrame(rng.normal(size=(1000, 20))).add_prefix("v")
    frame = ordinary.copy()
    for _ in range(n_extreme):
        frame.loc[len(frame)] = 10.0 ** rng.uniform(1, 4, 20)
    assert joined(learned_arcs(frame)) == joined(learned_arcs(ordinary))


@pytest.mark.parametrize("seed", range(3))
def test_beyond_the_rows_a_nonlinear_effect_goes_on_with_its_mean_slope(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, 300)
    effect = x + np.sin(3 * x)
    problem = read_problem(pd.DataFrame({"x": x, "y": effect + rng.normal(0, 0.3, 300)}), Options())
    (family,) = Fitter(problem.score, problem.dataset.data).families([1], [[0]])
    fitted = family.transform.invert(family.location({0: np.array([0.5, 3.0, 4.0, -4.0, -3.0])}))
    assert fitted[0] == pytest.approx(0.5 + np.sin(1.5), abs=0.15)
    assert np.diff(fitted)[[1, 3]] == pytest.approx(np.polyfit(x, effect, 1)[0], abs=0.05)


def test_a_family_is_fitted_without_logarithms_where_the_effects_add():
    rng = np.random.default_rng(8)
    a, b = rng.lognormal(size=(2, N))
    law = stats.norm(5 + a + 2 * b, 0.5)
    frame = pd.DataFrame({"a": a, "b": b, "y": law.rvs(random_state=rng)})
    problem = read_problem(frame, Options())
    assert not any(variable.transform.is_linear for variable in problem.dataset.variables)
    (family,) = Fitter(problem.score, problem.dataset.data).families([2], [[0, 1]])
    far = family.quantile(np.zeros(1), {0: np.array([100.0]), 1: np.array([50.0])})
    assert far == pytest.approx([205], abs=3)


def test_the_units_and_the_order_of_the_rows_change_no_gain():
    rng = np.random.default_rng(9)
    x, law = widening(rng)
    frame = pd.DataFrame({"x": np.exp(x), "y": law.rvs(random_state=rng)})
    gains = []
    for table in (frame, frame.sort_values("y") * [1e-30, 1e12]):
        problem = read_problem(table, Options())
        gains.append(family_score(problem, 1, [0]) - family_score(problem, 1, []))
    assert gains[0] == pytest.approx(gains[1], abs=0.01)


def curved_frame(n_nodes, n_rows, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_nodes, n_rows))
    for node in range(1, n_nodes):
        for parent in rng.choice(node, min(node, 2), replace=False):
            values[node] += rng.choice([np.abs, np.tanh, np.sin])(1.5 * values[parent])
    return pd.DataFrame(values.T).add_prefix("v")


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_the_exhaustive_optimum_of_a_nonlinear_table(seed):
    island, problem = island_on(curved_frame(6, 400, seed), score="mdl")
    for _ in range(60):
        island.run_epoch()
    best = best_graph_score(6, lambda child, parents: family_score(problem, child, parents))
    assert island.score == pytest.approx(best, abs=1e-6)


def test_an_opening_on_the_plain_forms_resumes_exactly_and_ends_with_exact_scores(monkeypatch):
    monkeypatch.setattr("islands.learning.scores.score._MAX_NARROW", 10)
    frame = curved_frame(40, 300, 0)

    def archipelago(seed):
        island, problem = island_on(frame, seed=seed, score="mdl")
        return Archipelago(island, Team(), 1), problem

    unbroken, problem = archipelago(0)
    broken, _ = archipelago(0)
    epoch = 0
    while not unbroken.has_opened:
        epoch += 1
        unbroken.run_epoch(epoch)
        broken.run_epoch(epoch)
        saved = {name: array.copy() for name, array in broken.state().items()}
        broken, _ = archipelago(99)
        broken.restore(saved)
    np.testing.assert_equal(broken.island.best, unbroken.island.best)
    arcs = arc_list(unbroken.island.best.parents)
    assert unbroken.island.score == pytest.approx(
        problem.score.of_graph(problem.dataset.data, arcs)
    )


def test_the_spread_goes_to_its_true_parent_whatever_the_order_of_the_columns():
    rng = np.random.default_rng(0)
    x, error, noise = rng.normal(size=(3, 2000))
    proxy = x + error / 3
    for name in ("a", "z"):
        frame = pd.DataFrame({"x": x, name: proxy, "y": proxy + np.exp(x / 2) * noise})
        effects = islands.learn(frame, require=[("x", "y"), (name, "y")], epochs=1).effects
        assert effects[effects.meaning.str.contains("spread")]["from"].tolist() == ["x"]


def test_a_point_mass_that_is_an_exact_line_of_its_parents_keeps_them_in_its_regression():
    """The score once dropped them, unless it was asked for the fit too."""
    rng = np.random.default_rng(0)
    x = np.where(rng.random(600) < 0.4, 0.0, rng.normal(5, 1, 600))
    problem = read_problem(pd.DataFrame({"x": x, "y": 2 * x}), Options())
    scorer = problem.score.scorer_of(problem.dataset.data)
    problem.score.continuous_part(scorer).keeps_fit[0] = True
    with_fit = family_scores(scorer, np.array([1]), np.array([[0]], np.int32))[0]
    assert family_score(problem, 1, [0]) == pytest.approx(with_fit)

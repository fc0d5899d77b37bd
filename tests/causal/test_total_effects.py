"""Total effects, against regressions, stratified means and tables whose effects are known."""

import json
import shutil
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.sandbox.regression.gmm import IV2SLS

import islands
from islands.api import total_effects
from islands.causal.effects import sample
from islands.causal.effects.intervals import interval_of, weighted_mean
from islands.causal.regression.design import Predictors
from islands.causal.regression.stack import Folds, propensities
from support import ROOT, command, linear_frame, run, write

pytestmark = [
    pytest.mark.usefixtures("compiled_for_regressions", "one_partition"),
    pytest.mark.filterwarnings("ignore::islands.InputWarning"),
]
FIGURES = ["estimate", "low", "high"]
TRIANGLE = [("z", "x"), ("z", "y"), ("x", "y")]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def learn(frame, **options):
    """Learn a table in which x comes after all but m and y."""
    order = {"x": 1, "m": 2, "y": 3}
    tiers = {name: order.get(name, 0) for name in frame if name not in options.values()}
    return islands.learn(frame, tiers=tiers, epochs=1, **options)


def figures(answer, row=0):
    return answer[FIGURES].iloc[row].tolist()


def notes(answer):
    return " ".join(answer.attrs["notes"])


def assert_like(answer, fitted, name="x", within=0.4):
    """Compare an estimate and its interval with a regression's, in that one's standard errors."""
    expected = [fitted.params[name], *fitted.conf_int().loc[name]]
    assert figures(answer) == pytest.approx(expected, abs=within * fitted.bse[name])


def test_weak_confounders_and_a_weak_effect_count_though_they_have_no_arcs(rng):
    z = rng.normal(size=(500, 8))
    x = z.sum(axis=1) / 2 + rng.normal(size=500)
    frame = pd.DataFrame(z).add_prefix("z").assign(x=x, m=x + rng.normal(size=500))
    frame["y"] = (z.sum(axis=1) - x) / 12 + rng.normal(size=500)
    result = learn(frame)
    assert len(result.parents("y")) < 2
    answer = result.effect("x", "y")
    assert answer.adjust_for[0] == list(frame)[:8]
    assert_like(answer, ols("y ~ x + " + " + ".join(answer.adjust_for[0]), frame).fit(), within=0.7)


def test_a_trial_gives_the_difference_in_means_whatever_the_order_or_the_penalty(rng):
    x = rng.integers(2, size=300)
    frame = pd.DataFrame({"x": x, "y": (x / 5 + rng.exponential(size=300)).round(1)})
    answer = learn(frame).effect("x", "y")
    assert_like(answer, ols("y ~ x", frame).fit(cov_type="HC3"), within=0.2)
    assert figures(learn(frame, penalty_factor=4).effect("x", "y")) == figures(answer)
    frame["z"] = rng.normal(size=300) + frame.y - x / 5
    first, second = (learn(own).effect("x", "y") for own in (frame, frame.sort_values(["x", "y"])))
    assert figures(first) == pytest.approx(figures(second), abs=1e-4)


@pytest.fixture(scope="module")
def strata():
    """A table in which the treated come mostly from the stratum with the largest effect."""
    rng = np.random.default_rng(0)
    z = rng.integers(3, size=3000)
    x = 1 * (rng.random(3000) < 0.15 + 0.3 * z)
    y = 2 * z + x * z**2 + rng.normal(size=3000)
    frame = pd.DataFrame({"z": np.array(list("abc"))[z], "x": x, "y": y, "w": np.where(z, 1, 4)})
    frame["w"] = frame.w * rng.uniform(0.5, 1.5, 3000)
    effects = frame.pivot_table("y", "z", "x").diff(axis=1)[1]
    return frame, frame.z.map(effects), islands.fit(frame, TRIANGLE)


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, "x * 0 + 1"),
        ({"among": "treated"}, "x"),
        ({"among": "untreated"}, "1 - x"),
        ({"given": {"z": ["a", "b"]}}, "z != 'c'"),
        ({"weights": "w"}, "w"),
    ],
)
def test_the_effect_is_the_mean_of_the_stratas_in_the_rows_asked_for(strata, options, weights):
    frame, effects, result = strata
    (found,) = result.effect("x", "y", **options).itertuples()
    assert found.estimate == pytest.approx(
        np.average(effects, weights=frame.eval(weights)), abs=0.02
    )
    assert 0.15 < found.high - found.low < 0.3
    assert (found.adjust_for, found.rows) == (["z"], np.count_nonzero(frame.eval(weights)))


def test_a_reordered_series_of_weights_is_refused(strata):
    frame, _, result = strata
    with pytest.raises(islands.InputError, match="index is out of order"):
        result.effect("x", "y", weights=frame.w.sort_values())


def test_a_users_own_set_is_adjusted_for_as_it_is(strata):
    frame, _, result = strata
    assert_like(result.effect("x", "y", adjust=[]), ols("y ~ x", frame).fit(cov_type="HC3"))


def test_the_weights_are_adjusted_for_only_if_the_user_says_so(strata):
    result = learn(strata[0][:500])
    assert result.effect("x", "y", weights="w").adjust_for[0] == ["z"]
    assert result.effect("x", "y", weights="w", adjust="w,z").adjust_for[0] == ["w", "z"]


def test_several_partitions_lessen_the_seeds_part(monkeypatch, rng):
    z = rng.normal(size=(150, 4))
    x = 1 * (rng.logistic(size=150) < z.sum(axis=1) / 2)
    result = learn(pd.DataFrame(z).add_prefix("z").assign(x=x, y=rng.normal(x + np.abs(z[:, 0]))))

    def spread():
        effects = [result.row_effects("x", "y", seed=seed).estimate for seed in range(4)]
        return np.std(effects, axis=0).mean()

    with_one = spread()
    monkeypatch.setattr(sample, "_MAX_PARTITIONS", 3)
    assert spread() < 0.8 * with_one


def test_missing_outcomes_are_weighted_for_and_widen_the_interval(strata, rng):
    frame, effects, result = strata
    is_lost = (frame.z == "c") & (rng.random(len(frame)) < 0.9)
    answer = islands.fit(frame.assign(y=frame.y.mask(is_lost)), TRIANGLE).effect("x", "y")
    _, low, high = figures(answer)
    assert effects[~is_lost].mean() < low < effects.mean() < high
    assert high - low > 1.3 * np.diff(figures(result.effect("x", "y")))[1]
    assert f"missing in {is_lost.sum()} rows" in notes(answer)


def test_rows_that_lack_a_strong_confounder_are_left_out_and_no_others(rng):
    z, other, x, y = rng.normal(size=(4, 1000))
    frame = pd.DataFrame({"z": z, "other": other, "x": z + x, "y": 2 * z + y})
    frame.loc[::3, "z"] = frame.loc[1::2, "other"] = np.nan
    answer = learn(frame).effect("x", "y")
    assert answer.rows[0] == frame.z.count()
    assert_like(answer, ols("y ~ x + z", frame).fit())


def test_many_states_of_a_cause_and_of_an_outcome(rng):
    z = rng.integers(2, size=3000)
    x = rng.integers(2, size=3000) + z * rng.integers(2, size=3000) + (rng.random(3000) < 0.3)
    y = (x + 2 * z + rng.integers(4, size=3000)) // 3
    frame = pd.DataFrame({"z": z, "x": x.clip(0, 2), "y": y}).astype("category")
    shares = pd.crosstab([frame.x, frame.z], frame.y, normalize="index")
    means = shares.mul(frame.z.value_counts(normalize=True), axis=0, level="z").groupby("x").sum()
    answer = islands.fit(frame, TRIANGLE).effect("x", "y")
    expected = (means[1:] - means.iloc[0]).to_numpy().ravel()
    assert answer.estimate.tolist() == pytest.approx(expected, abs=0.01)
    assert answer.groupby("level").estimate.sum().tolist() == pytest.approx([0, 0], abs=1e-9)


def nonlinear(n_rows, dose=None):
    """Return a table in which the dose acts through a curve, a category and a point mass."""
    rng = np.random.default_rng(0)
    age, *noise = rng.normal(size=(4, n_rows))
    dose = age + noise[0] if dose is None else np.full(n_rows, dose)
    level = 2 * np.tanh(dose) + noise[1] / 2
    is_ill = rng.logistic(size=n_rows) < level + age
    cost = (rng.logistic(size=n_rows) < 2 * is_ill - 1) * np.exp(3 + level / 3 + noise[2] / 2)
    return pd.DataFrame({"age": age, "dose": dose, "level": level, "ill": is_ill, "cost": cost})


def test_nonlinear_effects_are_those_of_an_experiment():
    arcs = [("age", "dose"), ("dose", "level"), ("level", "ill"), ("age", "ill")]
    result = islands.fit(nonlinear(4000), [*arcs, ("ill", "cost"), ("level", "cost")])
    truth = nonlinear(400_000, 1).mean() - nonlinear(400_000, -0.5).mean()
    for outcome in ("level", "ill", "cost"):
        (found,) = result.effect("dose", outcome, values=(-0.5, 1)).itertuples()
        assert found.low < truth[outcome] < found.high
        assert found.high - found.low < 0.4 * truth[outcome]
        assert found.adjust_for == ([] if outcome == "level" else ["age"])


def test_a_wide_table_keeps_what_predicts_the_cause_or_the_outcome(rng):
    frame = pd.DataFrame(rng.normal(size=(300, 100))).add_prefix("z")
    frame["x"] = frame.z0 + frame.z1 / 10 + rng.normal(size=300)
    frame["y"] = frame.z0 / 10 + frame.z1 + rng.normal(size=300)
    answer = learn(frame, max_parents=1).effect("x", "y")
    assert {"z0", "z1"} <= set(answer.adjust_for[0]) and len(answer.adjust_for[0]) < 10
    assert answer.low[0] < 0 < answer.high[0]
    assert "Of 100 variables" in notes(answer)


def test_without_overlap_only_the_rows_that_have_it_get_a_narrow_interval(rng):
    z = rng.integers(2, size=2000)
    x = z * rng.integers(2, size=2000)
    frame = pd.DataFrame({"z": z, "x": x, "y": 3 * z + 2 * x + rng.normal(size=2000)})
    result = islands.fit(frame, TRIANGLE)
    answer = result.effect("x", "y")
    assert answer.among.tolist() == ["all", "overlap"]
    assert answer.high[0] - answer.low[0] > 5
    assert answer.rows[1] == pytest.approx(z.sum(), rel=0.02)
    assert_like(answer[1:], ols("y ~ x", frame[z == 1]).fit())
    assert "rows, mostly where z is 0" in notes(answer)
    assert (result.row_effects("x", "y").overlap == z).mean() > 0.98
    assert_like(result.effect("x", "y", among="treated"), ols("y ~ x", frame[z == 1]).fit())


def test_a_rare_treatment_has_no_overlap_where_nobody_had_it(rng):
    z = rng.normal(size=8000)
    x = 1 * (rng.random(8000) < 0.3 * (z - 1.2))
    frame = pd.DataFrame({"z": z, "x": x, "y": z + x * z + rng.normal(size=8000)})
    result = islands.fit(frame, TRIANGLE)
    assert result.effect("x", "y").overlap[0] == pytest.approx(np.mean(z > 1.2), abs=0.05)
    (treated,) = result.effect("x", "y", among="treated").itertuples()
    assert treated.low < z[x == 1].mean() < treated.high < treated.low + 0.7


def test_a_propensity_that_levels_off_is_not_extrapolated_to_the_tails(rng):
    z = rng.lognormal(size=2000)
    x = 1 * (rng.random(2000) < np.minimum(z / 2, 0.8))
    folds = Folds(np.arange(2000)[np.newaxis] % 5, np.ones(2000), lambda *_: None)
    chances = propensities("x", Predictors.continuous(z), x * 1.0, 2, folds)
    assert np.mean((1 - x) / chances[0]) == pytest.approx(1, abs=0.01)
    assert chances[1, z > 2].mean() == pytest.approx(0.8, abs=0.05)


def test_an_interval_is_longer_where_the_outcome_has_its_long_tail():
    samples = np.random.default_rng(0).lognormal(size=(4000, 50))
    _, low, high = interval_of(weighted_mean(samples, np.ones(50)), None)
    assert 0.925 < np.mean((low < np.exp(0.5)) & (np.exp(0.5) < high)) < 0.97


def test_arms_without_events_leave_room_for_some():
    frame = pd.DataFrame({"x": list("abc") * 100, "y": 1 * (np.arange(300) % 6 == 2)})
    assert learn(frame).effect("x", "y").high[0] == pytest.approx(3 / 100, rel=0.2)


def test_a_dose_that_some_rows_never_get_has_no_overlap(rng):
    z = rng.integers(2, size=1000)
    x = z * rng.uniform(0, 2, 1000)
    frame = pd.DataFrame({"z": z, "x": x, "y": z + x + rng.normal(size=1000)})
    answer = islands.fit(frame, TRIANGLE).effect("x", "y")
    assert answer.rows.tolist() == [1000, z.sum()]
    assert answer.low[1] < 1 < answer.high[1]


def test_the_robustness_value_and_its_benchmark_are_those_of_a_regression(rng):
    z, other, x, y = rng.normal(size=(4, 2000))
    frame = pd.DataFrame({"z": z, "other": other, "x": z / 2 + x, "y": z + other + x / 3 + y})
    answer = learn(frame).effect("x", "y")
    outcome, cause = ols("y ~ x + z + other", frame).fit(), ols("x ~ z + other", frame).fit()
    f = outcome.tvalues["x"] / np.sqrt(outcome.df_resid)
    assert answer.robustness[0] == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2, rel=0.05)
    shares = [own.tvalues.z**2 / (own.tvalues.z**2 + own.df_resid) for own in (cause, outcome)]
    assert f"one, z, explains {shares[0]:.0%} and {shares[1]:.0%}" in notes(answer)


def test_a_pair_that_the_pag_finds_confounded_is_said_to_be(rng):
    a, b, hidden, x, y = rng.normal(size=(5, 3000))
    frame = pd.DataFrame({"a": a, "b": b, "x": a + hidden + x, "y": b + hidden + y})
    assert "PAG has x <-> y" in notes(learn(frame).effect("x", "y"))
    assert "PAG" not in notes(learn(frame.assign(y=b + frame.x + y)).effect("x", "y"))


def test_each_rows_effect_and_its_modifiers(rng):
    frame = pd.DataFrame(rng.normal(size=(2000, 6))).add_prefix("z")
    frame["x"] = 1 * (rng.logistic(size=2000) < frame.z0)
    truth = 1 + frame.z1 + (frame.z2 > 0)
    frame["y"] = frame.z0 + frame.z3**2 + truth * frame.x + rng.normal(size=2000)
    frame.loc[5, "z5"] = np.nan
    learn(frame, missing="drop", out="run")
    found = islands.load("run").row_effects("x", "y")
    assert found.index.tolist() == frame.dropna().index.tolist()
    assert (found.estimate - truth).std() < 0.25
    assert found.attrs["modifiers"] == ["z1", "z2"]
    constant = learn(frame.assign(y=frame.y - (truth - 1) * frame.x)).row_effects("x", "y")
    assert constant.estimate.std() < 0.1 and not constant.attrs["modifiers"]


def test_lagged_effects_are_the_impulse_response(rng):
    x, y = rng.normal(size=(2, 2000))
    for step in range(1, 2000):
        x[step] += 0.6 * x[step - 1] - 0.2 * y[step - 1]
        y[step] += 0.5 * y[step - 1] + x[step]
    arcs = [("x", "x", 1), ("y", "x", 1), ("y", "y", 1), ("x", "y", 0)]
    result = islands.fit(pd.DataFrame({"x": x, "y": y}), arcs, lags=1)
    transition = np.array([[0.6, -0.2], [0.6, 0.3]])
    response = [(np.linalg.matrix_power(transition, lag) @ [1, 1])[1] for lag in (0, 1, 3)]
    found = result.effect("x", "y", lags=[0, 1, 3])
    assert found.estimate.tolist() == pytest.approx(response, abs=0.1)
    assert found.adjust_for[2] == ["y[t-4]"]
    assert result.effect("x[t-3]", "y").estimate[0] == pytest.approx(found.estimate[2])
    assert result.effect("y", "y").lag.tolist() == [1]


def test_a_panel_has_fixed_effects_and_errors_by_unit(rng):
    unit = np.arange(1200) // 30
    level, slope = rng.normal(size=(2, 40))[:, unit]
    frame = pd.DataFrame({"unit": unit, "x": 2 * level + rng.normal(size=1200)})
    frame["y"] = 8 * level + slope * (frame.x - 2 * level) + rng.normal(size=1200)
    answer = learn(frame, series="unit", lags=0).effect("x", "y")
    fitted = ols("y ~ x + C(unit)", frame).fit(cov_type="cluster", cov_kwds={"groups": unit})
    assert_like(answer, fitted, within=0.7)


def test_an_arm_that_never_changes_is_not_adjusted_for_its_own_past(rng):
    arm = rng.integers(2, size=(100, 1))
    y = rng.normal(size=(100, 6)) + rng.normal(size=(100, 1)) - 4 * arm
    frame = pd.DataFrame({"unit": np.arange(600) // 6, "x": arm.repeat(6), "y": y.ravel()})
    (found,) = learn(frame, series="unit", lags=1).effect("x", "y", lags=0).itertuples()
    assert found.adjust_for == [] and found.low < -4 < found.high


def test_rows_in_which_a_mediator_was_set_are_left_out(rng):
    x, m, y = rng.normal(size=(3, 1000))
    is_set = np.arange(1000) % 2 == 0
    m += 2 * x * ~is_set
    frame = pd.DataFrame({"x": x, "m": m, "y": m + y, "set": np.where(is_set, "m", "")})
    answer = learn(frame, interventions="set").effect("x", "y")
    assert_like(answer, ols("y ~ x", frame[~is_set]).fit())


def test_a_hidden_factor_is_adjusted_for(rng):
    factor, *noise = rng.normal(size=(21, 2000))
    frame = pd.DataFrame((2 * factor + noise).T).add_prefix("v")
    frame["v1"] += 0.5 * frame.v0
    (found,) = islands.fit(frame, [("v0", "v1")], factors=1).effect("v0", "v1").itertuples()
    assert found.estimate == pytest.approx(0.5, abs=0.06)
    assert found.adjust_for == ["factor1"]


def test_a_date_that_has_a_tier_is_adjusted_for_and_the_run_goes_on(rng):
    day = rng.permutation(600)
    frame = pd.DataFrame({"date": pd.Timestamp("2015-01-01") + pd.to_timedelta(day, "D")})
    frame = frame.assign(x=day / 200 + rng.normal(size=600), y=day / 200 + rng.normal(size=600))
    for _ in range(2):
        result = learn(frame, out="run")
    assert_like(result.effect("x", "y"), ols("y ~ x + day", frame.assign(day=day)).fit())


def test_each_member_of_an_identity_may_be_the_derived_one(rng):
    frame = pd.DataFrame(rng.uniform(1, 3, (600, 2)), columns=["x", "a"])
    frame["total"] = frame.x + frame.a
    frame["y"] = 2 * frame.total + rng.normal(size=600)
    answer = islands.learn(frame, tiers={"total": 1, "y": 2}, epochs=1).effect("x", "y")
    found = answer.set_index("directions").estimate.to_dict()
    assert found == pytest.approx({"total is derived": 2, "a is derived": 0}, abs=0.25)


@pytest.fixture(scope="module")
def confounded():
    a, u, x, m, y = np.random.default_rng(0).normal(size=(5, 2000))
    x += a + u
    m += x
    return pd.DataFrame({"a": a, "x": x, "m": m, "y": m / 2 + 2 * u + y})


@pytest.mark.parametrize(
    "text",
    [
        'dag { u [latent,pos="1,2"] a -> x -> y u -> {x y} }',
        "dag { a -> x -> y; x <-> y }",
        "Graph Nodes:\na;x;y;(L);(M)\n\nGraph Edges:\n"
        "1. a --> x\n2. x --> M\n3. M --> y\n4. L --> x\n5. L --> M\n",
    ],
)
def test_an_instrument_gives_two_stage_least_squares(confounded, text):
    with pytest.warns(islands.InputWarning, match="hidden causes of"):
        islands.fit(confounded, write("graph", text), out="own")
    answer = islands.effect("own", "x", "y")
    table = confounded.assign(one=1)
    assert_like(answer, IV2SLS(table.y, table[["x", "one"]], table[["a", "one"]]).fit())
    assert answer.method[0] == "instrument"


def test_the_front_door_a_useless_instrument_and_an_effect_that_is_not_identified(confounded, rng):
    def effect(edges, frame=confounded):
        return islands.fit(frame, write("graph", f"dag {{ x <-> y {edges} }}")).effect("x", "y")

    first, second = ols("m ~ x", confounded).fit(), ols("y ~ m + x", confounded).fit()
    estimate, low, high = figures(effect("x -> m -> y"))
    assert estimate == pytest.approx(first.params.x * second.params.m, abs=second.bse.m)
    assert high - low == pytest.approx(4 * second.bse.m, rel=0.2)
    assert (
        effect("a -> x -> y", confounded.assign(a=rng.permutation(confounded.a))).high[0] == np.inf
    )
    answer = effect("x -> y")
    assert answer[FIGURES].isna().all(axis=None) and "not identified" in notes(answer)


@pytest.fixture(scope="module")
def chain():
    values = np.random.default_rng(0).normal(size=(3, 1000)).cumsum(axis=0)
    return pd.DataFrame(values.T, columns=list("abc"))


def test_an_unknown_direction_gives_both_answers_until_tiers_settle_it(chain):
    answer = islands.learn(chain, epochs=1).effect("b", "c")
    found = answer.set_index("directions")
    assert found.estimate.to_dict() == pytest.approx({"b -> c": 1, "c -> b": 0}, abs=0.06)
    assert "each possible one" in repr(answer) and np.isnan(found.low["c -> b"])
    islands.learn(chain, epochs=1, tiers={"a": 1, "b": 2}, out="run")
    assert islands.effect("run", "b", "c").estimate.tolist() == pytest.approx([1], abs=0.06)
    (backwards,) = islands.effect("run", "b", "a").itertuples()
    assert (backwards.estimate, backwards.method) == (0, "given order") and np.isnan(backwards.low)


def test_an_order_that_was_only_learned_gives_zero_beside_an_estimate(rng):
    a, b, noise = rng.normal(size=(3, 1000))
    frame = pd.DataFrame({"a": a, "b": b, "c": a + b + noise})
    answer = islands.learn(frame, epochs=1).effect("c", "a")
    assert answer.directions.tolist() == ["c comes before a", "a comes before c"]
    assert_like(answer, ols("a ~ c + b", frame).fit(), "c")
    assert answer.estimate[1] == 0


def test_what_follows_the_outcome_is_not_adjusted_for(rng):
    x, y, after = rng.normal(size=(3, 500))
    frame = pd.DataFrame({"x": x, "y": y, "after": y + after})
    answer = islands.learn(frame, epochs=1).effect("x", "y")
    assert answer.adjust_for.tolist() == [[]]
    assert "Only the learned graph says that after may follow" in notes(answer)
    result = islands.learn(frame, epochs=1, tiers={"x": 1, "y": 2, "after": 3})
    assert "learned graph" not in notes(result.effect("x", "y"))
    assert "put after after the cause" in notes(result.effect("x", "y", adjust="after"))


def test_a_bootstrap_adds_its_doubt_about_what_comes_first(rng):
    """The arc from x to w is so weak that w is a mediator in only some of the graphs."""
    x, w, y = rng.normal(size=(3, 400))
    w += (0.15 - x @ w / (x @ x)) * x
    pd.DataFrame({"x": x, "w": w, "y": 4 * w + y / 4}).to_csv("t.csv", index=False)
    write("tiers.csv", "variable,tier\nx,1\nw,1\ny,2\n")
    write("forbid.csv", "from,to\nx,y\n")
    options = ("--tiers", "tiers.csv", "--forbid", "forbid.csv", "--epochs", 1, "--replicates", 12)
    run("bootstrap", "t.csv", *options, "--out", "boot", ranks=2, module="islands")
    result = islands.learn("t.csv", tiers="tiers.csv", forbid="forbid.csv", epochs=1)
    alone, found = (
        answer[answer.adjust_for.map(len) == 0].iloc[0]
        for answer in (result.effect("x", "y"), islands.effect(result, "x", "y", bootstrap="boot"))
    )
    assert found.estimate == alone.estimate
    assert found.low < 0.05 < alone.low
    assert 0 < found.strength < 1


def test_the_command_prints_and_writes_the_answers(chain, capsys):
    islands.fit(chain, [("a", "b"), ("a", "c"), ("b", "c")], out="own")
    options = "--values=-0.5,0.5", "--given", "a>-1", "--adjust", "a", "--out", "effect.csv"
    printed = command(capsys, "effect", "own", "b", "c", *options)
    assert printed.startswith("Adjust for a.\n  change in c from b = -0.5 to 0.5: +")
    assert "Assumes that" in printed
    (written,) = pd.read_csv("effect.csv").itertuples()
    assert written.low < 1 < written.high
    assert (json.loads(written.adjust_for), written.rows) == (["a"], (chain.a > -1).sum())
    found = json.loads(command(capsys, "effect", "own", "c", "a", "--json"))
    assert [found["answers"][0][name] for name in FIGURES] == [0, None, None]
    assert "no directed path" in found["notes"][-1]


def test_progress_goes_to_standard_error(chain, capsys, monkeypatch):
    monkeypatch.setattr(total_effects, "_CELLS_FOR_PROGRESS", 0)
    monkeypatch.setattr("islands.running.runtime.display._MIN_GAP_SECONDS", 0)
    islands.fit(chain, [("a", "b")]).effect("a", "b")
    printed = capsys.readouterr()
    assert "modelling the outcome" in printed.err and not printed.out


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (("aa", "b"), {}, "the cause: the table has no variable 'aa'; did you mean 'a'"),
        (("a", "a"), {}, "both the cause and the outcome"),
        (("a", "b"), {"values": [1, 1]}, "two or more different values"),
        (("a", "b"), {"values": [1, "much"]}, "'much' is not a number"),
        (("a", "b"), {"values": [1, "2..3"]}, "single values"),
        (("a", "b"), {"lags": 1}, "needs a network with lags"),
        (("k", "b"), {}, "'k' is constant"),
        (("b", "k"), {}, "'k' is constant"),
        (("a", "b"), {"among": "some"}, "takes all, treated, untreated"),
        (("a", "b"), {"among": "treated"}, "needs a categorical cause"),
        (("a", "b"), {"weights": "c"}, "numbers from 0 up"),
        (("a", "b"), {"weights": [1, 2]}, "one number for each row"),
        (("a", "b"), {"adjust": "c,b"}, "cannot name the cause or the outcome"),
        (("a", "b"), {"given": "c>0"}, "'c' does not come before the cause"),
        (("b", "c"), {"given": "a=1"}, "only 0 rows that --given picks"),
    ],
)
def test_refusals(chain, names, options, message):
    with pytest.raises(islands.InputError, match=message):
        islands.fit(chain.assign(k=1), [("a", "b"), ("b", "c")]).effect(*names, **options)


def test_a_subgroup_whose_outcome_never_varies_is_refused(chain):
    result = islands.fit(chain.assign(c=chain.c * (chain.a > 0)), [("a", "b"), ("b", "c")])
    with pytest.raises(islands.InputError, match="'c' has one value"):
        result.effect("b", "c", given="a<0")


def test_a_lightgbm_that_cannot_load_is_explained(chain, monkeypatch):
    write("lightgbm.py", "raise OSError('libgomp.so.1: cannot open shared object file')")
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    with pytest.raises(islands.InputError, match="the package libgomp1"):
        islands.fit(chain, [("a", "b")]).effect("a", "b")


def test_too_many_possible_answers_are_refused():
    frame = linear_frame(10, 200)
    with pytest.raises(islands.InputError, match="over 64 possible answers"):
        islands.fit(frame, nx.complete_graph(frame.columns)).effect("v0", "v9")


def test_the_consensus_of_an_older_bootstrap_has_effects():
    Path("old").mkdir()
    shutil.copy(ROOT / "tests/stored/format-1-bootstrap.h5", "old/checkpoint.h5")
    result = islands.load("old")
    found = result.effect("wet", "slippery").iloc[0]
    column = f"P(slippery={found.state})"
    before, after = (
        result.query("slippery", do={"wet": state})[column][0]
        for state in (found.baseline, found.level)
    )
    assert found.low < after - before < found.high
    assert "kept no graphs" in result.effect("wet", "slippery").attrs["notes"][0]


def test_a_model_file_is_refused_where_the_table_is_needed(capsys):
    path = ROOT / "tests/stored/model-version-1.json"
    for arguments in (("effect", path, "a", "b"), ("pag", path)):
        assert "needs a run's folder" in command(capsys, *arguments, status=2)
    with pytest.raises(islands.InputError, match="only a model"):
        islands.pag(islands.load(path))

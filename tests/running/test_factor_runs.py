"""Runs on tables with hidden factors, and on tables that only look as if they had some."""

import os
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

import islands
from confounded import confounded, explained, wrong_pairs
from islands.common.state import part
from islands.learning.factors.position import Position
from islands.learning.factors.selection import FactorSelection
from islands.learning.stages.factors import FactorStage
from series import learn
from support import command, contents, linear_frame, run, summary

pytestmark = [
    pytest.mark.usefixtures("compiled_for_regressions"),
    pytest.mark.filterwarnings("ignore::islands.InputWarning"),
]


def n_factors(result):
    return result.summary["factors"]


def with_blanks(frame, share=0.1):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < share)


def test_factors_are_found_and_announced_and_spare_the_graph_its_false_arcs():
    table = confounded(n_factors=3)
    with pytest.warns(islands.InputWarning, match="calls for 3 hidden factors"):
        result = islands.learn(table.frame, out="run", epochs=2)
    dense = learn(table.frame, factors=0)
    assert wrong_pairs(result.arcs, table.arcs) <= 1 < 50 < wrong_pairs(dense.arcs, table.arcs)
    assert list(pd.read_csv("run/arcs.csv").itertuples(index=False)) == result.arcs
    assert len(result.effects) == len(result.arcs) == summary()["arcs"]
    assert result.score > dense.score
    assert result.history[-1][2] == pytest.approx(result.score)
    assert explained(table.factors, result.factor_values(table.frame)) > 0.85
    pd.testing.assert_frame_equal(pd.read_csv("run/factors.csv", index_col=0), result.factors)
    assert islands.load("run").score == result.score


def test_a_given_graph_has_the_score_of_the_observed_columns_and_their_loadings():
    table = confounded(n_rows=1000)
    result = islands.fit(table.frame, table.arcs, factors=2)
    assert islands.score(table.frame, result).score == result.score
    n_parameters = len(table.arcs) + 30 * (2 + 2) + 2 * 2
    penalty = n_parameters * np.log(1000) / 2 + len(table.arcs) * np.log(30)
    likelihood = result.evaluate(table.frame).log_likelihood * 1000
    assert result.score == pytest.approx(likelihood - penalty, abs=40)
    in_own_units = result.factors.mul(table.frame.std(), axis=0).to_numpy()
    assert np.abs(in_own_units @ in_own_units.T - table.loadings @ table.loadings.T).mean() < 0.1
    assert set(result.tests["verdict"]) == {"supported"}


def hub_frame(bend, error):
    """Sample twelve children of one hub, which is measured with some error."""
    rng = np.random.default_rng(0)
    hub = rng.uniform(-2, 2, 500)
    children = [bend(hub * rng.uniform(0.7, 1.5) + rng.normal(0, 0.3)) for _ in range(12)]
    frame = pd.DataFrame(np.transpose(children) + rng.normal(0, 0.2, (500, 12))).add_prefix("v")
    return frame.assign(hub=hub + rng.normal(0, error, 500))


@pytest.mark.parametrize(
    "frame",
    [
        linear_frame(30, 500, density=0.1),
        linear_frame(30, 500, density=0.5),
        linear_frame(20, 60, density=0.5),
        hub_frame(np.positive, 0.0),
        hub_frame(np.abs, 0.0),
        hub_frame(lambda values: np.tanh(2 * values), 0.05),
    ],
    ids=[
        "sparse",
        "dense",
        "dense with few rows",
        "hub",
        "curved hub",
        "saturating hub with error",
    ],
)
def test_a_table_without_factors_gets_none(frame):
    result = learn(frame, out="run")
    assert n_factors(result) == 0
    assert not Path("run/factors.csv").exists()
    with pytest.raises(islands.InputError, match="no hidden factors"):
        result.factor_values(frame)


def test_very_strong_factors_are_not_taken_for_part_of_a_dense_graph():
    table = confounded(strength=3.0)
    result = learn(table.frame)
    assert n_factors(result) == 2
    assert wrong_pairs(result.arcs, table.arcs) <= 2


def test_traits_with_five_items_each_are_all_found():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(2500, 4)) + 0.5 * rng.normal(size=(2500, 1))
    items = traits.repeat(5, axis=1) * rng.uniform(0.5, 1, 20) + rng.normal(size=(2500, 20))
    result = learn(pd.DataFrame(items).add_prefix("item"))
    assert (n_factors(result), result.arcs) == (4, [])


def test_weak_traits_are_not_left_to_arcs_among_their_items():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(2000, 5)) * np.linspace(0.6, 1.2, 5)
    items = traits.repeat(5, axis=1) * rng.uniform(0.5, 1, 25) + rng.normal(size=(2000, 25))
    assert learn(pd.DataFrame(items).add_prefix("item"), factors=5).arcs == []


def test_the_seed_changes_no_round_of_the_selection(monkeypatch):
    frame = confounded(15, 200).frame
    after = FactorSelection.after
    found = []

    def recorded(selection, position, arcs, scores):
        found[-1].append((position.phase, arcs.tolist(), scores))
        return after(selection, position, arcs, scores)

    monkeypatch.setattr(FactorSelection, "after", recorded)
    for seed in (1, 2):
        found.append([])
        learn(frame, seed=seed)
    assert found[0] == found[1] != []


def dosed_frame():
    """Sample twelve columns that a dose raises by 1, all through one hidden state."""
    rng = np.random.default_rng(0)
    dose, state = rng.normal(size=(2, 600))
    columns = (dose + state)[:, np.newaxis] + rng.normal(size=(600, 12))
    return pd.DataFrame(columns).add_prefix("v").assign(dose=dose, age=rng.normal(size=600))


def effect_of_dose(result):
    return np.subtract(*(result.query("v0", do={"dose": dose}).v0.item() for dose in (1, 0)))


def test_an_earlier_tier_is_no_child_of_a_factor_and_can_be_its_cause():
    frame = dosed_frame()
    result = learn(frame, out="run", tiers=dict.fromkeys(frame, 2) | {"dose": 1, "age": 1})
    assert result.arcs == []
    assert set(result.network.arcs) == {("dose", "factor1")} | {
        ("factor1", v) for v in frame.columns[:12]
    }
    (path,) = result.export("model.json")
    for same in (islands.load("run"), islands.load(path), islands.fit(frame, path)):
        assert effect_of_dose(same) == pytest.approx(1, abs=0.15)
    slope = np.polyfit(frame.dose, frame.v0, 1)[0]
    for same in (result, islands.fit(frame, path)):
        total = same.effect("dose", "v0", values=(0, 1))
        assert total.estimate.item() == pytest.approx(slope, abs=0.1)
    assert islands.score(frame, result).score == pytest.approx(result.score, abs=1)
    assert result.sample(3000).corr().dose.v0 == pytest.approx(3**-0.5, abs=0.06)
    # An unlikely dose shows whether the draws of the factor follow it.
    rows = frame[:50] + 2 * (frame.columns != "age")
    loadings = np.append(np.ones(12), [0, 0])
    dosed = np.append(np.ones(13), 0)
    truth = np.outer(loadings, loadings) + np.outer(dosed, dosed) + np.diag(np.arange(14) != 12)
    expected = multivariate_normal(cov=truth).logpdf(rows).mean()
    assert result.evaluate(rows).log_likelihood == pytest.approx(expected, abs=0.3)


def test_a_variable_that_is_always_set_can_be_a_cause_although_it_has_blanks():
    frame = dosed_frame().assign(set="dose")
    frame.loc[::3, "dose"] = np.nan
    result = learn(frame, interventions="set")
    assert ("dose", "factor1") in result.network.arcs
    assert effect_of_dose(result) == pytest.approx(1, abs=0.15)


def test_a_given_number_is_kept_and_other_scores_choose_none():
    frame = confounded(15, 300).frame.rename(columns={"v00": "factor1"})
    assert list(learn(frame, factors=1).factors) == ["hidden_factor1"]
    assert n_factors(learn(frame, factors=4, score="bic")) == 4
    assert n_factors(learn(frame, score="bic")) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--factors", 6], "needs at least 18 continuous variables"),
        (["--factors", 1, "--bins", 3], "has 0 and 50 rows"),
        (["--factors", -1], "from 0 to 16"),
    ],
)
def test_a_number_that_the_table_cannot_have_is_refused(capsys, options, cause):
    confounded(15, 50).frame.to_csv("genes.csv", index=False)
    assert cause in command(capsys, "run", "genes.csv", "--out", "run", *options, status=2)
    assert not Path("run").exists()


def test_factors_spare_categorical_and_derived_columns_and_obey_constraints():
    table = confounded()
    noise = np.random.default_rng(0).logistic(size=600)
    frame = table.frame.assign(
        sick=np.where(2 * table.frame.v02 > noise, "yes", "no"),
        total=table.frame.v03 + table.frame.v09,
    )
    result = learn(frame, forbid=[("v00", "v01"), ("v01", "v00")], require=[("v05", "v06")])
    assert list(result.factors.index) == list(table.frame)
    assert result.parents("sick") == ["v02"]
    assert result.parents("total") == ["v03", "v09"]
    assert "v05" in result.parents("v06")
    assert "v00" not in result.parents("v01") + result.children("v01")
    hidden = result.network.names[-2:]
    assert {child for parent, child in result.network.arcs if parent in hidden} == set(table.frame)


def test_factors_with_interventions():
    set_in = np.arange(900) % 45 - 15
    table = confounded(n_rows=900, set_in=set_in)
    frame = table.frame.assign(set=[f"v{node:02}" if node >= 0 else "" for node in set_in])
    result = learn(frame, interventions="set")
    assert n_factors(result) == 2
    assert len(set(result.arcs) ^ set(table.arcs)) <= 1


def test_factors_with_missing_values():
    table = confounded()
    result = learn(with_blanks(table.frame))
    assert n_factors(result) == 2
    assert wrong_pairs(result.arcs, table.arcs) <= 2


def test_factors_with_lags():
    table = confounded(24, memory=0.5)
    result = learn(with_blanks(table.frame, 0.01), lags=1)
    assert n_factors(result) == 2
    assert wrong_pairs(result.lagged_arcs, table.arcs) <= 2
    assert explained(table.factors[1:], result.factor_values(table.frame)[1:]) > 0.75
    ratios = result.sample(2000).std() / table.frame.std()
    np.testing.assert_allclose(ratios, 1, atol=0.15)
    assert result.query("v01")["sd(v01)"].item() == pytest.approx(table.frame.v01.std(), rel=0.15)
    ahead = result.forecast(table.frame, 10)
    assert ahead["sd(v01)"].iloc[-1] == pytest.approx(table.frame.v01.std(), rel=0.15)
    gapped = table.frame[:40].copy()
    gapped.loc[1::4, "v01"] = np.nan
    assert (result.impute(gapped).v01 - table.frame.v01)[1:40:4].std() < 0.6 * table.frame.v01.std()


def test_batches_that_follow_each_other_cost_no_arcs():
    table = confounded(n_factors=0)
    rng = np.random.default_rng(0)
    batches = rng.normal(size=(12, 2)).repeat(50, axis=0) @ rng.normal(size=(2, 30))
    result = learn(table.frame + batches)
    assert n_factors(result) == 2
    assert wrong_pairs(result.arcs, table.arcs) <= 2


def test_a_known_batch_column_is_used_and_a_factor_is_found_beside_it():
    table = confounded(n_factors=1)
    rng = np.random.default_rng(1)
    batches = rng.integers(4, size=600)
    frame = (table.frame + rng.normal(size=(4, 30))[batches]).assign(
        batch=[*map("b{}".format, batches)]
    )
    result = learn(frame, tiers=dict.fromkeys(frame, 2) | {"batch": 1})
    assert n_factors(result) == 1
    assert len(result.children("batch")) > 25
    assert wrong_pairs([arc for arc in result.arcs if "batch" not in arc], table.arcs) <= 2


def interrupt_at(monkeypatch, number):
    """Have Ctrl-C pressed in one step of the fits of factors."""
    step = FactorStage.step
    calls = count()

    def interrupted(stage):
        if next(calls) == number:
            os.kill(os.getpid(), 2)
        step(stage)

    monkeypatch.setattr(FactorStage, "step", interrupted)


def test_a_run_stopped_in_any_phase_of_the_fit_resumes_exactly(monkeypatch):
    frame = with_blanks(confounded(20, 300).frame, 0.005)
    whole = learn(frame)
    phases = set()
    status = "stopped"
    while status == "stopped":
        with monkeypatch.context() as patch:
            interrupt_at(patch, 1)
            result = learn(frame, out="run")
        status = result.status
        if counts := part("factor_fit", result.record.problem.kept):
            phases.add(Position.from_arrays(counts).phase.name)
    assert phases >= {"NULL", "FITTING", "COMPARING", "IMPUTING"}
    np.testing.assert_equal(result.record.data.values, whole.record.data.values)
    assert (result.arcs, result.score) == (whole.arcs, whole.score)


def test_a_fit_that_a_time_limit_cut_short_is_finished_under_a_longer_budget():
    frame = confounded().frame
    whole = learn(frame)
    assert (
        "factor_fit/place"
        in learn(frame, out="run", epochs=None, time_limit=0.001).record.problem.kept
    )
    resumed = learn(frame, out="run")
    assert (resumed.arcs, resumed.score) == (whole.arcs, whole.score)


def test_each_replicate_fits_its_own_factors_and_resumes_exactly(monkeypatch):
    table = confounded(20, 500)
    steps = count()
    step = FactorStage.step
    with monkeypatch.context() as patch:
        patch.setattr(FactorStage, "step", lambda stage: (next(steps), step(stage)))
        whole = islands.bootstrap(table.frame, replicates=3, epochs=1)
    assert wrong_pairs(whole.arcs, table.arcs) == 0
    assert set(whole.strength["from"]) <= set(table.frame)
    assert whole.factors.shape == (20, 2)
    interrupt_at(monkeypatch, next(steps) - 3)
    assert islands.bootstrap(table.frame, out="run", replicates=3, epochs=1).status == "stopped"
    resumed = islands.bootstrap(table.frame, out="run", replicates=3, epochs=1)
    pd.testing.assert_frame_equal(resumed.strength, whole.strength)


def test_two_ranks_fit_factors_and_resume_exactly(capsys):
    table = confounded(20, 400)
    with_blanks(table.frame, 0.002).to_csv("genes.csv", index=False)
    assert "2 hidden factors" in run("genes.csv", "--out", "whole", "--epochs", 2, ranks=2).stdout
    run("genes.csv", "--out", "broken", "--epochs", 1, "--checkpoint-every", 0.3, ranks=2)
    run("--resume", "broken", "--epochs", 2, ranks=2)
    for name in ("arcs.csv", "factors.csv"):
        assert contents("broken")[name] == contents("whole")[name]
    assert wrong_pairs(islands.load("whole").arcs, table.arcs) <= 2
    table.frame.to_csv("complete.csv", index=False)
    command(capsys, "factors", "whole", "complete.csv")
    assert explained(table.factors, pd.read_csv("factor_values.csv")) > 0.75
    refusal = command(capsys, "run", "genes.csv", "--out", "whole", "--factors", 0, status=2)
    assert "--factors was unset and is now 0" in refusal


def test_an_exported_model_brings_its_factors_to_fit_and_score():
    frame = confounded(n_factors=1).frame
    result = learn(frame)
    (path,) = result.export("model.json")
    expected = islands.score(frame, result).score
    for graph in (path, islands.load(path)):
        assert islands.score(frame, graph).score == expected
        assert n_factors(islands.fit(frame, graph)) == 1


def test_missing_values_do_not_shrink_the_loadings_of_a_given_graph():
    table = confounded(15, 800, n_factors=1)
    frame = with_blanks(table.frame, 0.25)
    whole, holed = (islands.fit(own, table.arcs, factors=1) for own in (table.frame, frame))
    sizes = [np.linalg.norm(result.factors) for result in (whole, holed)]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.06)
    assert islands.score(frame, table.arcs, factors=1).score == pytest.approx(holed.score)


def test_a_question_that_names_a_factor_is_told_what_that_is():
    table = confounded(12, 200, n_factors=1)
    result = islands.fit(table.frame, table.arcs, factors=1)
    with pytest.raises(islands.InputError, match="'factor1' is a hidden factor"):
        result.query("v00", given="factor1=1")
    with pytest.raises(islands.InputError, match="'factor1' is a hidden factor"):
        result.effect("factor1", "v00")

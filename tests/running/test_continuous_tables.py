"""Continuous and mixed tables, as a user meets them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import islands
from islands.model.graphs.comparison import compare
from islands.running.checkpoints.file import read_island
from support import MIXED_ARCS, command, linear_frame, mixed_frame, run, summary, write

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def learn(frame, **options):
    result = islands.learn(frame, **{"score": "mdl", "epochs": 2} | options)
    assert np.isfinite(result.score)
    return result


def pairs(result):
    return set(map(frozenset, result.arcs))


def noise(n_rows, names, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(n_rows, len(names))), columns=list(names)
    )


@pytest.mark.parametrize("options", [{"algorithms": "boa"}, {"plain": True, "epochs": 40}])
def test_a_mixed_table_gives_its_true_graph(options):
    assert compare(learn(mixed_frame(2000), **options).arcs, MIXED_ARCS).shd == 0


def test_ranks_resume_exactly_on_a_mixed_table_with_missing_values(capsys):
    frame = mixed_frame(1500)
    frame.mask(np.random.default_rng(0).random(frame.shape) < 0.15).to_csv("t.csv", index=False)
    run("t.csv", "--out", "whole", "--epochs", 4, ranks=2)
    run("t.csv", "--out", "run", "--epochs", 2, ranks=2)
    run("--resume", "run", "--epochs", 4, ranks=2)
    np.testing.assert_equal(*(read_island(f"{out}/checkpoint.h5", 1) for out in ("run", "whole")))
    assert compare(islands.load("run").arcs, MIXED_ARCS).shd == 0
    command(capsys, "report", "run")
    run("bootstrap", "t.csv", "--replicates", 2, "--epochs", 1, "--out", "boot", module="islands")
    assert pairs(islands.load("boot")) >= set(map(frozenset, MIXED_ARCS))


def test_missing_continuous_values_are_drawn_from_their_conditional_distribution():
    frame = noise(20_000, "abc").eval("b = a + b").eval("c = b + c")
    holed = frame.assign(b=frame.b.mask(frame.index < 6000))
    a, b, c = learn(holed).record.data.values[:, :6000]
    errors = b - (a + c) / 2
    assert (errors.mean(), errors.var()) == pytest.approx((0, 0.5), abs=0.04)


def test_logarithms_and_nonlinear_terms_are_found_and_reported(capsys):
    frame = noise(1000, "abcd").eval("b = a ** 2 + b").eval("d = exp(c + d / 2)")
    frame.to_csv("t.csv", index=False)
    result = learn("t.csv", out="run")
    assert pairs(result) == {frozenset("ab"), frozenset("cd")}
    assert ("a", "b") in result.arcs
    told = command(capsys, "check", "t.csv", "--score", "mdl")
    assert re.search(r"logarithms or the like where that fits better: (b, )?d\.", told)
    assert result.effects.set_index("from")["sign"]["a"] == "curved"
    assert summary()["measurements"]["d"]["log_shift"] == 0
    rescored = command(capsys, "score", "t.csv", "run", "--score", "mdl", "--json")
    assert json.loads(rescored)["score"] == pytest.approx(result.score)
    assert "logarithms" not in command(capsys, "check", "t.csv", "--score", "bic")


@pytest.mark.parametrize("score", ["mdl", "bic"])
@pytest.mark.parametrize("change", ["v1 * 1e-300", "v1 * 1e200", "v1 + 1e9", "v1 * 1.8 + 32"])
def test_a_columns_unit_changes_no_arc(score, change):
    frame = linear_frame(6, 500)
    changed = learn(frame.eval(f"v1 = {change}"), score=score)
    assert compare(changed.arcs, learn(frame, score=score).arcs).shd == 0


def test_the_unit_of_a_column_with_zeros_changes_no_transform():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(1, 1, 800)))
    frame = noise(800, "a").assign(b=counts * 0.25, c=counts[::-1] * 1e-5)
    shaped = learn(frame).summary["measurements"]
    for name in ("origin", "width"):
        assert shaped["b"][name] / 0.25 == pytest.approx(shaped["c"][name] / 1e-5)
    assert learn(frame).sample(500).b.min() == 0


@pytest.mark.parametrize("n_rows", [30, 1000])
@pytest.mark.parametrize("shift", [25, 1e6])
def test_one_outlying_row_makes_no_arc(n_rows, shift, capsys):
    frame = noise(n_rows, "abcd", seed=2) + [0, 0, 8, 8]
    assert learn(frame).arcs == []
    frame.loc[7] += shift
    assert learn(frame).arcs == []
    frame.to_csv("t.csv", index=False)
    assert "Outliers, which may make arcs" in command(capsys, "check", "t.csv", "--score", "bic")


@pytest.mark.parametrize("n_others", [0, 150])
def test_copies_and_exact_sums_have_no_parents_but_their_sources(n_others):
    frame = noise(120, ["x", "y", "z", "w", *map("n{}".format, range(n_others))])
    frame = frame.eval("a_total = x + 2 * y").eval("z_copy = 3 - z").eval("w = w / 2 + z + x")
    for seed in range(2):
        result = learn(frame, seed=seed)
        derived = [arc for arc in result.arcs if {"a_total", "z_copy"} & set(arc)]
        assert derived == [("x", "a_total"), ("y", "a_total"), ("z", "z_copy")]
        assert pairs(result) >= {frozenset("wz"), frozenset("wx")}
    assert result.summary["measurements"]["a_total"]["sources"] == ["x", "y"]
    assert ("z_copy", "w") in learn(frame, require=[("z_copy", "w")]).arcs


def test_copied_states_take_no_arcs_from_their_original():
    frame = mixed_frame(600)[["soil", "seed", "outcome"]]
    frame = frame.assign(type=frame.soil.map({"a": "y", "b": "z", "c": "x"}))
    for seed in range(4):
        result = learn(frame, seed=seed)
        assert {pair for pair in pairs(result) if "type" in pair} == {frozenset(("soil", "type"))}
    assert frozenset(("type", "outcome")) in pairs(
        learn(frame, forbid=[("soil", "outcome"), ("outcome", "soil")])
    )


def test_more_variables_than_rows():
    assert len(learn(noise(40, [f"v{n}" for n in range(200)])).arcs) < 40
    learn(noise(5, "abcdefghijkl"), score="bic")


def test_one_hot_columns_and_categories_that_fit_exactly():
    frame = mixed_frame(600)
    frame = frame.join(pd.get_dummies(frame.pop("soil"), dtype=int))
    frame["rare"] = np.where(frame.rain == frame.rain.max(), "yes", "no")
    frame["sign"] = np.where(frame.dose > 0, "up", "down")
    result = learn(frame, epochs=5)
    assert pairs(result) >= {frozenset(("dose", "sign")), frozenset(("seed", "yield"))}
    assert np.isfinite(result.network.sample(100, np.random.default_rng(0)).values).all()


def test_k2_and_bins_cut_the_continuous_variables_and_a_resume_keeps_that(capsys):
    mixed_frame(500).to_csv("t.csv", index=False)
    assert "needs categorical variables" in command(capsys, "check", "t.csv", "--score", "k2")
    first = learn("t.csv", out="run", score="aic", bins=4)
    assert len(first.summary["cut_points"]["dose"]) == 3
    resumed = islands.learn("t.csv", out="run", epochs=3).summary
    assert (resumed["epochs"], resumed["settings"]["score"], resumed["settings"]["bins"]) == (
        3,
        "aic",
        4,
    )


def test_the_json_export_is_the_model_and_every_command_reads_it(capsys):
    frame = mixed_frame(3000).eval("rain = exp(rain)")
    frame["bent"] = frame.dose**2 + noise(3000, "a", 5).a
    learn(frame, out="run")
    command(capsys, "export", "run", "model.json")
    for source in ("run", "model.json"):
        command(capsys, "sample", source, "--rows", 20_000, "--out", f"{source[:3]}.csv")
    drawn = pd.read_csv("mod.csv")
    pd.testing.assert_frame_equal(drawn, pd.read_csv("run.csv"))
    for group in (["soil", "seed"], ["outcome"]):
        means = (rows.groupby(group)["yield"].mean() for rows in (drawn, frame))
        np.testing.assert_allclose(*means, atol=0.12)
    assert np.log(drawn.rain).std() == pytest.approx(1, abs=0.05)
    assert drawn.bent.corr(drawn.dose**2) == pytest.approx(frame.bent.corr(frame.dose**2), abs=0.05)
    assert json.loads(command(capsys, "compare", "model.json", "run", "--json"))["arcs"]["f"] == 1
    spoilt = write("bad.json", Path("model.json").read_text().replace('"line"', '"wave"'))
    assert "no term 'wave'" in command(capsys, "sample", spoilt, "--rows", 5, status=2)


def test_categorical_formats_bin_the_continuous_variables_and_say_so(capsys):
    result = learn(mixed_frame(1000))
    assert sorted(result.to_pgmpy().edges()) == result.arcs
    assert result.to_pyagrum().variable("dose").domainSize() == 3
    assert "3 continuous variables had to be cut" in capsys.readouterr().err


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("epochs", [1, 3])
def test_a_result_is_never_worse_than_its_start(ranks, epochs):
    """The plain forms see nothing in these curves, and would direct the arcs at random."""
    frame = noise(20_000, "abcdefgh")
    arcs = list(zip("abcdefg", "bcdefgh", strict=True))
    for parent, child in arcs:
        frame[child] = 2 * np.sin(2 * frame[parent]) + frame[child] / 2
    frame.to_csv("t.csv", index=False)
    pd.DataFrame(arcs, columns=["from", "to"]).to_csv("start.csv", index=False)
    run("t.csv", "--out", "run", "--start", "start.csv", "--epochs", epochs, ranks=ranks)
    assert islands.load("run").score >= islands.score(frame, arcs).score - 1e-3

"""Tables with so many rows that they are searched, and described, on samples."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

import islands
from confounded import confounded, wrong_pairs
from islands.data.schema.dataset import DataMatrix
from islands.learning.sampling.rows import sampled_rows
from islands.learning.stages.sampling import SamplingStage
from support import contents, run, summary

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")

ARCS = [("a", "b"), ("a", "c"), ("b", "d"), ("c", "d"), ("d", "e"), ("e", "f"), ("g", "f")]
STOPPING_IN_THE_SECOND_ROUND = """
import signal, sys
from islands import run
from islands.learning.stages.sampling import SamplingStage
step = SamplingStage.step
def stopping(stage):
    step(stage)
    if stage._round.number == 1:
        signal.raise_signal(signal.SIGUSR1)
SamplingStage.step = stopping
sys.exit(run.main())
"""


def curved(n_rows, seed=0):
    """Return a table with the arcs `ARCS`, of which several have no correlation."""
    noise = np.random.default_rng(seed).normal(size=(7, n_rows))
    a, g = noise[:2]
    b = a**2 + noise[2]
    c = 2 * np.tanh(2 * a) + noise[3]
    d = 0.5 * b + np.abs(c) + noise[4]
    e = 2 * np.tanh(d - 2) + noise[5]
    f = 0.7 * e + g + noise[6]
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e, "f": f, "g": g})


def learn(table, **options):
    result = islands.learn(table, **options)
    assert SamplingStage.is_needed(result.record.problem)
    return result


def test_the_true_graph_is_found_with_its_exact_score():
    frame = curved(40_000)
    result = learn(frame)
    assert set(result.arcs) == set(ARCS)
    assert result.score == pytest.approx(islands.score(frame, ARCS).score, abs=1e-3)


def test_an_arc_that_only_all_the_rows_show_is_found():
    frame = curved(90_000)
    frame["h"] = np.random.default_rng(1).normal(size=len(frame)) + 0.025 * frame.g
    assert wrong_pairs(islands.learn(frame[:15_000]).arcs, ARCS) == 0
    assert wrong_pairs(learn(frame).arcs, [*ARCS, ("g", "h")]) == 0


def test_a_state_that_no_sample_has_keeps_its_arc():
    frame = curved(60_000)
    is_rare = np.arange(len(frame)) % 10_000 == 17
    frame["event"] = np.where(is_rare, "storm", "calm")
    frame["damage"] = 12 * is_rare + np.random.default_rng(1).normal(size=len(frame))
    assert wrong_pairs(learn(frame).arcs, [*ARCS, ("event", "damage")]) == 0


@pytest.mark.parametrize("is_reversed", [False, True])
def test_a_small_experiment_directs_its_arc(is_reversed):
    cause, noise, other = np.random.default_rng(0).normal(size=(3, 40_000))
    cause[:60] += 2.5
    names = ["y", "x"] if is_reversed else ["x", "y"]
    frame = pd.DataFrame({names[0]: cause, names[1]: cause + noise, "z": other})
    frame["set"] = np.where(frame.index < 60, names[0], "")
    assert learn(frame, interventions="set").arcs == [tuple(names)]


def test_a_sample_has_all_of_a_small_experiment():
    experiments = np.repeat([0, 1], [9990, 10])
    codes = np.zeros((1, 10_000), np.uint16)
    data = DataMatrix(codes, np.zeros((0, 10_000)), np.array([2]), experiments, np.array([[1, 0]]))
    rows = sampled_rows(data, 100, np.random.default_rng(0))
    assert np.count_nonzero(experiments[rows]) == 10
    assert 100 <= len(rows) == len(set(rows)) <= 110


def test_a_long_series_keeps_its_lags():
    noise = np.random.default_rng(0).normal(size=(2, 30_002))
    frame = pd.DataFrame({"x": noise[0, 2:], "y": np.abs(noise[0, :-2]) + noise[1, 2:] / 2})
    assert learn(frame, lags=2).lagged_arcs == [("x", "y", 2)]


def test_counted_rows_are_sampled_as_cases():
    counts = [90_000, 30_000, 10_000, 70_000]
    frame = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "n": counts})
    result = learn(frame, counts="n")
    assert len(result.arcs) == 1
    assert result.score == pytest.approx(islands.score(frame, result.arcs, counts="n").score)


def test_factors_and_missing_values_are_settled_on_a_pilot():
    table = confounded(18, 22_000)
    frame = table.frame.mask(np.random.default_rng(0).random(table.frame.shape) < 0.001)
    result = learn(frame)
    assert result.summary["factors"] == 2
    assert wrong_pairs(result.arcs, table.arcs) <= 2


@pytest.mark.parametrize("budget", [{"epochs": 1}, {"time_limit": 0.05}])
def test_the_result_is_no_worse_than_its_start(budget):
    frame = curved(40_000)
    result = learn(frame, start=ARCS, **budget)
    assert result.score >= islands.score(frame, ARCS).score - 1e-3


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_stop_among_the_samples_or_after_them_changes_nothing(ranks):
    copies = [curved(30_000, seed).add_suffix(str(seed)) for seed in range(3)]
    pd.concat(copies, axis=1).to_csv("tall.csv", index=False, float_format="%.6g")
    run("tall.csv", "--out", "whole", "--epochs", 12, ranks=ranks)
    Path("stopping.py").write_text(STOPPING_IN_THE_SECOND_ROUND)
    run("tall.csv", "--out", "broken", "--epochs", 5, ranks=ranks, module="stopping", status=75)
    assert islands.load("broken").record.progress.task == SamplingStage.name
    for epochs in (5, 12):
        run("--resume", "broken", "--epochs", epochs, ranks=ranks)
    for name in ("arcs.csv", "effects.csv"):
        assert contents("broken")[name] == contents("whole")[name]
    assert summary("broken")["score"] == summary("whole")["score"]


def test_clear_arcs_are_described_from_a_sample_and_weak_ones_from_all_rows():
    x, w, noise = np.random.default_rng(0).normal(size=(3, 150_000))
    frame = pd.DataFrame({"x": x, "w": w, "y": x + 0.02 * w + noise})
    result = learn(frame, tiers={"x": 1, "w": 1, "y": 2})
    effects = result.effects.set_index("from")
    assert effects.rows.to_dict() == {"x": 30_000, "w": 150_000}
    fit = ols("y ~ x + w", frame).fit()
    assert effects.low["x"] < fit.params["x"] < effects.high["x"]
    assert [effects.low["w"], effects.high["w"]] == pytest.approx(fit.conf_int().loc["w"], rel=0.01)
    lost = fit.llf - ols("y ~ w", frame).fit().llf
    assert effects.score_lost["x"] == pytest.approx(lost, rel=0.03)
    assert len(result.pag) == 2
    islands.report(result, out="report.html")
    assert "a random 30,000 of the rows" in Path("report.html").read_text()

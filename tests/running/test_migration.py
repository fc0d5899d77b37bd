"""Checkpoints of earlier formats open and continue.

The files in tests/stored must never be written again, because they stand for users' checkpoints.
"""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import islands
from islands.common.files import as_json
from islands.common.state import as_bytes, from_bytes
from islands.running.checkpoints.file import read_island
from islands.running.checkpoints.format import record_arrays, record_from
from islands.running.checkpoints.migration import migrate_record
from support import ROOT, run, summary, write

pytestmark = pytest.mark.usefixtures("compiled_for_regressions")


def stored(name):
    """Put a stored checkpoint in the folder `run`, and load it."""
    Path("run").mkdir()
    shutil.copy(ROOT / f"tests/stored/format-{name}.h5", "run/checkpoint.h5")
    return islands.load("run")


def table_of(result):
    """Rebuild the table that a run was given."""
    dataset = result.record.problem.dataset
    columns = {
        variable.name: np.array(variable.states)[column] if variable.states else column
        for variable, column in zip(dataset.variables, dataset.data.columns(), strict=True)
    }
    return pd.DataFrame(columns)[result.variables]


def present_score(result):
    record = result.record
    return record.problem.score.of_graph(record.data, record.arcs)


def raise_stored_scores(per_variable):
    """Make the stored run look as if it had been scored by a more generous definition."""
    with h5py.File("run/checkpoint.h5", "r+") as file:
        metadata = from_bytes(file["run/metadata"][...])
        total = per_variable * len(metadata["variables"])
        metadata["score"] += total
        metadata["progress"]["gain_score"] += total
        del file["run/metadata"]
        file["run/metadata"] = as_bytes(metadata)
        file["run/improvements"][:, 2] += total
        for island in file["islands"].values():
            for name in ("best/scores", "optimiser/scores"):
                island[name][...] += per_variable


def test_dates_are_still_dates():
    rows = pd.DataFrame({"day": ["2021-01-02", "2021-02-08"], "shift": None})
    assert stored("2-dates").predict(rows, "late")["late"].tolist() == [0, 1]


def test_a_cut_point_of_zero_loses_its_sign():
    saved = stored("2-dates")
    saved.record.problem.dataset.variables[2].states = ["(-inf, -0]", "(-0, -0.5]"]
    record = record_from(migrate_record(record_arrays(saved.record), 2))
    assert record.problem.dataset.variables[2].states == ["(-inf, 0]", "(0, -0.5]"]


@pytest.mark.parametrize(
    ("name", "is_stale"),
    [("1-run", False), ("2-dates", False), ("2-run", True), ("2-bootstrap", True)],
)
def test_only_mdl_scores_of_continuous_variables_are_stale(name, is_stale):
    assert stored(name).record.has_stale_scores == is_stale


def test_an_unfinished_run_opens_with_its_graph_history_table_and_populations():
    saved = stored("2-run")
    assert (saved.status, saved.summary["ranks"], saved.summary["rows"]) == ("stopped", 2, 120)
    assert saved.parents("water") == ["rain", "tap"]
    assert saved.score == saved.history[-1][2] == pytest.approx(-2.94, abs=0.01)
    for rank in (0, 1):
        state = read_island(Path("run/checkpoint.h5"), rank)
        assert {name.partition("/")[0] for name in state} == {"best", "optimiser", "counters"}


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_a_run_with_stale_scores_is_scored_anew_when_it_goes_on(ranks):
    saved = stored("2-run")
    raise_stored_scores(100)
    errors = run("--resume", "run", "--epochs", 12, ranks=ranks).stderr
    assert errors.count("scored anew") == 1
    result = islands.load("run")
    assert result.summary["epochs"] == 12
    assert result.score == pytest.approx(present_score(result))
    assert result.score >= present_score(saved) - 1e-6
    assert result.history[0][:2] == saved.history[0][:2]
    assert result.history[-1][2] == pytest.approx(result.score)
    assert result.record.progress.gain_score <= result.score + 1e-6
    for rank in range(ranks):
        state = read_island(Path("run/checkpoint.h5"), rank)
        assert state["optimiser/scores"].sum(axis=1).max() <= result.score + 1e-6
    assert "scored anew" not in run("--resume", "run", "--epochs", 13).stderr


def test_the_same_call_continues_a_run_and_replaces_its_unstamped_summary():
    saved = stored("2-run")
    write("run/summary.json", as_json({"score": saved.score, "status": "stopped"}))
    assert islands.learn(table_of(saved), out="run", epochs=11).status == "finished"
    assert summary()["epochs"] == 11
    assert list(Path("run").glob("*.kept*")) == []


def test_a_bootstrap_keeps_its_votes_and_takes_more_replicates():
    saved = stored("2-bootstrap")
    assert saved.summary["replicates"] == 3
    result = islands.bootstrap(table_of(saved), out="run", replicates=4, epochs=1)
    assert result.summary["replicates"] == 4
    votes = {(parent, child): count for parent, child, count in result.record.votes.tolist()}
    assert all(
        votes[parent, child] >= count for parent, child, count in saved.record.votes.tolist()
    )
    assert result.score == pytest.approx(present_score(result))


def test_the_stale_graph_of_a_rank_that_is_gone_still_helps_another():
    saved = stored("2-run")
    with h5py.File("run/checkpoint.h5", "r+") as file:
        file["islands/0/best/parents"][:5] = -1  # all but the derived column lose their parents
    result = islands.learn(table_of(saved), out="run", epochs=11)
    before = saved.summary["islands"][0]["useful_migrants"]
    assert result.summary["islands"][0]["useful_migrants"] == before + 1


def test_a_sum_whose_arcs_a_run_did_not_require_is_not_required_later():
    stored("2-run")
    with h5py.File("run/checkpoint.h5", "r+") as file:
        del file["run/required"], file["run/forbidden"]
        file["run/required"] = np.zeros((0, 2), np.int64)
        file["run/forbidden"] = np.zeros((0, 0), np.uint8)
    assert len(islands.load("run").record.problem.search_knowledge.required) == 0


def test_a_factor_that_ignored_the_tiers_keeps_its_children_and_its_answers():
    saved = stored("3-factors")
    assert ("factor1", "dose") in saved.network.arcs
    table = table_of(saved)
    line = np.polyval(np.polyfit(table.dose, table.v0, 1), 1)
    assert saved.query("v0", given={"dose": 1}).v0.item() == pytest.approx(line, abs=0.15)
    # This is the figure of the release that wrote the file.
    assert saved.factors.factor1["dose"] == pytest.approx(0.618, abs=0.02)


@pytest.mark.filterwarnings("ignore::islands.InputWarning")
def test_an_unfinished_fit_of_factors_begins_again():
    saved = stored("3-factor-fit")
    assert "factor_fit/counts" in saved.record.problem.kept
    table = table_of(saved)
    options = {"tiers": dict.fromkeys(table, 2) | {"dose": 1}, "epochs": 1}
    resumed = islands.learn(table, out="run", **options)
    assert ("dose", "factor1") in resumed.network.arcs
    assert resumed.score == islands.learn(table, **options).score
    assert not any(name.startswith("factor_fit/") for name in resumed.record.problem.kept)

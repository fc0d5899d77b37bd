import os
import re
import resource
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import islands
from islands.learning.imputation import completion as imputation
from islands.learning.optimisers import OPTIMISERS
from islands.running.checkpoints import file as checkpoint
from islands.running.checkpoints.file import DamagedCheckpoint, read_island, read_record
from islands.running.checkpoints.folder import RunFolder
from support import ROOT, contents, run, summary, write


def island_states(folder, n_ranks):
    return [read_island(Path(folder, "checkpoint.h5"), rank) for rank in range(n_ranks)]


def test_a_resumed_run_equals_an_unbroken_one(hard_table):
    run(hard_table, "--out", "whole", "--epochs", 8, "--seed", 5, ranks=4)
    run(
        hard_table,
        "--out",
        "broken",
        "--epochs",
        3,
        "--seed",
        5,
        "--checkpoint-every",
        0.01,
        ranks=4,
    )
    assert "Resuming" in run("--resume", "broken", "--epochs", 8, ranks=4).stdout
    np.testing.assert_equal(island_states("broken", 4), island_states("whole", 4))
    assert contents("broken")["arcs.csv"] == contents("whole")["arcs.csv"]


def test_a_run_stopped_while_imputing_resumes_exactly(table, monkeypatch):
    frame = pd.read_csv(table)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    whole = islands.learn(frame, out="whole", epochs=2)
    redraw, calls = imputation.redraw, iter(range(10**6))

    def interrupted(*arguments):
        if next(calls) == 2:
            os.kill(os.getpid(), 2)
        redraw(*arguments)

    monkeypatch.setattr(imputation, "redraw", interrupted)
    stopped = islands.learn(frame, out="broken", epochs=2)
    assert (stopped.status, stopped.record.problem.imputation.rounds) == ("stopped", 3)
    resumed = islands.learn(frame, out="broken", epochs=2)
    np.testing.assert_equal(resumed.record.data.codes, whole.record.data.codes)
    np.testing.assert_equal(island_states("broken", 1), island_states("whole", 1))


def test_imputation_that_a_time_limit_cut_short_is_finished_under_a_longer_budget(table):
    frame = pd.read_csv(table)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.3)
    whole = islands.learn(frame, epochs=2)
    cut = islands.learn(frame, out="run", time_limit=0.02)
    assert cut.record.problem.imputation.rounds < whole.record.problem.imputation.rounds
    resumed = islands.learn(frame, out="run", epochs=2)
    np.testing.assert_equal(resumed.record.data.codes, whole.record.data.codes)
    assert (resumed.arcs, resumed.score) == (whole.arcs, whole.score)


def test_a_finished_run_says_so_and_goes_on_with_a_larger_budget(table):
    run(table, "--out", "run", "--epochs", 2)
    before = contents()
    Path("run/arcs.csv").unlink()
    assert "already finished" in run(table, "--out", "run", "--epochs", 2, ranks=2).stdout
    assert contents() == before
    run(table, "--out", "run", "--epochs", 4)
    assert summary()["epochs"] == 4


def test_the_ranks_may_change(hard_table):
    scores = []
    for step, ranks in enumerate((3, 1, 2), 1):
        run(hard_table, "--out", "run", "--epochs", 2 * step, "--migrants", 0, ranks=ranks)
        assert len(summary()["islands"]) == ranks
        scores.append(summary()["score"])
    assert scores == sorted(scores)
    assert summary()["islands"][1]["score"] >= scores[1] - 1e-6
    first, second = (state["counters"].tobytes() for state in island_states("run", 2))
    assert first.split(b'"inc"')[1] != second.split(b'"inc"')[1]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"score": "k2"}, "--score was mdl and is now k2"),
        ({"seed": 1}, "--seed was 0 and is now 1"),
        ({"max_parents": 1}, "--max-parents was"),
        ({"forbid": [("X01", "X02")]}, "forbidden"),
        ({"require": [("X01", "X02")]}, "required"),
        ({"exclude": ["X01"]}, "--exclude was unset and is now X01"),
        ({"table": "fewer.csv"}, "1,000 rows then, 999 now"),
    ],
)
def test_another_run_is_refused_and_the_folder_is_untouched(table, change, named):
    pd.read_csv(table)[1:].to_csv("fewer.csv", index=False)
    islands.learn(table, out="run", epochs=1)
    before = contents()
    with pytest.raises(islands.InputError, match=named):
        islands.learn(**{"table": table, "out": "run", "epochs": 2, **change})
    assert contents() == before


def test_a_smaller_memory_keeps_the_best_graph(hard_table):
    first = islands.learn(hard_table, out="run", epochs=3)
    assert islands.learn(hard_table, out="run", epochs=5, memory="1M").score >= first.score


def test_results_without_a_checkpoint_are_not_overwritten(table):
    Path("run").mkdir()
    write("run/arcs.csv", "precious")
    with pytest.raises(islands.InputError, match="would overwrite"):
        islands.learn(table, out="run")
    assert Path("run/arcs.csv").read_text() == "precious"


@pytest.mark.parametrize("damage", ["emptied", "truncated", "zeroed", "deleted"])
def test_a_damaged_checkpoint_falls_back_to_the_previous(table, damage, capsys):
    whole = islands.learn(table, out="whole", epochs=3)
    for epochs in (1, 2):
        islands.learn(table, out="run", epochs=epochs)
    good, previous = contents()["checkpoint.h5"], contents()["checkpoint.previous.h5"]
    half = len(good) // 2
    spoilt = {"truncated": good[:half], "zeroed": good[:half] + bytes(4000) + good[half + 4000 :]}
    write("run/checkpoint.h5", spoilt.get(damage, b""))
    if damage == "deleted":
        Path("run/checkpoint.h5").unlink()
    assert islands.learn(table, out="run", epochs=3).score == whole.score
    assert ("falling back" in capsys.readouterr().err) == (damage != "deleted")
    assert contents()["checkpoint.previous.h5"] == previous


def test_damage_anywhere_in_a_checkpoint_is_noticed_before_the_islands_are_dealt(table):
    islands.learn(table, out="run", epochs=1)
    path, good = Path("run/checkpoint.h5"), contents()["checkpoint.h5"]
    for header in re.finditer(b"OHDR", good):  # of each group and dataset
        path.write_bytes(good[: header.end()] + bytes(8) + good[header.end() + 8 :])
        with pytest.raises(DamagedCheckpoint):
            read_record(path, check_islands=True)


def test_with_no_whole_checkpoint_nothing_is_overwritten(table):
    islands.learn(table, out="run", epochs=1)
    write("run/checkpoint.h5", "rubbish")
    before = contents()
    assert "damaged" in run(table, "--out", "run", status=2).stderr
    assert contents() == before


def test_a_failed_write_harms_no_checkpoint(hard_table):
    run(hard_table, "--out", "run", "--epochs", 1)
    before = contents()["checkpoint.h5"]

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2)

    errors = run("--resume", "run", "--epochs", 2, status=2, preexec_fn=little_room).stderr
    assert "cannot write run/checkpoint.h5" in errors
    assert contents()["checkpoint.h5"] == before
    assert not any(name.startswith(".draft") for name in contents())


def test_a_later_format_is_refused(table):
    islands.learn(table, out="run", epochs=1)
    with h5py.File("run/checkpoint.h5", "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(islands.InputError, match="upgrade islands"):
        islands.load("run")


def test_format_1_still_opens_whole():
    """The files in data/ must never be made again: they stand for users' checkpoints."""
    for name in ("run", "bootstrap"):
        Path(name).mkdir()
        shutil.copy(ROOT / f"tests/stored/format-1-{name}.h5", f"{name}/checkpoint.h5")
    saved = islands.load("run")
    assert ("rain", "wet") in saved.arcs
    assert saved.record.problem.imputation.rounds == 12
    assert saved.score == pytest.approx(-2098.2938)
    run("--resume", "run", "--epochs", 4, ranks=4)
    assert summary()["score"] >= saved.score
    assert all(island["migrants"] == 3 for island in summary()["islands"])
    run("bootstrap", "--resume", "bootstrap", "--replicates", 3, module="islands")
    assert summary("bootstrap")["replicates"] == 3


@pytest.mark.parametrize("algorithm", OPTIMISERS)
def test_other_code_keeps_an_islands_graphs_and_drops_its_working_state(
    table, monkeypatch, algorithm
):
    first = islands.learn(table, out="run", epochs=2, algorithms=algorithm)
    (whole,) = island_states("run", 1)
    monkeypatch.setattr(checkpoint, "CODE_FINGERPRINT", b"another release")
    (lasting,) = island_states("run", 1)
    graphs = {name for name in whole if name.startswith(("best/", "optimiser/"))}
    assert lasting.keys() == graphs | {"counters"}, "see islands/running/checkpoints/format.py"
    assert any(name.startswith("cache/") for name in whole)
    for name in graphs:
        np.testing.assert_equal(lasting[name], whole[name])
    resumed = islands.learn(table, out="run", epochs=3, algorithms=algorithm)
    assert resumed.summary["epochs"] == 3
    assert resumed.score >= first.score


def test_other_code_begins_a_round_of_imputation_again(table, monkeypatch):
    frame = pd.read_csv(table)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)
    redraw = imputation.redraw
    with monkeypatch.context() as patched:
        patched.setattr(
            imputation, "redraw", lambda *given: os.kill(os.getpid(), 2) or redraw(*given)
        )
        assert islands.learn(frame, out="run", epochs=1).status == "stopped"
    assert island_states("run", 1) != [{}]
    monkeypatch.setattr(checkpoint, "CODE_FINGERPRINT", b"another release")
    assert island_states("run", 1) == [{}]
    assert islands.learn(frame, out="run", epochs=1).arcs == islands.learn(frame, epochs=1).arcs


def test_the_fingerprint_depends_on_the_source_and_not_on_where_it_is():
    for folder, source in (("one", "x = 1"), ("same", "x = 1"), ("other", "y = 1")):
        Path(folder, "inner").mkdir(parents=True)
        write(f"{folder}/inner/module.py", source)
    one, same, other = (
        checkpoint.source_fingerprint([Path(name)]) for name in ("one", "same", "other")
    )
    assert one == same != other


def test_preparation_counts_against_a_new_time_limit_but_is_not_search_time(table):
    islands.learn(table, out="run", epochs=1)
    folder = RunFolder(Path("run"))
    record = folder.load()
    record.progress.preparation_seconds = 3600.0
    folder.amend(record)
    facts = islands.learn(table, out="run", epochs=3, time_limit="1h").summary
    assert facts["epochs"] == 1
    assert facts["search_seconds"] < 3600

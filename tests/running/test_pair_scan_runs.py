"""Whole runs on tables in which two parents are informative only together."""

import shutil
from pathlib import Path
from unittest.mock import PropertyMock, patch

import numpy as np
import pytest

import islands
from islands.learning.problem import Problem
from support import coins_with_triples, command, run, summary

N_TRIPLES = 4


def count_triples(result):
    """Return the number of triples in which one member has the other two as parents."""
    arcs = set(result.record.structure().arcs)
    triples = [{f"{member}{number}" for member in "abc"} for number in range(N_TRIPLES)]
    return sum(
        all((parent, child) in arcs for parent in triple - {child})
        for triple in triples
        for child in triple
    )


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A table whose scan takes a few dozen epochs."""
    path = tmp_path_factory.mktemp("tables") / "triples.csv"
    coins_with_triples(900, 400, N_TRIPLES).sample(frac=1, axis=1, random_state=0).to_csv(
        path, index=False
    )
    return path


def test_a_run_with_no_budget_finds_what_the_local_search_cannot(capsys):
    frame = coins_with_triples(300, 1000, N_TRIPLES)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.02)
    result = islands.learn(frame, out="run", quiet=True)
    assert count_triples(result) == N_TRIPLES
    assert summary()["pair_scan"] == {"share_done": 1.0, "seconds_left": 0.0, "ranks": 1}
    assert "pair scan:   complete" in command(capsys, "status", "run")
    assert "scan for pairs of parents is complete" in islands.report(result).html
    with patch.object(Problem, "has_pair_scan", PropertyMock(return_value=False)):
        assert count_triples(islands.learn(frame, epochs=20, quiet=True)) < N_TRIPLES


@pytest.mark.parametrize(("affordable", "is_complete"), [(5e9, True), (1e3, False)])
def test_a_stalled_run_completes_only_a_short_scan(wide, capsys, affordable, is_complete):
    with (
        patch(
            "islands.running.tasks.island_search.has_stalled",
            lambda progress, *_: progress.epoch > 8,
        ),
        patch("islands.running.tasks.stalling.MAX_SCAN_WORK", affordable),
    ):
        result = islands.learn(wide, out="run", quiet=False)
    assert result.record.pair_scan.is_complete == is_complete
    printed = capsys.readouterr().out
    for text in (printed, command(capsys, "status", "run"), islands.report(result).html):
        assert ("% done; the rest would take about" in text) != is_complete


def test_a_scan_resumes_exactly_and_on_another_number_of_ranks(wide):
    run(wide, "--out", "whole", "--epochs", 16, ranks=2)
    run(wide, "--out", "run", "--epochs", 12, ranks=2)
    paused = summary()["pair_scan"]["share_done"]
    shutil.copytree("run", "moved")
    run(wide, "--out", "run", "--epochs", 16, ranks=2)
    assert 0 < paused < summary()["pair_scan"]["share_done"] < 1
    assert summary()["pair_scan"]["share_done"] == summary("whole")["pair_scan"]["share_done"]
    assert Path("run/arcs.csv").read_text() == Path("whole/arcs.csv").read_text()

    run(wide, "--out", "moved", "--epochs", 13, ranks=3)
    assert paused < summary("moved")["pair_scan"]["share_done"] < 1
    run(wide, "--out", "moved", "--epochs", 90)
    assert summary("moved")["pair_scan"]["share_done"] == 1
    assert count_triples(islands.load("moved")) == N_TRIPLES


def test_check_advises_ranks_and_time_by_the_scan():
    small = islands.check(coins_with_triples(20, 100))
    assert "a run with no budget completes it" in str(small)
    assert small.useful_ranks == 1
    with patch("islands.api.checking.screen_work", return_value=160e9):
        assert small.useful_ranks == 32
        assert "To complete it on 32 ranks, allow 40.0 s" in str(small)
    assert "Time:" not in str(islands.check(coins_with_triples(20, 100), max_parents=1))

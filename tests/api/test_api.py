import os

import numpy as np
import pandas as pd
import pytest

import islands
from islands.running.runtime.progress import Progress
from islands.running.tasks.stalling import has_stalled, note_score
from support import execute, python_command, run, write


def test_a_data_frame_gives_what_its_file_gives_on_the_command_line(table):
    result = islands.learn(pd.read_csv(table), epochs=2, score="bdeu", ess=5, seed=3)
    assert sorted(os.listdir()) == ["small.csv"]  # noqa: PTH208
    run(table, "--out", "run", "--epochs", 2, "--score", "bdeu", "--ess", 5, "--seed", 3)
    loaded = islands.load("run")
    assert (loaded.arcs, loaded.score) == (result.arcs, result.score)
    assert result.history[-1][2] == result.score


def test_the_order_of_the_columns_does_not_matter(hard_table):
    frame = pd.read_csv(hard_table)
    shuffled = frame[np.random.default_rng(0).permutation(frame.columns)]
    assert islands.learn(frame, epochs=2).arcs == islands.learn(shuffled, epochs=2).arcs


def test_a_start_graph_is_never_lost(hard_table):
    good = islands.learn(hard_table, epochs=10)
    assert islands.learn(hard_table, epochs=1, seed=1).score < good.score
    assert islands.learn(hard_table, epochs=1, seed=1, start=good.arcs).score >= good.score - 1e-6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timelimit": 3}, "did you mean 'time_limit'"),
        ({"plain": "false"}, "--plain takes True or False"),
        ({"seed": True}, "--seed takes a whole number"),
        ({"epochs": 1.5}, "--epochs takes a whole number"),
        ({"ess": float("nan")}, "--ess takes a number"),
        ({"algorithms": "wca,ga"}, "--algorithms takes one of"),
        ({"mutation_rate": 0.3}, "add --plain"),
        ({"memory": "1k"}, "--memory must be at least"),
    ],
)
def test_bad_options(table, options, message):
    with pytest.raises(islands.InputError, match=message):
        islands.learn(table, **options)


def test_across_the_ranks_of_a_communicator(table):
    script = """
from pathlib import Path
from mpi4py import MPI
import islands
comm = MPI.COMM_WORLD
try:
    islands.learn("absent.csv", comm=comm)
except islands.InputError:
    result = islands.learn("small.csv" if comm.rank == 0 else None, comm=comm, epochs=2)
    Path(f"rank{comm.rank}").write_text(repr((result.summary["ranks"], result.arcs)))
"""
    assert execute(python_command(write("script.py", script), ranks=2)).returncode == 0
    first, second = (table.with_name(f"rank{rank}").read_text() for rank in (0, 1))
    assert first == second
    assert first.startswith("(2, [(")


def test_a_run_with_no_budget_goes_on_until_it_has_long_stopped_improving(hard_table):
    frame = pd.read_csv(hard_table).iloc[:, :150]
    result = islands.learn(frame, score="bic")
    assert result.summary["reason"] == "the score has stopped improving"
    # The run may end only when its whole second half has gained no more than a nat or so.
    last_real_gain = min(epoch for _, epoch, score in result.history if score > result.score - 1)
    assert result.summary["epochs"] >= max(2 * last_real_gain, 60)


@pytest.mark.parametrize(
    ("epoch", "descents", "returns", "expected"),
    [
        (79, 150, 19, False),
        (80, 150, 19, True),
        (80, 149, 19, False),
        (21, 150, 20, False),
        (22, 150, 20, True),
    ],
)
def test_the_stopping_rule_is_the_documented_one(epoch, descents, returns, expected):
    progress = Progress(epoch=10)
    note_score(progress, -500.0, descents=100)
    progress.epoch = epoch
    note_score(progress, -499.1, descents)
    assert has_stalled(progress, descents, returns) == expected

import os
import pty
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from reference import is_acyclic
from support import TIMEOUT, command, execute, python_command, run, summary, write


def test_the_example_says_what_it_is_and_how_close_it_came():
    printed = run(ranks=2).stdout
    assert printed.count("built-in example") >= 1
    assert "stopped improving" in printed
    true_score = float(printed.split("The true network scores ")[1].split(". ")[0])
    assert summary("runs/built-in-example")["score"] >= true_score


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_a_ring_of_real_ranks(hard_table, ranks, capsys):
    run(
        hard_table,
        "--out",
        "run",
        "--epochs",
        6,
        "--migrants",
        2,
        "--algorithms",
        "wca,boa",
        "--score",
        "bic",
        ranks=ranks,
    )
    facts, history = summary(), pd.read_csv("run/history.csv")
    assert (facts["status"], facts["epochs"], facts["ranks"]) == ("finished", 6, ranks)
    assert [island["algorithm"] for island in facts["islands"]] == ["wca", "boa", "wca"][:ranks]
    assert all((island["useful_migrants"] > 0) == (ranks > 1) for island in facts["islands"])
    assert is_acyclic(pd.read_csv("run/arcs.csv").values)
    assert history.seconds.is_monotonic_increasing and (history.score.diff()[1:] > 0).all()
    assert history.score.iloc[-1] == pytest.approx(facts["score"], abs=1e-5)
    rescored = command(capsys, "score", hard_table, "run/arcs.csv", "--score", "bic")
    assert float(rescored.split()[1]) == pytest.approx(facts["score"], abs=1e-3)


def test_without_migration_rank_0_runs_as_it_would_alone(hard_table):
    run(hard_table, "--out", "alone", "--epochs", 4, "--score", "bic")
    run(hard_table, "--out", "apart", "--epochs", 4, "--migrants", 0, "--score", "bic", ranks=2)
    assert summary("apart")["islands"][0] == summary("alone")["islands"][0]
    merged, islands = summary("apart")["score"], summary("apart")["islands"]
    assert merged > max(island["score"] for island in islands) + 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        (["empty.csv"], "empty.csv is empty"),
        (["small.csv", "--time-limit", "soon"], "--time-limit takes a positive duration"),
        (["small.csv", "--scor", "k2"], "did you mean '--score'"),
        (["small.csv", "--out", "small.csv/run"], "cannot write in the folder"),
        (["--resume", "nowhere"], "nowhere holds no run"),
    ],
)
def test_bad_input_gives_one_message_from_the_whole_job(table, arguments, cause):
    write("empty.csv", "")
    errors = run(*arguments, ranks=2, status=2).stderr
    assert errors.count("islands: error") == 1
    assert cause in errors
    assert sorted(os.listdir()) == ["empty.csv", "small.csv"]  # noqa: PTH208


def test_a_fault_on_one_rank_ends_the_job_with_one_message(table):
    faulty = """
import sys
from islands import run
from islands.running.tasks.island_search import Search
healthy = Search.step
def step(search, clock):
    if search._world.rank == 1:
        raise RuntimeError("planted")
    healthy(search, clock)
Search.step = step
sys.exit(run.main())
"""
    done = execute(
        python_command(write("faulty.py", faulty), table, "--algorithms", "wca,boa", ranks=3)
    )
    assert done.returncode not in (0, 2, 75)
    assert done.stderr.count("rank 1 failed") == done.stderr.count("RuntimeError: planted") == 1


@pytest.mark.parametrize(
    ("environment", "cure"),
    [
        ({"SLURM_STEP_NUM_TASKS": "2"}, "does not match the MPI library"),
        ({"SLURM_STEP_NUM_TASKS": "2", "MPI4PY_LIBMPI": "absent.so"}, "pip install mpich"),
    ],
)
def test_a_wrong_or_missing_mpi_is_refused_with_the_cure(table, environment, cure):
    assert cure in run(table, status=2, env=os.environ | environment).stderr


def test_one_process_needs_no_mpi_library(table):
    run(
        table,
        "--out",
        "run",
        "--time-limit",
        "0.2s",
        env=os.environ | {"MPI4PY_LIBMPI": "absent.so"},
    )
    assert summary()["reason"] == "the time limit is reached"


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_terminal_gets_a_bar(table, ranks):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    job = python_command("-m", "islands.run", table, "--epochs", 5, ranks=ranks)
    subprocess.run(job, stdout=theirs, stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert b"% |" in shown


def test_the_example_never_replaces_a_users_run(table):
    run(table, "--out", "runs/built-in-example", "--epochs", 1)
    assert "holds another run" in run(status=2).stderr


def test_the_published_form_runs_on_the_ring_and_refuses_large_tables(table, hard_table):
    cell = [
        "--plain",
        "--algorithms",
        "pbil,wca",
        "--mutation",
        "transpose",
        "--mutation-rate",
        0.2,
    ]
    run(table, *cell, "--generations", 30, "--out", "whole", ranks=2)
    run(table, *cell, "--generations", 11, "--out", "broken", ranks=2)
    run("--resume", "broken", "--generations", 30, ranks=2)
    assert summary("broken")["islands"] == summary("whole")["islands"]
    assert Path("broken/arcs.csv").read_text() == Path("whole/arcs.csv").read_text()
    assert "--plain takes up to 64 variables" in run(hard_table, "--plain", status=2).stderr


@pytest.mark.parametrize("arguments", [["run"], ["bootstrap", "--replicates", 3]])
def test_only_rank_0_imports_pandas_and_h5py_and_no_kernel_loads_on_the_clock(table, arguments):
    watched = """
import sys
from numba.core.dispatcher import Dispatcher
from islands.__main__ import main
from islands.running.runtime.driver import Driver
run_task, compile = Driver.run_task, Dispatcher.compile
def refuse(kernel, _):
    raise AssertionError(f"{kernel} was not ready")
def watch(driver, task):
    Dispatcher.compile = refuse
    run_task(driver, task)
    Dispatcher.compile = compile
    assert ({"pandas", "h5py"} & sys.modules.keys() == set()) == (driver._world.rank > 0)
Driver.run_task = watch
sys.exit(main())
"""
    pd.read_csv(table).shift(1).assign(complete=1).to_csv(table, index=False)
    script = write("watched.py", watched)
    done = execute(python_command(script, *arguments, table, "--epochs", 2, ranks=4))
    assert done.returncode == 0, done.stderr

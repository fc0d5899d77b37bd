"""How jobs and the compile cache survive signals, time limits, kills and damaged files."""

import errno
import os
import shutil
import signal
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest

import islands
from bncore import compile_cache
from scripts.kill_and_resume import descendants, run_trial
from support import (
    TIMEOUT,
    command,
    execute,
    python_command,
    run,
    searching,
    started,
    summary,
    wait_until,
    write,
)

ENDLESS = ("--out", "run", "--time-limit", "1h")


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGUSR1, 2), (signal.SIGTERM, None), (signal.SIGINT, None)]
)
def test_a_signal_stops_the_job_with_its_work_saved(table, number, ranks):
    with searching(table, *ENDLESS, ranks=ranks) as job:
        job.send_signal(number)
        assert job.wait(TIMEOUT) == 75
    assert (summary()["status"], summary()["reason"]) == ("stopped", f"got {number.name}")
    assert islands.load("run").arcs


def test_a_signal_to_one_rank_stops_them_all(table):
    with searching(table, *ENDLESS, ranks=3) as job:
        os.kill(descendants(job.pid)[-1], signal.SIGTERM)
        assert job.wait(TIMEOUT) == 75


def test_the_walltime_ends_the_job_but_not_the_run(table):
    done = run(table, *ENDLESS, "--walltime", "5s", status=75)
    assert "the walltime is nearly spent" in done.stdout + done.stderr
    run(table, "--out", "run", "--epochs", 1)
    assert summary()["status"] == "finished"


def test_a_folder_in_use_is_refused_and_a_killed_job_leaves_it_free(table, capsys):
    with searching(table, *ENDLESS, "--checkpoint-every", "0.1s", ranks=2) as job:
        wait_until(Path("run/summary.json").exists)
        assert "in use by another job" in run(table, *ENDLESS, status=2).stderr
        live = command(capsys, "status", "run")
        assert all(word in live for word in ("running", "best score", "s old", "pbil", "useful"))
        job.kill()
        wait_until(lambda: "running" not in command(capsys, "status", "run"))
    run(table, "--out", "run", "--epochs", 1)
    assert "finished" in command(capsys, "status", "run")


def test_faults_at_random_moments(tmp_path):
    assert len(run_trial(tmp_path, "bootstrap", seed=3, n_faults=2)) == 2


TWO_KERNELS = """
import os, sys
from bncore.compile_cache import load_or_compile
from bncore.jit import kernel
@kernel
def double(number):
    return 2 * number
def exercise():
    print(double(1), double(1.5), len(double.stats.cache_misses), flush=True)
    if "die" in sys.argv:
        os._exit(9)
load_or_compile("group", exercise, lambda: print("compiling"))
if "more" in sys.argv:
    double(1j)
"""


def compile_in_a_job(*words):
    """Run `script.py` with a compile cache in the test's folder, and return its printed words."""
    job = python_command("script.py", *words)
    return execute(job, env=os.environ | {"NUMBA_CACHE_DIR": str(Path.cwd())}).stdout.split()


def test_only_damaged_code_is_compiled_again():
    write("script.py", TWO_KERNELS)
    assert compile_in_a_job() == ["compiling", "2", "3.0", "2"]
    path = next(Path("islands").glob("*/__main__.double-*"))
    code = bytearray(path.read_bytes())
    code[len(code) // 2] ^= 1
    path.write_bytes(code)
    assert compile_in_a_job() == ["compiling", "2", "3.0", "1"]


@pytest.mark.parametrize("first_job", ["die", "more"])
def test_compiled_code_outlasts_a_kill_and_further_signatures(first_job):
    write("script.py", TWO_KERNELS)
    compile_in_a_job(first_job)
    assert compile_in_a_job() == ["2", "3.0", "0"]


def test_a_job_does_not_wait_for_the_compiler_of_another_group(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_cache, "folder", lambda: tmp_path)
    exercise = Mock()
    inner = partial(compile_cache.load_or_compile, "other", exercise, print)
    compile_cache.load_or_compile("group", inner, print)
    exercise.assert_called_once()


def test_a_piece_that_another_process_has_begun_can_be_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_cache, "folder", lambda: tmp_path)
    exercise = Mock()
    inner = partial(compile_cache.load_or_compile, "piece", exercise, print, waits=False)
    compile_cache.load_or_compile("piece", inner, print)
    exercise.assert_not_called()
    assert compile_cache.is_compiled("piece")


def test_a_helper_compiles_the_pieces_that_its_job_leaves(tmp_path):
    """The cache has all the code, but no note that any piece is done."""
    copy = tmp_path / "islands" / compile_cache.folder().name
    shutil.copytree(compile_cache.folder(), copy, ignore=shutil.ignore_patterns("group-*"))
    script = """
import time, numpy
from bncore.compile_cache import is_compiled
from islands.learning.compiling.pieces import Pieces
from islands.learning.scores.discrete import DiscreteScore
from islands.learning.scores.settings import Scoring
def wait_for_the_helper(pieces):
    while not is_compiled("pair scan"):
        time.sleep(0.05)
Pieces.take_free = wait_for_the_helper
Pieces(DiscreteScore(Scoring(), numpy.full(3, 2), 10), True, print).complete(has_helpers=True)
"""
    settings = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": "2"}
    assert execute(python_command("-c", script), env=os.environ | settings).returncode == 0


def test_compiling_needs_no_flock_and_takes_over_from_a_frozen_compiler(tmp_path, monkeypatch):
    frozen = """
import os, pathlib, signal
from bncore import compile_cache
compile_cache.folder, compile_cache._LEASE_SECONDS = pathlib.Path, 0.5
def exercise():
    print("compiling", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
compile_cache.load_or_compile("group", exercise, print)
"""
    monkeypatch.setattr(compile_cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(compile_cache, "_LEASE_SECONDS", 0.5)
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOLCK, "no locks")))
    exercise = Mock()
    with started(python_command(write("frozen.py", frozen)), "compiling"):
        compile_cache.load_or_compile("group", exercise, print)
    exercise.assert_called_once()


def test_with_no_writable_home_the_cache_goes_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", write("a file", ""))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert compile_cache.folder.__wrapped__().is_relative_to(tmp_path)

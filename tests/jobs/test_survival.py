import errno
import os
import signal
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


def test_a_damaged_compile_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr(compile_cache, "folder", lambda: tmp_path)
    code, compilations = tmp_path / "bncore" / "kernel.nbc", []
    code.parent.mkdir()

    def exercise():
        compilations.append(code.exists())
        code.write_bytes(b"machine code")

    for _ in range(2):
        compile_cache.ensure_compiled("group", exercise, lambda: None)
    code.write_bytes(b"machine cope")
    compile_cache.ensure_compiled("group", exercise, lambda: None)
    assert compilations == [False, False]


def test_a_killed_compilation_keeps_the_kernels_that_it_had_finished(tmp_path):
    script = """
import os, sys
from bncore.compile_cache import ensure_compiled
from bncore.jit import kernel
first = kernel(lambda: 1)
second = kernel(lambda: 2)
def exercise():
    first()
    print(sum(first.stats.cache_hits.values()), flush=True)
    second()
    os._exit(9)
ensure_compiled("group", exercise, lambda: print("compiling"))
"""
    job = python_command(write("script.py", script))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = [execute(job, env=environment).stdout.split() for _ in range(2)]
    assert printed == [["compiling", "0"], ["1", "compiling"]]


def test_compiling_needs_no_flock_and_outwaits_a_frozen_compiler(tmp_path, monkeypatch):
    frozen = """
import os, pathlib, signal
from bncore import compile_cache
compile_cache.folder, compile_cache._LEASE_SECONDS = pathlib.Path, 0.5
def exercise():
    print("compiling", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
compile_cache.ensure_compiled("group", exercise, print)
"""
    monkeypatch.setattr(compile_cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(compile_cache, "_LEASE_SECONDS", 0.5)
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(errno.ENOLCK, "no locks")))
    exercise = Mock()
    with started(python_command(write("frozen.py", frozen)), "compiling"):
        compile_cache.ensure_compiled("group", exercise, print)
    exercise.assert_called_once()


def test_with_no_writable_home_the_cache_goes_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", write("a file", ""))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert compile_cache.folder.__wrapped__().is_relative_to(tmp_path)

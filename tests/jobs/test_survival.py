import os
import signal
import time
from pathlib import Path

import pytest

import islands
from bncore import compile_cache
from scripts.kill_and_resume import descendants, kill_and_resume
from support import ROOT, TIMEOUT, command, execute, python_command, run, searching, summary, write

ENDLESS = ("--out", "run", "--time-limit", "1h")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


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


def test_kills_at_random_moments(tmp_path):
    scores = kill_and_resume(tmp_path, n_kills=5, seed=1)
    assert len(scores) > 2
    assert scores == sorted(scores)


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


def test_with_no_writable_home_the_cache_goes_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", write("a file", ""))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert compile_cache.folder.__wrapped__().is_relative_to(tmp_path)


def fake(name, script):
    Path(write(name, f"#!/bin/bash\n{script}\n")).chmod(0o755)


@pytest.mark.parametrize(
    ("status", "is_requeued"), [(0, False), (2, False), (1, False), (75, True)]
)
@pytest.mark.parametrize(
    ("script", "again"),
    [("slurm.sh", "requeue 7_3"), ("slurm-seeds.sh", "requeue 7_3"), ("pbs.sh", "jobs/pbs.sh")],
)
def test_job_scripts_go_on_only_with_an_unfinished_run(
    tmp_path, script, again, status, is_requeued
):
    fake("mpirun", f"exit {status}")
    for scheduler in ("scontrol", "qsub"):
        fake(scheduler, 'echo "$@"')
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "JOBS": str(ROOT / "jobs")}
    environment |= {"SLURM_ARRAY_JOB_ID": "7", "SLURM_ARRAY_TASK_ID": "3"}
    environment |= {"PBS_O_WORKDIR": str(tmp_path), "PBS_NODEFILE": write("nodes", "one\n")}
    done = execute(["bash", ROOT / "jobs" / script, "data.csv"], env=environment)
    assert done.returncode == status
    assert (again in done.stdout) == is_requeued


@pytest.mark.parametrize(
    ("statuses", "n_attempts"), [("9 75 0", 3), ("2 0", 1), ("1 1 1 1 1 0", 5)]
)
def test_the_plain_loop_relaunches_within_reason(statuses, n_attempts):
    fake("job", f"statuses=({statuses}); echo >> log; exit ${{statuses[$(wc -l < log) - 1]}}")
    done = execute([ROOT / "jobs/relaunch.sh", "./job"], env=os.environ | {"PAUSE": "0"})
    assert len(Path("log").read_text()) == n_attempts
    assert done.returncode == int(statuses.split()[n_attempts - 1])

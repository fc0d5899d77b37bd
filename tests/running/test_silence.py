"""Detecting ranks that are frozen or cut off, but not those that are only slow or suspended."""

import os
import queue
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import islands
from bncore import compile_cache
from hosts import Hosts
from islands.running.checkpoints.file import read_island
from islands.running.runtime import watchdog
from islands.running.runtime.stopping import Stopper
from scripts.kill_and_resume import descendants, ranks_of, send
from support import TIMEOUT, execute, python_command, started, summary, wait_until, write

ENDLESS = ("--score", "bic", "--out", "run", "--time-limit", "1h")
PATIENCE = 1.5


def test_only_a_frozen_rank_ends_the_job_and_the_best_graph_is_saved(hard_table, monkeypatch):
    monkeypatch.setenv("ISLANDS_PATIENCE", str(PATIENCE))
    slow_reading = f"""
import sys, time
from islands import run
from islands.running import open_run as opening
read = opening.read_problem
opening.read_problem = lambda *given: time.sleep({PATIENCE} + 0.5) or read(*given)
sys.exit(run.main())
"""
    command = python_command(write("slow.py", slow_reading), hard_table, *ENDLESS, ranks=2)
    with started(command) as job:
        everyone = [job.pid, *descendants(job.pid)]
        send(signal.SIGSTOP, *everyone)
        time.sleep(PATIENCE + 0.5)
        send(signal.SIGCONT, *everyone)
        time.sleep(0.7)
        assert job.poll() is None
        send(signal.SIGSTOP, ranks_of(job.pid)[1])
        assert job.wait(TIMEOUT) == 75
        assert f"rank 1 on {os.uname().nodename} gave no sign of life" in job.stdout.read()
    saved = islands.load("run")
    assert (saved.status, summary()["arcs"]) == ("stopped", len(saved.arcs))
    assert saved.arcs
    assert islands.learn(hard_table, score="bic", out="run", epochs=1).arcs == saved.arcs


def test_a_signal_cuts_short_the_wait_for_a_frozen_rank_0():
    hurried = """
import sys, time, types
from islands import run
from islands.running.runtime import watchdog
watchdog._URGENT_PATIENCE_SECONDS = 0.5
def search(command, arguments, world, stopper):
    world.gather_all(None)
    print("Searching", flush=True)
    time.sleep(1000)
sys.modules["islands.cli.learning"] = types.SimpleNamespace(carry_out=search)
sys.exit(run.main())
"""
    with started(python_command(write("hurried.py", hurried), ranks=2)) as job:
        ranks = ranks_of(job.pid)
        send(signal.SIGSTOP, ranks[0])
        send(signal.SIGTERM, ranks[1])
        assert job.wait(TIMEOUT) == 75  # The default patience is longer than TIMEOUT.
        assert "rank 0 on" in job.stdout.read()


def test_the_end_of_the_walltime_cuts_short_the_wait_for_a_silent_rank(monkeypatch):
    monkeypatch.setattr(watchdog, "_URGENT_PATIENCE_SECONDS", 0.2)
    stopper = Stopper(started=time.monotonic())
    stopper.walltime = 600
    with watchdog.Watchdog(stopper.is_urgent, queue.Queue().put) as watch:
        watch.expect({1: "rank 1"}, interrupts=True)
        time.sleep(0.5)
        watchdog.raise_if_silent()
        stopper.walltime = 15
        with pytest.raises(watchdog.Silence, match="rank 1"):
            wait_until(watchdog.raise_if_silent)


def test_a_rank_that_never_starts_is_noticed(table, monkeypatch):
    monkeypatch.setenv("ISLANDS_PATIENCE", "0.1s")
    monkeypatch.setenv("ISLANDS_JOB_FILE", write("job", ""))
    idle = [":", "-n", 1, "sleep", 2 * TIMEOUT]
    done = execute([*python_command("-m", "islands.run", table, ranks=1), *idle])
    assert "while MPI was starting" in done.stderr
    assert Path("job").read_text() == "exit 75\n"


def test_a_large_message_crosses_tcp_while_its_sender_makes_no_mpi_call(tmp_path):
    passing = """
import os, time
from mpi4py import MPI
from islands.running.runtime.mpi_world import MpiWorld
from islands.running.runtime.watchdog import Watchdog
world = MpiWorld(MPI.COMM_WORLD)
with Watchdog(bool, print) as watchdog:
    world.keep_watch(watchdog)
    receive = world.start_pass(bytes(20 << 20))
    while world.rank == 0 and not os.path.exists("arrived"):
        time.sleep(0.01)
    os.makedirs("arrived" if len(receive()) == 20 << 20 else "", exist_ok=True)
    world.close()
"""
    with Hosts(2, tmp_path) as hosts:
        assert execute(hosts.python_command(write("passing.py", passing))).returncode == 0


def cache_that_lacks_a_module(root):
    """Make a compile cache with one module missing, so that a rank has to compile a little.

    Compiling everything takes half a minute. ISLANDS_TEST_COLD=1 asks for that instead.
    """
    if not os.environ.get("ISLANDS_TEST_COLD"):
        copy = root / "islands" / compile_cache.folder().name
        shutil.copytree(compile_cache.folder(), copy, ignore=shutil.ignore_patterns("*.table.*"))
    return root


def test_three_hosts_resume_exactly_after_a_cut_link(hard_table, tmp_path, monkeypatch):
    def command(out, *budget):
        options = ("--score", "bic", "--checkpoint-every", "0.2s", *budget)
        return hosts.python_command("-m", "islands.run", hard_table, "--out", out, *options)

    monkeypatch.setenv("ISLANDS_PATIENCE", "3s")
    if root := os.environ.get("NUMBA_CACHE_DIR"):  # mpirun would pass it on, over a host's own
        monkeypatch.delenv("NUMBA_CACHE_DIR")
        monkeypatch.setenv("XDG_CACHE_HOME", root)
    with Hosts(3, tmp_path) as hosts:
        hosts.set_environment(2, NUMBA_CACHE_DIR=cache_that_lacks_a_module(tmp_path / "cold"))
        with started(command("run", "--time-limit", "1h"), "Rank 1 on node2 is compiling") as job:
            wait_until(lambda: Path("run/summary.json").exists() or job.poll())
            hosts.cut_off(3)
            assert job.wait(TIMEOUT) == 75
            assert "error: rank 2 on node3 gave no sign of life" in job.stdout.read()
    monkeypatch.delenv("ISLANDS_PATIENCE")
    epochs = ("--epochs", summary()["epochs"] + 3)
    with Hosts(3, tmp_path) as hosts:
        for out in ("run", "unbroken"):
            done = execute(command(out, *epochs))
            assert done.returncode == 0, done.stderr
    resumed, unbroken = (
        [read_island(Path(out, "checkpoint.h5"), rank) for rank in range(3)]
        for out in ("run", "unbroken")
    )
    np.testing.assert_equal(resumed, unbroken)
    assert islands.load("run").score >= islands.load("unbroken").score

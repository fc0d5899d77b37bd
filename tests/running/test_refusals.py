"""Jobs that cannot work say why, once, and those that only look like them run."""

import os
import pty
import signal
import subprocess
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import islands
from islands.cli.learning import carry_out
from islands.learning.compiling.compiler import Compiler
from islands.learning.options import Options
from islands.running import build_problem, open_run
from islands.running.runtime import lone_task, memory, mpi_startup
from islands.running.runtime.retry_limit import RetryLimit
from islands.running.runtime.stopping import Stopper
from support import TIMEOUT, command, execute, linear_frame, python_command, started, summary, write

SRUN = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}


@pytest.mark.parametrize(
    ("owner", "name", "activity"),
    [(open_run, "read_problem", "reading"), (Compiler, "searching", "compiling")],
)
def test_the_second_job_that_gains_nothing_is_refused(table, monkeypatch, owner, name, activity):
    def cut_off():
        with monkeypatch.context() as patched:

            def outlast_the_walltime(*_):
                patched.setattr("islands.running.runtime.stopping._EXIT_SECONDS", 3600)
                time.sleep(TIMEOUT)

            patched.setattr(owner, name, outlast_the_walltime)
            islands.learn(table, out="run", epochs=2, walltime="1h")

    with pytest.raises(KeyboardInterrupt):
        cut_off()
    with pytest.raises(islands.InputError, match=f"gained nothing: the walltime .* {activity}"):
        cut_off()


@pytest.mark.filterwarnings("error")
def test_a_stop_that_falls_in_a_destructor_is_raised_again_with_no_traceback(table, monkeypatch):
    class Slow:
        def __del__(self):
            time.sleep(TIMEOUT)

    monkeypatch.setattr(open_run, "read_problem", lambda *_: time.sleep(TIMEOUT * bool(Slow())))
    with pytest.raises(KeyboardInterrupt, match="while reading"):
        islands.learn(table, walltime="0.1s")


def test_a_checkpoint_starts_the_count_of_setbacks_again(table):
    RetryLimit(Path("run")).note_out_of_time("cause")
    islands.learn(table, out="run", epochs=1)
    RetryLimit(Path("run")).note_out_of_time("cause")
    one_job = RetryLimit(Path("run"))
    for retry_limit in (one_job, one_job, *(RetryLimit(Path("run")) for _ in range(3))):
        retry_limit.note_broken("cause")
    with pytest.raises(islands.InputError, match="5 jobs in a row have broken down"):
        RetryLimit(Path("run")).note_broken("cause")


def test_ranks_with_different_arguments_are_refused(table):
    second = [":", "-n", 1, *python_command("-m", "islands.run", table, "--seed", 1)]
    done = execute([*python_command("-m", "islands.run", table, ranks=1), *second])
    assert done.returncode == 2
    assert done.stderr.count("different arguments") == 1
    assert not Path("runs").exists()


def test_a_task_of_srun_runs_in_a_folder_of_its_own(table, monkeypatch):
    for name, value in SRUN.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(lone_task, "_MEETING_SECONDS", 0)
    monkeypatch.setattr(mpi_startup, "_start_mpi", lambda _: None)
    monkeypatch.setattr(mpi_startup, "end_mpi", lambda _: None)
    arguments = [str(table), "--out", "run", "--epochs", "1"]
    assert carry_out("run", arguments, mpi_startup.join(arguments, None), Stopper(0)) == 0
    assert summary()["status"] == "finished"
    assert not list(Path("run").glob(".srun*"))


def test_tasks_of_srun_that_meet_in_a_folder_are_all_refused(monkeypatch):
    def enter(number):
        monkeypatch.setenv("SLURM_PROCID", str(number))
        task = lone_task.LoneTask("no match")
        return task, task.sole_job_in(Path("run"))

    monkeypatch.setattr(lone_task, "_MEETING_SECONDS", 0)
    first, in_folder = enter(0)
    with pytest.raises(lone_task.AlreadyTold), in_folder:
        with pytest.raises(islands.InputError, match="no match"), enter(1)[1]:
            pass
        first.nudge()
    with pytest.raises(lone_task.AlreadyTold), enter(2)[1]:
        pass


@pytest.mark.parametrize(("launcher", "size"), [({}, "1"), ({"MPI_LOCALNRANKS": "4"}, "4")])
def test_a_command_typed_in_sruns_shell_is_alone(launcher, size):
    write("size.py", "from islands.running.runtime.launcher import *; print(launched_size())")
    ours, theirs = pty.openpty()
    done = execute(
        ["bash", "-c", '"$@"; true', "bash", *python_command("size.py")],
        env=os.environ | SRUN | {"SLURM_PTY_PORT": "1", "PMI_SIZE": "4"} | launcher,
        start_new_session=True,
        preexec_fn=lambda: os.close(os.open(os.ttyname(theirs), os.O_RDWR)),
    )
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert done.stdout.strip() == size


@pytest.mark.parametrize(
    ("membership", "mount", "file"),
    [
        ("0::/job/task", "cgroup2 cgroup2 rw", "memory.max"),
        ("4:memory:/job/task", "cgroup cgroup rw,memory", "memory.limit_in_bytes"),
    ],
)
def test_a_cgroups_limit_is_shared_by_its_ranks(table, monkeypatch, membership, mount, file):
    for folder in ("proc/self", "groups/job/task"):
        Path(folder).mkdir(parents=True)
    write("proc/meminfo", "MemTotal: 64000000 kB\nSwapTotal: 0 kB\n")
    write("proc/self/cgroup", f"1:cpu:/other\n{membership}\n")
    write("proc/self/mountinfo", f"30 25 0:26 / groups rw shared:4 - {mount}\n")
    write(f"groups/job/task/{file}", "max\n")
    write(f"groups/job/{file}", f"{300 << 20}\n")
    monkeypatch.setattr(memory, "_PROC", Path("proc"))
    islands.learn(table, score="bic", epochs=1)
    with pytest.raises(islands.InputError, match="groups/job allows 300 MB"):
        islands.learn(table, score="bdeu", epochs=1, memory="1G")
    with pytest.raises(islands.InputError, match="8 ranks: the need is at least 900 MB"):
        need = memory.Need(rank_bytes=200 << 20, table_bytes=100 << 20)
        memory.refuse_what_cannot_fit(need, map(memory.limits, range(8)))


def test_running_out_of_memory_on_one_rank_gives_one_message(table):
    greedy = """
import sys, numpy
from islands import run
from islands.running.tasks.island_search import Search
Search.step = lambda search, clock: numpy.ones(search._world.rank << 58)
sys.exit(run.main())
"""
    done = execute(python_command(write("greedy.py", greedy), table, ranks=2))
    assert (done.returncode, done.stderr.count("ran out of memory")) == (2, 1)
    assert all(words in done.stderr for words in ("rank 1", "EiB", "The run needs", "--memory"))
    assert "Traceback" not in done.stderr


def test_so_it_does_in_a_command_that_needs_no_job(table, monkeypatch, capsys):
    monkeypatch.setattr("islands.api.checking.read_problem", lambda *_: bytes(1 << 60))
    assert "ran out of memory" in command(capsys, "check", table, status=2)


@pytest.mark.parametrize(
    ("name", "module", "stuck", "status"),
    [
        ("report", "islands.cli.report", "main", -signal.SIGINT),
        ("run", "islands.cli.learning", "carry_out", 75),
    ],
)
def test_ctrl_c_ends_a_long_call_into_c(name, module, stuck, status):
    script = f"""
import hashlib, signal, sys, types
from islands.cli.dispatch import dispatch
signal.signal(signal.SIGINT, signal.default_int_handler)
def stuck(*_):
    print("stuck", flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)
sys.modules["{module}"] = types.SimpleNamespace({stuck}=stuck)
sys.exit(dispatch("{name}", []))
"""
    with started(python_command(write("stuck.py", script)), "stuck") as job:
        time.sleep(0.1)
        job.send_signal(signal.SIGINT)
        assert job.wait(TIMEOUT) == status


def test_windows_gets_one_line():
    script = """
import signal, sys
sys.modules.update(fcntl=None, resource=None)
del signal.SIGUSR1
from islands.__main__ import main
sys.platform = "win32"
sys.exit(main())
"""
    on_windows = python_command(write("windows.py", script))
    assert subprocess.run([*on_windows, "--help"], capture_output=True).returncode == 0
    for name in ("run", "check"):
        done = execute([*on_windows, name, "--help"])
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "WSL" in done.stderr


@pytest.mark.parametrize("job", [islands.check, islands.learn, partial(islands.score, graph=[])])
def test_a_table_that_cannot_fit_is_refused_before_its_columns_are_analysed(job, monkeypatch):
    values = np.random.default_rng(0).normal(size=(20, 6000))
    frame = pd.DataFrame(values).add_prefix("v")
    limit = memory.Limit("here", "the test allows", 250 << 20)  # the correlations take 275 MB
    monkeypatch.setattr(memory, "limits", lambda _: [limit])
    monkeypatch.setattr(build_problem, "profile_columns", lambda *_: pytest.fail("it was analysed"))
    with pytest.raises(islands.InputError, match="not enough memory"):
        job(frame)


def test_the_other_ranks_count_in_that_refusal(monkeypatch):
    limit = memory.Limit("here", "the test allows", 400 << 20)
    monkeypatch.setattr(memory, "limits", lambda _: [limit])
    build_problem.read_problem(linear_frame(4, 50), Options())
    with pytest.raises(islands.InputError, match="for 16 ranks"):
        build_problem.read_problem(linear_frame(4, 50), Options(), [[limit]] * 15)


def test_the_time_limit_covers_the_analysis_of_the_columns(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0.0)
    step = build_problem.profile_columns

    def take_an_hour(*arguments):
        step(*arguments)
        clock.monotonic = lambda: 3600.0

    monkeypatch.setattr("islands.data.schema.deadline.time", clock)
    monkeypatch.setattr(build_problem, "profile_columns", take_an_hour)
    with pytest.warns(islands.InputWarning, match="too little time to look for derived columns"):
        result = islands.learn(linear_frame(4, 50), time_limit="1h", epochs=5)
    assert result.summary["search_seconds"] < 3600
    assert result.history[-1][0] < 3600
    assert result.summary["epochs"] == 1

"""The job scripts, with stand-ins for the schedulers and launchers."""

import os
import signal
from pathlib import Path

import pytest

from support import ROOT, TIMEOUT, execute, started, summary, write

JOBS = ROOT / "jobs"


def fake(name, script):
    Path(write(name, f"#!/bin/bash\n{script}\n")).chmod(0o755)


@pytest.fixture(autouse=True)
def scheduled(tmp_path, monkeypatch):
    for scheduler in ("scontrol", "qsub"):
        fake(scheduler, 'echo "$@"')
    fake("qstat", "exit 1")
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "JOBS": JOBS, "SLURM_NTASKS": 1}
    environment |= {"SLURM_ARRAY_JOB_ID": 7, "SLURM_ARRAY_TASK_ID": 3}
    environment |= {"PBS_O_WORKDIR": tmp_path, "PBS_NODEFILE": write("nodes", "one\n")}
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.parametrize(
    ("launcher", "status"),
    [
        *((f"exit {status}", status) for status in (0, 1, 2, 75)),
        ('echo exit 75 >> "$ISLANDS_JOB_FILE"; exit 137', 75),  # srun under KillOnBadExit
    ],
)
@pytest.mark.parametrize(
    ("script", "again"),
    [("slurm-seeds.sh", "requeue 7_3"), ("pbs.sh", "jobs/pbs.sh")],
)
def test_they_go_on_only_with_an_unfinished_run(script, again, launcher, status):
    fake("mpirun", launcher)
    done = execute(["bash", JOBS / script, "data.csv"])
    assert done.returncode == status
    assert (again in done.stdout) == (status == 75)
    assert not list(Path().glob(".islands-job*"))


def test_slurms_warning_gets_past_a_launcher_that_it_would_kill(table):
    fake("mpirun", 'shift 2; "$@"; exit')  # as Intel's is a shell script
    with started(["bash", JOBS / "slurm.sh", table, "--out", "run", "--time-limit", "1h"]) as job:
        job.send_signal(signal.SIGUSR1)
        assert job.wait(TIMEOUT) == 75
        assert "requeue 7_3" in job.stdout.read()
    assert summary()["status"] == "stopped"


@pytest.mark.parametrize(
    ("words", "launched"),
    [
        ("slurm.sh bootstrap a.csv", "-n 1 python -m islands bootstrap a.csv"),
        ("slurm.sh report run", "-m islands report run"),
        ("pbs.sh report run", "-m islands report run"),
        (
            "slurm-seeds.sh runs bootstrap a.csv",
            "-n 1 python -m islands bootstrap a.csv --seed 3 --out runs/seed-3",
        ),
        ("pbs.sh", "-n 1 python -m islands run --walltime 14100 a.csv --out o --time-limit 1h"),
    ],
)
def test_they_take_any_command(words, launched):
    for program in ("mpirun", "python"):
        fake(program, 'echo "$*"')
    script, *arguments = words.split()
    environment = os.environ | {"TABLE": "a.csv", "OUT": "o", "TIME_LIMIT": "1h", "ARGS": ""}
    assert execute(["bash", JOBS / script, *arguments], env=environment).stdout.strip() == launched


def test_pbs_submits_the_same_job_again():
    fake("mpirun", 'printf "<%s>" "${@:6}"; echo; [[ -e submitted ]] || exit 75')
    fake("qsub", 'echo "${@:1:$#-1}" > submitted; bash "${@: -1}"')
    attributes = "queue = long", "Resource_List.ncpus = 16", "Resource_List.walltime = 08:09:00"
    folded = "Resource_List.select = 2:nc\n\tpus=8"
    fake("qstat", "echo '{}'".format("\n    ".join(("Job Id: 1", *attributes, folded))))
    arguments = "bootstrap", "my $data.csv", "--algorithms", "wca,boa"
    done = execute(["bash", JOBS / "pbs.sh", *arguments], env=os.environ | {"QSUB_OPTIONS": "-m e"})
    launched = "<bootstrap><--walltime><29040><my $data.csv><--algorithms><wca,boa>"
    assert done.stdout.splitlines() == [launched, launched]
    options = "-V -q long -l select=2:ncpus=8 -l walltime=08:09:00 -m e\n"
    assert Path("submitted").read_text() == options


@pytest.mark.parametrize(
    ("statuses", "n_attempts"), [("9 75 0", 3), ("2 0", 1), ("1 1 1 1 1 0", 5)]
)
def test_the_plain_loop_relaunches_within_reason(statuses, n_attempts):
    fake("job", f"statuses=({statuses}); echo >> log; exit ${{statuses[$(wc -l < log) - 1]}}")
    done = execute([ROOT / "jobs/relaunch.sh", "./job"], env=os.environ | {"PAUSE": "0"})
    assert len(Path("log").read_text()) == n_attempts
    assert done.returncode == int(statuses.split()[n_attempts - 1])

"""The job scripts, with stand-ins for the schedulers and launchers."""

import json
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest

from support import ROOT, TIMEOUT, execute, started, summary, write

JOBS = ROOT / "jobs"


def fake(name, script):
    """Write an executable shell script that stands in for the program `name`."""
    Path(write(name, f"#!/bin/bash\n{script}\n")).chmod(0o755)


@pytest.fixture(autouse=True)
def scheduled(tmp_path, monkeypatch):
    """Set up the programs and environment variables that Slurm and PBS give a job."""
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
def test_scripts_resubmit_only_an_unfinished_run(script, again, launcher, status):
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
def test_scripts_accept_any_command(words, launched):
    for program in ("mpirun", "python"):
        fake(program, 'echo "$*"')
    script, *arguments = words.split()
    environment = os.environ | {"TABLE": "a.csv", "OUT": "o", "TIME_LIMIT": "1h", "ARGS": ""}
    assert execute(["bash", JOBS / script, *arguments], env=environment).stdout.strip() == launched


def pbs_jobs(options, arguments, script=JOBS / "pbs.sh", **variables):
    """Submit the script, and run three jobs that each stop unfinished.

    Returns each job's record, with the arguments that it gave to islands.
    """
    for program in ("qsub", "qstat"):
        fake(program, f'exec {sys.executable} -I {ROOT}/tests/pbs_stand_in.py {program} "$@"')
    fake("mpirun", r"""printf '%s\0' "${@:6}" > arguments; exit 75""")
    variables |= {"ARGS": shlex.join(arguments)}
    done = execute(["qsub", *options, script], env=os.environ | variables)
    jobs = []
    for number in (1, 2, 3):
        assert Path(f"job-{number}.json").exists(), done.stderr
        job = json.loads(Path(f"job-{number}.json").read_text())
        done = execute(
            ["bash", write("spooled", job["script"])], env=os.environ | job["environment"]
        )
        assert done.returncode == 75, done.stderr
        job["arguments"] = Path("arguments").read_bytes().decode().split("\0")[:-1]
        del job["attributes"]["Submit_arguments"]
        jobs.append(job)
    return jobs


def test_any_argument_survives_pbs_submitting_the_job_again():
    awkward = ["wca,boa", "my $data *.csv", 'it\'s "a"', "a\\b\\", "", "two\nlines\r", "\u00e9=1; "]
    for job in pbs_jobs(["-V", "-l", "walltime=08:09:00"], ["bootstrap", *awkward]):
        assert job["arguments"] == ["bootstrap", "--walltime", "29040", *awkward]


def test_a_backslash_before_a_comma_survives_resubmission_under_pbs():
    for job in pbs_jobs(["-v", r"TABLE='a\,b.csv',OUT=run"], []):
        assert job["arguments"][3:] == [r"a\,b.csv", "--out", "run"]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-q long -P genes -A lab -N mine -W group_list=staff -m ae -M me",
        "-l select=2:ncpus=8:mem=4gb,place=scatter -lfilesystems=home:scratch -v A=1,mem=2",
        """-l 'walltime=01:00:00,software="a,b"' -l storage=""" + "+scratch/project" * 8,
    ],
)
def test_pbs_submits_the_same_request_again(options):
    first, *later = pbs_jobs(["-V", *shlex.split(options)], ["a.csv"])
    for job in later:
        assert job["attributes"] == first["attributes"]
        assert job["environment"]["PBS_O_QUEUE"] == first["environment"]["PBS_O_QUEUE"]


def test_pbs_at_a_site_that_takes_job_wide_resources_instead_of_chunks():
    text = (JOBS / "pbs.sh").read_text().replace("select=1:ncpus=64:mpiprocs=64", "ncpus=48")
    jobs = pbs_jobs(["-V", "-l", "mem=9gb"], ["a.csv"], write("site.sh", text), QSUB_OPTIONS="-m e")
    assert jobs[2]["attributes"] == jobs[0]["attributes"] | {"Mail_Points": "e"}


def test_pbs_says_so_if_the_next_job_is_refused():
    fake("mpirun", "exit 75")
    fake("qsub", "exit 1")
    assert "could not be submitted" in execute(["bash", JOBS / "pbs.sh", "a.csv"]).stderr


@pytest.mark.parametrize(
    ("statuses", "n_attempts"), [("9 75 0", 3), ("2 0", 1), ("1 1 1 1 1 0", 5)]
)
def test_relaunch_stops_on_success_bad_input_or_five_short_attempts(statuses, n_attempts):
    fake("job", f"statuses=({statuses}); echo >> log; exit ${{statuses[$(wc -l < log) - 1]}}")
    done = execute([ROOT / "jobs/relaunch.sh", "./job"], env=os.environ | {"PAUSE": "0"})
    assert len(Path("log").read_text()) == n_attempts
    assert done.returncode == int(statuses.split()[n_attempts - 1])


def test_a_short_pbs_job_keeps_a_tenth_of_its_time_for_stopping():
    fake("qstat", "echo '    Resource_List.walltime = 00:10:00'")
    fake("mpirun", 'echo "$*"')
    assert "--walltime 540 " in execute(["bash", JOBS / "pbs.sh", "a.csv"]).stdout

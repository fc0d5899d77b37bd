"""Kill, freeze and suspend jobs at random moments, and check that none hangs or loses work (Linux).

A trial is one run on changing numbers of ranks: some jobs that meet a fault, and one that finishes.
"""

import argparse
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from islands.common.errors import EXIT_UNFINISHED
from islands.model.network import random_network
from islands.running.checkpoints.folder import RunFolder
from scripts.measuring import islands_command
from scripts.series_tables import linear_series

_PATIENCE_SECONDS = 1.5  # how long a rank may be silent before the job gives it up
_HANG_SECONDS = 60
_N_ROWS = 200
_FAULTS = {"kill": 5, "freeze": 4, "suspend": 1}  # with their relative frequencies
_FAULTS_PER_TRIAL = 4  # a run refuses to go on after five silent ranks with no new checkpoint


def _states(n_nodes: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw a categorical table."""
    return pd.DataFrame(random_network(n_nodes, rng).sample(_N_ROWS, rng).codes.T).add_prefix("v")


def _series(n_nodes: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw time series, with a column of times."""
    return linear_series(n_nodes, _N_ROWS, int(rng.integers(1 << 32)))[0]


def _with_factors(n_nodes: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw continuous columns that are related only through two hidden factors."""
    common = rng.normal(size=(_N_ROWS, 2)) @ rng.normal(size=(2, n_nodes))
    return pd.DataFrame(common + rng.normal(size=common.shape)).add_prefix("v")


def _curved(n_nodes: int, rng: np.random.Generator) -> pd.DataFrame:
    """Draw a chain of curved effects with heavy-tailed noise. Every fifth column is cut in two."""
    values = rng.standard_t(4, (n_nodes, _N_ROWS))
    for node in range(1, n_nodes):
        values[node] += 3 * np.cos(values[node - 1])
    values[::5] = values[::5] > 0
    return pd.DataFrame(values.T).add_prefix("v")


class Stage(NamedTuple):
    """A phase of a run that faults are aimed at, and a job that spends its time in that phase."""

    command: str
    draw: Callable[[int, np.random.Generator], pd.DataFrame]
    n_nodes: int
    share_missing: float
    cue: str  # faults come after the job has printed this
    longest_delay: float  # the maximum seconds from the cue to the fault
    endless: tuple[Any, ...] = ("--time-limit", "1h")  # a budget that the job will not use up


STAGES = {
    "opening": Stage("run", _states, 2000, 0, "Searching", 0.3),
    "search": Stage("run", _states, 100, 0, "Searching", 0.8),
    "imputation": Stage("run", _states, 100, 0.1, "Imputing", 0.3),
    "bootstrap": Stage("bootstrap", _states, 30, 0, "Resampling", 0.6, ("--replicates", 1000)),
    "lags": Stage("run", _series, 20, 0.02, "Imputing", 0.8),
    "factors": Stage("run", _with_factors, 100, 0, "hidden factors", 0.5),
    "flexible families": Stage("run", _curved, 30, 0, "Searching", 0.8),
}


class Saved(NamedTuple):
    """The progress that a checkpoint holds, in measures that must never decrease."""

    seconds: float = 0.0
    work: int = 0
    score: float = -np.inf


def descendants(process: int) -> list[int]:
    """Return the identifiers of all of a process's descendants."""
    found = []
    for listing in Path(f"/proc/{process}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def ranks_of(launcher: int) -> dict[int, int]:
    """Return the process identifier of each rank of an MPI job."""
    found = {}
    for process in reversed(descendants(launcher)):  # a rank's own children inherit its number
        with suppress(OSError):
            environment = Path(f"/proc/{process}/environ").read_bytes()
            if rank := re.search(rb"\bPMIX?_RANK=(\d+)", environment):
                found[int(rank[1])] = process
    return found


def send(number: int, *processes: int) -> None:
    """Send a signal to those of the processes that still exist."""
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


@contextmanager
def _started(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    job_file = log.with_suffix(".job")
    job_file.write_text("")
    environment = os.environ | {
        "ISLANDS_PATIENCE": str(_PATIENCE_SECONDS),
        "ISLANDS_JOB_FILE": str(job_file),
    }
    with log.open("w") as file:
        job = subprocess.Popen(command, stdout=file, stderr=file, env=environment)
    try:
        yield job
    except (AssertionError, subprocess.TimeoutExpired) as failure:
        failure.add_note(log.read_text())
        raise
    finally:
        if job.poll() is None:
            send(signal.SIGKILL, job.pid, *descendants(job.pid))
            job.wait()


def _wait_for(condition: Callable[[], Any], what: str) -> None:
    deadline = time.monotonic() + _HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"hung before {what}"
        time.sleep(0.02)


def _inject(job: subprocess.Popen[bytes], fault: str, rng: random.Random) -> None:
    everyone = [job.pid, *descendants(job.pid)]
    if fault == "kill":
        send(signal.SIGKILL, rng.choice(everyone))
    elif fault == "freeze":
        send(signal.SIGSTOP, rng.choice(sorted(ranks_of(job.pid).values())))
    else:
        send(signal.SIGSTOP, *everyone)
        time.sleep(1.5 * _PATIENCE_SECONDS)
        send(signal.SIGCONT, *everyone)
        time.sleep(0.5)
        assert job.poll() is None, "a suspension ended the job"
        send(signal.SIGKILL, job.pid)
    job.wait(_HANG_SECONDS)


class FaultTrial:
    """One run, which is resumed after each of several faults and then finished."""

    def __init__(self, workspace: Path, stage: str, seed: int) -> None:
        self._stage = STAGES[stage]
        self._rng = random.Random(seed)
        self._table = workspace / "table.csv"
        self._log = workspace / "log"
        self._folder = RunFolder(workspace / "run")
        self.saved = Saved()
        generator = np.random.default_rng(seed)
        frame = self._stage.draw(self._stage.n_nodes, generator)
        is_missing = generator.random(frame.shape) < self._stage.share_missing
        frame = frame.mask(is_missing & (frame.columns != "time"))
        frame.to_csv(self._table, index=False)

    def _command(self, out: Path, ranks: int, *budget: Any) -> list[str]:
        effort = ("--epochs", 2) if self._stage.command == "bootstrap" else ()
        options = ("--checkpoint-every", "0.05s", *effort, *budget)
        return islands_command(
            self._stage.command, self._table, "--out", out, *options, ranks=ranks
        )

    def _check_checkpoint(self) -> str:
        """Check that no saved progress was lost, and return the task that the checkpoint is in."""
        if not self._folder.has_checkpoint:
            assert self.saved == Saved(), "the checkpoint is gone"
            return "nothing"
        record = self._folder.load(check_islands=True)
        # A bootstrap's consensus may get worse.
        score = record.score if record.score and record.kind == "run" else -np.inf
        now = Saved(record.progress.seconds, record.work_done, score)
        assert np.all(np.add(now, 1e-6) >= self.saved), f"lost work: {self.saved} became {now}"
        self.saved = now
        return record.progress.task

    def run_with_fault(self) -> tuple[str, str]:
        """Start a job and inject a fault. Return the fault, and the task that was saved by then."""
        rng = self._rng
        log = self._log
        (fault,) = rng.choices(list(_FAULTS), list(_FAULTS.values()))
        ranks = rng.choice([2, 2, 3] if fault != "kill" else [1, 1, 2, 3, 4])
        with _started(self._command(self._folder.path, ranks, *self._stage.endless), log) as job:
            if fault != "suspend" and rng.random() < 0.2:
                _wait_for(lambda: ranks == 1 or len(ranks_of(job.pid)) == ranks, "its ranks began")
                time.sleep(rng.uniform(0, 1))
                name = f"{fault} in start-up"
            else:
                cue = re.compile(f"{self._stage.cue}|Searching")
                name = fault
                _wait_for(lambda: cue.search(log.read_text()) or job.poll(), "it began its work")
                time.sleep(rng.uniform(0, self._stage.longest_delay))
            assert job.poll() is None, "the job ended by itself"
            _inject(job, fault, rng)
            if fault == "freeze":
                told = log.with_suffix(".job").read_text()
                assert told.startswith(f"exit {EXIT_UNFINISHED}"), "no job script would go on"
            _wait_for(lambda: not self._folder.is_in_use(), "it left its folder")
            expected = "MPI reported an error"
            if fault == "freeze":
                expected += "|.* gave no sign of life"
            assert not re.search(
                f"Traceback|islands: (error|warning): (?!{expected})", log.read_text()
            )
            return name, self._check_checkpoint()

    def _complete(self, out: Path, *budget: Any) -> None:
        with _started(self._command(out, 1, *budget), self._log) as job:
            assert job.wait(_HANG_SECONDS) == 0, "the run could not be finished"

    def finish(self) -> None:
        """Finish the run. A bootstrap must then equal an uninterrupted one, whatever the ranks."""
        folder = self._folder.path
        if self._stage.command == "run":
            # A budget in epochs fixes the result, which may be worse than a graph that an
            # interrupted job saved. So a run that has saved a graph is finished by time.
            by_time = ("--time-limit", f"{self.saved.seconds + 0.1:.3f}")
            self._complete(folder, *by_time if self.saved.score > -np.inf else ("--epochs", 1))
            self._check_checkpoint()
            return
        self._complete(folder, "--replicates", self.saved.work + 1)
        self._check_checkpoint()
        unbroken = folder.with_name("unbroken")
        self._complete(unbroken, "--replicates", self.saved.work)
        strengths = {(out / "strength.csv").read_text() for out in (folder, unbroken)}
        assert len(strengths) == 1, "the strengths differ from an unbroken bootstrap's"


def run_trial(workspace: Path, stage: str, seed: int, n_faults: int) -> list[str]:
    """Put one run through some faults and finish it. Return the faults that it survived."""
    trial = FaultTrial(workspace, stage, seed)
    faults = []
    for _ in range(n_faults):
        fault, task = trial.run_with_fault()
        print(f"seed {seed}, {stage}: {fault}; saved {task}, {trial.saved}", flush=True)
        faults.append(fault)
    trial.finish()
    return faults


def main() -> None:
    """Run trials of each stage in turn, until the requested number of faults has been survived."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", "--kills", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first trial")
    given = parser.parse_args()
    survived = Counter[str]()
    for seed, done in enumerate(range(0, given.faults, _FAULTS_PER_TRIAL), given.seed):
        stage = list(STAGES)[seed % len(STAGES)]
        with tempfile.TemporaryDirectory() as workspace:
            n_faults = min(_FAULTS_PER_TRIAL, given.faults - done)
            survived.update(run_trial(Path(workspace), stage, seed, n_faults))
    print(f"Survived {survived.total()} faults: {dict(survived)}.")


if __name__ == "__main__":
    main()

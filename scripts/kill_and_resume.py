"""Kill a run at random moments, on changing numbers of ranks, and check each resume (Linux)."""

import argparse
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from islands.models.model import random_model
from islands.models.sampling import write_sample
from islands.runs.folder import RunFolder
from scripts.measuring import islands_command

_PATIENCE_SECONDS = 120


def descendants(process: int) -> list[int]:
    found = []
    for listing in Path(f"/proc/{process}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def _kill_one(command: list[str], rng: random.Random) -> str:
    """Start a job, SIGKILL one of its processes, and return what the job printed."""
    job = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert job.stdout
    lines = []
    if rng.random() < 0.8:  # the other kills fall in start-up
        for line in job.stdout:
            lines.append(line)
            if line.startswith("Searching"):
                break
    time.sleep(rng.uniform(0.1, 1.2))
    if job.poll() is not None:
        raise AssertionError(f"the job ended by itself:\n{''.join(lines)}{job.stdout.read()}")
    with suppress(ProcessLookupError):
        os.kill(rng.choice([job.pid, *descendants(job.pid)]), signal.SIGKILL)
    job.wait(_PATIENCE_SECONDS)
    return "".join(lines) + job.stdout.read()  # which ends when the last rank has gone


def kill_and_resume(workspace: Path, n_kills: int, seed: int) -> list[float]:
    """Return the best checkpointed score after each kill, and after a last job that finishes."""
    rng, table, folder = random.Random(seed), workspace / "table.csv", RunFolder(workspace / "run")
    generator = np.random.default_rng(seed)
    write_sample(table, random_model(300, generator), 500, generator)
    arguments = ("run", table, "--out", folder.path, "--checkpoint-every", "0.05s")
    scores, epoch = [-np.inf], 0
    for kill in range(1, n_kills + 1):
        ranks = rng.randint(1, 4)
        output = _kill_one(islands_command(*arguments, "--time-limit", "1h", ranks=ranks), rng)
        if re.search(r"islands: (error|warning): (?!rank \d+ lost contact)", output):
            raise AssertionError(f"kill {kill}:\n{output}")
        if folder.has_checkpoint or epoch:
            record = folder.load(check_islands=True)
            assert record.score is not None
            if record.score < scores[-1] or record.progress.epoch < epoch:
                raise AssertionError(f"kill {kill} lost work: {scores[-1]} became {record.score}")
            scores.append(record.score)
            epoch = record.progress.epoch
        print(f"kill {kill}: {ranks} ranks, epoch {epoch}, score {scores[-1]:.2f}", flush=True)
    last_job = islands_command(*arguments, "--epochs", epoch + 2, ranks=2)
    subprocess.run(last_job, check=True, timeout=_PATIENCE_SECONDS)
    return [*scores[1:], folder.load().score or -np.inf]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as workspace:
        scores = kill_and_resume(Path(workspace), given.kills, given.seed)
    print(f"Survived {given.kills} kills; the score went from {scores[0]:.2f} to {scores[-1]:.2f}.")


if __name__ == "__main__":
    main()

"""Run commands as a user would, measure their time and memory, and tabulate the results."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from islands import Result, load
from scripts import peak

MPIRUN = str(Path(sys.executable).with_name("mpirun"))
AS_CODES = ("--categorical", "*")  # the peers read every column as categorical
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class Measured(NamedTuple):
    """A command's standard output, wall-clock time and memory."""

    output: str
    seconds: float
    megabytes: float  # the peak resident memory of the largest process


def measure(command: Sequence[Any], patience: float = 86400) -> Measured | None:
    """Run a command on one thread. Return None if it had to be stopped after `patience` seconds."""
    watched = list(map(str, [sys.executable, peak.__file__, patience, *command]))
    started = time.perf_counter()
    done = subprocess.run(watched, capture_output=True, text=True, env=os.environ | _ONE_THREAD)
    if done.returncode == peak.TIMED_OUT:
        return None
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    *lines, megabytes = done.stdout.splitlines()
    return Measured("\n".join(lines), time.perf_counter() - started, float(megabytes))


def has_a_core_each(n_ranks: int) -> bool:
    """Return whether this machine has a core for each rank."""
    return n_ranks <= (os.cpu_count() or 1)


def islands_command(*arguments: Any, ranks: int = 1) -> list[str]:
    """Return the command line that runs islands, under mpirun if there are several ranks."""
    launcher = [MPIRUN if Path(MPIRUN).exists() else "mpirun", "-n", ranks] if ranks > 1 else []
    return list(map(str, [*launcher, sys.executable, "-m", "islands", *arguments]))


def run_islands(*arguments: Any, ranks: int = 1, command: str = "run") -> tuple[Result, Measured]:
    """Run islands in a temporary folder, and return its result and what the run cost."""
    with tempfile.TemporaryDirectory() as out:
        measured = measure(islands_command(command, *arguments, "--out", out, ranks=ranks))
        assert measured
        return load(out), measured


def score_of(table: Path, arcs: Path, score: str = "bic") -> float:
    """Return the score of a graph, with every column read as categorical."""
    measured = measure(islands_command("score", table, arcs, "--score", score, "--json", *AS_CODES))
    assert measured
    return float(json.loads(measured.output)["score"])


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a Markdown table, in which numbers are rounded to integers and None is a dash."""

    def cell(value: Any) -> str:
        if value is None:
            return "–"
        return f"{value:,.0f}" if isinstance(value, float | int) else str(value)

    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *(map(cell, row) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)

"""Run one solver on one table. Results are saved, so that a benchmark can be resumed."""

import json
import shutil
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from islands.data.schema.arcs import Arc
from islands.formats.arc_lists import read_pairs
from islands.model.graphs.comparison import compare
from scripts.measuring import AS_CODES, measure, run_islands, score_of
from scripts.tables import FOLDER, BenchTable

PEERS = ("bnlearn", "pyagrum", "pgmpy")
PEER_FOLDER = Path(__file__).parent / "peers"
MAX_PARENTS = 8  # under K2 and BDeu, for all solvers


@dataclass
class Trial:
    """The result of one run. It has no score if the solver did not finish."""

    seconds: float
    score: float | None = None
    megabytes: float | None = None
    distance: int | None = None
    history: list[tuple[float, int, float]] = field(default_factory=list)

    def seconds_to(self, score: float) -> float | None:
        """Return the time at which the run first reached a score, or None if it never did."""
        return next((time for time, _, reached in self.history if reached >= score - 1e-3), None)


def has_bnlearn() -> bool:
    """Return whether R and its package bnlearn are installed."""
    command = ["Rscript", "-e", "library(bnlearn)"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def distance(arcs: list[Arc], table: BenchTable) -> int | None:
    """Return the structural Hamming distance from the true CPDAG, if that is known."""
    return None if table.true_arcs is None else compare(arcs, table.true_arcs).shd


def _run_peer(peer: str, table: BenchTable, score: str, patience: float, arcs: Path) -> Trial:
    command: list[object] = [sys.executable, PEER_FOLDER / "climb.py", peer, table.path, arcs]
    if peer == "bnlearn":
        command = ["Rscript", PEER_FOLDER / "tabu.R", table.path, arcs, score, MAX_PARENTS]
    measured = measure(command, patience)
    if measured is None:
        return Trial(patience)
    seconds = float(measured.output.split()[-1])
    rescored = score_of(table.path, arcs, score)
    return Trial(seconds, rescored, measured.megabytes, distance(read_pairs(str(arcs)), table))


def _run_ours(algorithm: str, table: BenchTable, score: str, seconds: float, seed: int) -> Trial:
    options = ["--score", score, "--seed", seed, "--time-limit", seconds, *AS_CODES]
    choice = [] if algorithm == "islands" else ["--algorithms", algorithm]
    result, measured = run_islands(table.path, *options, *choice)
    return Trial(
        seconds, result.score, measured.megabytes, distance(result.arcs, table), result.history
    )


def trial(solver: str, table: BenchTable, score: str, seconds: float, seed: int = 0) -> Trial:
    """Run a solver for up to `seconds`, unless its result is already saved.

    `solver` is the name of a peer, or `islands`, or the name of one of its algorithms.
    """
    kept = FOLDER / "trials" / f"{table.name}-{solver}-{score}-{seconds:g}s-{seed}.json"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        if solver in PEERS:
            found = _run_peer(solver, table, score, seconds, kept.with_suffix(".csv"))
        else:
            found = _run_ours(solver, table, score, seconds, seed)
        kept.write_text(json.dumps(asdict(found)))
        print(f"{kept.stem}: {found.score} in {found.seconds:.2f} s", flush=True)
    return Trial(**json.loads(kept.read_text()))

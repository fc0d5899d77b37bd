"""Measure how soon islands reaches FLOP's score on linear Gaussian data, at the same penalty."""

import math
import sys
from pathlib import Path
from statistics import median_low

import islands
from scripts.measuring import markdown, measure
from scripts.solvers import PEER_FOLDER
from scripts.tables import FOLDER, BenchTable

FLOP_RESTARTS = 20
# Each run of islands gets this fraction of FLOP's time, up to a maximum.
_SHARE_OF_FLOPS_TIME = 0.3
_MAX_SECONDS = 3.0


def run_flop(table: Path, arcs: Path, restarts: int, patience: float) -> float | None:
    """Run FLOP, and return the seconds that its search took, or None if it timed out."""
    measured = measure([sys.executable, PEER_FOLDER / "flop.py", table, arcs, restarts], patience)
    return float(measured.output.split()[-1]) if measured else None


def _row(table: BenchTable, n_seeds: int, patience: float) -> list[object]:
    frame = table.frame()
    arcs = FOLDER / "flop.csv"
    penalty = math.log(len(frame)) / 2
    goals = []
    for restarts in (0, FLOP_RESTARTS):
        if seconds := run_flop(table.path, arcs, restarts, patience):
            goals.append(
                (seconds, islands.score(frame, arcs, score="bic", arc_price=penalty).score)
            )
    limit = min(max(_SHARE_OF_FLOPS_TIME * goals[-1][0], 0.3), _MAX_SECONDS) if goals else 1.0
    runs = [
        islands.learn(frame, score="bic", arc_price=penalty, seed=seed, time_limit=limit)
        for seed in range(n_seeds)
    ]
    cells: list[object] = []
    for seconds, goal in goals:
        times = ([t for t, _, score in run.history if score >= goal - 1e-3] for run in runs)
        ours = median_low(min(found, default=math.inf) for found in times)
        cells += [f"{seconds:.2f}", f"{ours:.3f}", f"{seconds / ours:,.1f}×"]
    return [table.name, *cells, *[None] * (6 - len(cells))]


def flop_race(tables: list[BenchTable], n_seeds: int, patience: float) -> str:
    """Run the comparison on each table, and return a Markdown table."""
    header = ["table"]
    for name in ("no restarts", f"{FLOP_RESTARTS} restarts"):
        header += [f"FLOP, {name}, s", "islands to its score, s", "sooner"]
    return markdown(header, [_row(table, n_seeds, patience) for table in tables])

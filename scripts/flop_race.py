"""islands beside FLOP on linear tables, at the same penalty: how soon it has FLOP's score."""

import math
import sys
from pathlib import Path
from statistics import median_low

import islands
from scripts.measuring import markdown, measure
from scripts.solvers import PEER_FOLDER
from scripts.tables import FOLDER, BenchTable

FLOP_RESTARTS = 20
_SHARE_OF_FLOPS_TIME, _MOST_SECONDS = 0.3, 3.0  # that each run of islands gets


def run_flop(table: Path, arcs: Path, restarts: int, patience: float) -> float | None:
    """Its search's seconds, if it ends in time."""
    measured = measure([sys.executable, PEER_FOLDER / "flop.py", table, arcs, restarts], patience)
    return float(measured.output.split()[-1]) if measured else None


def _row(table: BenchTable, n_seeds: int, patience: float) -> list[object]:
    frame, arcs = table.frame(), FOLDER / "flop.csv"
    price, goals = math.log(len(frame)) / 2, []
    for restarts in (0, FLOP_RESTARTS):
        if seconds := run_flop(table.path, arcs, restarts, patience):
            goals.append((seconds, islands.score(frame, arcs, score="bic", arc_price=price).score))
    limit = min(max(_SHARE_OF_FLOPS_TIME * goals[-1][0], 0.3), _MOST_SECONDS) if goals else 1.0
    runs = [
        islands.learn(frame, score="bic", arc_price=price, seed=seed, time_limit=limit)
        for seed in range(n_seeds)
    ]
    cells: list[object] = []
    for seconds, goal in goals:
        times = ([t for t, _, score in run.history if score >= goal - 1e-3] for run in runs)
        ours = median_low(min(found, default=math.inf) for found in times)
        cells += [f"{seconds:.2f}", f"{ours:.3f}", f"{seconds / ours:,.1f}×"]
    return [table.name, *cells, *[None] * (6 - len(cells))]


def flop_race(tables: list[BenchTable], n_seeds: int, patience: float) -> str:
    header = ["table"]
    for name in ("no restarts", f"{FLOP_RESTARTS} restarts"):
        header += [f"FLOP, {name}, s", "islands to its score, s", "sooner"]
    return markdown(header, [_row(table, n_seeds, patience) for table in tables])

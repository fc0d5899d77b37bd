"""What each algorithm, more islands and the bootstrap give."""

import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from islands.data.arcs import Arc, read_pairs
from islands.graphs.comparison import compare
from islands.optimisers import OPTIMISERS
from scripts.measuring import markdown, measure, run_islands
from scripts.solvers import PEER_FOLDER, has_bnlearn, trial
from scripts.tables import FOLDER, chosen, sampled

_ALGORITHM_SECONDS, _ALGORITHM_SEEDS = 2, 2
_EPOCHS = (5, 10, 15, 25)


def algorithms(given: Namespace) -> str:
    """Each algorithm's lead over restarts of the local search, at equal time."""
    others, rows = [name for name in OPTIMISERS if name != "restarts"], []
    with ThreadPoolExecutor(given.jobs) as pool:
        for table in chosen(given):
            runs = {
                name: [
                    pool.submit(trial, name, table, "bic", _ALGORITHM_SECONDS, seed)
                    for seed in range(_ALGORITHM_SEEDS)
                ]
                for name in OPTIMISERS
            }
            scores = {name: mean(run.result().score or 0 for run in runs[name]) for name in runs}
            leads = (f"{scores[name] - scores['restarts']:+,.0f}" for name in others)
            rows.append([table.name, scores["restarts"], *leads])
    return markdown(["table", "restarts", *others], rows)


def islands(given: Namespace) -> str:
    """Score against epochs, as the gap to the best of all these runs."""
    rows = []
    for table in chosen(given, "link,munin"):
        curves = {}
        for ranks, migrants in ((1, 1), (2, 1), (8, 0), (8, 1), (64, 1)):
            options = ("--epochs", _EPOCHS[-1], "--migrants", migrants)
            _, epochs, scores, _ = run_islands(table.path, *options, ranks=ranks)[
                0
            ].record.improvements.T
            label = f"{ranks}" if migrants else f"{ranks}, no migration"
            curves[label] = [scores[epochs <= epoch].max() for epoch in _EPOCHS]
            print(table.name, label, curves[label][-1], file=sys.stderr)
        best = max(curve[-1] for curve in curves.values())
        rows += [[table.name, label, *(s - best for s in curve)] for label, curve in curves.items()]
    return markdown(["table", "islands", *(f"epoch {epoch}" for epoch in _EPOCHS)], rows)


def throughput(given: Namespace) -> str:
    """The work of two ranks with mixed algorithms against that of one, in the same time."""
    rows = []
    for table in chosen(given, "link,munin"):
        runs = (run_islands(table.path, "--time-limit", 8, ranks=ranks)[0] for ranks in (1, 2))
        one, two = (run.summary["epochs"] / run.summary["search_seconds"] for run in runs)
        rows.append([table.name, f"{one:.1f}", f"{two:.1f}", f"{2 * two / one:.2f}×"])
    return markdown(["table", "epochs a second, 1 rank", "2 ranks", "work done"], rows)


def bootstrap(given: Namespace) -> str:
    """100 replicates of andes on one core, beside bnlearn's `boot.strength` with hill climbing."""
    table = sampled("andes")

    def row(solver: str, seconds: float, arcs: list[Arc]) -> list[object]:
        found = compare(arcs, table.true_arcs or [])
        return [solver, f"{seconds:.1f}", len(arcs), found.shd, f"{found.skeleton.f:.3f}"]

    result, measured = run_islands(table.path, "--replicates", 100, command="bootstrap")
    rows = [row("islands", measured.seconds, result.arcs)]
    if has_bnlearn():
        arcs = FOLDER / "andes-boot.strength.csv"
        peer = measure(["Rscript", PEER_FOLDER / "tabu.R", table.path, arcs, "bootstrap", 100])
        assert peer
        rows.append(row("bnlearn", float(peer.output.split()[-1]), read_pairs(str(arcs))))
    return markdown(["solver", "seconds", "arcs", "CPDAG distance", "skeleton F"], rows)

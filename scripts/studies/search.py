"""Compare the optimisers with each other, and the bootstrap with bnlearn's."""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

from islands.data.schema.arcs import Arc
from islands.formats.arc_lists import read_pairs
from islands.learning.optimisers import OPTIMISERS
from islands.model.graphs.comparison import compare
from scripts.measuring import markdown, measure, run_islands
from scripts.solvers import PEER_FOLDER, has_bnlearn, trial
from scripts.tables import FOLDER, chosen, sampled

_ALGORITHM_SECONDS = 2
_ALGORITHM_SEEDS = 2


def algorithms(given: Namespace) -> str:
    """Measure each algorithm's lead over restarts of the local search, at equal time."""
    others = [name for name in OPTIMISERS if name != "restarts"]
    rows = []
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


def bootstrap(given: Namespace) -> str:
    """Run 100 replicates of andes on one core, and bnlearn's `boot.strength` with hill climbing."""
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

"""Compare islands with other solvers on the same tables, with one core each."""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median_low
from typing import Any

from matplotlib.figure import Figure

from scripts.defaults import defaults
from scripts.flop_race import flop_race
from scripts.known_graphs import known_graphs
from scripts.linear_tables import linear_table
from scripts.measuring import markdown
from scripts.series_tables import series_table
from scripts.solvers import PEERS, Trial, has_bnlearn, trial
from scripts.tables import FOLDER, BenchTable, chosen, table_parser

_MAX_PGMPY_VARIABLES = 100  # it needs hours for more
_MARKERS = {"bnlearn": ("o", "#d9822b"), "pyagrum": ("s", "#2f9e6e"), "pgmpy": ("^", "#9b59b6")}
_LINEAR = ((100, 2), (200, 4), (500, 4), (50, 8), (50, 16))  # variables and mean degree

Trials = dict[str, dict[str, list[Trial]]]  # by table, then by solver; one for each seed


def typical(trials: list[Trial]) -> Trial:
    """Return the trial with the median score."""
    return sorted(trials, key=lambda found: found.score or 0)[(len(trials) - 1) // 2]


def _finished_peers(solvers: dict[str, list[Trial]]) -> dict[str, Trial]:
    return {peer: solvers[peer][0] for peer in PEERS if peer in solvers and solvers[peer][0].score}


def _score_row(solvers: dict[str, list[Trial]], peers: list[str]) -> list[Any]:
    """Return our score, our lead over each peer, and how much sooner we reach their best."""
    ours = typical(solvers["islands"]).score
    assert ours
    leads: list[Any] = []
    for peer in peers:
        score = solvers[peer][0].score if peer in solvers else None
        unfinished = "unfinished" if peer in solvers else None
        leads.append(f"{ours - score:+,.0f}" if score else unfinished)
    finished = _finished_peers(solvers).values()
    if not finished:
        return [ours, *leads, None, None, None]
    best = max(finished, key=lambda found: found.score or 0)
    times = [found.seconds_to(best.score or 0) or float("inf") for found in solvers["islands"]]
    soon = median_low(times)
    return [ours, *leads, f"{best.seconds:.2f}", f"{soon:.3f}", f"{best.seconds / soon:,.0f}×"]


def score_table(trials: Trials, sizes: dict[str, int], peers: list[str]) -> str:
    """Return a Markdown table of the scores and times."""
    header = ["table", "variables", "islands", *(f"lead over {peer}" for peer in peers)]
    rows = ([name, sizes[name], *_score_row(solvers, peers)] for name, solvers in trials.items())
    return markdown([*header, "best peer, s", "islands to its score, s", "sooner"], rows)


def detail_table(trials: Trials, peers: list[str]) -> str:
    """Return a Markdown table of each solver's distance from the true CPDAG, and its memory."""
    solvers = ["islands", *peers]
    facts = {"distance": "distance", "megabytes": "MB"}
    rows = (
        [name]
        + [getattr(typical(found[s]), f) if s in found else None for f in facts for s in solvers]
        for name, found in trials.items()
    )
    return markdown(["table", *(f"{fact}: {s}" for fact in facts.values() for s in solvers)], rows)


def draw(trials: Trials, path: Path) -> None:
    """Plot score against time for the six tables with the most variables."""
    figure = Figure((10, 5.2), layout="constrained")
    for place, (name, solvers) in enumerate(list(trials.items())[-6:], 1):
        axes = figure.add_subplot(2, 3, place)
        peers = _finished_peers(solvers)
        best = max(found.score or -float("inf") for seeds in solvers.values() for found in seeds)
        for seed, found in enumerate(solvers["islands"]):
            points = [(time, best - score) for time, _, score in found.history]
            times, gaps = zip(*points, (found.seconds, points[-1][1]), strict=True)
            axes.step(times, gaps, where="post", color="#2a6fbb", label=None if seed else "islands")
        for peer, found in peers.items():
            marker, colour = _MARKERS[peer]
            axes.plot(found.seconds, best - (found.score or 0), marker, color=colour, label=peer)
        axes.set(title=name, xscale="log")
        axes.set_yscale("symlog", linthresh=10)
        axes.set_ylim(3 * axes.dataLim.y1 + 1, -3)
        axes.spines[["top", "right"]].set_visible(False)
    labelled = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    shown = [str(label) for label in labelled if not str(label).startswith("_")]
    figure.legend(
        [labelled[label] for label in shown], shown, loc="outside right upper", frameon=False
    )
    figure.supxlabel("seconds of search on one core")
    figure.supylabel("BIC below the best found")
    figure.savefig(path, dpi=100)


def run_all(
    tables: list[BenchTable], peers: list[str], score: str, given: argparse.Namespace
) -> Trials:
    """Run each peer once on each table, and islands once for each seed."""
    n_seeds = given.seeds if score == "bic" else 1
    wanted = []
    for table in reversed(tables):  # the slowest come first, to keep all cores busy
        for peer in peers:
            if peer != "pgmpy" or table.n_variables < _MAX_PGMPY_VARIABLES:
                wanted.append((peer, table, score, given.patience, 0))
        wanted += [("islands", table, score, given.seconds, seed) for seed in range(n_seeds)]
    trials: Trials = {table.name: {} for table in tables}
    with ThreadPoolExecutor(given.jobs) as pool:
        for (solver, table, *_), found in zip(
            wanted, pool.map(lambda w: trial(*w), wanted), strict=True
        ):
            trials[table.name].setdefault(solver, []).append(found)
    return trials


def main() -> None:
    """Run the chosen parts of the benchmark, and write bench/results.md."""
    parser = table_parser(__doc__)
    parser.add_argument("--scores", default="bic", help="the scores to use, out of bic,k2,bdeu")
    parser.add_argument("--seconds", type=float, default=20, help="the time limit of islands")
    parser.add_argument("--seeds", type=int, default=3, help="runs under BIC; other scores get one")
    parser.add_argument("--patience", type=float, default=900, help="seconds allowed to a peer")
    parser.add_argument("--parts", default="known,defaults,race,flop", help="the parts to run")
    parser.add_argument("--series", default="series-*", help="patterns of time series' names")
    parser.add_argument(
        "--peer-python",
        default=sys.executable,
        help="a Python with lingam, tigramite and andrey-core",
    )
    given = parser.parse_args()
    tables = chosen(given)
    peers = list(PEERS)
    parts = given.parts.split(",")
    if not given.names:
        tables += [linear_table(n_nodes, degree, 1000) for n_nodes, degree in _LINEAR]
    if not has_bnlearn():
        print("Skipping bnlearn: no Rscript with it is on the PATH (conda-forge has r-bnlearn).")
        peers.remove("bnlearn")
    FOLDER.mkdir(exist_ok=True)
    sections = []
    if "known" in parts:
        known = [table for table in tables if table.has_continuous and table.true_arcs]
        known += [] if given.names else [series_table(30, 1000)]
        sections += ["## known\n", known_graphs(known, given)]
        # The user's known graphs may have cycles or come from series, which no other part allows.
        tables = [t for t in tables if t not in known or t.path.parent != given.tables]
    if "defaults" in parts:
        rivals = [peer for peer in (*peers, "flop") if peer != "pgmpy"]
        sections += ["## defaults\n", defaults(tables, rivals, given.seconds, given.patience)]
    discrete = [table for table in tables if not table.has_continuous]
    scores = given.scores.split(",") if "race" in parts and discrete else []
    for score in scores:
        rivals = [peer for peer in peers if score == "bic" or peer == "bnlearn"]
        trials = run_all(discrete, rivals, score, given)
        sizes = {table.name: table.n_variables for table in discrete}
        sections += [f"## {score}\n", score_table(trials, sizes, rivals)]
        if score == "bic":
            sections.append(detail_table(trials, rivals))
            draw(trials, FOLDER / "score-against-time.png")
    linear = [t for t in tables if all(dtype.kind == "f" for dtype in t.frame().dtypes)]
    if "flop" in parts and linear:
        sections += ["## FLOP\n", flop_race(linear, given.seeds, given.patience)]
    (FOLDER / "results.md").write_text("\n".join(sections))
    print("\n".join(sections))


if __name__ == "__main__":
    main()

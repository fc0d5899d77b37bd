"""How much sooner more ranks reach a score, by the busiest rank's processor time."""

import math
import tempfile
from argparse import Namespace
from statistics import median_low

from matplotlib.figure import Figure

import islands
from bncore.arrays import Floats
from scripts.linear_tables import linear_table
from scripts.measuring import islands_command, markdown, measure
from scripts.tables import FOLDER, BenchTable, chosen, random_table


def _improvements(table: BenchTable, ranks: int, epochs: int, *options: object) -> Floats:
    with tempfile.TemporaryDirectory() as out:
        command = islands_command(
            table.path, "--out", out, "--epochs", epochs, *options, ranks=ranks
        )
        command[command.index("islands")] = "scripts.busy_job"
        measure(command)
        return islands.load(out).record.improvements


def _reached(improvements: Floats, goal: float) -> tuple[float, float]:
    """The seconds of the busiest rank, and the epoch, when some island first has the score."""
    seconds, epochs, scores, _ = improvements.T
    if not (scores >= goal).any():
        return math.inf, math.inf
    epoch = epochs[scores >= goal].min()
    score = scores[(scores >= goal) & (epochs == epoch)].min()
    return seconds[(epochs <= epoch) & (scores <= score)].max(), epoch


def _table(times: dict[str, dict[int, tuple[float, float]]], picture: str) -> str:
    figure, rows = Figure((5.5, 3.6), layout="constrained"), []
    axes = figure.subplots()
    for name, by_ranks in times.items():
        gains = {ranks: by_ranks[1][0] / seconds for ranks, (seconds, _) in by_ranks.items()}
        rows += [[name, r, f"{s:.2f}", e, f"{gains[r]:.1f}×"] for r, (s, e) in by_ranks.items()]
        axes.plot(list(gains), list(gains.values()), "o-", label=name)
    axes.plot(list(gains), list(gains), ":", color="grey", label="in proportion")
    axes.set(xscale="log", yscale="log", xlabel="ranks", ylabel="times sooner than one rank")
    axes.set_xticks(list(gains), list(map(str, gains)))
    axes.legend(frameon=False)
    figure.savefig(FOLDER / picture, dpi=100)
    return markdown(["table", "ranks", "processor s", "epoch", "sooner"], rows)


def opening(given: Namespace) -> str:
    """To 99% of the true graph's gain, at 5,000 variables."""
    times = {}
    for table, epochs in ((random_table(5000, 5000), 40), (linear_table(5000, 3, 1000), 8)):
        true, empty = (
            islands.score(table.path, table.true_file).score,
            islands.score(table.path, []).score,
        )
        times[table.name] = {
            ranks: _reached(
                _improvements(table, ranks, math.ceil(epochs / ranks) + (ranks > 1)),
                empty + 0.99 * (true - empty),
            )
            for ranks in given.ranks
        }
    return _table(times, "opening.png")


def speed_up(given: Namespace) -> str:
    """To the BIC that one rank has after `--epochs`, as the median of the seeds."""
    times = {}
    for table in chosen(given, "link,munin"):
        seeds = [("--score", "bic", "--seed", seed) for seed in range(given.seeds)]
        alone = [_improvements(table, 1, given.epochs, *options) for options in seeds]
        goal, spent = (median_low(found[-1, column] for found in alone) for column in (2, 0))
        times[table.name] = {1: (spent, median_low(found[-1, 1] for found in alone))}
        for ranks in given.ranks[1:]:
            epochs = math.ceil(given.epochs / ranks**0.7)
            runs = (_improvements(table, ranks, epochs, *options) for options in seeds)
            times[table.name][ranks] = median_low(_reached(found, goal - 1e-3) for found in runs)
    return _table(times, "speed-up.png")

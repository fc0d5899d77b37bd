"""Measure how much sooner more ranks reach a score, by the clock of `scripts.busy_job`."""

import math
import tempfile
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from statistics import median_low
from typing import NamedTuple

from matplotlib.figure import Figure

import islands
from bncore.arrays import Floats
from scripts.linear_tables import linear_table
from scripts.measuring import has_a_core_each, islands_command, markdown, measure
from scripts.tables import FOLDER, BenchTable, chosen, random_table

_MAX_RANKS_FOR_ALL_SEEDS = 16  # more take minutes to start on a few cores, and get one seed
_OPENING_SECONDS = 20
_PATIENCE = 0.6  # n ranks get this fraction of one rank's time, divided by the square root of n


class Arrival(NamedTuple):
    """When a search first reached its goal. Both fields are infinite if it never did."""

    seconds: float
    epoch: float


def _improvements(
    table: BenchTable, ranks: int, goal: float, seconds: float, *options: object
) -> Floats:
    with tempfile.TemporaryDirectory() as out:
        arguments = goal, table.path, "--out", out, "--time-limit", seconds, *options
        command = islands_command(*arguments, ranks=ranks)
        command[command.index("islands")] = "scripts.busy_job"
        measure(command)
        return islands.load(out).record.improvements


def _arrival(improvements: Floats, goal: float) -> Arrival:
    """Return the busiest rank's time, and the epoch, when some island first reached the goal."""
    seconds, epochs, scores, _ = improvements.T
    if not (scores >= goal).any():
        return Arrival(math.inf, math.inf)
    epoch = epochs[scores >= goal].min()
    score = scores[(scores >= goal) & (epochs == epoch)].min()
    return Arrival(seconds[(epochs <= epoch) & (scores <= score)].max(), epoch)


def _median_arrival(
    given: Namespace, table: BenchTable, ranks: int, goal: float, seconds: float, *options: object
) -> Arrival:
    arrivals = []
    for seed in range(given.seeds if ranks <= _MAX_RANKS_FOR_ALL_SEEDS else 1):
        found = _improvements(table, ranks, goal, seconds, "--seed", seed, *options)
        arrivals.append(_arrival(found, goal))
        lead = found[:, 2].max() - goal
        print(f"{table.name}, {ranks} ranks: {arrivals[-1].seconds:.3f} s, {lead:+.1f}", flush=True)
    return median_low(arrivals)


def _table(times: dict[str, dict[int, Arrival]], picture: str) -> str:
    figure = Figure((5.5, 3.6), layout="constrained")
    rows = []
    axes = figure.subplots()
    for name, by_ranks in times.items():
        gains = {ranks: by_ranks[1].seconds / seconds for ranks, (seconds, _) in by_ranks.items()}
        for ranks, (seconds, epoch) in by_ranks.items():
            clock = "wall" if has_a_core_each(ranks) else "processor"
            rows.append([name, ranks, clock, f"{seconds:.3f}", epoch, f"{gains[ranks]:.1f}×"])
        axes.plot(list(gains), [gain or math.nan for gain in gains.values()], "o-", label=name)
    axes.plot(list(gains), list(gains), ":", color="grey", label="in proportion")
    axes.set(xscale="log", yscale="log", xlabel="ranks", ylabel="times sooner than one rank")
    axes.set_xticks(list(gains), list(map(str, gains)))
    axes.legend(frameon=False)
    figure.savefig(FOLDER / picture, dpi=100)
    return markdown(["table", "ranks", "clock", "seconds", "epoch", "sooner"], rows)


def _goals(table: BenchTable) -> tuple[float, float]:
    """Return the score at 99% of the true graph's gain over no arcs, and the true graph's score."""
    true = islands.score(table.path, table.true_file).score
    empty = islands.score(table.path, []).score
    return empty + 0.99 * (true - empty), true


def opening(given: Namespace) -> str:
    """Measure the time to 99% of the true graph's gain, at 5,000 variables."""
    times = {}
    for table in (random_table(5000, 5000), linear_table(5000, 3, 1000)):
        goal, _ = _goals(table)
        times[table.name] = {
            ranks: _median_arrival(given, table, ranks, goal, _OPENING_SECONDS)
            for ranks in given.ranks
        }
    return _table(times, "opening.png")


def speed_up(given: Namespace) -> str:
    """Measure the time to the BIC that one rank reaches in `--seconds`."""
    times = {}
    bic = ("--score", "bic")

    def run_alone(table: BenchTable, seed: int) -> Floats:
        return _improvements(table, 1, math.inf, given.seconds, "--seed", seed, *bic)

    tables = chosen(given, "link,munin")
    seeds = range(given.seeds)
    with ThreadPoolExecutor(given.jobs) as pool:
        runs = [[pool.submit(run_alone, table, seed) for seed in seeds] for table in tables]
    for table, alone in zip(tables, runs, strict=True):
        score, last_gain, epoch = median_low(tuple(run.result()[-1, [2, 0, 1]]) for run in alone)
        print(f"{table.name}: {score:.1f}, last gain at {last_gain:.1f} s, epoch {epoch:.0f}")
        times[table.name] = {1: Arrival(given.seconds, math.nan)}
        for ranks in given.ranks[1:]:
            seconds = given.seconds * _PATIENCE / math.sqrt(ranks)
            arrival = _median_arrival(given, table, ranks, score - 1e-3, seconds, *bic)
            times[table.name][ranks] = arrival
    return _table(times, "speed-up.png")


def width(given: Namespace) -> str:
    """Time two ranks on categorical and continuous tables of 1,000 and 10,000 variables."""
    tables = []
    rows = []
    for size in (1000, 10_000):
        for seed in range(given.seeds):
            name = f"sample-{size}-{seed}"
            table = BenchTable.generated(name)
            tables.append(table)
            if not table.true_file.exists():
                options = "--rows", 5000, "--seed", seed, "--out", table.path
                measure(islands_command("sample", size, *options))
        tables.append(linear_table(size, 3, 1000))
    for table in tables:
        near, true = _goals(table)
        found = _improvements(table, 2, true, given.seconds)
        times = (f"{_arrival(found, goal).seconds:.2f}" for goal in (near, true - 1e-3))
        rows.append([table.name, *times, f"{found[:, 2].max() - true:+,.0f}"])
    return markdown(["table", "to 99% of the true gain, s", "to the true score, s", "lead"], rows)

"""Time tables that have both categorical and continuous variables, on one core."""

import tempfile
import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import islands
from scripts.linear_tables import linear_table
from scripts.measuring import markdown, measure, run_islands
from scripts.mixed_tables import logistic_table, many_categories
from scripts.solvers import PEER_FOLDER
from scripts.tables import BenchTable, tables_in

_Row = tuple[str, str]  # what was measured, and the outcome
_WARM_UP_ROWS = 200
_RACE_EPOCHS = 10
_WIDE_EPOCHS = 120
_REPLICATES = 50


def _timed(action: Callable[[], Any]) -> tuple[Any, float]:
    """Return what an action gives, and its processor time."""
    started = time.process_time()
    return action(), time.process_time() - started


def _seconds_to(result: islands.Result, goal: float) -> float:
    """Return when the search first came within a nat of a score, which may be never."""
    return next((seconds for seconds, _, score in result.history if score >= goal - 1), np.inf)


def _against_hill_climbing(table: BenchTable, seeds: range) -> _Row:
    """Race to our score of the graph that bnlearn's `hc` finds, with the same kinds of column."""
    kinds = islands.check(table.path, score="bic").columns.kind
    with tempfile.TemporaryDirectory() as folder:
        arcs = Path(folder) / "arcs.csv"
        continuous = kinds.index[kinds == "continuous"]
        peer = measure(["Rscript", PEER_FOLDER / "hc.R", table.path, arcs, *continuous])
        assert peer
        goal = islands.score(table.path, arcs, score="bic").score
    runs = (islands.learn(table.path, score="bic", seed=s, epochs=_RACE_EPOCHS) for s in seeds)
    ours = median(_seconds_to(result, goal) for result in runs)
    outcome = f"{ours:.2f} s; `hc` takes {float(peer.output.split()[-1]):.2f} s"
    return f"{table.name} under `bic`, to the score of `hc`'s graph", outcome


def _real_table(table: BenchTable, seeds: range) -> Iterator[_Row]:
    yield f"`check` on {table.name}", f"{_timed(lambda: islands.check(table.path))[1]:.2f} s"
    yield _against_hill_climbing(table, seeds)
    runs = [_timed(partial(islands.learn, table.path, seed=seed)) for seed in seeds]
    outcomes = (f"{result.score:,.0f} in {seconds:.1f} s" for result, seconds in runs)
    yield f"{table.name} with no budget, by seed", "; ".join(outcomes)


def _wide_table() -> _Row:
    table = logistic_table(500, 3, 5000)
    goal = islands.score(table.path, table.true_file).score
    seconds = _seconds_to(islands.learn(table.path, epochs=_WIDE_EPOCHS), goal)
    return f"{table.name}, to the true graph's score", f"{seconds:.1f} s"


def _dense_table(seeds: range) -> Iterator[_Row]:
    """Time a dense linear table to its final score, alone and with one small change."""
    table = linear_table(50, 12, 1000)
    frame = table.frame()
    answers = np.random.default_rng(0).choice(["yes", "no"], len(frame))
    targets = [frame.columns[0], *[""] * (len(frame) - 1)]
    cases: dict[str, tuple[pd.DataFrame, dict[str, Any]]] = {
        f"{table.name}, to its final score": (frame, {}),
        "The same with a yes/no column": (frame.assign(answer=answers), {}),
        "The same with one intervention": (frame.assign(set=targets), {"interventions": "set"}),
    }
    for name, (rows, options) in cases.items():
        runs = [islands.learn(rows, seed=seed, epochs=_RACE_EPOCHS, **options) for seed in seeds]
        seconds = median(_seconds_to(result, result.score) for result in runs)
        distance = median(islands.compare(result, table.true_file).shd for result in runs)
        yield name, f"{seconds:.2f} s, at distance {distance:g}"


def _many_categories(n_categories: int) -> _Row:
    n_rows = 10 * n_categories
    frame = many_categories(n_categories, n_rows)
    with tempfile.TemporaryDirectory() as folder:
        seconds = _timed(lambda: islands.learn(frame, epochs=1, out=Path(folder) / "run"))[1]
        path = Path(folder) / "table.csv"
        frame.to_csv(path, index=False)
        megabytes = run_islands(path, "--epochs", 1)[1].megabytes
    name = f"One epoch on 4 columns, one with {n_categories:,} categories, and {n_rows:,} rows"
    return name, f"{seconds:.2f} s and {megabytes:.0f} MB"


def _short_bootstrap() -> _Row:
    frame = linear_table(100, 2, 100).frame()
    seconds = _timed(lambda: islands.bootstrap(frame, replicates=_REPLICATES))[1]
    return f"{_REPLICATES} replicates of 100 continuous variables in 100 rows", f"{seconds:.2f} s"


def mixed(given: Namespace) -> str:
    """Time some generated tables, and those in `--tables` that `--names` lists."""
    warnings.simplefilter("ignore", islands.InputWarning)
    seeds = range(given.seeds)
    for warm_up in (logistic_table(10, 3, _WARM_UP_ROWS), linear_table(10, 3, _WARM_UP_ROWS)):
        islands.learn(warm_up.path, epochs=1)
    islands.bootstrap(warm_up.path, replicates=2, epochs=1)
    names = (given.names or "").split(",")
    real = [table for table in tables_in(given.tables) if table.name in names]
    rows = [row for table in real for row in _real_table(table, seeds)]
    rows += [_wide_table(), *_dense_table(seeds), _many_categories(4000), _short_bootstrap()]
    return markdown(["work", "outcome"], rows)

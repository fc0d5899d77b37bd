"""Compare the ring with independent islands, and with one island, by counted work.

The searches are those of `islands run --epochs N`, with threads for ranks. Their results do not
depend on the number of cores or on the machine's load.
"""

import math
import time
from argparse import Namespace
from dataclasses import replace
from statistics import mean, stdev
from typing import NamedTuple

import numpy as np

from islands.learning.compiling.compiler import Compiler
from islands.learning.options import Options
from islands.running.build_problem import read_problem
from islands.running.runtime.world import World
from islands.running.tasks.search import SearchRecord
from scripts.linear_tables import linear_table
from scripts.measuring import markdown
from scripts.tables import BenchTable, random_table, tables_in
from scripts.thread_team import on_ranks

_FIRST_SEED = 7000  # so that the usual small seeds are free for trying out changes
_RING_SIZE = 8
_MANY_ISLANDS = 16
_LONE_EPOCHS_FACTOR = 6  # one island gets this many times the epochs of each of the many


class Outcome(NamedTuple):
    """How a search ended."""

    score: float
    epochs: int
    seconds: float  # the busiest rank's processor time


class Searches:
    """Searches of one table, which is read once."""

    def __init__(self, table: BenchTable) -> None:
        self._name = table.name
        self._problem = read_problem(str(table.path), Options.of())
        record = SearchRecord(self._problem, self._problem.search_knowledge.start)
        record.compile(Compiler(self._problem.score, None), range(_MANY_ISLANDS), _MANY_ISLANDS)

    def run(self, n_ranks: int, goal: float = math.inf, **options: int) -> Outcome:
        """Search until the epochs are spent, or some island has the score `goal`."""
        outcomes = on_ranks(n_ranks, lambda world: self._search(world, Options.of(**options), goal))
        outcome = outcomes[0]._replace(seconds=max(rank.seconds for rank in outcomes))
        print(f"{self._name}, {n_ranks} ranks, {options}: {outcome}", flush=True)
        return outcome

    def _search(self, world: World, options: Options, goal: float) -> Outcome:
        problem = replace(self._problem, options=options)
        record = SearchRecord(problem, problem.search_knowledge.start)
        search = record.task(world)
        started = time.thread_time()
        best_score = -math.inf
        while best_score < goal and not search.is_done():
            await_reports = world.start_gather(np.array(search.report()))
            search.step(time.thread_time)
            reports = await_reports()
            search.review(reports)
            best_score = reports[:, 0].max()
        search.gather()
        return Outcome(record.score or -math.inf, record.work_done, time.thread_time() - started)


def _tables(given: Namespace) -> list[BenchTable]:
    """Return the tables in `--tables` and two wide ones, or those that `--names` lists."""
    tables = [*tables_in(given.tables), linear_table(1000, 8, 1000), random_table(2000, 5000)]
    return [table for table in tables if not given.names or table.name in given.names.split(",")]


def _seeds(given: Namespace) -> range:
    return range(_FIRST_SEED, _FIRST_SEED + given.seeds)


def _lead(scores: list[float], others: list[float]) -> str:
    """Return the mean lead over the seeds, with its standard error."""
    leads = np.subtract(scores, others).tolist()
    error = stdev(leads) / math.sqrt(len(leads)) if len(leads) > 1 else math.nan
    return f"{mean(leads):+,.1f} ± {error:,.1f}"


def migration(given: Namespace) -> str:
    """Measure a ring of 8 against `--migrants 0`, and against one island with 7 times the work."""
    rows = []
    for table in _tables(given):
        searches = Searches(table)
        ring, apart, alone = (
            [
                searches.run(n_ranks, seed=seed, epochs=epochs, migrants=migrants).score
                for seed in _seeds(given)
            ]
            for n_ranks, epochs, migrants in (
                (_RING_SIZE, given.epochs, 1),
                (_RING_SIZE, given.epochs, 0),
                (1, (_RING_SIZE - 1) * given.epochs, 1),
            )
        )
        rows.append([table.name, mean(ring), _lead(ring, apart), _lead(ring, alone)])
    return markdown(["table", "ring", "lead over no migration", "lead over one island"], rows)


def many_islands(given: Namespace) -> str:
    """Measure when 16 islands reach the score of one island that has six times their epochs."""
    rows = []
    for table in _tables(given):
        searches = Searches(table)
        for seed in _seeds(given):
            one = searches.run(1, seed=seed, epochs=_LONE_EPOCHS_FACTOR * given.epochs)
            many = searches.run(_MANY_ISLANDS, one.score - 1e-3, seed=seed, epochs=given.epochs)
            cells = many.epochs, f"{many.seconds:.1f}", f"{many.score - one.score:+.1f}"
            rows.append([table.name, one.score, f"{one.seconds:.0f}", *cells])
    return markdown(["table", "one island", "s", "16 islands: epochs", "s", "lead"], rows)

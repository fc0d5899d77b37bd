"""The `check` command, which shows how a table will be read and what a run on it will need."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

from islands.api.keywords import LearnKeywords, spelled_out
from islands.common.units import counted, format_duration
from islands.data.schema.description import column_readings, long_form, short_form
from islands.learning.options import Options, parse_options
from islands.learning.pairs.scan import SECONDS_PER_WORK, SHARE_WHILE_GAINING, screen_work
from islands.learning.problem import Problem
from islands.learning.search.plan import MEGABYTE
from islands.running.build_problem import read_problem
from islands.running.tasks.stalling import MAX_SCAN_WORK

if TYPE_CHECKING:
    from pandas import DataFrame

_MIN_VARIABLES_FOR_TWO_RANKS = 100
_VARIABLES_PER_RANK = 16
_MAX_USEFUL_RANKS = 256
_SCAN_SECONDS_PER_RANK = MAX_SCAN_WORK * SECONDS_PER_WORK


@dataclass(repr=False)
class Check:
    """A description of how a table is read. Its text is what `islands check` prints."""

    problem: Problem

    @property
    def rows(self) -> int:
        """The number of rows that a run would use."""
        return self.problem.dataset.n_rows

    @property
    def notes(self) -> list[str]:
        """The notes and warnings that a run would print about the table."""
        return short_form(self.problem.dataset, self.problem.options.reading.missing)[1:]

    @property
    def columns(self) -> "DataFrame":
        """A frame with each column's `kind`, `states`, number `missing`, and `reading` in words."""
        import pandas as pd

        dataset = self.problem.dataset
        facts = {
            variable.name: (variable.kind, variable.states, variable.n_missing)
            for variable in dataset.variables
        }
        rows = [
            (name, *facts.get(name, ("left out", [], None)), reading)
            for name, reading in column_readings(dataset)
        ]
        frame = pd.DataFrame(rows, columns=["column", "kind", "states", "missing", "reading"])
        return frame.astype({"missing": "Int64"}).set_index("column")

    @property
    def scan_seconds(self) -> float:
        """The estimated time of the whole pair scan on one core, or 0 if a run has none."""
        if not self.problem.has_pair_scan:
            return 0.0
        return screen_work(self.problem.dataset.data) * SECONDS_PER_WORK

    @property
    def useful_ranks(self) -> int:
        """The number of ranks worth using, a power of two.

        Each needs its own part of the graph, or some seconds of the pair scan.
        """
        n_variables = self.problem.dataset.n_nodes
        n_ranks = max(self.scan_seconds / _SCAN_SECONDS_PER_RANK, 1.0)
        if n_variables >= _MIN_VARIABLES_FOR_TWO_RANKS:
            n_ranks = max(n_ranks, n_variables / _VARIABLES_PER_RANK)
        return min(2 ** int(math.log2(n_ranks)), _MAX_USEFUL_RANKS)

    def _advice_on_time(self) -> str:
        """Return a line on the time that the pair scan needs, or nothing if a run has none."""
        seconds = self.scan_seconds
        if not seconds:
            return ""
        subject = "\nTime: the scan for pairs of parents takes"
        if seconds <= _SCAN_SECONDS_PER_RANK:
            return f"{subject} a few seconds at most, and a run with no budget completes it."
        ranks = self.useful_ranks
        budget = format_duration(seconds / ranks / SHARE_WHILE_GAINING)
        return (
            f"{subject} about {format_duration(seconds)} of one core, and shares each epoch with "
            f"the rest of the search. To complete it on {counted(ranks, 'rank')}, allow {budget} "
            "after the first gains."
        )

    def __repr__(self) -> str:
        problem = self.problem
        plan = problem.plan
        rank, table, reading = (
            math.ceil(size / MEGABYTE)
            for size in (plan.rank_bytes, plan.table_bytes, plan.reading_bytes)
        )
        return "\n".join(long_form(problem.dataset, problem.options.reading.missing)) + (
            f"\n\nMemory: up to {rank:,} MB for each rank, and {table:,} MB on each node for the "
            f"table. Rank 0 needs {reading:,} MB to read it, so a whole job on one rank takes "
            f"about {max(reading, rank + table):,} MB."
            f"\nRanks: the search can make good use of about {self.useful_ranks:,}."
            f"{self._advice_on_time()}"
        )


@spelled_out
def check(table: Any, **options: Unpack[LearnKeywords]) -> Check:
    """Read a table and its constraints as `learn` would, without running anything.

    Args:
        table: A data frame, an array, a list of lists or a file's name.
        **options: The options of `learn`.

    >>> islands.check(garden).columns.loc["slugs", "states"]
    ['none', 'few', 'many']
    """
    return Check(read_problem(table, Options.of(**parse_options({"quiet": True, **options}))))

"""How a table will be read, and what a run on it will need."""

import math
import resource
import sys
from dataclasses import dataclass
from typing import Any

from islands.data.description import long_form
from islands.runs.posing import read_problem
from islands.search.plan import MEGABYTE
from islands.tasks.options import Options, parse_options
from islands.tasks.problem import Problem


@dataclass
class Check:
    problem: Problem
    reading_megabytes: int

    def __str__(self) -> str:
        problem = self.problem
        rank, table = (
            math.ceil(n / MEGABYTE) for n in (problem.plan.rank_bytes, problem.score.table_bytes)
        )
        return "\n".join(long_form(problem.dataset, problem.options.reading.missing)) + (
            f"\n\nMemory: up to {rank:,} MB for each rank, and {table:,} MB on each node for the "
            f"table. Rank 0 needs {self.reading_megabytes:,} MB to read it."
        )


def check(table: Any, **options: Any) -> Check:
    """Read a table and its constraints as `learn` would, without running anything."""
    problem = read_problem(table, Options.of(**parse_options(options)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Check(problem, peak >> (20 if sys.platform == "darwin" else 10))

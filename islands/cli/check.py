"""Show how a table will be read, and check the constraints on it, without running anything."""

import resource
import sys

from islands.cli.parsing import ALL_GROUPS, Parser
from islands.console import say
from islands.data.description import long_form
from islands.options import Options
from islands.runs.problem import read_problem
from islands.search.memory import rank_megabytes, table_megabytes


def _peak_megabytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)


def main(arguments: list[str]) -> None:
    parser = Parser("check", __doc__, *ALL_GROUPS)
    parser.add_argument("table", metavar="TABLE")
    parsed, given = parser.read(arguments)
    problem = read_problem(parsed.table, Options(**given))
    dataset, options = problem.dataset, problem.options
    n_nodes, n_rows = dataset.codes.shape
    say("\n".join(long_form(dataset, options.missing)))
    say(
        f"\nMemory: up to {rank_megabytes(n_nodes, n_rows, options):,} MB for each rank, "
        f"and {table_megabytes(n_nodes, n_rows, int(dataset.arity.sum())):,} MB on each node for "
        f"the table. Rank 0 needs {_peak_megabytes():,} MB to read it."
    )

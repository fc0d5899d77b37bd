"""Fit a given graph to a table with no search, and test it."""

import warnings
from pathlib import Path

from islands.api.graphs import fit
from islands.cli.learning import default_folder
from islands.cli.parsing import CommandParser
from islands.common.console import say
from islands.common.errors import InputWarning
from islands.common.units import counted, some
from islands.data.schema.description import short_form
from islands.data.tables.settings import Reading
from islands.learning.knowledge_options import KnowledgeOptions
from islands.learning.scores.settings import Scoring
from islands.running.results.outputs import closing_lines
from islands.running.tasks.given import MISSING_ARC, UNSUPPORTED_ARC, FitRecord


def _test_lines(record: FitRecord) -> list[str]:
    lines = []
    tests = record.tests
    for verdict, form in (
        (MISSING_ARC, "The data call for {} that the graph lacks"),
        (UNSUPPORTED_ARC, "The data do not support {}"),
    ):
        if found := [
            f"{' -> '.join(test.arc)} ({test.evidence:+,.1f} nats)"
            for test in tests
            if test.verdict == verdict
        ]:
            lines.append(f"{form.format(counted(len(found), 'arc'))}: {some(found)}.")
    return lines or ["The data call for no further arc, and speak against none."]


def main(arguments: list[str]) -> None:
    """Run `islands fit`."""
    parser = CommandParser("fit", __doc__, Reading, Scoring)
    parser.add_argument("table", metavar="TABLE")
    parser.add_argument("graph", metavar="GRAPH", type=Path, help="from,to table, run or network")
    parser.add_argument(
        "--out", metavar="DIR", type=Path,
        help="the folder to write (default: runs/, the table's name and -fit)",
    )  # fmt: skip
    parser.add_options("arcs that are not to be proposed", KnowledgeOptions, ("forbid", "tiers"))
    given = parser.read(arguments)
    given["out"] = given["out"] or default_folder(given["table"], "-fit")
    # The description of the table, which is printed below, includes the warnings.
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        record = fit(quiet=False, **given).record
    assert isinstance(record, FitRecord)
    problem = record.problem
    notes = short_form(problem.dataset, problem.options.reading.missing)
    say("\n".join([*notes, *_test_lines(record), *closing_lines(record, given["out"])]))

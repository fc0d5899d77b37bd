"""Score a given graph on a table."""

import json
import sys
import warnings
from dataclasses import asdict
from pathlib import Path

from islands.api.graphs import score
from islands.cli.parsing import CommandParser
from islands.common.console import say
from islands.common.errors import InputWarning
from islands.data.tables.settings import Reading
from islands.learning.knowledge_options import KnowledgeOptions
from islands.learning.scores.settings import SCORE_NAMES, Scoring


def main(arguments: list[str]) -> None:
    """Run `islands score`."""
    parser = CommandParser("score", __doc__, Reading, Scoring)
    parser.add_argument("table", metavar="TABLE")
    parser.add_argument(
        "arcs", metavar="ARCS", type=Path, help="from,to table, run or network file"
    )
    parser.add_options("prior knowledge", KnowledgeOptions, ("prior",))
    parser.add_argument("--json", action="store_true", help="print JSON")
    given = parser.read(arguments)
    as_json = given.pop("json")
    # The notes, which are printed below, include the warnings.
    with warnings.catch_warnings(action="ignore", category=InputWarning):
        facts = asdict(score(given.pop("table"), given.pop("arcs"), quiet=as_json, **given))
    for line in facts.pop("notes"):
        say(line, sys.stderr)
    say(json.dumps(facts) if as_json else f"{SCORE_NAMES[facts['kind']]} {facts['score']:.4f}")

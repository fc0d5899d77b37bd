"""Score a given graph on a table."""

import json
import math
import sys
from pathlib import Path

from islands.cli.parsing import Parser
from islands.console import say
from islands.data.arcs import numbered_arcs
from islands.data.description import short_form
from islands.data.reading import read_dataset
from islands.errors import InputError
from islands.models.importing import read_structure
from islands.options import SCORE_NAMES, Options
from islands.runs.problem import score_arcs
from islands.search.completion import complete_from
from islands.search.warm_up import prepare, scoring_kernels, search_kernels


def main(arguments: list[str]) -> None:
    parser = Parser("score", __doc__, "table", "score")
    parser.add_argument("table", metavar="TABLE")
    parser.add_argument(
        "arcs", metavar="ARCS", type=Path, help="from,to table, run or network file"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parsed, given = parser.read(arguments)
    options = Options(**given)
    dataset = read_dataset(parsed.table, options)
    arcs = numbered_arcs(read_structure(parsed.arcs, dataset.names).arcs, dataset, str(parsed.arcs))
    for line in short_form(dataset, options.missing)[1:]:
        say(line, sys.stderr)
    codes = dataset.codes
    if dataset.n_blank:
        prepare(search_kernels, quiet=parsed.json)
        codes = complete_from(codes, dataset.arity, arcs, options.seed)
    else:
        prepare(scoring_kernels, quiet=parsed.json)
    score = score_arcs(codes, dataset.arity, arcs, options)
    if not math.isfinite(score):
        raise InputError(f"a node of {parsed.arcs} has too many parents to be scored")
    if parsed.json:
        facts = {"score": score, "kind": options.score, "arcs": len(arcs), "rows": dataset.n_rows}
        say(json.dumps(facts | {"imputed_cells": dataset.n_blank}))
    else:
        say(f"{SCORE_NAMES[options.score]} {score:.4f}")

"""Give the log-likelihood of new rows under a run's network, beside that with no arcs."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from islands.api.applying import evaluate
from islands.api.evaluation import Evaluation
from islands.cli.parsing import NETWORK_HELP, CommandParser
from islands.cli.warning_lines import warnings_as_lines
from islands.common.console import say
from islands.common.units import counted

_MAX_NAME_WIDTH = 30
_CELLS_SHOWN = 5
_TOTALS = ("log_likelihood", "log_likelihood_no_arcs", "rows", "blank_cells", "unseen_cells")


def _print(found: Evaluation) -> None:
    say(f"Log-likelihood of {counted(found.rows, 'row')}, in nats a row; higher is better.\n")
    parts = found.variables[["log_likelihood", "log_likelihood_no_arcs"]].itertuples()
    lines = [("(all)", found.log_likelihood, found.log_likelihood_no_arcs), *parts]
    width = min(max(len(name) for name, _, _ in lines), _MAX_NAME_WIDTH)
    say(f"{'':{width}}  {'network':>11}  {'no arcs':>11}  {'gain':>11}")
    for name, network, no_arcs in lines:
        say(f"{name:{width}}  {network:11.4f}  {no_arcs:11.4f}  {network - no_arcs:11.4f}")
    if found.blank_cells:
        say(f"\nMissing values, which were integrated out: {counted(found.blank_cells, 'cell')}.")


def _print_surprises(found: Evaluation, path: Path) -> None:
    say(f"\nWrote each cell's surprise to {path}. The largest, in nats:")
    cells = found.surprise.to_numpy()
    largest = np.argsort(-cells, axis=None)[: min(_CELLS_SHOWN, found.surprise.count().sum())]
    for row, column in zip(*np.unravel_index(largest, cells.shape), strict=True):
        say(f"{cells[row, column]:9.1f}  {found.surprise.columns[column]} in row {row + 1:,}")


def _finite(facts: dict[Any, float]) -> dict[Any, float | None]:
    """Replace minus infinity, which JSON lacks, by null."""
    return {name: value if math.isfinite(value) else None for name, value in facts.items()}


def main(arguments: list[str]) -> None:
    """Run `islands evaluate`."""
    parser = CommandParser("evaluate", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help=NETWORK_HELP)
    parser.add_new_rows()
    parser.add_argument(
        "--surprise", metavar="FILE", type=Path,
        help="a CSV file for each cell's surprise given its parents",
    )  # fmt: skip
    parser.add_argument("--json", action="store_true", help="print JSON")
    given = parser.read(arguments)
    as_json = given.pop("json")
    with warnings_as_lines():
        found = evaluate(**given)
    if as_json:
        totals = _finite({name: getattr(found, name) for name in _TOTALS})
        parts = found.variables.to_dict("index")
        say(json.dumps(totals | {"variables": {name: _finite(own) for name, own in parts.items()}}))
        return
    _print(found)
    if given["surprise"]:
        _print_surprises(found, given["surprise"])

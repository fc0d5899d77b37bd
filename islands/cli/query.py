"""Give the distribution of some variables, under evidence and interventions."""

import json
from pathlib import Path
from typing import Any

from islands.api.applying import query
from islands.cli.parsing import NETWORK_HELP, CommandParser
from islands.common.console import say


def _as_text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def main(arguments: list[str]) -> None:
    """Run `islands query`."""
    parser = CommandParser("query", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help=NETWORK_HELP)
    parser.add_argument(
        "--target", metavar="NAME", nargs="+", action="extend",
        help="the variables to ask about (default: all that are neither given nor set)",
    )  # fmt: skip
    parser.add_conditions()
    parser.add_quantiles()
    parser.add_argument("--out", metavar="FILE", type=Path, help="a CSV file for the answer")
    parser.add_argument("--json", action="store_true", help="print JSON")
    given = parser.read(arguments)
    as_json = given.pop("json")
    found = query(**given)
    cells = found.to_dict("records")[0]
    notes = found.attrs.get("notes", [])
    if as_json:
        errors = found.attrs.get("standard_errors", {})
        say(json.dumps({"answer": cells, "standard_errors": errors, "notes": notes}, default=str))
        return
    width = max(len(str(label)) for label in cells)
    for label, value in cells.items():
        say(f"{label:{width}}  {_as_text(value)}")
    if notes:
        say("\n".join(["", *notes]))

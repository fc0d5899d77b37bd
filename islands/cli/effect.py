"""Estimate the total effect of one variable on another, with a 95% interval."""

import json
import math
from itertools import groupby
from pathlib import Path
from typing import Any

from islands.api.causes import effect, plain_rows
from islands.causal.effects.question import Among
from islands.causal.wording import DIFFERENCE
from islands.cli.parsing import CommandParser
from islands.common.console import say
from islands.common.units import counted, some


def _heading(row: dict[str, Any]) -> str:
    """Say which answer a row belongs to, and what it adjusts for."""
    parts = [f"After {counted(row['lag'], 'step')}"] if "lag" in row else []
    if row["directions"]:
        parts.append(f"If {row['directions']}")
    if row["adjust_for"] is not None:
        parts.append(f"Adjust for {some(row['adjust_for'], 20) or 'nothing'}")
    if "strength" in row:
        parts.append(f"{row['strength']:.0%} of the bootstrap's graphs have a path")
    return "".join(f"{part}. " for part in parts).rstrip()


def _line(row: dict[str, Any]) -> str:
    if row["estimate"] is None:
        amount = "unknown"
    elif row["low"] is None:
        amount = "0"
    else:
        amount = DIFFERENCE.amount(row["estimate"], row["low"], row["high"])
    rows = f", among the {row['among']} ({counted(row['rows'], 'row')})"
    return f"  {row['meaning']}{rows * (row['among'] != Among.ALL)}: {amount}"


def _for_json(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row with null for an unbounded end, since JSON has no infinity."""
    return {name: None if cell in (math.inf, -math.inf) else cell for name, cell in row.items()}


def main(arguments: list[str]) -> None:
    """Run `islands effect`."""
    parser = CommandParser("effect", __doc__)
    parser.add_argument("run", metavar="RUN", type=Path, help="the folder of a run or a fit")
    parser.add_argument("cause", metavar="CAUSE")
    parser.add_argument("outcome", metavar="OUTCOME")
    parser.add_argument(
        "--values", metavar="A,B",
        help="the cause's values to compare, the baseline first (default: all states, or per unit)",
    )  # fmt: skip
    parser.add_argument(
        "--lags", metavar="J,K", help="steps from cause to outcome (default: 0 to the run's lags)"
    )
    parser.add_argument(
        "--among", metavar="ROWS", default=Among.ALL,
        help=f"the rows to average over: {', '.join(Among)} (default: all)",
    )  # fmt: skip
    parser.add_argument(
        "--given", metavar="NAME=VALUE", nargs="+", action="extend",
        help="a subgroup, such as sex=female or age=40..60",
    )  # fmt: skip
    parser.add_argument("--weights", metavar="COLUMN", help="a column of survey weights")
    parser.add_argument(
        "--adjust", metavar="A,B", help="the variables to adjust for (default: from the graph)"
    )
    parser.add_argument(
        "--bootstrap", metavar="DIR", type=Path, help="include a bootstrap's doubt about the graph"
    )
    parser.add_seed()
    parser.add_argument("--out", metavar="FILE", type=Path, help="a CSV file for the answers")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    given = parser.read(arguments)
    as_json = given.pop("json")
    found = effect(**given)
    rows = plain_rows(found)
    if as_json:
        say(json.dumps({"answers": list(map(_for_json, rows)), "notes": found.attrs["notes"]}))
        return
    for heading, own in groupby(rows, _heading):
        say("\n".join(filter(None, (heading, *map(_line, own)))))
    say("\n".join(["", *found.attrs["notes"]]))

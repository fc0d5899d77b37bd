"""Measure how far network A is from the reference B."""

import json
from dataclasses import asdict
from pathlib import Path

from islands.api.graphs import compare
from islands.cli.parsing import CommandParser
from islands.common.console import say
from islands.model.graphs.comparison import Agreement, Comparison
from islands.model.graphs.pag_comparison import PagComparison


def _edge_text(pair: tuple[str, str], mark: str | None) -> str:
    return f" {mark} ".join(pair) if mark else "no arc"


def _print(comparison: Comparison) -> None:
    graphs = "PAGs" if isinstance(comparison, PagComparison) else "CPDAGs"
    say(f"Structural Hamming distance (shd) between the {graphs}: {comparison.shd}\n")
    say(f"{'':10}precision  recall      F")
    for level, found in vars(comparison).items():
        if isinstance(found, Agreement):
            say(f"{level:10}{found.precision:9.3f}{found.recall:8.3f}{found.f:7.3f}")
    if comparison.differences:
        say("")
    for difference in comparison.differences:
        first = _edge_text(difference.pair, difference.first)
        second = _edge_text(difference.pair, difference.second)
        say(f"A has {first}; B has {second}")


def main(arguments: list[str]) -> None:
    """Run `islands compare`."""
    parser = CommandParser("compare", __doc__)
    for name in "AB":
        parser.add_argument(name, type=Path, help="a run's folder, from,to table or network file")
    parser.add_argument("--json", action="store_true", help="print JSON")
    given = parser.read(arguments)
    comparison = compare(given["A"], given["B"])
    if given["json"]:
        say(json.dumps(asdict(comparison)))
    else:
        _print(comparison)

"""Measure how far network A is from the reference B."""

import json
from dataclasses import asdict
from pathlib import Path

from islands.cli.parsing import Parser
from islands.console import say, warn
from islands.errors import InputError
from islands.graphs.comparison import Comparison, compare
from islands.models.importing import read_structure
from islands.models.network import Structure


def _variables(structure: Structure) -> set[str]:
    return {*structure.names, *(name for arc in structure.arcs for name in arc)}


def _check_variables(paths: list[Path], structures: list[Structure]) -> None:
    first, second = map(_variables, structures)
    if first and second and not first & second:
        raise InputError(f"{paths[0]} and {paths[1]} have no variable in common")
    for path, structure, others in zip(paths, structures, (second, first), strict=True):
        if structure.names and (absent := sorted(others - set(structure.names))):
            warn(f"{path} lacks {len(absent):,} of the other's variables, such as {absent[0]!r}")


def _print(comparison: Comparison) -> None:
    say(f"Structural Hamming distance (shd) between the CPDAGs: {comparison.shd}\n")
    say(f"{'':10}precision  recall      F")
    for level in ("arcs", "skeleton", "cpdag"):
        found = getattr(comparison, level)
        say(f"{level:10}{found.precision:9.3f}{found.recall:8.3f}{found.f:7.3f}")
    if comparison.differences:
        say("")
    for difference in comparison.differences:
        marks = (difference.first, difference.second)
        first, second = (f" {mark} ".join(difference.pair) if mark else "no arc" for mark in marks)
        say(f"A has {first}; B has {second}")


def main(arguments: list[str]) -> None:
    parser = Parser("compare", __doc__)
    for name in "AB":
        parser.add_argument(name, type=Path, help="a run's folder, from,to table or network file")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parsed, _ = parser.read(arguments)
    paths = [parsed.A, parsed.B]
    structures = list(map(read_structure, paths))
    _check_variables(paths, structures)
    comparison = compare(*(structure.arcs for structure in structures))
    if parsed.json:
        say(json.dumps(asdict(comparison)))
    else:
        _print(comparison)

"""Tables of arcs, and other tables of two columns that name variables."""

from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter
from string import digits

import numpy as np

from bncore.arrays import Ints
from islands.console import warn
from islands.data.dataset import Dataset
from islands.data.edges import (
    ARC_HEADERS,
    Edge,
    Headers,
    end_places,
    listed_edges,
    named_pairs,
    named_places,
)
from islands.data.loading import read_sheet
from islands.data.sheet import Sheet, normalised
from islands.errors import InputError, suggestion

Arc = tuple[str, str]


def sheet_pairs(sheet: Sheet, known: Collection[str], headers: Headers) -> list[Arc]:
    """The two columns that `headers` name. A file that begins with a `known` name has no header."""
    pairs = named_pairs(sheet.names, columns := sheet.columns(), headers)
    if pairs is None and len(sheet.names) == 2 and sheet.names[0] in known:
        pairs = [tuple(sheet.names), *zip(*columns, strict=True)]
    if pairs is not None:
        return [(first, second) for first, second in pairs]
    raise InputError(
        f"{sheet.source} must have the header {','.join(headers[0])}, "
        f"but begins with {','.join(sheet.names[:5])!r}"
    )


def sheet_edges(sheet: Sheet, known: Collection[str]) -> list[Edge]:
    """The edges of an arc list, whose first row is a header unless it names variables.

    `known` are the table's variables, if the graph goes with a table.
    """
    header = sheet.names
    columns = sheet.columns()
    if named_places(header, ARC_HEADERS):
        return listed_edges(header, columns, sheet.source)
    if len(header) == 2 and any(name in known for name in header):
        return [tuple(header), *zip(*columns, strict=True)]
    places = end_places(header, sheet.source)
    first, second = (header[place] for place in places)
    if known:
        may_be_an_arc = first in known or second in known
    else:
        stems = {name.rstrip(digits) for place in places for name in columns[place]}
        may_be_an_arc = not stems.isdisjoint(name.rstrip(digits) for name in (first, second))
    if may_be_an_arc:
        raise InputError(
            f"{sheet.source} must have the header from,to: its first row, "
            f"{','.join(header[:5])!r}, looks like an arc"
        )
    edges = listed_edges(header, columns, sheet.source)
    if not known:
        warn(
            f"{sheet.source}: took the first row for a header, and the arcs to run from {first!r} "
            f"to {second!r}. To say otherwise, head the two columns from and to"
        )
    return edges


def read_pairs(file: str) -> list[Arc]:
    """A from,to table's arcs."""
    return sheet_pairs(read_sheet(file), (), ARC_HEADERS)


def node_numbers(names: Iterable[str], dataset: Dataset, where: str) -> Ints:
    """The variables' numbers. A name is matched in the form that the table's names are given."""
    number_of = {normalised(name): number for number, name in enumerate(dataset.names)}
    try:
        return np.array([number_of[normalised(name)] for name in names], np.int64)
    except KeyError as error:
        name = error.args[0]
        if name in dataset.left_out:
            problem = f"{name!r} is left out of the table {dataset.left_out[name]}"
        else:
            problem = f"the table has no variable {name!r}{suggestion(name, number_of)}"
        raise InputError(f"{where}: {problem}") from None


def numbered_arcs(arcs: Iterable[Arc], dataset: Dataset, where: str) -> Ints:
    """Distinct (parent, child) rows, sorted."""
    numbers = node_numbers((name for arc in arcs for name in arc), dataset, where).reshape(-1, 2)
    n_nodes = len(dataset.variables)
    return np.column_stack(np.divmod(np.unique(numbers[:, 0] * n_nodes + numbers[:, 1]), n_nodes))


def parents_of(arcs: Ints, n_nodes: int) -> list[list[int]]:
    """Each variable's, ascending."""
    parents: list[list[int]] = [[] for _ in range(n_nodes)]
    for parent, child in sorted(arcs.tolist()):
        parents[child].append(parent)
    return parents


def find_cycle(arcs: Iterable[Arc]) -> list[str]:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for parent, child in arcs:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]
    return []


def refuse_cycle(arcs: Iterable[Arc], where: str) -> None:
    if cycle := find_cycle(arcs):
        raise InputError(f"{where}: the arcs form a cycle, {' -> '.join(cycle)}")

"""Tables of arcs, and other tables of two columns that name variables."""

from collections.abc import Collection, Iterable
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bncore.arrays import Ints
from islands.data.dataset import Dataset
from islands.data.loading import read_sheet
from islands.data.settings import ARC_HEADERS, Source
from islands.errors import InputError, suggestion

Arc = tuple[str, str]


def read_pairs(
    source: Source, known: Collection[str] = (), headers: tuple[Arc, ...] = ARC_HEADERS
) -> list[Arc]:
    """The two columns that `headers` name. A file that begins with a `known` name has no header."""
    if not isinstance(source, str):
        return list(source or ())
    sheet = read_sheet(source)
    folded = [name.lower() for name in sheet.names]
    for first, second in headers:
        if first in folded and second in folded:
            columns = sheet.column(folded.index(first)), sheet.column(folded.index(second))
            return list(zip(*columns, strict=True))
    if len(sheet.names) == 2 and sheet.names[0] in known:
        return [
            (sheet.names[0], sheet.names[1]),
            *zip(sheet.column(0), sheet.column(1), strict=True),
        ]
    raise InputError(
        f"{source} must have the header {','.join(headers[0])}, "
        f"but begins with {','.join(sheet.names[:5])!r}"
    )


def node_numbers(names: Iterable[str], dataset: Dataset, where: str) -> Ints:
    number_of = {name: number for number, name in enumerate(dataset.names)}
    try:
        return np.array([number_of[name] for name in names], np.int64)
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


def refuse_cycle(arcs: Iterable[Arc], where: str) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for parent, child in arcs:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(f"{where}: the arcs form a cycle, {' -> '.join(error.args[1])}") from None

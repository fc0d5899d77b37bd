"""Convert arcs between pairs of names and pairs of node numbers, and check them for cycles."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

import numpy as np

from bncore.arrays import Ints
from islands.common.errors import InputError, suggestion
from islands.data.schema.dataset import Dataset
from islands.data.schema.timing import split_lag
from islands.data.tables.names import normalised

Arc = tuple[str, str]  # (parent, child)
Edge = tuple[str, ...]  # the names of its two ends, optionally followed by its kind


def node_numbers(names: Iterable[str], dataset: Dataset, where: str) -> Ints:
    """Return the node number of each named variable.

    Names are normalised before they are matched. An unknown name raises an InputError whose message
    begins with `where`, the file or option that gave it.
    """
    number_of = {normalised(name): number for number, name in enumerate(dataset.names)}
    try:
        return np.array([number_of[normalised(name)] for name in names], np.int64)
    except KeyError as error:
        name = error.args[0]
        if name in dataset.left_out:
            problem = f"{name!r} is left out of the table {dataset.left_out[name]}"
        elif split_lag(name)[0] in number_of:
            problem = f"{name!r} has a longer lag than the {dataset.timing.n_lags} of --lags"
        else:
            problem = f"the table has no variable {name!r}{suggestion(name, number_of)}"
        raise InputError(f"{where}: {problem}") from None


def numbered_arcs(arcs: Iterable[Arc], dataset: Dataset, where: str) -> Ints:
    """Return the distinct arcs as sorted (parent, child) rows of node numbers."""
    numbers = node_numbers((name for arc in arcs for name in arc), dataset, where).reshape(-1, 2)
    n_nodes = len(dataset.variables)
    return np.column_stack(np.divmod(np.unique(numbers[:, 0] * n_nodes + numbers[:, 1]), n_nodes))


def parents_of(arcs: Ints, n_nodes: int) -> list[list[int]]:
    """Return each node's parents in ascending order, given (parent, child) rows."""
    parents: list[list[int]] = [[] for _ in range(n_nodes)]
    for parent, child in sorted(arcs.tolist()):
        parents[child].append(parent)
    return parents


def find_cycle(arcs: Iterable[Arc]) -> list[str]:
    """Return the names along a directed cycle, the first repeated last, or [] if there is none."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for parent, child in arcs:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]
    return []


def refuse_cycle(arcs: Iterable[Arc], where: str) -> None:
    """Raise an InputError that shows a cycle, if the arcs have one."""
    if cycle := find_cycle(arcs):
        raise InputError(f"{where}: the arcs form a cycle, {' -> '.join(cycle)}")

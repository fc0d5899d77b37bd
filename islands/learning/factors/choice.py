"""How many factors a run's options and its table allow, and where they stand among its nodes."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints
from islands.common.errors import InputError
from islands.common.units import counted
from islands.data.knowledge.knowledge import Knowledge, forbidden_children
from islands.data.schema.dataset import Dataset
from islands.data.tables.limits import MAX_FACTORS, MAX_PARENTS

# What a factor needs if nobody asked for it.
_MIN_CHILDREN = 10
_CHILDREN_PER_FACTOR = 5
# Any number needs this many children and rows for each factor, or it fits anything.
_MIN_PER_FACTOR = 3


class Wanted(NamedTuple):
    """How many factors a table may get, and the nodes on which they act."""

    fewest: int
    most: int
    children: Ints
    upstream: Ints  # the nodes that come before the factors, and so may be their causes

    @property
    def is_fixed(self) -> bool:
        """Whether the number is given."""
        return self.fewest == self.most


def possible_children(dataset: Dataset) -> Ints:
    """Return the continuous nodes, but for those that are derived or are set in every row."""
    nodes = enumerate(dataset.variables[: dataset.n_nodes])
    own = [node for node, variable in nodes if not (variable.states or variable.sources)]
    return np.setdiff1d(np.array(own, np.int64), dataset.always_set)


def _upstream(knowledge: Knowledge, nodes: Ints, known: set[int], given_arcs: Ints) -> Ints:
    """Return the `known` nodes and those that precede most of `nodes`, with their ancestors.

    One node precedes another if only the arc into it is forbidden, as between two tiers.
    """
    found = set(known)
    if len(forbidden := knowledge.forbidden):
        for node in range(knowledge.n_nodes):
            is_no_parent = np.unpackbits(forbidden[node], bitorder="little")[nodes] > 0
            if 2 * is_no_parent.sum() > len(nodes):
                is_later = is_no_parent & ~forbidden_children(forbidden, node)[nodes]
                if 2 * is_later.sum() > len(nodes):
                    found.add(node)
    arcs = given_arcs[given_arcs[:, 0] < knowledge.n_nodes]
    while further := set(arcs[np.isin(arcs[:, 1], list(found)), 0].tolist()) - found:
        found |= further
    return np.array(sorted(found), np.int64)


def wanted_factors(
    dataset: Dataset,
    knowledge: Knowledge,
    given_arcs: Ints,
    number: int | None,
    earlier: Collection[int],
) -> Wanted:
    """Return a given `number`, or raise InputError. For None, return the range to choose from."""
    continuous = possible_children(dataset)
    upstream = continuous[:0]
    if number != 0 and len(continuous):
        upstream = _upstream(
            knowledge, continuous, {*dataset.always_set.tolist(), *earlier}, given_arcs
        )
    children = np.setdiff1d(continuous, upstream)
    n_parents = np.bincount(given_arcs[:, 1], minlength=dataset.n_nodes)[children]
    room = MAX_PARENTS - int(n_parents.max(initial=0))
    if number is None:
        most = min(len(children) // _CHILDREN_PER_FACTOR, dataset.n_rows // _MIN_PER_FACTOR)
        most = min(most, room, MAX_FACTORS) * (len(children) >= _MIN_CHILDREN)
        return Wanted(0, most, children, upstream)
    # Columns in earlier tiers count too, since they tell of the factors as their causes.
    n_columns = min(len(continuous), 2 * len(children))
    if _MIN_PER_FACTOR * number > min(n_columns, dataset.n_rows):
        raise InputError(
            f"--factors {number} needs at least {_MIN_PER_FACTOR * number} continuous variables "
            f"and as many rows, and {dataset.source} has {n_columns:,} and "
            f"{counted(dataset.n_rows, 'row')}"
        )
    if number > room:
        raise InputError(
            f"--factors {number} and the given arcs would make more than {MAX_PARENTS} parents"
        )
    return Wanted(number, number, children, upstream)

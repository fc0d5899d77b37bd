"""How many factors a run's options and its table allow."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints
from islands.common.errors import InputError
from islands.common.units import counted
from islands.data.schema.dataset import Dataset
from islands.data.tables.limits import MAX_FACTORS, MAX_PARENTS

# What a factor needs if nobody asked for it.
_MIN_CHILDREN = 10
_CHILDREN_PER_FACTOR = 5
_ROWS_PER_FACTOR = 10
# A number that is given needs this many children and rows for each factor, or it fits anything.
_MIN_PER_FACTOR = 3


class Wanted(NamedTuple):
    """How many factors a table may get, and the nodes on which they act."""

    fewest: int
    most: int
    children: Ints

    @property
    def is_fixed(self) -> bool:
        """Whether the number is given."""
        return self.fewest == self.most


def _children(dataset: Dataset) -> Ints:
    """Return the continuous nodes, but for those that are derived or are set in every row."""
    nodes = enumerate(dataset.variables[: dataset.n_nodes])
    own = [node for node, variable in nodes if not (variable.states or variable.sources)]
    return np.setdiff1d(np.array(own, np.int64), dataset.always_set)


def wanted_factors(dataset: Dataset, given_arcs: Ints, number: int | None) -> Wanted:
    """Return a given `number`, or raise InputError. For None, return the range to choose from."""
    children = _children(dataset)
    n_parents = np.bincount(given_arcs[:, 1], minlength=dataset.n_nodes)[children]
    room = MAX_PARENTS - int(n_parents.max(initial=0))
    if number is None:
        most = min(len(children) // _CHILDREN_PER_FACTOR, dataset.n_rows // _ROWS_PER_FACTOR)
        return Wanted(0, min(most, room, MAX_FACTORS) * (len(children) >= _MIN_CHILDREN), children)
    if _MIN_PER_FACTOR * number > min(len(children), dataset.n_rows):
        raise InputError(
            f"--factors {number} needs at least {_MIN_PER_FACTOR * number} continuous variables "
            f"and as many rows, and {dataset.source} has {len(children):,} and "
            f"{counted(dataset.n_rows, 'row')}"
        )
    if number > room:
        raise InputError(
            f"--factors {number} and the given arcs would make more than {MAX_PARENTS} parents"
        )
    return Wanted(number, number, children)

"""Constraints on the arcs of a graph, in the form that kernels can check quickly."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.dag import NONE
from bncore.jit import inlined


class Constraints(NamedTuple):
    """The required arcs, the forbidden arcs and the limit on a node's number of parents."""

    required: Ints  # parent lists, whose width is the limit on the number of parents
    # (nodes, bytes): bit p of row c forbids the arc p -> c. It is empty if no arc is forbidden.
    forbidden: Unsigned
    n_exogenous: int = 0  # the columns after the nodes, which can only be parents

    @property
    def n_columns(self) -> int:
        """The number of possible parents: the nodes and the exogenous columns."""
        return len(self.required) + self.n_exogenous


def no_constraints(n_nodes: int, max_parents: int) -> Constraints:
    """Return constraints that only limit the number of parents."""
    empty = np.full((n_nodes, min(max_parents, n_nodes - 1)), NONE, np.int32)
    return Constraints(empty, np.zeros((0, 0), np.uint8))


@inlined
def may_add(constraints: Constraints, parent: int, child: int) -> bool:
    """Return whether the arc is neither a loop nor forbidden. Longer cycles are not checked."""
    if parent == child:
        return False
    forbidden = constraints.forbidden
    return len(forbidden) == 0 or not forbidden[child, parent >> 3] >> (parent & 7) & 1


@inlined
def may_remove(constraints: Constraints, parent: int, child: int) -> bool:
    """Return whether the arc is not required."""
    for required in constraints.required[child]:
        if required == parent:
            return False
    return True

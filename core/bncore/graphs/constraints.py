"""Which parent sets are allowed."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.dag import NONE
from bncore.jit import inlined


class Constraints(NamedTuple):
    required: Ints  # parent lists, as wide as the limit on parents
    forbidden: Unsigned  # (nodes, bytes): bit p of row c forbids p -> c; no rows if none is


def no_constraints(n_nodes: int, max_parents: int) -> Constraints:
    empty = np.full((n_nodes, min(max_parents, n_nodes - 1)), NONE, np.int32)
    return Constraints(empty, np.zeros((0, 0), np.uint8))


@inlined
def may_add(constraints: Constraints, parent: int, child: int) -> bool:
    if parent == child:
        return False
    forbidden = constraints.forbidden
    return len(forbidden) == 0 or not forbidden[child, parent >> 3] >> (parent & 7) & 1


@inlined
def may_remove(constraints: Constraints, parent: int, child: int) -> bool:
    for required in constraints.required[child]:
        if required == parent:
            return False
    return True

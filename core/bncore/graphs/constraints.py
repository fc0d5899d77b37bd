"""Which parent sets are allowed."""

from typing import NamedTuple

from bncore.arrays import Ints, Unsigned
from bncore.jit import inlined


class Constraints(NamedTuple):
    required: Ints  # parent lists, as wide as the limit on parents
    forbidden: Unsigned  # (nodes, bytes): bit p of row c forbids p -> c; no rows if none is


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

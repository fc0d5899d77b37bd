"""Prior weights on arcs. An arc that the prior lists pays the usual penalty less its *bonus*.

The list is sparse, since a table may have billions of possible arcs. A pass over a child's
candidate parents needs their bonuses by position, so one child's are *spread* over a dense row.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE
from bncore.jit import inlined, routine, wide
from bncore.references import by_reference


class Bonuses(NamedTuple):
    """The listed arcs, sorted by child and then by parent."""

    start: Ints  # (nodes + 1,) the index of each child's first arc; empty if no arc is listed
    parents: Ints
    nats: Floats  # negative if the arc is less likely than one that is not listed
    largest: float  # at least 0


NO_BONUSES = Bonuses(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0), 0.0)


@by_reference
class ArcPrior(NamedTuple):
    """The bonuses, with one scorer's scratch space."""

    bonuses: Bonuses
    row: Floats  # (columns,) the bonus of each parent of one child; empty if no arc is listed
    row_owner: Ints  # (1,) that child, or NONE


def new_arc_prior(bonuses: Bonuses = NO_BONUSES, n_columns: int = 0) -> ArcPrior:
    """Allocate a scorer's prior, for a table of `n_columns`."""
    return ArcPrior(bonuses, np.zeros(n_columns if len(bonuses.start) else 0), np.full(1, NONE))


@routine
def _listed_bonus(prior: ArcPrior, child: int, parent: int) -> float:
    if prior.row_owner[0] == child:
        return float(prior.row[parent])
    bonuses = prior.bonuses
    low = bonuses.start[child]
    high = end = bonuses.start[child + 1]
    while low < high:
        middle = (low + high) >> 1
        if bonuses.parents[middle] < parent:
            low = middle + 1
        else:
            high = middle
    return float(bonuses.nats[low]) if low < end and bonuses.parents[low] == parent else 0.0


@inlined
def arc_penalties(prior: ArcPrior, per_arc: float, child: int, parents: Ints) -> float:
    """Return what the arcs of a family pay, where one that is not listed pays `per_arc`."""
    total = per_arc * len(parents)
    if len(prior.row):
        for parent in parents:
            total -= _listed_bonus(prior, child, wide(parent))
    return total


@routine
def _spread(prior: ArcPrior, child: int) -> None:
    start, parents, nats, _ = prior.bonuses
    row = prior.row
    owner = prior.row_owner[0]
    if owner != NONE:
        for index in range(np.uint64(start[owner]), np.uint64(start[owner + 1])):
            row[np.uint32(parents[index])] = 0.0
    for index in range(np.uint64(start[child]), np.uint64(start[child + 1])):
        row[np.uint32(parents[index])] = nats[index]
    prior.row_owner[0] = child


@inlined
def spread_bonuses(prior: ArcPrior, child: int) -> None:
    """Make `prior.row` hold the bonuses of the child's parents."""
    if len(prior.row) and prior.row_owner[0] != child:
        _spread(prior, child)


@inlined
def bonus_in(row: Floats, parent: int) -> float:
    """Return a parent's bonus from `ArcPrior.row`, which may be empty."""
    return float(row[parent]) if len(row) else 0.0

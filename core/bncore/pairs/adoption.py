"""Hand the families that the pair scan has found to the local search."""

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import (
    add_parent,
    copy_parents,
    count_parents,
    find_cycle,
    has_parent,
    new_walk,
)
from bncore.jit import kernel, wide
from bncore.pairs.families import Families
from bncore.search.cache import Cache, store_set


@kernel
def add_acyclic_arcs(parents: Ints, families: Families) -> None:
    """Add the arcs of each family in turn to `parents`, if they fit there and close no cycle."""
    walk = new_walk(len(parents))
    before = np.empty(parents.shape[1], np.int32)
    for index, child in enumerate(families.children):
        row = parents[child]
        added = families.parents[index, : count_parents(families.parents[index])]
        if count_parents(row) + len(added) > len(row):
            continue
        copy_parents(row, before)
        for parent in added:
            if not has_parent(row, parent):
                add_parent(row, parent)
        if find_cycle(parents, families.children[index : index + 1], walk)[0]:
            copy_parents(before, row)


@kernel
def store_families(cache: Cache, families: Families) -> None:
    """Store the families in the cache. Each child's chosen set must be updated afterwards."""
    for index, child in enumerate(families.children):
        parents = families.parents[index, : count_parents(families.parents[index])]
        store_set(cache, wide(child), parents, families.scores[index])

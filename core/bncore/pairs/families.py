"""Score the families that the pair scan proposes."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.constraints import Constraints, may_add
from bncore.graphs.dag import NONE, add_parent, count_parents, has_parent, is_node, same_parents
from bncore.jit import frugal_kernel, inlined, routine, wide
from bncore.scores.discrete import DiscreteScorer
from bncore.scores.interface import score_extensions, score_family

# Each of a triple's variables is tried as the child, with its required and its present parents.
FAMILIES_PER_TRIPLE = 6


class Families(NamedTuple):
    """A list of families, in which a child may occur more than once."""

    children: Ints  # (families,)
    parents: Ints  # (families, limit on parents), padded as in parent lists
    scores: Floats  # (families,): the local scores


def new_families(n_families: int, max_parents: int) -> Families:
    """Allocate a list of families."""
    parents = np.full((n_families, max_parents), NONE, np.int32)
    return Families(np.zeros(n_families, np.int32), parents, np.zeros(n_families))


@frugal_kernel
def score_all_extensions(
    scorer: DiscreteScorer, child: int, parents: Ints, scores: Floats
) -> float:
    """Set `scores[x]` to the score with x as a further parent, and return the score without."""
    return score_extensions(scorer, child, parents, parents[:0], scores)


@routine
def _score_with(
    scorer: DiscreteScorer, child: int, base: Ints, first: int, second: int, row: Ints
) -> float:
    """Score `child` with the categorical members of `base` and up to two more parents.

    A further parent that is NONE is left out. The parents are written into `row`.
    """
    row[:] = NONE
    for parent in base[: count_parents(base)]:
        if scorer.table.arity[parent] > 1:
            add_parent(row, parent)
    for parent in (first, second):
        if parent != NONE:
            add_parent(row, parent)
    return score_family(scorer, child, row[: count_parents(row)])


@inlined
def _may_extend(constraints: Constraints, child: int, base: Ints, first: int, second: int) -> bool:
    """Return whether both variables are new to `base`, are allowed, and have room in it."""
    if count_parents(base) + 2 > len(base) or has_parent(base, first) or has_parent(base, second):
        return False
    return may_add(constraints, first, child) and may_add(constraints, second, child)


@frugal_kernel
def confirm_triples(
    scorer: DiscreteScorer,
    constraints: Constraints,
    present: Ints,
    triples: Ints,
    margin: float,
    found: Families,
) -> int:
    """List in `found` the families in which two of a triple are worth having only together.

    The two must raise the score by `margin` more than the sum of what each raises it by alone.
    `present` holds the parent lists of the best graph. Returns the number of families.
    """
    n_found = 0
    for triple in triples:
        for turn in range(FAMILIES_PER_TRIPLE):
            child = wide(triple[turn % 3])
            first = wide(triple[(turn + 1) % 3])
            second = wide(triple[(turn + 2) % 3])
            if not is_node(child, len(present)):
                continue
            required = constraints.required[child]
            base = required if turn < 3 else present[child]
            is_repeated = turn >= 3 and same_parents(base, required)
            # The local search already tries every partner for a parent that the child has.
            is_known = has_parent(present[child], first) or has_parent(present[child], second)
            if is_repeated or is_known or not _may_extend(constraints, child, base, first, second):
                continue
            row = found.parents[n_found]
            alone = _score_with(scorer, child, base, NONE, NONE, row)
            gain = _score_with(scorer, child, base, first, second, row) - alone
            for parent in (first, second):
                if gain > margin:
                    gain -= max(_score_with(scorer, child, base, parent, NONE, row) - alone, 0.0)
            if gain > margin:
                found.scores[n_found] = _score_with(scorer, child, base, first, second, row)
                # A required parent that is continuous has been left out, which is not allowed.
                if _contains_all(row, required):
                    found.children[n_found] = child
                    n_found += 1
    return n_found


@inlined
def _contains_all(row: Ints, required: Ints) -> bool:
    """Return whether `row` has every parent that `required` lists."""
    for parent in required[: count_parents(required)]:
        if not has_parent(row, parent):
            return False
    return True

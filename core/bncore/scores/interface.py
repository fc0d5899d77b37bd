"""The interface through which the search uses any score.

A *family* is a child with its parents, and an *extension* is a family with one more parent. A
*scorer* is a named tuple that holds the data and scratch space of one kind of score, and has a
field `meter` in which it counts its work. Its module registers implementations of the functions
below with `@implements`. A kernel that calls them is compiled once for each type of scorer.
"""

from typing import Any

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE
from bncore.jit import dispatched, inlined, wide

TOLERANCE = 1e-6  # nats; scores closer than this differ by rounding alone

# Indices into a scorer's `meter`: the work done, and the number of families scored. A unit of work
# takes about a nanosecond. It is counted rather than timed, so that runs are reproducible.
WORK = 0
FAMILIES = 1

Scorer = Any


@inlined
def candidate_at(candidates: Ints, turn: int) -> int:
    """Return the candidate at index `turn`. An empty `candidates` stands for all variables."""
    return wide(candidates[turn]) if len(candidates) else turn


@dispatched
def score_family(scorer: Scorer, child: int, parents: Ints) -> float:
    """Return the local score of `child` given `parents`, which must be in ascending order."""
    raise NotImplementedError


@dispatched
def score_extensions(
    scorer: Scorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> float:
    """Set `scores[x]` to the score of `child` given `parents` and x, for each candidate x.

    Returns the score of `child` given `parents` alone. An empty `candidates` stands for all
    variables, and the array may be reordered. A candidate that cannot improve the score may get
    minus infinity. The entries for the child, its parents and non-candidates are undefined.
    """
    raise NotImplementedError


@dispatched
def gives_estimates(scorer: Scorer) -> bool:
    """Tell whether the scores of extensions are estimates, which `score_family` must confirm."""
    return False


@dispatched
def suspected_pair(scorer: Scorer, child: int, turn: int) -> tuple[int, int]:
    """Return two variables that may be informative only together, or NONE after the last such."""
    return NONE, NONE

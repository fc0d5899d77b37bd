"""All that the search knows of a score.

A *scorer* is a named tuple of arrays with a field `meter`. Its module registers what the functions
here do for it, and a kernel that calls them is compiled once for each kind of scorer that it meets.
"""

from typing import Any

from bncore.arrays import Floats, Ints
from bncore.jit import dispatched, inlined, wide

TOLERANCE = 1e-6  # nats; scores closer than this differ by rounding alone

# The entries of a scorer's `meter`. A unit of work is about a nanosecond, but counted, never timed.
WORK, FAMILIES = 0, 1

Scorer = Any


@inlined
def candidate_at(candidates: Ints, turn: int) -> int:
    """No candidates stands for all variables."""
    return wide(candidates[turn]) if len(candidates) else turn


@dispatched
def score_family(scorer: Scorer, child: int, parents: Ints) -> float:
    """The local score of `child` given `parents`, which ascend."""
    raise NotImplementedError


@dispatched
def score_extensions(
    scorer: Scorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> float:
    """Set `scores[x]` to the score of `child` given `parents` and x; return that without x.

    Only the entries of the `candidates` count, which it may reorder; with none, those of all
    variables do. An x that cannot gain may get minus infinity, and the entries of the family's own
    members mean nothing.
    """
    raise NotImplementedError


@dispatched
def gives_estimates(scorer: Scorer) -> bool:
    """Whether an extension must be scored again, by `score_family`, before it is relied on."""
    return False

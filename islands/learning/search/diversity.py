"""The rules that keep the islands' populations different from one another.

On a dense graph the first few descents decide which local optimum a population will reach, and
later ones seldom leave it. If every population took each better migrant, all would soon be at one
optimum, and the ring would lose to independent islands, which return the best of several. So every
island records the best graph, but its population moves there only by a short step, or once its own
search has stalled.

Time is counted in descents, because one descent may take many epochs or a small part of one.
"""

from bncore.graphs.dag import Graph
from islands.learning.search.island import Counts

_MAX_CHANGED_SHARE = 0.2  # of the nodes, between two graphs that are near each other
# A population has stalled after this many descents without a gain, or after this share of the
# descents that led to its last gain if that is more.
_MIN_PATIENCE = 8
_PATIENCE_SHARE = 0.25
_RESTART_PATIENCE_FACTOR = 4  # a restart gives up more than a move to the best graph does
# In a graph of this many nodes, gains are mostly in separate blocks and add up. The islands then do
# better to divide one graph among them.
_MIN_NODES_TO_DIVIDE = 300


def is_near(graph: Graph, other: Graph) -> bool:
    """Return whether two graphs give all but a small share of the nodes the same parents."""
    is_changed = (graph.parents != other.parents).any(axis=1)
    return bool(is_changed.mean() <= _MAX_CHANGED_SHARE)


def _idleness(counts: Counts) -> float:
    """Return the number of descents since the population's last gain, over its patience."""
    patience = max(_MIN_PATIENCE, _PATIENCE_SHARE * (counts.gained_at - counts.founded_at))
    return (counts.all_descents - counts.gained_at) / patience


def should_catch_up(counts: Counts) -> bool:
    """Return whether a population that is behind the best graph should now move to it."""
    return _idleness(counts) >= 1


def should_restart(counts: Counts) -> bool:
    """Return whether a population that is level with the best graph should now restart."""
    return _idleness(counts) >= _RESTART_PATIENCE_FACTOR


def may_restart(rank: int) -> bool:
    """Return whether this rank restarts when it stalls. The others go on with the best graph."""
    return rank % 2 == 1


def restarts_after_opening(rank: int, n_nodes: int) -> bool:
    """Return whether this rank leaves the opening's graph, to look for another local optimum."""
    return rank > 0 and n_nodes < _MIN_NODES_TO_DIVIDE

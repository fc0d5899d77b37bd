"""The constraints that prior knowledge puts on the graph, and the bit matrix that stores them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bncore.arrays import Bools, Floats, Ints, Unsigned
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import parent_lists
from islands.data.knowledge.prior import Prior


def nothing_forbidden(n_nodes: int) -> Unsigned:
    """Return a bit matrix like `Knowledge.forbidden`, with a row for each node and no bit set."""
    return np.zeros((n_nodes, (n_nodes + 7) // 8), np.uint8)


def forbid_arcs(forbidden: Unsigned, parents: Ints, children: Ints) -> None:
    """Set the bit of each arc `parents[i] -> children[i]`, in place."""
    np.bitwise_or.at(forbidden, (children, parents >> 3), (1 << parents % 8).astype(np.uint8))


def forbid_parents(forbidden: Unsigned, children: int | Ints | Bools, is_parent: Bools) -> None:
    """Forbid every arc from a node that `is_parent` marks to one of `children`, in place."""
    forbidden[children] |= np.packbits(is_parent, bitorder="little")


def forbidden_children(forbidden: Unsigned, parent: int) -> Bools:
    """Return, for each node, whether the arc to it from `parent` is forbidden."""
    return (forbidden[:, parent >> 3] >> parent % 8) & 1 > 0


@dataclass
class Knowledge:
    """Checked prior knowledge: the constraints on the graph, and the graph to start from.

    Arcs are arrays of shape (arcs, 2), whose rows are (parent, child) by variable number.
    """

    n_nodes: int
    max_parents: int
    required: Ints
    # Bit p of row c is set if p -> c is forbidden, whether directly or by tiers. To save memory,
    # the matrix has no rows if no arc is forbidden.
    forbidden: Unsigned
    start: Ints  # the starting graph, which includes the required arcs
    # The (experiment, node) pairs in which an intervention sets the node, as in `Dataset.targets`.
    targets: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    n_exogenous: int = (
        0  # the columns after the nodes, such as lagged copies, which take no parents
    )
    # Its probabilities of 0 and 1 are among the constraints above, and the score takes the others.
    prior: Prior = field(default_factory=Prior)
    # Each column's tier, or NaN. The search needs only the arcs that they forbid, but they also
    # rule out a path through variables that have no tier. It is empty if none was recorded.
    tiers: Floats = field(default_factory=lambda: np.zeros(0))
    # Rows of (a hidden cause in a given graph, a column that it acts on).
    confounded: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))

    @property
    def n_columns(self) -> int:
        """The number of possible parents, and of rows in `forbidden` if that has any."""
        return self.n_nodes + self.n_exogenous

    def parent_lists(self, arcs: Ints) -> Ints:
        """Convert arcs to the kernels' form of a graph: a row of parents for each node."""
        return parent_lists(arcs, self.n_nodes, self.max_parents)

    @property
    def constraints(self) -> Constraints:
        """The required and forbidden arcs in the form that the kernels take."""
        return Constraints(self.parent_lists(self.required), self.forbidden, self.n_exogenous)

    def forbids(self, parent: int, child: int) -> bool:
        """Return whether the arc from `parent` to `child` is forbidden."""
        if child >= self.n_nodes:
            return True
        return len(self.forbidden) > 0 and bool(
            (self.forbidden[child, parent >> 3] >> parent % 8) & 1
        )

    def is_later(self, one: int, other: int) -> bool:
        """Return whether one node is in a later tier than another."""
        return len(self.tiers) > 0 and bool(self.tiers[one] > self.tiers[other])

    def allowed_children(self, parent: int) -> list[int]:
        """Return the nodes to which an arc from `parent` is not forbidden."""
        if not len(self.forbidden):
            return list(range(self.n_nodes))
        return np.flatnonzero(~forbidden_children(self.forbidden, parent)[: self.n_nodes]).tolist()

    def fixer(self) -> Callable[[int, int], bool]:
        """Return a function that tells whether this knowledge fixes the direction of an arc.

        It does if the arc is required, if its reverse is forbidden, or if some experiment
        intervenes on just one of its ends (Hauser and Bühlmann 2012). Their result assumes that no
        variable is set in every row. Here such a variable is allowed, and has no parents.
        """
        required = set(map(tuple, self.required.tolist()))
        set_in: dict[int, set[int]] = defaultdict(set)
        for experiment, node in self.targets.tolist():
            set_in[node].add(experiment)
        return lambda parent, child: (
            (parent, child) in required
            or self.forbids(child, parent)
            or set_in[parent] != set_in[child]
        )

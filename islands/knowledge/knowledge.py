"""What the user knows about the arcs."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import parent_lists


@dataclass
class Knowledge:
    """Prior knowledge that has been checked. Arcs are (parent, child) rows of variable numbers."""

    n_nodes: int
    max_parents: int
    required: Ints
    forbidden: Unsigned  # bit p of row c forbids p -> c, tiers included; no rows if none is
    start: Ints  # includes the required arcs
    targets: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))  # as in a Dataset

    def parent_lists(self, arcs: Ints) -> Ints:
        return parent_lists(arcs, self.n_nodes, self.max_parents)

    @property
    def constraints(self) -> Constraints:
        return Constraints(self.parent_lists(self.required), self.forbidden)

    def forbids(self, parent: int, child: int) -> bool:
        return len(self.forbidden) > 0 and bool(
            self.forbidden[child, parent >> 3] >> parent % 8 & 1
        )

    def fixer(self) -> Callable[[int, int], bool]:
        """A test of whether an arc may not be reversed.

        An experiment that sets just one end of an arc tells its direction (Hauser and Bühlmann
        2012). They ask that no variable be set in every row; here such a one has no parents.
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

"""The population of one island's optimiser."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph
from bncore.scores.interface import TOLERANCE


class Population(NamedTuple):
    """A stack of graphs with their local scores."""

    parents: Ints  # (graphs, nodes, limit on parents)
    scores: Floats  # (graphs, nodes)

    @classmethod
    def copies(cls, graph: Graph, size: int) -> "Population":
        """Return a population of `size` copies of one graph."""
        return cls(np.repeat(graph.parents[None], size, 0), np.repeat(graph.scores[None], size, 0))

    @property
    def size(self) -> int:
        """The number of members."""
        return len(self.scores)

    @property
    def totals(self) -> Floats:
        """Each member's score."""
        return self.scores.sum(axis=1)

    def graph(self, member: int) -> Graph:
        """Return one member as a view, so that changing it changes the population."""
        return Graph(self.parents[member], self.scores[member])

    def take(self, members: Ints | list[int]) -> "Population":
        """Return a copy of these members, in this order."""
        return Population(self.parents[members], self.scores[members])

    def joined(self, other: "Population") -> "Population":
        """Return a new population of these members followed by those of `other`."""
        return Population(
            np.vstack((self.parents, other.parents)), np.vstack((self.scores, other.scores))
        )

    def put(self, member: int, graph: Graph) -> None:
        """Overwrite one member with `graph`."""
        self.parents[member], self.scores[member] = graph

    def ranking(self) -> Ints:
        """Return the members' indices, best first.

        Scores are rounded, so that equivalent graphs, which differ only by rounding error, keep
        their order.
        """
        return np.argsort(-np.round(self.totals / (10 * TOLERANCE)), kind="stable")

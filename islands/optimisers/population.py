"""The individuals of one island."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph
from bncore.scores.interface import TOLERANCE


class Population(NamedTuple):
    """A stack of graphs."""

    parents: Ints  # (graphs, nodes, limit on parents)
    scores: Floats  # (graphs, nodes)

    @classmethod
    def copies(cls, graph: Graph, size: int) -> "Population":
        return cls(np.repeat(graph.parents[None], size, 0), np.repeat(graph.scores[None], size, 0))

    @property
    def size(self) -> int:
        return len(self.scores)

    @property
    def totals(self) -> Floats:
        return self.scores.sum(axis=1)

    def graph(self, member: int) -> Graph:
        """A view: changing it changes the population."""
        return Graph(self.parents[member], self.scores[member])

    def take(self, members: Ints | list[int]) -> "Population":
        return Population(self.parents[members], self.scores[members])

    def joined(self, other: "Population") -> "Population":
        return Population(
            np.vstack((self.parents, other.parents)), np.vstack((self.scores, other.scores))
        )

    def put(self, member: int, graph: Graph) -> None:
        self.parents[member], self.scores[member] = graph

    def ranking(self) -> Ints:
        """Best first. Equivalent graphs differ only by rounding, and keep their order."""
        return np.argsort(-np.round(self.totals / (10 * TOLERANCE)), kind="stable")

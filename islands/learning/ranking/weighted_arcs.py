"""A sparse set of arcs with a number for each."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.knowledge.prior import arc_keys, values_at


class WeightedArcs(NamedTuple):
    """Some arcs, each with a number."""

    arcs: Ints  # rows of (parent, child)
    weights: Floats

    @classmethod
    def summed(cls, parts: Iterable[tuple[Ints, Floats]]) -> "WeightedArcs":
        """Return each arc of the parts once, with the sum of its weights."""
        arcs, weights = map(np.concatenate, zip(*parts, strict=True))
        _, first, which = np.unique(arc_keys(arcs), return_index=True, return_inverse=True)
        return cls(arcs[first], np.bincount(which, weights, len(first)).astype(float))

    def weights_of(self, arcs: Ints) -> Floats:
        """Return the weight of each of `arcs`, or 0 if it has none."""
        own = self.summed([self])  # which sorts them
        return values_at(arc_keys(own.arcs), own.weights, arc_keys(arcs), 0.0)

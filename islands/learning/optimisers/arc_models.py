"""The probability models of the three estimation of distribution algorithms (EDAs).

A model has one bit for each arc, which says whether a graph contains it. Arcs are named by the
sorted keys of `bncore.graphs.arc_sets`. An arc that all the selected graphs have, or that none has,
is certain and is not sampled.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.variation.bit_networks import learn_chain, learn_network, sample_bits
from islands.common.state import State

_CERTAIN = 1e-4  # a probability this close to 0 or 1, times the learning rate, counts as certain
_BOA_MAX_PARENTS = 2


class ArcModel(ABC):
    """A distribution over sets of arcs, which is learned from the selected graphs."""

    @abstractmethod
    def learn(self, keys: Ints, bits: Bools) -> Ints:
        """Learn from `bits`, of shape (selected graphs, arcs); return the uncertain arcs' keys."""

    @abstractmethod
    def sample(self, keys: Ints, n_samples: int, rng: np.random.Generator) -> Bools:
        """Draw bits of shape (n_samples, keys) for some of the uncertain arcs."""

    def work(self, n_arcs: int) -> float:
        """Return the work units that it takes to model this many arcs."""
        return 0.0

    def state(self) -> State:
        """Return what the model carries from one generation to the next."""
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        """Continue from the result of `state`."""


class Pbil(ArcModel):
    """Population-based incremental learning treats the arcs as independent (Baluja 1994).

    Each generation updates an arc's probability p to (1 - rate) p + rate f, where f is its
    frequency among the selected graphs.
    """

    def __init__(self, learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self.keys: Ints = np.zeros(0, np.int64)
        self.probabilities = np.zeros(0)

    def learn(self, keys: Ints, bits: Bools) -> Ints:
        rate = self.learning_rate if len(self.keys) else 1.0
        all_keys, place = np.unique(np.concatenate((self.keys, keys)), return_inverse=True)
        terms = np.concatenate(((1 - rate) * self.probabilities, rate * bits.mean(axis=0)))
        probabilities = np.bincount(place, terms).astype(np.float64)
        is_possible = probabilities > _CERTAIN * rate
        self.keys = all_keys[is_possible]
        self.probabilities = probabilities[is_possible]
        return self.keys[self.probabilities < 1 - _CERTAIN * rate]

    def sample(self, keys: Ints, n_samples: int, rng: np.random.Generator) -> Bools:
        return rng.random((n_samples, len(keys))) < self.probabilities[self.keys.searchsorted(keys)]

    def state(self) -> State:
        return {"arc_keys": self.keys, "arc_probabilities": self.probabilities}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.keys = state["arc_keys"]
        self.probabilities = state["arc_probabilities"]


class _BitNetwork(ArcModel):
    """A Bayesian network over the arc bits, which is learned afresh in each generation."""

    @abstractmethod
    def structure(self, bits: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Return each bit's parents, and a topological order of the bits."""

    def learn(self, keys: Ints, bits: Bools) -> Ints:
        self._keys = keys
        self._bits = bits
        return keys[~bits.all(axis=0)]

    def sample(self, keys: Ints, n_samples: int, rng: np.random.Generator) -> Bools:
        if not len(keys):
            return np.zeros((n_samples, 0), np.bool_)
        bits = np.ascontiguousarray(self._bits[:, self._keys.searchsorted(keys)])
        return sample_bits(bits, *self.structure(bits, rng), n_samples, rng)


class Mimic(_BitNetwork):
    """MIMIC models the arcs as a Markov chain (De Bonet, Isbell and Viola 1997)."""

    def structure(self, bits: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
        return learn_chain(bits, rng)

    def work(self, n_arcs: int) -> float:
        return 2.0 * n_arcs**2 * len(self._bits)


class Boa(_BitNetwork):
    """BOA lets each arc depend on up to two others (Pelikan, Goldberg and Cantú-Paz 2000)."""

    def structure(self, bits: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
        return learn_network(bits, _BOA_MAX_PARENTS, rng)

    def work(self, n_arcs: int) -> float:
        return 10.0 * n_arcs**2 * len(self._bits)

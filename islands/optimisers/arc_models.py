"""The three EDAs' models of the arc bits. Arcs are named by sorted keys.

An arc that no selected graph has, or that all have, is certain, and so is left out of the model.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.variation.bit_networks import learn_chain, learn_network, sample_bits
from islands.state import State

_CERTAIN = 1e-4  # how near to 0 or 1 a probability is rounded
_BOA_MAX_PARENTS = 2


class ArcModel(ABC):
    @abstractmethod
    def learn(self, keys: Ints, bits: Bools) -> Ints:
        """Learn from `bits`, of shape (selected graphs, arcs); return the uncertain arcs."""

    @abstractmethod
    def sample(self, keys: Ints, n_samples: int, rng: np.random.Generator) -> Bools:
        """Draw the bits of some of the uncertain arcs."""

    def work(self, n_arcs: int) -> float:
        return 0.0

    def state(self) -> State:
        """What the model carries from one generation to the next."""
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        pass


class Pbil(ArcModel):
    """Independent arcs (Baluja 1994): p <- (1 - rate) p + rate * frequency among the selected."""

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
        self.keys, self.probabilities = all_keys[is_possible], probabilities[is_possible]
        return self.keys[self.probabilities < 1 - _CERTAIN * rate]

    def sample(self, keys: Ints, n_samples: int, rng: np.random.Generator) -> Bools:
        return rng.random((n_samples, len(keys))) < self.probabilities[self.keys.searchsorted(keys)]

    def state(self) -> State:
        return {"arc_keys": self.keys, "arc_probabilities": self.probabilities}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.keys, self.probabilities = state["arc_keys"], state["arc_probabilities"]


class _BitNetwork(ArcModel):
    """A Bayesian network over the arc bits, learned anew in each generation."""

    @abstractmethod
    def structure(self, bits: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Each bit's parents, and an order in which parents come first."""

    def learn(self, keys: Ints, bits: Bools) -> Ints:
        self._keys, self._bits = keys, bits
        return keys[~bits.all(axis=0)]

    def sample(self, keys: Ints, n_samples: int, rng: np.random.Generator) -> Bools:
        if not len(keys):
            return np.zeros((n_samples, 0), np.bool_)
        bits = np.ascontiguousarray(self._bits[:, self._keys.searchsorted(keys)])
        return sample_bits(bits, *self.structure(bits, rng), n_samples, rng)


class Mimic(_BitNetwork):
    """A chain in which each arc depends on the one before (De Bonet, Isbell and Viola 1997)."""

    def structure(self, bits: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
        return learn_chain(bits, rng)

    def work(self, n_arcs: int) -> float:
        return 2.0 * n_arcs**2 * len(self._bits)


class Boa(_BitNetwork):
    """Each arc depends on up to two others (Pelikan, Goldberg and Cantú-Paz 2000)."""

    def structure(self, bits: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
        return learn_network(bits, _BOA_MAX_PARENTS, rng)

    def work(self, n_arcs: int) -> float:
        return 10.0 * n_arcs**2 * len(self._bits)

"""The prior probabilities of arcs, and what they do to the arcs' penalties."""

from dataclasses import dataclass, field

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.penalties import Penalties
from bncore.scores.prior import NO_BONUSES, Bonuses

_CHILD_SHIFT = 32


def arc_keys(arcs: Ints) -> Ints:
    """Return a number for each (parent, child) row, which sorts by child and then by parent."""
    return arcs[:, 1].astype(np.int64) << _CHILD_SHIFT | arcs[:, 0]


def values_at(keys: Ints, values: Floats, wanted: Ints, default: float) -> Floats:
    """Return the value of each `wanted` key among the ascending `keys`, or else the default."""
    if not len(keys):
        return np.full(len(wanted), default)
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[places] == wanted, values[places], default)


@dataclass(frozen=True, eq=False)
class Prior:
    """The arcs that `--prior` lists, each once and in the order of `arc_keys`.

    A probability of 0 or 1 is a constraint, and any other is a weight.
    """

    arcs: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int32))  # (parent, child)
    probabilities: Floats = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.arcs)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Prior)
            and np.array_equal(self.arcs, other.arcs)
            # A probability that has been written to a file may have lost its last digits.
            and np.allclose(self.probabilities, other.probabilities, rtol=1e-12, atol=0)
        )

    @property
    def required(self) -> Ints:
        """The arcs whose probability is 1."""
        return self.arcs[self.probabilities == 1].astype(np.int64)

    @property
    def forbidden(self) -> Ints:
        """The arcs whose probability is 0."""
        return self.arcs[self.probabilities == 0].astype(np.int64)

    def of_arcs(self, arcs: Ints) -> Floats:
        """Return the probability of each (parent, child) row, or NaN if it is not listed."""
        return values_at(arc_keys(self.arcs), self.probabilities, arc_keys(arcs), np.nan)

    def preferred(self, pairs: list[tuple[int, int]], unlisted: float) -> set[tuple[int, int]]:
        """Return the likelier arc of each pair that has one. Arcs not listed have `unlisted`."""
        arcs = np.array(pairs, np.int64).reshape(-1, 2)
        forward = np.nan_to_num(self.of_arcs(arcs), nan=unlisted)
        backward = np.nan_to_num(self.of_arcs(arcs[:, ::-1]), nan=unlisted)
        likelier = np.concatenate((arcs[forward > backward], arcs[backward > forward, ::-1]))
        return set(map(tuple, likelier.tolist()))

    def bonuses(self, penalties: Penalties, n_nodes: int) -> Bonuses:
        """Return what each weighted arc saves by paying minus its log odds, and not `per_arc`.

        Like every penalty, that is multiplied by the factor for dependent rows.
        """
        is_weight = (self.probabilities > 0) & (self.probabilities < 1)
        if not is_weight.any():
            return NO_BONUSES
        probabilities = self.probabilities[is_weight]
        parents, children = self.arcs[is_weight].T
        nats = penalties.per_arc + penalties.factor * np.log(probabilities / (1 - probabilities))
        start = np.searchsorted(children, np.arange(n_nodes + 1))
        return Bonuses(start, parents.astype(np.int32), nats, float(nats.max(initial=0)))

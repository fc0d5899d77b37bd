"""Where the fit of a table's factors stands between two of its short searches, or *rounds*."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Floats, Ints
from islands.common.state import State, part, under
from islands.learning.factors.analysis import Fit
from islands.learning.factors.posterior import FactorPosterior

_CANDIDATES = ("current", "best", "null", "next_start")


class Phase(IntEnum):
    """The phases in their order. Checkpoints store these numbers."""

    NULL = 0  # search without factors, under the run's own score
    FITTING = 1  # structural EM on linear families, for fewer and fewer factors from each start
    COMPARING = 2  # search with the best of those, under the run's own score
    IMPUTING = 3  # redraw the missing values given the factors, and refit those
    DONE = 4


class Candidate(NamedTuple):
    """A graph among the observed columns, with the posterior of its factors."""

    arcs: Ints
    means: Floats
    covariances: Floats
    causes: Ints
    score: float = -np.inf  # if it has not been computed

    @classmethod
    def of(cls, arcs: Ints, fit: Fit) -> Self:
        """Join a graph and the factors that were fitted to it."""
        return cls(arcs, *fit.posterior, fit.score)

    @property
    def posterior(self) -> FactorPosterior:
        """The distribution of the factors in each row."""
        return FactorPosterior(self.means, self.covariances, self.causes)


@dataclass(frozen=True)
class Position:
    """Where the fit stands between two rounds."""

    phase: Phase
    rounds: int  # those completed in this phase
    current: Candidate  # from which the next round with factors starts; at the end, the result
    best: Candidate  # of those with factors
    null: Candidate  # the null model: the best graph without factors
    next_start: Candidate  # of a further elimination; it has no factors if none is to come

    @property
    def searched(self) -> Candidate:
        """The candidate from which the next round starts."""
        return self.null if self.phase == Phase.NULL else self.current

    def arrays(self) -> State:
        """Return the position as named arrays, for a checkpoint."""
        arrays = {"place": np.array([self.phase, self.rounds])}
        for name in _CANDIDATES:
            fields = getattr(self, name)._asdict()
            arrays |= under(name, fields | {"score": np.array([fields["score"]])})
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        """Rebuild a position from the result of `arrays`. There is none in an older format."""
        if "place" not in arrays:
            return None
        phase, rounds = arrays["place"].tolist()
        candidates = [
            Candidate(
                own["arcs"], own["means"], own["covariances"], own["causes"], own["score"].item()
            )
            for own in (part(name, arrays) for name in _CANDIDATES)
        ]
        return cls(Phase(phase), rounds, *candidates)

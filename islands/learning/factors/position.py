"""Where the fit of a table's factors stands between two of its short searches.

The fit goes through these phases, each of one or more rounds. A round is one search, and the *null
model* is the best graph without factors.

    NULL_FIRST       If the graph seems dense, look first for a null model that explains the table.
    FITTING          Structural EM (Friedman 1997) on linear families, which settles the number too.
    RETRYING         The same from another start, if a categorical column looks like a known batch.
    SCORING_FACTORS  Search with the factors under the run's own score, and then
    SCORING_NULL     without them. Curved effects of a hub can look like factors to linear families.
    IMPUTING         Redraw the missing values given the factors, and refit those.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Floats, Ints
from islands.common.state import State, part, under
from islands.learning.factors.analysis import Fit
from islands.learning.factors.posterior import FactorPosterior

_STORED_NAMES = ("current", "best", "rival")  # of the candidates; the last is the null model


class Phase(IntEnum):
    """The phases in their order. Checkpoints store these numbers."""

    NULL_FIRST = 0
    FITTING = 1
    RETRYING = 2
    SCORING_FACTORS = 3
    SCORING_NULL = 4
    IMPUTING = 5
    DONE = 6


class Candidate(NamedTuple):
    """A graph among the observed columns, with the posterior of its factors."""

    arcs: Ints
    means: Floats
    covariances: Floats
    score: float = -np.inf  # if it has not been computed

    @classmethod
    def of(cls, arcs: Ints, fit: Fit) -> Self:
        """Join a graph and the factors that were fitted to it."""
        return cls(arcs, *fit.posterior, fit.score)

    @property
    def posterior(self) -> FactorPosterior:
        """The distribution of the factors in each row."""
        return FactorPosterior(self.means, self.covariances)


@dataclass(frozen=True)
class Position:
    """Where the fit stands between two rounds."""

    phase: Phase
    rounds: int  # those completed in this phase
    current: Candidate  # from which the next round with factors starts; at the end, the result
    best: Candidate  # of those at which structural EM has converged
    null: Candidate  # the best without factors

    @property
    def searched(self) -> Candidate:
        """The candidate from which the next round starts."""
        return self.null if self.phase in (Phase.NULL_FIRST, Phase.SCORING_NULL) else self.current

    def arrays(self) -> State:
        """Return the position as named arrays, for a checkpoint."""
        arrays = {"counts": np.array([self.phase, self.rounds])}
        for name, candidate in zip(
            _STORED_NAMES, (self.current, self.best, self.null), strict=True
        ):
            fields = candidate._asdict()
            arrays |= under(name, fields | {"score": np.array([fields["score"]])})
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuild a position from the result of `arrays`."""
        phase, rounds = arrays["counts"].tolist()
        candidates = [
            Candidate(own["arcs"], own["means"], own["covariances"], own["score"].item())
            for own in (part(name, arrays) for name in _STORED_NAMES)
        ]
        return cls(Phase(phase), rounds, *candidates)

"""Where the fit of a table's factors stands between two of its short searches.

The fit goes through these stages, each of one or more rounds. A round is one search.

    DOUBTING    If the graph seems dense, look first for one that explains the table by itself.
    FITTING     Structural EM (Friedman 1997) on linear families, which also settles the number.
    RETRYING    The same from another start, if a categorical column looks like a known batch.
    DEFENDING   Search with the factors under the run's own score, and then
    CONTESTING  without them. Curved effects of a hub can look like factors to linear families.
    IMPUTING    Redraw the missing values given the factors, and refit those.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Floats, Ints
from islands.common.state import State, part, under
from islands.learning.factors.analysis import Fit
from islands.learning.factors.posterior import Posterior


class Stage(IntEnum):
    """The stages in their order. Checkpoints store these numbers."""

    DOUBTING = 0
    FITTING = 1
    RETRYING = 2
    DEFENDING = 3
    CONTESTING = 4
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
    def posterior(self) -> Posterior:
        """The distribution of the factors in each row."""
        return Posterior(self.means, self.covariances)


@dataclass(frozen=True)
class Position:
    """Where the fit stands between two rounds."""

    stage: Stage
    rounds: int  # those completed in this stage
    current: Candidate  # from which the next round with factors starts; at the end, the result
    best: Candidate  # of those at which structural EM has converged
    rival: Candidate  # the best without factors

    @property
    def searched(self) -> Candidate:
        """The candidate from which the next round starts."""
        return self.rival if self.stage in (Stage.DOUBTING, Stage.CONTESTING) else self.current

    def arrays(self) -> State:
        """Return the position as named arrays, for a checkpoint."""
        arrays = {"counts": np.array([self.stage, self.rounds])}
        for name in ("current", "best", "rival"):
            fields = getattr(self, name)._asdict()
            arrays |= under(name, fields | {"score": np.array([fields["score"]])})
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuild a position from the result of `arrays`."""
        stage, rounds = arrays["counts"].tolist()
        candidates = [
            Candidate(own["arcs"], own["means"], own["covariances"], own["score"].item())
            for own in (part(name, arrays) for name in ("current", "best", "rival"))
        ]
        return cls(Stage(stage), rounds, *candidates)

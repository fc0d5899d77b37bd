"""What rank 0 knows of a run, apart from the islands' inner state."""

from dataclasses import dataclass, field

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.scores.interface import TOLERANCE
from islands.runs.problem import Problem
from islands.search.completion import Completion

RUNNING, STOPPED, FINISHED = "running", "stopped", "finished"


@dataclass
class Progress:
    """How far the run has come. Every rank keeps a copy, and they agree but for the clock."""

    status: str = RUNNING
    reason: str = ""
    epoch: int = 0
    seconds: float = 0.0
    ranks: int = 0
    # The last gain that was large enough to count against stopping.
    gain_score: float | None = None
    gain_epoch: int = 0
    gain_descents: float = 0.0


@dataclass
class IslandStatus:
    algorithm: str
    score: float | None
    migrants: int
    useful_migrants: int


@dataclass
class Replicates:
    """A bootstrap's results so far."""

    wanted: int
    done: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # Rows of (parent, child, votes). A replicate has two for a directed arc, or one each way.
    votes: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int64))


@dataclass
class Record:
    problem: Problem
    arcs: Ints  # of the best graph, or of a bootstrap's consensus
    score: float | None = None
    progress: Progress = field(default_factory=Progress)
    islands: list[IslandStatus] = field(default_factory=list)
    # Rows of (seconds, epoch, score, island): each improvement of each island's best.
    improvements: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    completion: Completion | None = None
    replicates: Replicates | None = None

    @property
    def codes(self) -> Unsigned:
        """The complete table that the score refers to."""
        codes = self.problem.dataset.codes
        return self.completion.fill(codes) if self.completion else codes

    @property
    def history(self) -> list[tuple[float, int, float]]:
        """(seconds, epoch, score) at each improvement of the best score of all."""
        rows = self.improvements[np.argsort(self.improvements[:, 0], kind="stable")]
        best_before = np.maximum.accumulate(np.concatenate(([-np.inf], rows[:, 2])))[:-1]
        gains = rows[rows[:, 2] > best_before + TOLERANCE].tolist()
        return [(round(seconds, 6), int(epoch), score) for seconds, epoch, score, _ in gains]

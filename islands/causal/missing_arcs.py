"""Find the arcs that a given graph lacks and that the data call for.

One missing arc leaves many pairs dependent, since its ends have relatives. So the arcs are added
greedily, and each is judged with the earlier ones in place. No arc of the graph is changed.
"""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from bncore.arrays import Ints
from bncore.pairs.families import score_all_extensions
from bncore.scores.interface import TOLERANCE
from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.evidence import Trial, parent_gains
from islands.learning.scores.score import Score
from islands.model.graphs.consensus import GrowingDag

# A further parent's gain is first estimated, and is then computed for the most promising few.
_MAX_CONFIRMED = 8
_ESTIMATE_MARGIN = 3.0  # nats


class MissingArc(NamedTuple):
    parent: int
    child: int
    gain: float  # in the score
    n_rows: int  # in which both of its ends were observed


class _Additions:
    """A graph that grows, and the best further parent of each of its nodes."""

    def __init__(
        self, score: Score, observed: DataMatrix, filled: DataMatrix, dag: GrowingDag
    ) -> None:
        self._score = score
        self._observed = observed
        self._filled = filled
        self._dag = dag
        self._scorer = score.scorer_of(filled)

    def _candidates(self, child: int, parents: list[int]) -> Iterator[int]:
        """Yield the allowed parents whose estimated gain is nearly positive, the best first."""
        scores = np.full(len(self._score.arity), -np.inf)
        base = score_all_extensions(self._scorer, child, np.array(parents, np.int32), scores)
        scores[[child, *parents]] = -np.inf
        promising = np.flatnonzero(scores > base - _ESTIMATE_MARGIN)
        for parent in promising[np.argsort(-scores[promising], kind="stable")].tolist():
            if self._dag.allows(parent, child):
                yield parent

    def best(self, child: int) -> MissingArc | None:
        """Return the arc into `child` that gains most, if any gains."""
        parents = sorted(self._dag.parents[child])
        candidates = list(islice(self._candidates(child, parents), _MAX_CONFIRMED))
        if not candidates:
            return None
        trials = [Trial(parent, child, parents) for parent in candidates]
        gains, n_rows = parent_gains(self._score, self._observed, self._filled, trials)
        found = [
            MissingArc(parent, child, gain, n)
            for parent, gain, n in zip(candidates, gains.tolist(), n_rows.tolist(), strict=True)
            if TOLERANCE < gain < np.inf
        ]
        return max(found, key=lambda arc: arc.gain, default=None)


def missing_arcs(
    score: Score, observed: DataMatrix, filled: DataMatrix, arcs: Ints, knowledge: Knowledge
) -> list[MissingArc]:
    """Return the arcs that raise the score and obey the `knowledge`, in the order of adding them.

    `filled` is `observed` with imputed cells.
    """
    dag = GrowingDag(knowledge, arcs.tolist())
    additions = _Additions(score, observed, filled, dag)
    queue: list[tuple[float, MissingArc]] = []

    def offer(child: int) -> None:
        if arc := additions.best(child):
            heapq.heappush(queue, (-arc.gain, arc))

    for node in range(score.n_nodes):
        offer(node)
    added = []
    while queue:
        _, arc = heapq.heappop(queue)
        if dag.try_add(arc.parent, arc.child):  # by now it may close a cycle
            added.append(arc)
        offer(arc.child)
    return added

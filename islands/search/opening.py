"""The first descent, shared by all ranks, so that no family is scored twice.

It goes in passes over all nodes. In a wide table these try likely parents while that gains much,
and then all variables. It ends when even that gains little.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph
from bncore.scores.interface import WORK
from bncore.search.descent import GROW, GROW_THOROUGHLY
from islands.search.shared_descent import SharedDescent
from islands.state import State, as_bytes, from_bytes

# What one pass must add to go on as it is, as a share of all that the arcs have gained.
_LEAST_GAIN = {GROW: 0.01, GROW_THOROUGHLY: 0.002}
_LEAST_NATS = 1.0


@dataclass
class _Passes:
    first_score: float  # with the required arcs alone
    best_score: float  # at the end of a pass
    duty: int = GROW


class Opening:
    def __init__(self, descent: SharedDescent, meter: Floats, epoch_work: float) -> None:
        self._descent, self._meter, self._epoch_work = descent, meter, epoch_work
        self._passes: _Passes | None = None
        self.is_done = False

    def run_epoch(self, start: Ints, keep: Callable[[Graph], None]) -> None:
        """`keep` is offered the graph after each round."""
        descent = self._descent
        if not self._passes:
            score = descent.begin(start)
            self._passes = _Passes(score, score)
            descent.begin_pass()
        while self._meter[WORK] < self._epoch_work and not self.is_done:
            graph, has_ended = descent.run_round(self._epoch_work, self._passes.duty)
            keep(graph)
            if has_ended:
                keep(graph := descent.reorder(graph))
                self._end_pass(self._passes, graph.score)

    def _end_pass(self, passes: _Passes, score: float) -> None:
        least = max(_LEAST_GAIN[passes.duty] * (score - passes.first_score), _LEAST_NATS)
        is_little = score <= passes.best_score + least
        passes.best_score = max(score, passes.best_score)
        if is_little and passes.duty == GROW_THOROUGHLY:
            self.end()
        else:
            passes.duty = GROW_THOROUGHLY if is_little else GROW
            self._descent.begin_pass()

    def end(self) -> None:
        self._descent.pool_caches()
        self.is_done = True

    def state(self) -> State:
        """Beside the island's own, whose cache has only this rank's nodes."""
        passes = self._passes and asdict(self._passes)
        return {"ranks": np.array([self._descent.n_ranks]), "passes": as_bytes(passes)}

    def can_restore(self, state: Mapping[str, np.ndarray]) -> bool:
        return bool(state) and state["ranks"][0] == self._descent.n_ranks

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        passes = from_bytes(state["passes"])
        self._passes = passes and _Passes(**passes)

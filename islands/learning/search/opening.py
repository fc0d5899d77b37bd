"""The opening: a first descent that all ranks share, so that no family is scored twice.

It goes in passes over all nodes. In a wide table these try each node's likely parents while that
gains much, and then all variables. When even that gains little, it ends. If the score has flexible
forms, it first runs on the plain ones alone, which take no pass over the rows, and then once more.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph
from bncore.scores.interface import WORK
from bncore.search.descent import GROW, GROW_THOROUGHLY
from islands.common.state import State, as_bytes, from_bytes
from islands.learning.search.local_search import LocalSearch
from islands.learning.search.shared_descent import SharedDescent

# What one pass must add to be repeated, as a share of all that the arcs have gained.
_MIN_GAIN = {GROW: 0.01, GROW_THOROUGHLY: 0.002}
_MIN_NATS = 1.0


@dataclass
class _Passes:
    """How far the passes have come."""

    is_plain: bool  # whether they use the plain forms alone
    first_score: float  # with the required arcs alone
    best_score: float  # at the end of a pass
    mode: int = GROW


class Opening:
    """One rank's part in the opening. Every rank must make the same calls."""

    def __init__(
        self,
        descent: SharedDescent,
        search: LocalSearch,
        meter: Floats,
        epoch_work: float,
        begins_plain: bool,
    ) -> None:
        self._begins_plain = begins_plain
        self._descent = descent
        self._search = search
        self._meter = meter
        self._epoch_work = epoch_work
        self._passes: _Passes | None = None
        self.is_done = False

    def run_epoch(
        self,
        start: Callable[[], Ints],
        keep: Callable[[Graph], None],
        leave_plain_forms: Callable[[Graph], None],
    ) -> None:
        """Run for one epoch. `start` gives the best graph, and `keep` is offered each new one.

        `leave_plain_forms` is given the best graph when it first has its exact scores.
        """
        descent = self._descent
        passes = self._passes
        if passes is None:
            passes = self._begin(start(), self._begins_plain)
            keep(descent.graph())
        while self._meter[WORK] < self._epoch_work and not self.is_done:
            with self._search.forms(passes.is_plain):
                graph, has_ended = descent.run_round(self._epoch_work, passes.mode)
            keep(graph)
            if has_ended:
                graph = descent.reorder(graph)
                keep(graph)
                if not self._has_converged(passes, graph.score):
                    descent.begin_pass()
                elif passes.is_plain:
                    self._search.forget()
                    descent.begin(start())
                    leave_plain_forms(descent.graph())
                    passes = self._begin(start(), is_plain=False)
                    keep(descent.graph())
                else:
                    self.end()

    def _begin(self, start: Ints, is_plain: bool) -> _Passes:
        with self._search.forms(is_plain):
            score = self._descent.begin(start)
        self._passes = _Passes(is_plain, score, score)
        self._descent.begin_pass()
        return self._passes

    @staticmethod
    def _has_converged(passes: _Passes, score: float) -> bool:
        """Note the score after a pass, and choose the next one's mode if there is to be one."""
        min_gain = max(_MIN_GAIN[passes.mode] * (score - passes.first_score), _MIN_NATS)
        is_little = score <= passes.best_score + min_gain
        has_converged = is_little and passes.mode == GROW_THOROUGHLY
        passes.best_score = max(score, passes.best_score)
        passes.mode = GROW_THOROUGHLY if is_little else GROW
        return has_converged

    def end(self) -> None:
        """End the opening, and give every rank the cached sets of all nodes."""
        self._descent.pool_caches()
        self.is_done = True

    def state(self) -> State:
        """Return what is needed beside the island's state, whose cache has only its own nodes."""
        passes = self._passes and asdict(self._passes)
        return {"ranks": np.array([self._descent.n_ranks]), "passes": as_bytes(passes)}

    def can_restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Return whether a state was saved with the nodes divided among as many ranks."""
        return bool(state) and state["ranks"][0] == self._descent.n_ranks

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        passes = from_bytes(state["passes"])
        self._passes = passes and _Passes(**passes)

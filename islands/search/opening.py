"""The first descent, shared by all ranks, so that no family is scored twice.

Scoring is nearly all of its cost. So in each round the ranks scout different nodes, exchange what
they found, and then each stores all of it and moves the nodes in the same way. Their caches and
orders stay identical, and each island ends with the whole cache for a share of the work.
"""

from collections.abc import Callable, Mapping

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph
from bncore.scores.interface import WORK
from bncore.search.finds import joined_finds, packed_finds
from islands.search.local_search import LocalSearch
from islands.state import State, as_bytes, from_bytes
from islands.team import Team

# Each round adds at most one parent to a node, so the last few nodes are left to the islands.
_SHARE_LEFT = 0.02
_SHARE_CHANGED = 0.1  # in one pass over all nodes, for another to be worth it
_ROUND_OVERHEAD = 200_000


class Opening:
    """`rng` must be the same on all ranks. `keep` is offered the graph after each round."""

    def __init__(
        self,
        search: LocalSearch,
        start: Ints,
        meter: Floats,
        epoch_work: float,
        keep: Callable[[Graph], object],
        team: Team,
        rng: np.random.Generator,
    ) -> None:
        self._search, self._start, self._meter, self._epoch_work = search, start, meter, epoch_work
        self._keep, self._team, self._rng = keep, team, rng
        self._has_begun, self._n_changes = False, 0
        self._queue: Ints = np.arange(len(start), dtype=np.int32)  # the nodes to be scouted

    @property
    def is_done(self) -> bool:
        return len(self._queue) == 0

    def run_epoch(self, after_round: Callable[[], None]) -> None:
        """The meter advances by the busiest rank's work, and so reads the same on all."""
        if not self._has_begun:
            self._queue = self._search.begin_together(self._start, self._rng)
            self._has_begun = True
        self._meter[WORK] = self._team.broadcast(self._meter[WORK])
        while self._meter[WORK] < self._epoch_work and not self.is_done:
            self._run_round()
            self._keep(self._search.graph())
            after_round()

    def _run_round(self) -> None:
        rank, size = self._team.rank, self._team.size
        finds, n_scouted = self._search.scout(self._queue[rank::size], self._epoch_work)
        shares = self._team.gather_all((packed_finds(finds), n_scouted, self._meter[WORK]))
        found, counts, meters = zip(*shares, strict=True)
        turns = np.arange(len(self._queue))
        waiting = self._queue[turns // size >= np.array(counts)[turns % size]]
        is_pending = np.zeros(len(self._start), np.bool_)
        work = self._search.absorb(joined_finds(found), is_pending, self._rng)
        is_pending[waiting] = False
        self._queue = np.concatenate((waiting, np.flatnonzero(is_pending).astype(np.int32)))
        self._n_changes += int(is_pending.sum())
        if len(self._queue) <= _SHARE_LEFT * len(is_pending):
            # A node's set is extended by all variables only once it is visited again.
            goes_on = self._n_changes > _SHARE_CHANGED * len(is_pending)
            self._queue, self._n_changes = np.arange(len(is_pending) * goes_on, dtype=np.int32), 0
        self._meter[WORK] = max(meters) + work + _ROUND_OVERHEAD

    def state(self) -> State:
        """Beside the island's own."""
        counters = as_bytes([self._rng.bit_generator.state, self._n_changes, self._has_begun])
        return {"queue": self._queue, "counters": counters}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._queue, counters = state["queue"], from_bytes(state["counters"])
        self._rng.bit_generator.state, self._n_changes, self._has_begun = counters

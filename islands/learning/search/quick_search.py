"""A short search, for the tasks that need to learn many networks."""

from collections.abc import Mapping

import numpy as np

from bncore.graphs.dag import Graph
from islands.common.state import State
from islands.common.team import Team
from islands.learning.search.archipelago import Archipelago
from islands.learning.search.island import Island

# Returns to the best graph after perturbing all of it. Half as many lost nats on dense graphs.
_CONVINCING_RETURNS = 40


class QuickSearch:
    """A search of `n_epochs`, or by default as long as `n_descents` of its first descent.

    That descent counts as at least `min_first_epochs`. With neither a team nor `n_epochs`, the
    search also ends when it keeps returning to its best graph. Every rank of a team must make the
    same calls.
    """

    def __init__(
        self,
        island: Island,
        n_epochs: int | None = None,
        team: Team | None = None,
        min_first_epochs: int = 1,
        n_descents: int = 4,
    ) -> None:
        self._n_descents = n_descents
        self._may_end_early = not n_epochs and team is None
        self._min_first_epochs = min_first_epochs
        self._team = team or Team()
        self._epoch = 0
        self._budget = n_epochs or 0
        self._archipelago = Archipelago(island, self._team, 1)

    @property
    def is_done(self) -> bool:
        """Whether the budget of epochs is known and has been spent."""
        return 0 < self._budget <= self._epoch

    def step(self) -> None:
        """Run one epoch."""
        self._archipelago.run_epoch(self._epoch)
        self._epoch += 1
        self._review()

    def _review(self) -> None:
        """Set the budget of epochs, once it is known."""
        if not self._budget and all(self._team.gather_all(self._archipelago.has_opened)):
            self._budget = self._n_descents * max(self._epoch, self._min_first_epochs)
        if self._may_end_early and self._archipelago.island.counts.returns >= _CONVINCING_RETURNS:
            self._budget = self._epoch

    def best(self) -> Graph:
        """Return rank 0's best graph, on every rank."""
        return self._team.broadcast(self._archipelago.island.best)

    def state(self) -> State:
        """Return the island's state, with the epochs done and allowed."""
        return self._archipelago.state() | {"epochs": np.array([self._epoch, self._budget])}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from a saved state."""
        self._archipelago.restore(state)
        self._epoch, self._budget = state.get("epochs", np.zeros(2, np.int64)).tolist()

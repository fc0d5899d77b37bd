"""A short search, for the tasks that need many networks."""

from collections.abc import Mapping

import numpy as np

from bncore.arrays import Ints
from islands.search.archipelago import Archipelago
from islands.search.island import Island
from islands.state import State
from islands.team import Team


class QuickSearch:
    """It runs the given epochs, or else the first descent and three times as long again.

    With a team, every rank makes the same calls.
    """

    def __init__(
        self, island: Island, n_epochs: int | None = None, team: Team | None = None
    ) -> None:
        self._team, self._epoch, self._budget = team or Team(), 0, n_epochs or 0
        self._archipelago = Archipelago(island, self._team, 1)

    @property
    def is_done(self) -> bool:
        return 0 < self._budget <= self._epoch

    def step(self) -> None:
        self._archipelago.run_epoch(self._epoch)
        self._epoch += 1
        if not self._budget and all(self._team.gather_all(self._archipelago.has_opened)):
            self._budget = 4 * self._epoch

    def parents(self) -> Ints:
        """Those of rank 0's best graph, on every rank."""
        return self._team.broadcast(self._archipelago.island.best.parents)

    def state(self) -> State:
        return self._archipelago.state() | {"epochs": np.array([self._epoch, self._budget])}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._archipelago.restore(state)
        self._epoch, self._budget = state["epochs"].tolist()

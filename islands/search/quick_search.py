"""A short search on one island, for the tasks that need many networks."""

from collections.abc import Mapping

import numpy as np

from islands.search.island import Island
from islands.state import State


class QuickSearch:
    """It runs the given epochs, or else the first descent and three times as long again."""

    def __init__(self, island: Island, n_epochs: int | None = None) -> None:
        self.island, self._epoch, self._budget = island, 0, n_epochs or 0

    @property
    def is_done(self) -> bool:
        return 0 < self._budget <= self._epoch

    def step(self) -> None:
        self.island.run_epoch()
        self._epoch += 1
        if not self._budget and self.island.counts.descents + self.island.counts.kicks:
            self._budget = 4 * self._epoch

    def state(self) -> State:
        return self.island.state() | {"epochs": np.array([self._epoch, self._budget])}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.island.restore(state)
        self._epoch, self._budget = state["epochs"].tolist()

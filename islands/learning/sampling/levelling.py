"""Tell when a search has levelled off, by a rule that does not depend on the number of rows.

On a tall table some gain of a few nats is nearly always left, at the price of many passes over the
rows. So a gain counts only if it is a certain share of all that the arcs have gained.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from islands.common.state import State
from islands.common.team import Team
from islands.learning.search.island import MIN_REAL_GAIN, Island
from islands.learning.search.quick_search import QuickSearch

_MIN_SHARE = 2e-4
_MIN_DESCENTS = 20


def counts(gain: float, gain_of_arcs: float) -> bool:
    """Return whether a gain is large enough to show that the search has not levelled off."""
    return gain > max(_MIN_SHARE * gain_of_arcs, MIN_REAL_GAIN)


class Milestone(NamedTuple):
    """Where a search stands: its best score, and the most descents that an island has made."""

    score: float = -math.inf
    epoch: float = 0.0
    descents: float = 0.0

    def advanced(self, now: Self, gain_of_arcs: float) -> Self:
        """Return `now` if it is a gain that counts, and otherwise this milestone."""
        return now if counts(now.score - self.score, gain_of_arcs) else self

    def is_long_before(self, now: Self, doubt: float) -> bool:
        """Return whether the search has since gone on for as long again, and for some descents.

        Fewer of those are needed, the less `doubt` there was about the graph that it began from.
        """
        n_descents = now.descents - self.descents
        return now.epoch >= 2 * self.epoch and n_descents > doubt * _MIN_DESCENTS


class LevellingSearch(QuickSearch):
    """A search that goes on until it levels off. `without_arcs` is the empty graph's score."""

    def __init__(self, island: Island, team: Team, without_arcs: float, doubt: float) -> None:
        super().__init__(island, None, team)
        self._without_arcs = without_arcs
        self._doubt = doubt
        self._last_gain = Milestone()

    def _review(self) -> None:
        island = self._archipelago.island
        own = Milestone(island.score, self._epoch, island.counts.descents)
        now = Milestone(*np.max(self._team.gather_all(own), axis=0).tolist())
        self._last_gain = self._last_gain.advanced(now, now.score - self._without_arcs)
        if self._last_gain.is_long_before(now, self._doubt):
            self._budget = self._epoch

    def state(self) -> State:
        return super().state() | {"last_gain": np.array(self._last_gain)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        super().restore(state)
        self._last_gain = Milestone(*state.get("last_gain", ()))

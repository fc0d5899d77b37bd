"""Measure out the tiles of the screen, so that ranks can take equal parts without communicating."""

from typing import Self

import numpy as np

from bncore.arrays import Ints
from bncore.pairs.planes import LANES, count_words, in_groups
from bncore.pairs.synergy import TilePosition

FIRST_TILE = TilePosition(0, 0, 0)

# In units of work, which take about a nanosecond each with a vector population count.
_WORK_PER_WORD = 3.4  # of cross-tabulating two planes
_WORK_PER_CELL = 38.0  # of the 256 contingency tables of a tile


def _suffix_sums(values: Ints) -> Ints:
    """Return the sums from each index of the last axis to its end, followed by a zero."""
    padded = np.concatenate((values, np.zeros_like(values[..., :1])), axis=-1)
    return np.cumsum(padded[..., ::-1], axis=-1)[..., ::-1]


def _last_with(suffix_sums: Ints, amount: int) -> int:
    """Return the last index from which at least `amount` remains."""
    return len(suffix_sums) - 1 - int(np.searchsorted(suffix_sums[::-1], amount))


class TileRuler:
    """Converts between a position in the sequence of tiles and the cost of all the tiles left.

    `n_states` has the number of states of each variable, in the order of the screen. `costs[a, b,
    c]` is the cost of a tile whose three groups have at most a, b and c states.
    """

    def __init__(self, n_states: Ints, costs: Ints) -> None:
        self._states = in_groups(n_states, 1).max(axis=1)
        self._costs = costs
        groups = np.arange(len(self._states))
        # The cost from each third group to the end of its row of tiles, by the states of the first
        # two groups. Then the same for each second group, and for each first group.
        self._from_third = _suffix_sums(LANES * costs[:, :, self._states])
        self._from_second = _suffix_sums(self._from_third[:, self._states, groups])
        self._from_first = _suffix_sums(self._from_second[self._states, groups])
        self.total = int(self._from_first[0])
        self.end = TilePosition(len(groups), len(groups), LANES * len(groups))

    @classmethod
    def of_work(cls, n_states: Ints, n_rows: int) -> Self:
        """Return a ruler that measures the work of screening."""
        a, b, c = np.indices((n_states.max() + 1,) * 3).clip(1)
        # The 16 tiles of three groups share two tables of pairs.
        n_planes = (c - 1) * ((a - 1) * (b - 1) + (a + b - 2) / LANES)
        n_cells = c * (a * b + (a + b) / LANES)
        work = _WORK_PER_WORD * count_words(n_rows) * n_planes + _WORK_PER_CELL * n_cells
        return cls(n_states, work.astype(np.int64))

    @classmethod
    def of_count(cls, n_states: Ints) -> Self:
        """Return a ruler that counts tiles."""
        return cls(n_states, np.ones((n_states.max() + 1,) * 3, np.int64))

    def cost_of(self, position: TilePosition) -> int:
        """Return the cost of one tile."""
        groups = [position.first, position.second, position.tile // LANES]
        return int(self._costs[tuple(self._states[groups])])

    def left_from(self, position: TilePosition) -> int:
        """Return the cost of the tile at `position` and of all that follow it."""
        if position == self.end:
            return 0
        first, second, tile = position
        third, lane = divmod(tile, LANES)
        a, b = self._states[[first, second]]
        later = self._from_first[first + 1] + self._from_second[a, second + 1]
        return int(later + self._from_third[a, b, third]) - lane * self.cost_of(position)

    def position_leaving(self, amount: int) -> TilePosition:
        """Return the last position from which a cost of at least `amount` is left."""
        if amount <= 0:
            return self.end
        first = _last_with(self._from_first, amount)
        amount -= int(self._from_first[first + 1])
        a = self._states[first]
        second = _last_with(self._from_second[a], amount)
        amount -= int(self._from_second[a, second + 1])
        b = self._states[second]
        third = _last_with(self._from_third[a, b], amount)
        spare = int(self._from_third[a, b, third]) - amount
        lane = spare // int(self._costs[a, b, self._states[third]])
        return TilePosition(first, second, LANES * third + lane)

    def deal(self, start: TilePosition, each: int, rank: int, n_ranks: int) -> list[TilePosition]:
        """Give each rank a run of tiles that costs about `each`, from `start` on.

        Returns the start and the end of this rank's run, and the end of the last rank's.
        """
        left = self.left_from(start)
        each = max(min(each, -(-left // n_ranks)), self.cost_of(start))
        return [self.position_leaving(left - each * turn) for turn in (rank, rank + 1, n_ranks)]

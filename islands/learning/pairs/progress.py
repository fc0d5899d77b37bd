"""How far the pair scan has come, and how that is put to the user."""

import math
from dataclasses import dataclass
from typing import Any

from bncore.pairs.synergy import TilePosition
from islands.common.units import counted, format_duration
from islands.learning.pairs.tiles import FIRST_TILE


@dataclass
class ScanProgress:
    """The state of the pair scan. It names no rank, so any number of ranks can continue from it."""

    # The variables that had no arc when the scan began, which fix its order. None before that.
    isolated: list[int] | None = None
    batches_done: int = 0  # of near misses
    position: TilePosition = FIRST_TILE  # the next tile of the screen
    share_of_epoch: float = 0.0  # what the scan takes of the next epoch
    last_score: float | None = None  # the best score one epoch ago
    # The rest is for reports only. Rank 0 has spent `seconds` on `timed_work` of the screen.
    seconds: float = 0.0
    timed_work: float = 0.0
    share_done: float = 0.0  # of all triples
    seconds_left: float = 0.0  # at the present pace
    ranks: int = 1  # the number on which that pace was measured

    def __post_init__(self) -> None:
        self.position = TilePosition(*self.position)  # JSON turns a tuple into a list

    @property
    def is_complete(self) -> bool:
        """Whether every triple has been screened."""
        return self.share_done == 1

    def facts(self) -> dict[str, Any]:
        """Return the entry `pair_scan` of `summary.json` and of `islands status`."""
        seconds_left = round(self.seconds_left, 3)
        return {"share_done": self.share_done, "seconds_left": seconds_left, "ranks": self.ranks}


def describe_scan(facts: dict[str, Any]) -> str:
    """Put the result of `ScanProgress.facts` into words."""
    if facts["share_done"] == 1:
        return "complete"
    share = math.floor(1000 * facts["share_done"]) / 1000  # so that only a whole scan shows 100%
    rest = format_duration(max(facts["seconds_left"], 0.1))  # less would be shown as no time
    ranks = counted(facts["ranks"], "rank")
    return f"{share:.1%} done; the rest would take about {rest} on {ranks}"

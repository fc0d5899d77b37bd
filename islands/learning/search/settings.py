"""The options that choose the islands' algorithms, seed, migration and memory."""

from dataclasses import dataclass
from typing import Any

from islands.common.settings import name_list, one_of, option, whole
from islands.common.units import parse_megabytes
from islands.learning.optimisers import OPTIMISERS

DEFAULT_MIX = ("wca", "pbil", "boa", "mimic")


def _algorithms(value: Any) -> tuple[str, ...]:
    return tuple(map(one_of(*OPTIMISERS), name_list(value) or [""]))


@dataclass(frozen=True)
class Searching:
    # The docstring is the heading of these options in `--help`.
    """search"""

    seed: int = option(
        0, whole(0), "N", "random seed; with the ranks and epochs, it determines the result"
    )
    algorithms: tuple[str, ...] = option(
        DEFAULT_MIX, _algorithms, "A,B",
        "any of " + ", ".join(OPTIMISERS) + ", assigned to the ranks in turn",
    )  # fmt: skip
    migrants: int = option(
        1, whole(0, 100), "N", "graphs sent to the next rank each epoch; 0 for none"
    )
    memory: float = option(
        128.0, parse_megabytes, "SIZE", "maximum size of each rank's caches, in MB or as in 2G"
    )

    def algorithm(self, turn: int) -> str:
        """Return the algorithm of the rank or replicate with this number."""
        return self.algorithms[turn % len(self.algorithms)]

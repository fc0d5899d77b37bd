"""Recent local scores, by a 64-bit hash of the family.

A score that is found here is charged the work that it first took. So the memo saves time but
changes no result, and a resumed run does not need it.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import fingerprint
from bncore.jit import inlined
from bncore.scores.interface import FAMILIES, WORK

_BYTES_PER_ENTRY = 32
_MAX_ENTRIES = 1 << 20


class Memo(NamedTuple):
    keys: Ints
    entries: Floats  # (entries, 3): the score, the work, and the families that were fitted for it


def new_memo(n_bytes: int) -> Memo:
    n_entries = int(np.clip(n_bytes // _BYTES_PER_ENTRY, 1, _MAX_ENTRIES))
    return Memo(np.zeros(n_entries, np.int64), np.zeros((n_entries, 3)))


@inlined
def family_key(child: int, parents: Ints) -> int:
    return fingerprint(child, parents) | 1  # an unused entry has 0


@inlined
def recall(memo: Memo, key: int, meter: Floats) -> float:
    """Return a family's score, or NaN if the memo does not have it."""
    place = (key >> 1) % len(memo.keys)
    if memo.keys[place] != key:
        return np.nan
    meter[WORK] += memo.entries[place, 1]
    meter[FAMILIES] += memo.entries[place, 2]
    return memo.entries[place, 0]


@inlined
def reading(meter: Floats) -> tuple[float, float]:
    return meter[WORK], meter[FAMILIES]


@inlined
def remember(
    memo: Memo, key: int, score: float, meter: Floats, started: tuple[float, float]
) -> None:
    """Store a score whose work began when the meter read `started`."""
    place = (key >> 1) % len(memo.keys)
    memo.keys[place] = key
    memo.entries[place, 0] = score
    # Rounding makes the meter read the same, whether the work is charged at once or in parts.
    memo.entries[place, 1] = np.floor(meter[WORK] - started[WORK] + 0.4999)
    meter[WORK] = started[WORK] + memo.entries[place, 1]
    memo.entries[place, 2] = meter[FAMILIES] - started[FAMILIES]

"""Invert many increasing functions at once."""

from collections.abc import Callable

import numpy as np

from bncore.arrays import Bools, Floats

_HALVINGS = 30


def bisect(is_below: Callable[[Floats], Bools], low: Floats, high: Floats) -> Floats:
    """Return the points, each between its `low` and `high`, from which `is_below` is false.

    SciPy's `find_root` needs continuous functions, and quantiles may jump. Importing it would also
    take longer than most questions do.
    """
    width = high - low
    for _ in range(_HALVINGS if width.any() else 0):
        width = width / 2
        low = np.where(is_below(low + width), low + width, low)
    return low + width / 2

"""Group rows by their pattern of missing values, so that each group is computed at once."""

from collections.abc import Iterator

import numpy as np

from bncore.arrays import Bools, Ints


def alike_rows(marks: Bools) -> Iterator[tuple[Ints, Bools]]:
    """Yield the row numbers and the pattern of each group of rows that have the same marks.

    `marks` has shape (marks, rows).
    """
    if not marks.shape[1]:
        return
    if (marks == marks[:, :1]).all():
        yield np.arange(marks.shape[1]), marks[:, 0]
        return
    keys = np.packbits(marks, axis=0)
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    for rows in np.split(order, starts):
        yield rows, marks[:, rows[0]]

"""Arrays that a node's ranks map from one temporary file.

MPI's shared windows crash when /dev/shm is small, and a killed job leaves them behind. The file is
deleted as soon as every rank has mapped it.
"""

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

_ALIGNMENT = 64


class Layout(NamedTuple):
    path: str
    arrays: list[tuple[str, tuple[int, ...], int]]  # dtype, shape and offset


@contextmanager
def published(arrays: list[np.ndarray]) -> Iterator[Layout | None]:
    """Yield where the arrays can be found, or None if they could not be written."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="islands-", buffering=0))
            places = []
            for array in arrays:
                places.append((array.dtype.str, array.shape, file.tell()))
                array.tofile(file)
                np.zeros(_ALIGNMENT - file.tell() % _ALIGNMENT, np.uint8).tofile(file)
            layout = Layout(file.name, places)
        except OSError:
            layout = None
        yield layout


def attach(layout: Layout | None) -> list[np.ndarray] | None:
    if layout is None:
        return None
    try:
        # Copy-on-write, as numba would compile everything again for read-only arrays.
        memory = np.memmap(layout.path, mode="c")
    except OSError:
        return None
    memory[:: mmap.PAGESIZE].max()  # maps the pages in one go, which is quicker than at random
    return [np.ndarray(shape, dtype, memory, offset) for dtype, shape, offset in layout.arrays]

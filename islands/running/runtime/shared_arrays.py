"""Share arrays between the ranks of a node by mapping one temporary file into memory.

MPI's shared-memory windows are not used, because they crash when /dev/shm is small, and a killed
job leaves them behind. The file is deleted as soon as every rank has mapped it.
"""

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

_ALIGNMENT = 64


class ArrayFile(NamedTuple):
    """The path of a file of arrays, and where each array lies in it."""

    path: str
    arrays: list[tuple[str, tuple[int, ...], int]]  # dtype, shape and offset


@contextmanager
def published(arrays: list[np.ndarray]) -> Iterator[ArrayFile | None]:
    """Write arrays to a temporary file and yield its description, or None if writing failed."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="islands-", buffering=0))
            places = []
            for array in arrays:
                places.append((array.dtype.str, array.shape, file.tell()))
                array.tofile(file)
                np.zeros(_ALIGNMENT - file.tell() % _ALIGNMENT, np.uint8).tofile(file)
            location = ArrayFile(file.name, places)
        except OSError:
            location = None
        yield location


def attach(location: ArrayFile | None) -> list[np.ndarray] | None:
    """Map the arrays that `published` wrote, or return None if this rank cannot open the file."""
    if location is None:
        return None
    try:
        # Copy-on-write, as numba would compile everything again for read-only arrays.
        memory = np.memmap(location.path, mode="c")
    except OSError:
        return None
    # Touching every page in order now is quicker than faulting them in at random later.
    memory[:: mmap.PAGESIZE].max()
    return [np.ndarray(shape, dtype, memory, offset) for dtype, shape, offset in location.arrays]

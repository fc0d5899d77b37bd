"""What an island holds in memory."""

import math

from bncore.cache import largest_cache_bytes, smallest_cache_bytes
from bncore.table import bitset_bytes
from islands.errors import InputError

_MEGABYTE = 1 << 20
_MOST_TERM_BYTES = 32 * _MEGABYTE
_PYTHON_BYTES = 150 * _MEGABYTE  # the interpreter, numba and MPI, as measured
_SCRATCH_BYTES_PER_ROW = 18
_READING_BYTES_PER_CELL = 12
_GRAPH_BYTES_PER_NODE = 2000  # a few dozen graphs


def split_memory(megabytes: float) -> tuple[int, int]:
    """Share `--memory` between the tables of terms and the cache of parent sets."""
    total = int(megabytes * _MEGABYTE)
    for_terms = min(total // 4, _MOST_TERM_BYTES)
    return for_terms, total - for_terms


def check_memory(megabytes: float, n_nodes: int) -> None:
    least = smallest_cache_bytes(n_nodes)
    if split_memory(megabytes)[1] < least:
        needed = math.ceil(min(least * 4 / 3, least + _MOST_TERM_BYTES) / _MEGABYTE)
        raise InputError(f"--memory must be at least {needed}M for {n_nodes:,} variables")


def rank_megabytes(n_nodes: int, n_rows: int, megabytes: float) -> int:
    """What one rank needs once its caches are full, apart from the table."""
    for_terms, for_cache = split_memory(megabytes)
    caches = for_terms + min(for_cache, largest_cache_bytes(n_nodes))
    scratch = _SCRATCH_BYTES_PER_ROW * n_rows + _GRAPH_BYTES_PER_NODE * n_nodes
    return math.ceil((_PYTHON_BYTES + caches + scratch) / _MEGABYTE)


def table_megabytes(n_nodes: int, n_rows: int, n_states: int) -> int:
    return math.ceil((2 * n_nodes * n_rows + bitset_bytes(n_rows, n_states)) / _MEGABYTE)


def reading_megabytes(n_nodes: int, n_rows: int) -> int:
    return math.ceil(_READING_BYTES_PER_CELL * n_nodes * n_rows / _MEGABYTE)

"""What an island holds in memory."""

import math

from bncore.scores.table import bitset_bytes
from bncore.search.cache import largest_cache_bytes, smallest_cache_bytes
from islands.errors import InputError
from islands.options import Options

_MEGABYTE = 1 << 20
_PYTHON_BYTES = 150 * _MEGABYTE  # the interpreter, numba and MPI, as measured
_SCRATCH_BYTES_PER_ROW = 18
_GRAPH_BYTES_PER_NODE = 2000  # a few dozen graphs


def split_memory(options: Options) -> tuple[int, int]:
    """Share `--memory` between the tables of terms and the cache of parent sets."""
    total = int(options.memory * _MEGABYTE)
    for_terms = total // _term_divisor(options)
    return for_terms, total - for_terms


def _term_divisor(options: Options) -> int:
    return 2 if options.score == "bdeu" else 8  # BDeu needs a table for each size of family


def check_memory(options: Options, n_nodes: int) -> None:
    least = smallest_cache_bytes(n_nodes) / (1 - 1 / _term_divisor(options)) / _MEGABYTE
    if options.memory < least:
        raise InputError(f"--memory must be at least {math.ceil(least)}M for {n_nodes:,} variables")


def rank_megabytes(n_nodes: int, n_rows: int, options: Options) -> int:
    """What one rank needs once its caches are full, apart from the table."""
    for_terms, for_cache = split_memory(options)
    caches = for_terms + min(for_cache, largest_cache_bytes(n_nodes))
    scratch = _SCRATCH_BYTES_PER_ROW * n_rows + _GRAPH_BYTES_PER_NODE * n_nodes
    return math.ceil((_PYTHON_BYTES + caches + scratch) / _MEGABYTE)


def table_megabytes(n_nodes: int, n_rows: int, n_states: int) -> int:
    return math.ceil((2 * n_nodes * n_rows + bitset_bytes(n_rows, n_states)) / _MEGABYTE)

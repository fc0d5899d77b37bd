"""A complete table of discrete data, laid out for counting."""

from typing import NamedTuple

import numpy as np

from bncore import bit_simd
from bncore.arrays import Ints, Unsigned
from bncore.jit import kernel

_ROWS_IN_CACHE = 256


class Bands(NamedTuple):
    """Variables sorted by their number of states. A *band* is a run that have equally many."""

    first_place: Ints  # (bands + 1,) among the sorted variables
    first_column: Ints  # (bands + 1,)


class Table(NamedTuple):
    """The data by variable as state codes, by row as bitsets and, if wide, by column as well.

    A *column* is one state of one variable. Its last state has none, as the others imply it.
    """

    codes: Unsigned  # (nodes, rows) uint16
    arity: Ints  # (nodes,) number of states
    place: Ints  # (nodes,) among the sorted variables
    first_column: Ints  # (nodes,)
    band_arity: Ints  # (bands,) ascending
    band_places: Ints  # as in `Bands`, like the next
    band_columns: Ints
    bitsets: Unsigned  # (rows + 1, blocks of 256 columns, 32 bytes); the extra row is all zero
    column_totals: Unsigned  # (blocks * 256,) rows in each column
    by_column: Ints  # (columns, words of 64 rows); no columns unless it was asked for


def row_words(n_rows: int) -> int:
    """In whole pairs of vectors, so that a loop over them has no tail."""
    return -(-n_rows // 1024) * 16


def bitset_bytes(n_rows: int, n_columns: int) -> int:
    return -(-n_columns // bit_simd.BITS) * (n_rows + 1) * bit_simd.BYTES


def build_table(codes: Unsigned, arity: Ints, by_column: bool = False) -> Table:
    """Lay out `codes`, of shape (nodes, rows), whose row v holds values below `arity[v]`."""
    codes = np.require(codes, np.uint16, ["C", "W"])
    arity = np.array(arity, np.int64)
    if (codes.max(axis=1) >= arity).any():
        raise ValueError("a state code is not below its variable's number of states")
    by_arity = np.argsort(arity, kind="stable")
    place, widths = np.argsort(by_arity), arity - 1
    band_arity, members = np.unique(arity, return_counts=True)
    n_blocks = -(-int(widths.sum()) // bit_simd.BITS)
    table = Table(
        codes,
        arity,
        place,
        first_column=np.cumsum(widths[by_arity])[place] - widths,
        band_arity=band_arity,
        band_places=np.cumsum([0, *members]),
        band_columns=np.cumsum([0, *(band_arity - 1) * members]),
        bitsets=np.zeros((codes.shape[1] + 1, n_blocks, bit_simd.BYTES), np.uint8),
        column_totals=np.zeros(n_blocks * bit_simd.BITS, np.uint32),
        by_column=np.zeros((int(widths.sum()) * by_column, row_words(codes.shape[1])), np.int64),
    )
    _fill_bitsets(table)
    return table


@kernel
def _fill_bitsets(table: Table) -> None:
    """Column c of a block is bit c // 32 of byte c % 32: the order in which `tally` unpacks."""
    n_nodes, n_rows = table.codes.shape
    for start in range(0, n_rows, _ROWS_IN_CACHE):
        for node in range(n_nodes):
            first, last = table.first_column[node], table.arity[node] - 1
            for row in range(start, min(start + _ROWS_IN_CACHE, n_rows) if last else 0):
                # No branch, since the states are as good as random.
                is_counted = np.int64(table.codes[node, row] < last)
                column = first + table.codes[node, row] * is_counted
                block, bit = column // bit_simd.BITS, column % bit_simd.BITS // bit_simd.BYTES
                table.bitsets[row, block, column % bit_simd.BYTES] |= is_counted << bit
                table.column_totals[column] += is_counted
                if len(table.by_column):
                    table.by_column[column, row >> 6] |= is_counted << (row & 63)

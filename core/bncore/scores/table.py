"""A categorical table without missing values, laid out for fast counting.

A *column* here is the indicator of one state of one variable. A variable's last state has no
column, since its count follows from the others. The variables are sorted by their number of states,
and a *band* is a run of variables that have the same number. A variable's *place* is its index in
that order.
"""

from typing import NamedTuple

import numpy as np

from bncore import bit_simd
from bncore.arrays import Ints, Unsigned
from bncore.jit import kernel
from bncore.references import by_reference

_ROWS_IN_CACHE = 256


class Bands(NamedTuple):
    """Where each band starts, among the sorted variables and among the columns."""

    first_place: Ints  # (bands + 1,) among the sorted variables
    first_column: Ints  # (bands + 1,)


@by_reference
class BitTable(NamedTuple):
    """The data as state codes, as a bitset for each row and, optionally, as one for each column."""

    codes: Unsigned  # (nodes, rows) uint16
    arity: Ints  # (nodes,) number of states
    place: Ints  # (nodes,) among the sorted variables
    first_column: Ints  # (nodes,)
    band_arity: Ints  # (bands,) ascending
    band_places: Ints  # (bands + 1,) `Bands.first_place` for the whole table
    band_columns: Ints  # (bands + 1,) `Bands.first_column` for the whole table
    bitsets: Unsigned  # (rows + 1, blocks of 256 columns, 32 bytes); the extra row is all zero
    column_totals: Unsigned  # (blocks * 256,) rows in each column
    by_column: Ints  # (columns, words of 64 rows); empty unless `build_table` was asked for it


def row_words(n_rows: int) -> int:
    """Return the number of 64-bit words in a bitset over the rows.

    It is rounded up to whole pairs of SIMD vectors, so that a loop over it has no remainder.
    """
    return -(-n_rows // 1024) * 16


def bitset_bytes(n_rows: int, n_columns: int) -> int:
    """Return the size of `BitTable.bitsets`."""
    return -(-n_columns // bit_simd.BITS) * (n_rows + 1) * bit_simd.BYTES


def build_table(codes: Unsigned, arity: Ints, by_column: bool = False) -> BitTable:
    """Lay out `codes`, of shape (nodes, rows), whose row v holds values below `arity[v]`.

    `by_column` adds the bitsets that `selection.py` needs, which pay off on a wide table.
    """
    codes = np.require(codes, np.uint16, ["C", "W"])
    arity = np.array(arity, np.int64)
    if (codes.max(axis=1) >= arity).any():
        raise ValueError("a state code is not below its variable's number of states")
    by_arity = np.argsort(arity, kind="stable")
    place = np.argsort(by_arity)
    widths = arity - 1
    band_arity, members = np.unique(arity, return_counts=True)
    n_blocks = -(-int(widths.sum()) // bit_simd.BITS)
    table = BitTable(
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
def _fill_bitsets(table: BitTable) -> None:
    """Fill the table's bitsets and column totals from its state codes.

    Column c of a block is bit c // 32 of byte c % 32, which is the order in which `tally` unpacks.
    """
    n_nodes, n_rows = table.codes.shape
    for start in range(0, n_rows, _ROWS_IN_CACHE):
        for node in range(n_nodes):
            first = table.first_column[node]
            last = table.arity[node] - 1
            for row in range(start, min(start + _ROWS_IN_CACHE, n_rows) if last else 0):
                # This avoids a branch, which the processor could not predict.
                is_counted = np.int64(table.codes[node, row] < last)
                column = first + table.codes[node, row] * is_counted
                block = column // bit_simd.BITS
                bit = column % bit_simd.BITS // bit_simd.BYTES
                table.bitsets[row, block, column % bit_simd.BYTES] |= is_counted << bit
                table.column_totals[column] += is_counted
                if len(table.by_column):
                    table.by_column[column, row >> 6] |= is_counted << (row & 63)

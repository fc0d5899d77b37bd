"""A complete table of discrete data, laid out for counting."""

from typing import NamedTuple

import numpy as np

from bncore import lanes
from bncore.arrays import Ints, Unsigned
from bncore.jit import kernel

_ROWS_IN_CACHE = 256


class Table(NamedTuple):
    """The data by variable as state codes, by row as bitsets and, if wide, by column as well.

    A *column* is one state of one variable. Columns are sorted by their variable's number of
    states, and a *band* is a run of columns whose variables have equally many.
    """

    codes: Unsigned  # (nodes, rows) uint16
    arity: Ints  # (nodes,) number of states
    first_column: Ints  # (nodes,)
    band_arity: Ints  # (bands,) ascending
    band_start: Ints  # (bands + 1,) first column of each band
    bitsets: Unsigned  # (rows + 1, blocks of 256 columns, 32 bytes); the extra row is all zero
    column_totals: Unsigned  # (blocks * 256,) rows in each column
    by_column: Ints  # (columns, words of 64 rows); no columns unless it was asked for


def row_words(n_rows: int) -> int:
    """In whole pairs of vectors, so that a loop over them has no tail."""
    return -(-n_rows // 1024) * 16


def bitset_bytes(n_rows: int, n_columns: int) -> int:
    return -(-n_columns // lanes.BITS) * (n_rows + 1) * lanes.BYTES


def build_table(codes: Unsigned, arity: Ints, by_column: bool = False) -> Table:
    """Lay out `codes`, of shape (nodes, rows), whose row v holds values below `arity[v]`."""
    codes = np.require(codes, np.uint16, ["C", "W"])
    arity = np.array(arity, np.int64)
    if (codes.max(axis=1) >= arity).any():
        raise ValueError("a state code is not below its variable's number of states")
    by_arity = np.argsort(arity, kind="stable")
    first_column = np.empty_like(arity)
    first_column[by_arity] = np.cumsum(arity[by_arity]) - arity[by_arity]
    band_arity, members = np.unique(arity, return_counts=True)
    band_start = np.concatenate(([0], np.cumsum(band_arity * members)))
    n_blocks = -(-int(arity.sum()) // lanes.BITS)
    table = Table(
        codes,
        arity,
        first_column,
        band_arity,
        band_start,
        bitsets=np.zeros((codes.shape[1] + 1, n_blocks, lanes.BYTES), np.uint8),
        column_totals=np.zeros(n_blocks * lanes.BITS, np.uint32),
        by_column=np.zeros((int(arity.sum()) * by_column, row_words(codes.shape[1])), np.int64),
    )
    _fill_bitsets(table)
    return table


@kernel
def _fill_bitsets(table: Table) -> None:
    """Column c of a block is bit c // 32 of byte c % 32: the order in which `tally` unpacks."""
    n_nodes, n_rows = table.codes.shape
    for start in range(0, n_rows, _ROWS_IN_CACHE):
        for node in range(n_nodes):
            for row in range(start, min(start + _ROWS_IN_CACHE, n_rows)):
                column = table.first_column[node] + table.codes[node, row]
                block, bit = column // lanes.BITS, column % lanes.BITS // lanes.BYTES
                table.bitsets[row, block, column % lanes.BYTES] |= 1 << bit
                table.column_totals[column] += 1
                if len(table.by_column):
                    table.by_column[column, row >> 6] |= 1 << (row & 63)

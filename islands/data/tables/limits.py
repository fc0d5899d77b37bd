"""Limits on the size of a table, and the checks that enforce them."""

from islands.common.errors import InputError

MAX_COLUMNS = 50_000
MAX_ROWS = 50_000_000
MAX_TABLE_CELLS = 1_000_000_000
MAX_STATES = 10_000
MAX_PARENTS = 48
MAX_FACTORS = 16
MAX_LAGS = 400
MAX_TEXT_BYTES = 4 << 30
MAX_BITSET_BYTES = 16 << 30  # counting needs one bit for each state in each row


def check_shape(source: str, n_rows: int, n_columns: int) -> None:
    """Raise InputError if a table has too many columns, rows or cells."""
    for size, limit, what in (
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows, MAX_ROWS, "rows"),
        (n_rows * n_columns, MAX_TABLE_CELLS, "cells"),
    ):
        if size > limit:
            raise InputError(f"{source} has {size:,} {what}; the limit is {limit:,}")


def check_states(source: str, n_states: int, n_rows: int) -> None:
    """Raise InputError if the total number of states times the number of rows is too large."""
    if n_states * n_rows > 8 * MAX_BITSET_BYTES:
        raise InputError(
            f"{source} has {n_states:,} states in all and {n_rows:,} rows; "
            f"their product is past the limit of {8 * MAX_BITSET_BYTES:,}"
        )

"""The largest tables that are taken."""

from islands.errors import InputError

MOST_COLUMNS = 50_000
MOST_ROWS = 50_000_000
MOST_CELLS = 1_000_000_000
MOST_STATES = 10_000
MOST_PARENTS = 48
MOST_TEXT_BYTES = 4 << 30
MOST_BITSET_BYTES = 16 << 30


def check_shape(source: str, n_rows: int, n_columns: int) -> None:
    for size, most, what in (
        (n_columns, MOST_COLUMNS, "columns"),
        (n_rows, MOST_ROWS, "rows"),
        (n_rows * n_columns, MOST_CELLS, "cells"),
    ):
        if size > most:
            raise InputError(f"{source} has {size:,} {what}; the limit is {most:,}")


def check_states(source: str, n_states: int, n_rows: int) -> None:
    if n_states * n_rows > 8 * MOST_BITSET_BYTES:
        raise InputError(
            f"{source} has {n_states:,} states in all and {n_rows:,} rows; "
            f"their product is past the limit of {8 * MOST_BITSET_BYTES:,}"
        )

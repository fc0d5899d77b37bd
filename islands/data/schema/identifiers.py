"""Recognise the columns that only identify or number the rows, and so carry no information."""

import re

import numpy as np

from bncore.arrays import Floats
from islands.data.schema.columns import Column, TextColumn
from islands.data.tables.numbers import FEW_NUMBERS, are_whole

_FEW_LABELS = 20
_MIN_ROWS = 10
# What pandas and readr call an index that was saved with no name.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|(account|case|customer|invoice|order|participant|patient|record|row"
    r"|respondent|sample|serial|student|subject|ticket)[\W_]*(no|nr|number|index|key)\.?))"
    r"|.*[a-z](ID|Id)"
)
# These names may also belong to data, so they mark an ID only if no value repeats.
_COUNTER_NAME = re.compile(r"no\.?|nr\.?|number|index|row|key|#", re.IGNORECASE)


def is_index(column: Column) -> bool:
    """Return whether the column is a data frame's index, or one that was saved to a file."""
    return column.name in column.sheet.keys or bool(_SAVED_INDEX.fullmatch(column.name))


def is_free_text(column: TextColumn) -> bool:
    """Return whether a column's labels differ in so many rows that they are not categories."""
    n_distinct = column.count_distinct()
    n_filled = column.count_filled()
    is_varied = n_distinct == n_filled or n_distinct > max(n_filled / 2, _FEW_LABELS)
    return n_filled >= _MIN_ROWS and is_varied and not (column.is_category and column.marks)


def has_no_ties(column: Column, numbers: Floats) -> bool:
    """Return whether every case has a different number, among enough cases for that to matter."""
    if len(numbers) < _MIN_ROWS:
        return False
    is_filled = ~np.isnan(column.by_row(numbers))
    return column.count_distinct() == column.sheet.count_cases(is_filled)


def _is_row_number(values: Floats) -> bool:
    """Return whether each value that is present is its row's number, counted from 0 or from 1."""
    rows = np.flatnonzero(~np.isnan(values))
    offsets = values[rows] - rows
    return offsets[0] in (0, 1) and bool((offsets == offsets[0]).all())


def identifier_reason(column: Column, numbers: Floats) -> str | None:
    """Return the reason to leave out a numeric column as an identifier, or None to keep it.

    The evidence must be the column's name, or that it is exactly the row number. Values that are
    merely distinct or increasing prove nothing, since ranks and years are too.
    """
    if len(numbers) < _MIN_ROWS or not are_whole(numbers):
        return None
    values = column.by_row(numbers)
    if _ID_NAME.fullmatch(column.name):
        n_filled = column.sheet.count_cases(~np.isnan(values))
        if column.count_distinct() > max(n_filled / 2, FEW_NUMBERS - 1):
            return "as an ID"
    is_counter = _COUNTER_NAME.fullmatch(column.name) or _is_row_number(values)
    return "as an ID or row number" if is_counter and has_no_ties(column, numbers) else None

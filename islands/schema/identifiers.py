"""Recognise the columns that only identify or number the rows, and so carry no information."""

import re

import numpy as np

from bncore.arrays import Floats
from islands.schema.columns import Column, TextColumn
from islands.tables.numbers import FEW_NUMBERS, MAX_CODES, are_whole

_FEW_LABELS = 20
_MIN_ROWS = 10
# What pandas and readr call an index that was saved with no name.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|(account|case|customer|invoice|order|participant|patient|record|row"
    r"|respondent|sample|serial|student|subject|ticket)[\W_]*(no|nr|number|index|key)\.?))"
    r"|.*[a-z](ID|Id)"
)
_COUNTER_NAME = re.compile(r"no\.?|nr\.?|number|index|row|key|#", re.IGNORECASE)


def is_index(column: Column) -> bool:
    """Return whether the column is a data frame's index, or one that was saved to a file."""
    return column.name in column.sheet.keys or bool(_SAVED_INDEX.fullmatch(column.name))


def is_free_text(column: TextColumn) -> bool:
    """Return whether a column's labels differ in so many rows that they are not categories."""
    n_distinct, n_filled = column.count_distinct(), column.count_filled()
    is_varied = n_distinct == n_filled or n_distinct > max(n_filled / 2, _FEW_LABELS)
    return n_filled >= _MIN_ROWS and is_varied and not (column.is_category and column.marks)


def identifier_reason(column: Column, numbers: Floats) -> str | None:
    """Return the reason to leave out a numeric column as an identifier, or None to keep it."""
    if len(numbers) < _MIN_ROWS or not are_whole(numbers):
        return None
    values = column.by_row(numbers)
    is_filled = ~np.isnan(values)
    n_distinct = column.count_distinct()
    n_filled = column.sheet.count_cases(is_filled)
    if _ID_NAME.fullmatch(column.name) and n_distinct > max(n_filled / 2, FEW_NUMBERS - 1):
        return "as an ID"
    if n_distinct < n_filled:
        return None
    span = float(numbers.max()) - float(numbers.min())
    is_complete = numbers.min() in (0, 1) and span == n_filled - 1
    # The row numbers of a filtered table. So many measured values in so narrow a span would tie.
    is_narrow = n_filled > MAX_CODES and span < n_filled * min(n_filled / 20, 10)
    rises = is_narrow and (np.diff(values[is_filled]) > 0).all()
    is_counter = is_complete or rises or _COUNTER_NAME.fullmatch(column.name)
    return "as an ID or row number" if is_counter else None

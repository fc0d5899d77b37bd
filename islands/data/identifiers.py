"""Columns that name or number the rows, and so have nothing to learn from."""

import re

import numpy as np

from bncore.arrays import Floats
from islands.data.columns import Column, TextColumn
from islands.data.numbers import FEW_NUMBERS, MOST_CODES, are_whole

_FEW_LABELS = 20
_FEWEST_ROWS = 10
# What pandas and readr call an index that was saved with no name.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z](ID|Id)")
_NUMBER_OF_A_CASE = re.compile(
    r"(.*[\W_])?(account|case|client|customer|employee|invoice|line|member|order|participant"
    r"|patient|record|ref|respondent|row|sample|serial|student|subject|ticket)"
    r"[\W_]*(no|nr|number|index|key)\.?",
    re.IGNORECASE,
)
_KEY_NAME = re.compile(r"(.*[\W_])?(key|row)", re.IGNORECASE)
_STAMP_NAME = re.compile(r"(.*[\W_])?(date(time)?|time_?stamp)", re.IGNORECASE)
_MAY_BE_AN_ID_NAME = re.compile(r"(.*[\W_])?(no|nr|number)|index", re.IGNORECASE)


def is_index(column: Column) -> bool:
    return column.name in column.sheet.keys or bool(_SAVED_INDEX.fullmatch(column.name))


def is_free_text(column: TextColumn) -> bool:
    n_distinct, n_filled = column.count_distinct(), column.count_filled()
    is_varied = n_distinct == n_filled or n_distinct > max(n_filled / 2, _FEW_LABELS)
    return n_filled >= _FEWEST_ROWS and is_varied and not (column.is_category and column.marks)


def as_an_id(column: Column, numbers: Floats) -> str | None:
    """The reason to leave out a column of numbers, if there is one."""
    if len(numbers) < _FEWEST_ROWS or not are_whole(numbers):
        return None
    n_distinct, values = column.count_distinct(), column.by_row(numbers)
    numbers, n_filled = values[~np.isnan(values)], column.sheet.count_cases(~np.isnan(values))
    is_unique = n_distinct == n_filled
    span = float(numbers.max()) - float(numbers.min())
    is_dense = is_unique and span < 1.1 * n_distinct
    # Any measurement is whole in a small enough unit. But in so narrow a span, ten pairs of its
    # values would be equal by chance.
    is_counted = is_dense or (is_unique and span < n_distinct * min(n_distinct / 20, 10))
    is_named = (
        _ID_NAME.fullmatch(column.name)
        or _NUMBER_OF_A_CASE.fullmatch(column.name)
        or (is_unique and _KEY_NAME.fullmatch(column.name))
        or (is_counted and _MAY_BE_AN_ID_NAME.fullmatch(column.name))
    )
    if is_named and n_distinct > max(n_filled / 2, FEW_NUMBERS - 1):
        return "as an ID"
    is_ordinal = is_counted or (is_unique and _STAMP_NAME.fullmatch(column.name))
    rises = is_ordinal and n_distinct > MOST_CODES and (numbers[1:] > numbers[:-1]).all()
    return "as an ID or row number" if is_dense or rises else None

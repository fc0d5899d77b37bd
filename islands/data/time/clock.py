"""Read a column of times as numbers, and find the columns that may hold times."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.common.errors import InputError
from islands.data.schema.columns import make_column
from islands.data.schema.dataset import Dataset
from islands.data.schema.dates import SINCE_1970, are_dates, dates_as_numbers
from islands.data.tables.numbers import are_whole
from islands.data.tables.settings import AS_ASKED, Reading
from islands.data.tables.sheet import Sheet

_TIME_NAME = re.compile(
    r"t|ts|(date|time)[\W_]*(time|stamp|step|point|index)?([\W_].*)?|.*[\W_](date|time|timestamp)"
    r"|(year|quarter|month|week|day|hour|minute|second|step|period|wave|frame|tick)s?",
    re.IGNORECASE,
)
# Dates written as digits, by their length. A Unix time has ten digits too, but no such year.
_DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_DIGIT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(\d\d){0,4}(\.0)?")
_MIN_DIGIT_DATE = 190001


class Times(NamedTuple):
    """A column of times, as a number for each row of a sheet."""

    name: str
    numbers: Floats
    are_dates: bool  # if so, the numbers are days since 1970
    date_format: str = ""


def _digits_as_days(numbers: Floats) -> Floats | None:
    """Convert numbers such as 202401311230 to days since 1970, or return None if they are not."""
    import pandas as pd

    first = f"{numbers[0]:.0f}"
    if not (_DIGIT_DATE.fullmatch(first) and are_whole(numbers)):
        return None
    texts = [f"{number:.0f}" for number in numbers.tolist()]
    dates = pd.to_datetime(texts, format=_DIGIT_FORMATS[len(first)], errors="coerce")
    if dates.hasnans:
        return None
    return ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def with_date_index(sheet: Sheet) -> Sheet:
    """Return the sheet with the dates of its frame's unnamed index, if any, as a first column."""
    import pandas as pd

    if sheet.date_index is None:
        return sheet
    dates = sheet.date_index.loc[sheet.frame.index].rename("")
    return replace(sheet, frame=pd.concat((dates, sheet.frame), axis=1))


def read_times(sheet: Sheet, name: str, reading: Reading, date_format: str = "") -> Times:
    """Read the column `name`, or raise InputError unless every row has a number or a date."""
    column = make_column(name, sheet.cells(name), sheet, reading.missing_codes(sheet.names))
    if (numbers := column.numbers(reading.decimal or sheet.mark or ".")) is not None:
        numbers = column.by_row(numbers)
        days = _digits_as_days(numbers)
        times = Times(name, numbers if days is None else days, days is not None)
    else:
        texts = column.as_text_column().present
        if not texts or (dates := dates_as_numbers(texts, date_format)) is None:
            raise InputError(
                f"the time column {name!r} of {sheet.source} must hold numbers, or dates in one "
                "unambiguous form such as 2021-03-25"
            )
        numbers = column.by_row(dates.numbers)
        times = Times(name, numbers, dates.unit == SINCE_1970, dates.date_format)
    if not (is_time := np.isfinite(times.numbers)).all():
        place = column.as_text_column().place_of_row(int(is_time.argmin()))
        raise InputError(f"{place} is not a time, and every row needs one")
    return times


def possible_time_columns(sheet: Sheet, dataset: Dataset, reading: Reading) -> list[str]:
    """Return the columns whose name or first cell suggests times, in the table's order.

    A column that the user has left out, or has named as a variable, is not among them.
    """
    is_large = dataset.values[:, 0] >= _MIN_DIGIT_DATE
    large = set(dataset.data.continuous[is_large].tolist())
    plain = {
        variable.name
        for node, variable in enumerate(dataset.variables)
        if variable.kind == "measurement" and variable.date_format is None and node not in large
    }
    named = {*reading.columns, *reading.numeric, *reading.categorical, *reading.roles}
    first_cells = sheet.frame.iloc[:1].to_numpy(object)[0]
    found = []
    for name, cell in zip(sheet.names, first_cells, strict=True):
        if name in named or dataset.left_out.get(name) == AS_ASKED:
            continue
        text = "" if name in plain else sheet.text(cell)
        if _TIME_NAME.fullmatch(name) or _DIGIT_DATE.fullmatch(text) or are_dates([text]):
            found.append(name)
    return found

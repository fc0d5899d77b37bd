"""Put rows in order of series and time, and number their steps.

Consecutive rows of a series have consecutive *steps*. At a gap in time, and from one series to the
next, the step jumps by more than any lag. So the row `k` places before another is its past at lag
`k` exactly if their steps differ by `k`.
"""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.common.errors import InputError
from islands.data.schema.columns import TextColumn
from islands.data.schema.timing import Timing
from islands.data.tables.limits import MAX_LAGS
from islands.data.tables.settings import Reading
from islands.data.tables.sheet import Sheet
from islands.data.time.clock import Times, read_times, with_date_index

# Times are regular if half of their differences are this close to the median, as months are.
_REGULAR_TOLERANCE = 0.12
# The longest difference that is no gap, as a multiple of the median.
_MAX_REGULAR_STEP = 1.5
_MAX_IRREGULAR_STEP = 10.0
_MIN_SHARE_RISING = 0.99  # of the differences, so that the end of summer time does no harm
_FIRST_MONDAY = 4  # in days since 1970
_WORKING_DAYS = 5


class Timeline(NamedTuple):
    """Rows in order. Each array has an entry for each row, in that order."""

    rows: Ints  # the row's place in the table as it was read
    series: Ints  # ascending
    steps: Ints

    @property
    def positions(self) -> Ints:
        """The position in the timeline of each of the table's rows."""
        return np.argsort(self.rows)

    @property
    def last_positions(self) -> Ints:
        """The position at which each series ends."""
        return np.flatnonzero(np.diff(self.series, append=-1))

    def rows_since_gap(self, positions: Ints) -> Ints:
        """Return how many consecutive rows of its series come before each of some positions."""
        # The step gains on the position at each gap, and nowhere else.
        gained = self.steps - np.arange(len(self.steps))
        return positions - np.searchsorted(gained, gained[positions])

    def keeping(self, is_kept: Bools) -> "Timeline":
        """Return the timeline of the rows that `is_kept` marks. The others leave gaps."""
        own = is_kept[self.rows]
        places = np.cumsum(is_kept) - 1
        return Timeline(places[self.rows[own]], self.series[own], self.steps[own])


def has_past(steps: Ints, lag: int) -> Bools:
    """Return which rows are preceded by `lag` rows of their own series, with no gap."""
    found = np.zeros(len(steps), bool)
    found[lag:] = steps[lag:] - steps[: max(len(steps) - lag, 0)] == lag
    return found


def read_series(sheet: Sheet, name: str | None) -> tuple[Ints, list[str]]:
    """Return the number of each row's series, and the series' labels in that order."""
    if name is None:
        return np.zeros(len(sheet.frame), np.int64), [""]
    column = TextColumn(name, sheet.cells(name), sheet, ())
    if column.tokens:
        raise InputError(f"{column.place_of('')} names no series, and every row needs one")
    labels, numbers = np.unique(column.texts, return_inverse=True)
    return numbers[column.rows], labels.tolist()


def _timeline(rows: Ints, series: Ints, is_gap: Bools | bool = False) -> Timeline:
    """Number the steps of ordered rows. `is_gap` has an entry between each two of them."""
    is_break = (np.diff(series[rows]) != 0) | is_gap
    steps = np.cumsum(np.where(is_break, MAX_LAGS + 1, 1))
    return Timeline(rows, series[rows], np.concatenate(([0], steps)))


def as_they_stand(series: Ints) -> Timeline:
    """Return the timeline in which each series keeps the order of its rows, and has no gap."""
    return _timeline(np.argsort(series, kind="stable"), series)


def _differences(times: Times, rows: Ints, skips_weekends: bool) -> Floats:
    """Return the time from each of `rows` to the next."""
    numbers = times.numbers[rows]
    if skips_weekends:
        numbers = numbers - (7 - _WORKING_DAYS) * ((numbers - _FIRST_MONDAY) // 7)
    return np.diff(numbers)


def timing_of(times: Times, rows: Ints, series: Ints) -> Timing:
    """Find what counts as a gap between the times of these ordered rows."""
    is_within = np.diff(series[rows]) == 0
    timing = Timing(time_column=times.name, date_format=times.date_format)
    if times.are_dates:
        weekdays = np.unique((times.numbers - _FIRST_MONDAY) % 7 // 1)
        timing = replace(timing, skips_weekends=weekdays.tolist() == list(range(_WORKING_DAYS)))
    differences = _differences(times, rows, timing.skips_weekends)[is_within]
    differences = differences[differences > 0]
    if not len(differences):
        return timing
    median = float(np.quantile(differences, 0.5, method="lower"))
    is_regular = np.mean(np.abs(differences / median - 1) <= _REGULAR_TOLERANCE) >= 0.5
    multiple = _MAX_REGULAR_STEP if is_regular else _MAX_IRREGULAR_STEP
    return replace(timing, max_step=multiple * median)


def in_time_order(times: Times, rows: Ints, series: Ints, timing: Timing) -> Timeline:
    """Return the timeline of these ordered rows. A time that does not rise is a gap too."""
    differences = _differences(times, rows, timing.skips_weekends)
    return _timeline(rows, series, (differences <= 0) | (differences > (timing.max_step or np.inf)))


def sorted_rows(times: Times, series: Ints) -> Ints:
    """Return the rows sorted by series and then by time."""
    return np.lexsort((times.numbers, series))


def refuse_repeated_times(sheet: Sheet, times: Times, rows: Ints, series: Ints) -> None:
    """Raise InputError if two of the sorted rows have the same series and the same time."""
    is_repeat = (np.diff(series[rows]) == 0) & (np.diff(times.numbers[rows]) == 0)
    if is_repeat.any():
        first, second = rows[is_repeat.argmax() :][:2].tolist()
        raise InputError(
            f"{sheet.source}: {sheet.place(first)} and {sheet.place(second)} have the same "
            f"{times.name!r}. If they belong to separate series, name the column that tells them "
            "apart in --series. To take the rows as they stand, give --lags without --time"
        )


def rising_rows(times: Times, series: Ints) -> Ints | None:
    """Return the rows in an order in which the times rise, if the table has it or its reverse."""
    forwards = np.argsort(series, kind="stable")
    backwards = len(series) - 1 - np.argsort(series[::-1], kind="stable")
    for rows in (forwards, backwards):
        rises = np.diff(times.numbers[rows])[np.diff(series[rows]) == 0] > 0
        if len(rises) and rises.mean() >= _MIN_SHARE_RISING:
            return rows
    return None


def find_times(
    sheet: Sheet, names: list[str], series: Ints, reading: Reading
) -> tuple[Times, Ints] | None:
    """Return the first of the named columns that holds rising times, and the rows in its order."""
    for name in names:
        with suppress(InputError):
            times = read_times(sheet, name, reading)
            if (rows := rising_rows(times, series)) is not None:
                return times, rows
    return None


def timeline_of_new_rows(sheet: Sheet, timing: Timing, reading: Reading) -> Timeline:
    """Put new rows in order as the training table was, as far as they have its columns."""
    sheet = with_date_index(sheet)
    series_name = reading.series if reading.series in sheet.names else None
    for name in (reading.series, timing.time_column):
        if name and name not in sheet.names:
            sheet.warnings.append(
                f"{sheet.source} has no column {name!r}, so its rows were put in order without it. "
                "Add that column if they are not consecutive steps of one series."
            )
    series, _ = read_series(sheet, series_name)
    if timing.time_column is None or timing.time_column not in sheet.names:
        return as_they_stand(series)
    times = read_times(sheet, timing.time_column, reading, timing.date_format)
    rows = rising_rows(times, series) if reading.time is None else None
    if rows is None:
        rows = sorted_rows(times, series)
        if reading.series != series_name and (np.diff(times.numbers[rows]) == 0).any():
            raise InputError(
                f"{sheet.source} has several rows with the same {times.name!r}, and lacks the "
                f"column {reading.series!r} that tells the series apart"
            )
        refuse_repeated_times(sheet, times, rows, series)
    return in_time_order(times, rows, series, timing)

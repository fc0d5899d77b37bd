"""Read a table, put its rows in order, and decide how their dependence is allowed for."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from bncore.arrays import Ints
from islands.common.errors import InputError
from islands.common.units import counted
from islands.data.schema.dataset import Dataset
from islands.data.schema.reading import encode_sheet
from islands.data.schema.timing import Timing, split_lag
from islands.data.schema.variables import AS_DATES
from islands.data.tables.limits import check_shape, check_states
from islands.data.tables.loading import read_sheet
from islands.data.tables.settings import AS_TIME, Reading
from islands.data.tables.sheet import Sheet
from islands.data.time import timeline as timelines
from islands.data.time.clock import possible_time_columns, read_times, with_date_index
from islands.data.time.dependence import MIN_BLOCKS, estimate_penalty_factor
from islands.data.time.lag_choice import are_random_walks, choose_lags, has_memory
from islands.data.time.timeline import Timeline, has_past

# A slope on a random walk is estimated at the rate N, not √N, which doubles its penalty under BIC.
# The penalty for choosing the arc stays, so the whole penalty rises by about this factor.
_FACTOR_OF_WALKS = 1.5
_BLOCK_PER_FACTOR = 4  # a block has this many times the rows that are worth one


class Arrangement:
    """A table that has been read, with what is known of its rows' order.

    `chosen` decides how the rows are to be treated, and `arranged` applies such a decision. The
    table that either returns has no lagged copies yet: `unrolling.unrolled` adds them.
    """

    def __init__(self, table: Any, reading: Reading) -> None:
        self._unread: Sheet | None = None  # kept only while `keep_dates` may need it
        self._arrange(read_sheet(table, reading), reading)

    def keep_dates(self, names: Collection[str]) -> None:
        """Make variables of those columns of dates among `names` that were left out."""
        left_out = self.dataset.left_out
        dates = [name for name in names if left_out.get(name) == AS_DATES]
        if dates and self._unread:
            numeric = (*self._reading.numeric, *dates)
            self._arrange(self._unread, replace(self._reading, numeric=numeric))
        self._unread = None

    def _arrange(self, sheet: Sheet, reading: Reading) -> None:
        self._reading = reading
        unread = replace(sheet, notes=list(sheet.notes), warnings=list(sheet.warnings))
        self.dataset, is_kept = encode_sheet(sheet, reading)
        self._unread = unread if AS_DATES in self.dataset.left_out.values() else None
        self._timing = Timing()
        if reading.counts is not None:  # the cases of such a table have no order
            series = np.zeros(self.dataset.n_rows, np.int64)
            self._timeline = self._timeline_without_lags = timelines.as_they_stand(series)
            return
        sheet = with_date_index(sheet)
        series, _ = timelines.read_series(sheet, reading.series)
        found = None
        if reading.time is not None:
            times = read_times(sheet, reading.time, reading)
            found = times, timelines.sorted_rows(times, series)
            if reading.lags != 0:
                timelines.refuse_repeated_times(sheet, *found, series)
        elif reading.lags != 0:
            names = possible_time_columns(sheet, self.dataset, reading)
            found = timelines.find_times(sheet, names, series, reading)
        self._timeline = timelines.as_they_stand(series).keeping(is_kept)
        self._timeline_without_lags = self._timeline
        if found:
            self._timing = timelines.timing_of(*found, series)
            self._timeline = timelines.in_time_order(*found, series, self._timing).keeping(is_kept)
        if reading.time is not None:
            self._timeline_without_lags = self._timeline

    def _in_order(self, has_lags: bool) -> tuple[Dataset, Timeline]:
        """Return the table in order. A time column that was not asked for counts only with lags."""
        timeline = self._timeline if has_lags else self._timeline_without_lags
        dataset = _in_order_of(timeline, self.dataset)
        name = self._timing.time_column
        if has_lags and name:
            dataset = dataset.without(name, AS_TIME)
        return dataset, timeline

    def _is_evident_series(self) -> bool:
        """Return whether the table shows by itself that its rows are a time series."""
        if self._reading.counts is not None or _name_like_a_copy(self.dataset):
            return False
        # A time column that is a variable stays one here, since the others may just depend on it.
        dataset = _in_order_of(self._timeline, self.dataset)
        has_time = self._timing.time_column is not None
        return are_random_walks(dataset) or (has_time and has_memory(dataset, self._timeline.steps))

    def _choose_lags(self) -> int:
        asked = self._reading.lags
        if isinstance(asked, int):
            return asked
        if asked is None and self._reading.time is None and not self._is_evident_series():
            return 0
        dataset, timeline = self._in_order(has_lags=True)
        return choose_lags(dataset, timeline.steps)

    def chosen(self, penalty_factor: float | None, is_adjusted: bool, min_lags: int) -> Dataset:
        """Choose the lags and the penalty factor, and return the table with a warning about them.

        `penalty_factor` is the user's, or None to estimate it. An estimate is applied only if the
        score `is_adjusted`. `min_lags` is the longest lag of any arc that the user has given.
        """
        n_lags = self._choose_lags()
        is_raised = not isinstance(self._reading.lags, int) and min_lags > n_lags
        if is_raised:
            n_lags = min_lags
        estimate = 1.0
        if penalty_factor is None and not n_lags and self._reading.counts is None:
            dataset, timeline = self._in_order(has_lags=False)
            estimate = estimate_penalty_factor(dataset, timeline.series)
        elif penalty_factor is None and n_lags and is_adjusted:
            is_integrated = are_random_walks(self._in_order(has_lags=True)[0])
            estimate = _FACTOR_OF_WALKS if is_integrated else 1.0
        dataset = self.arranged(n_lags, penalty_factor or (estimate if is_adjusted else 1.0))
        if n_lags:
            is_asked = self._reading.lags is not None or is_raised
            message = self._lags_message(dataset, is_asked)
            (dataset.notes if is_asked else dataset.warnings).append(message)
        elif self._reading.lags == "auto":
            dataset.notes.append("No lag raises the score, so none is used.")
        if estimate > 1 and n_lags:
            dataset.warnings.append(
                "Most columns are close to random walks, which fit each other by chance, so all "
                f"penalties are multiplied by {estimate:g}. --penalty-factor 1 turns that off."
            )
        elif estimate > 1:
            dataset.warnings.append(_factor_message(estimate, dataset.n_rows, is_adjusted))
        return dataset

    def arranged(self, n_lags: int, penalty_factor: float) -> Dataset:
        """Return the table in order, with this timing and with its blocks for a bootstrap."""
        dataset, timeline = self._in_order(n_lags > 0)
        timing = self._timing if n_lags else Timing()
        timing = replace(timing, n_lags=n_lags, penalty_factor=penalty_factor)
        dataset = replace(dataset, timing=timing)
        if n_lags:
            dataset.steps = timeline.steps
            _check_lags(dataset)
        if n_lags or penalty_factor > 1 or self._reading.series is not None:
            dataset.blocks = _blocks(timeline.series, timing)
        return dataset

    def _lags_message(self, dataset: Dataset, is_asked: bool) -> str:
        n_lags = dataset.timing.n_lags
        name = dataset.timing.time_column
        if name is not None:
            order = f"in the order of {name!r}" if name else "in the order of their dates"
        elif not is_asked:
            order = "in the order in which they stand, as most columns are close to random walks"
        else:
            order = "in the order in which they stand"
        n_series = len(np.unique(self._timeline.series))
        n_gaps = int(np.count_nonzero(~has_past(dataset.steps, 1))) - n_series
        n_first = int(np.count_nonzero(~has_past(dataset.steps, n_lags)))
        return (
            f"The rows are taken as {n_series:,} time series with {counted(n_gaps, 'gap')}, "
            f"{order}. Arcs may have lags up to {n_lags}, so {counted(n_first, 'row')} can serve "
            "only as the past of others. --lags sets the number, and --lags 0 turns lags off."
        )


def _in_order_of(timeline: Timeline, dataset: Dataset) -> Dataset:
    """Return the dataset in the timeline's order, without copying it if it has that already."""
    return dataset.take_rows(timeline.rows) if (np.diff(timeline.rows) < 0).any() else dataset


def _name_like_a_copy(dataset: Dataset) -> str | None:
    """Return the name of a variable that could be taken for a lagged copy, if there is one."""
    return next((name for name in dataset.names if split_lag(name)[1]), None)


def _check_lags(dataset: Dataset) -> None:
    """Raise InputError if the table cannot be given the lags that its timing asks for."""
    n_lags = dataset.timing.n_lags
    if name := _name_like_a_copy(dataset):
        raise InputError(
            f"column {name!r} is named like a lagged copy; rename it, or give --lags 0"
        )
    n_rows = int(np.count_nonzero(has_past(dataset.steps, n_lags)))
    if n_rows < 2:
        raise InputError(
            f"with {counted(n_lags, 'lag')}, {dataset.source} has {counted(n_rows, 'row')} whose "
            "past is complete, since no lag crosses a gap or leaves its series. Give fewer --lags"
        )
    where = f"{dataset.source}, with {counted(n_lags, 'lag')},"
    check_shape(where, n_rows, (n_lags + 1) * len(dataset.variables))
    check_states(where, (n_lags + 1) * int(dataset.arity.sum()), n_rows)


def _blocks(series: Ints, timing: Timing) -> Ints:
    """Return each row's block: its series if there are many, and else a stretch of a series."""
    n_rows = len(series)
    if len(np.unique(series)) >= MIN_BLOCKS:
        return series
    length = max(math.sqrt(n_rows), _BLOCK_PER_FACTOR * max(timing.penalty_factor, timing.n_lags))
    length = max(min(int(length), n_rows // MIN_BLOCKS), 1)
    places = np.arange(n_rows) - np.searchsorted(series, series)
    return np.cumsum(places % length == 0)


def _factor_message(factor: float, n_rows: int, is_applied: bool) -> str:
    finding = (
        f"Neighbouring rows are alike, so the {n_rows:,} rows are worth about "
        f"{n_rows / factor:,.0f} independent ones"
    )
    advice = "If the rows are in time order, --lags auto models that."
    if is_applied:
        return (
            f"{finding}, and all penalties are multiplied by {factor:g}. --penalty-factor 1 turns "
            f"that off. {advice}"
        )
    return (
        f"{finding}, and some arcs may be spurious. This score keeps its textbook value, unless "
        f"you give --penalty-factor {factor:g}. {advice}"
    )

"""A table of new rows, read as a network's training table was."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bncore.arrays import Bools
from islands.api.keywords import FileKeywords
from islands.api.training import Training
from islands.common.errors import InputError, suggestion, warn_caller
from islands.common.units import counted, some
from islands.data.layout import Layout
from islands.data.rows import Rows
from islands.data.schema.new_rows import open_rows, read_rows
from islands.data.time.timeline import timeline_of_new_rows
from islands.data.time.unrolling import with_past
from islands.learning.options import parse_options

if TYPE_CHECKING:
    from pandas import DataFrame


class NewTable:
    """A user's table or file, opened with any options that say how it is written."""

    def __init__(
        self,
        source: Any,
        training: Training,
        options: Mapping[str, Any],
        target: int | None = None,
        as_text: bool = False,
    ) -> None:
        """The table need have no column for the `target`. See `open_rows` for `as_text`."""
        known = FileKeywords.__annotations__
        if unknown := options.keys() - known:
            name = min(unknown)
            raise InputError(f"there is no option {name!r} for new rows{suggestion(name, known)}")
        self.source = source
        self.training = training
        self.schema = schema = training.schema
        # The name of a worksheet belongs to one file, so it is not carried over.
        self.reading = replace(replace(training.reading, sheet=None), **parse_options(options))
        variable = None if target is None else schema.variables[target]
        self.sheet = open_rows(source, schema, self.reading, variable, as_text)
        has_lags = schema.timing.n_lags > 0
        # With lags, the target's values are the past of later rows.
        ignored = None if has_lags else target
        self.rows, self._first_unseen = read_rows(self.sheet, schema, self.reading, ignored)
        self.timeline = (
            timeline_of_new_rows(self.sheet, schema.timing, self.reading) if has_lags else None
        )

    @cached_property
    def with_past(self) -> Rows:
        """The rows with any lagged copies."""
        layout = Layout(self.schema.n_nodes, self.schema.timing.n_lags)
        return with_past(self.rows, self.timeline, layout)

    def warn(self, treatment: str = "such a cell is treated as missing") -> None:
        """Pass on the file's warnings, and say which `treatment` any unseen values get."""
        for line in self.sheet.warnings:
            warn_caller(line)
        if self._first_unseen:
            counts = self.rows.is_unseen.sum(axis=1).tolist()
            names = [name for name, count in zip(self.schema.names, counts, strict=True) if count]
            warn_caller(
                f"{self._first_unseen} is unlike anything that the run learned from; "
                f"{treatment} ({counted(sum(counts), 'cell')} in all), in {some(names)}. "
                "If it stands for a missing value, give it to --missing-values."
            )

    def warn_of_impossible(self, is_impossible: Bools, consequence: str) -> None:
        """Name the first of any rows that the network rules out."""
        if is_impossible.any():
            place = self.sheet.place(int(is_impossible.argmax()))
            warn_caller(
                f"{self.sheet.source}: the network gives the values in {place} a probability of 0 "
                f"({counted(is_impossible.sum(), 'row')} in all), so {consequence}."
            )

    def lined_up(self, frame: "DataFrame") -> "DataFrame":
        """Give a frame that has a row for each of the table's its index, if it has one."""
        import pandas as pd

        has_index = isinstance(self.source, pd.DataFrame) and not self.reading.variables_in_rows
        return frame.set_axis(self.source.index) if has_index else frame

"""The one boundary: every table is a pandas data frame before any column is interpreted.

pandas is imported where it is used, so that only the rank that reads the table loads it.
"""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from bncore.arrays import Bools, Ints
from islands.data.layout import Layout
from islands.data.limits import check_shape
from islands.data.plain_numbers import PlainNumbers, find_plain_numbers, missing_token
from islands.data.settings import Reading
from islands.data.sources import Rows, cell_text, opened, text_rows, workbook_rows
from islands.errors import InputError, import_extra
from islands.files import from_text_cell

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_AS_TEXT = Reading(categorical=("*",))
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def _normalised(text: str) -> str:
    """The one spelling of texts that look alike."""
    return unicodedata.normalize("NFC", text.strip())


@dataclass
class Sheet:
    """A frame, and where it came from. Its index gives each row's line."""

    source: str
    frame: "DataFrame"
    delimiter: str | None = None  # None if the cells came with their types
    notes: list[str] = field(default_factory=list)
    mark: str = "."  # how the frame's numbers were written
    blank: str = ""  # and its NaNs
    counts: Ints | None = None  # the cases that each row stands for, if not one
    empty_lines: list[int] = field(default_factory=list)  # of blank rows, which the frame lacks

    def __post_init__(self) -> None:
        check_shape(self.source, *self.frame.shape)
        self.names = [self.text(str(name)) for name in self.frame.columns.tolist()]

    def text(self, cell: Any) -> str:
        text = _normalised(cell_text(cell))
        return from_text_cell(text) if self.delimiter else text

    def cells(self, name: str) -> "Series":
        return self.frame.iloc[:, self.names.index(name)]

    @cached_property
    def n_cases(self) -> int:
        return len(self.frame) if self.counts is None else int(self.counts.sum())

    def count_cases(self, rows: Bools) -> int:
        return int(np.count_nonzero(rows) if self.counts is None else self.counts[rows].sum())

    def column(self, place: int) -> list[str]:
        return list(map(self.text, self.frame.iloc[:, place]))


def _read_cells(source: str, found: Rows, layout: Layout, reading: Reading) -> Sheet:
    """Numbers are parsed at once if they stay measurements, and read again if that fails."""
    from islands.data.parsing import parse

    plain = PlainNumbers()
    if reading.bins is None:
        names = [from_text_cell(_normalised(name)) for name in layout.header]
        plain = find_plain_numbers(names, layout.first_cases, found.delimiter, reading)
    layout.first_cases.clear()  # those of a wide table take much memory
    while True:
        frame = parse(found, layout, plain)
        dtypes = frame.dtypes.tolist()
        if not (failed := [place for place in plain.places if dtypes[place].kind not in "iuf"]):
            frame.columns = layout.header
            return Sheet(source, frame, found.delimiter, [], plain.mark, plain.blank or "")
        if plain.blank is None and (token := missing_token(frame[failed[0]], reading)):
            plain = plain._replace(blank=token)
        else:
            plain = plain._replace(places=plain.places.difference(failed))
        del frame


def _from_rows(source: str, found: Rows, reading: Reading) -> Sheet:
    layout = Layout(source, found)
    check_shape(source, found.n_lines, len(layout.header))
    sheet = _read_cells(source, found, layout, reading)
    if found.encoding not in ("ascii", "utf_8", "utf_16", "utf_32"):
        sheet.notes.append(f"Read the text as {found.encoding}; --encoding names another.")
    if layout.header_line:
        sheet.notes.append(f"Took line {layout.header_line} for the header.")
    if layout.footer_line:
        sheet.notes.append(f"Took line {layout.footer_line} onwards for a note below the table.")
    top, bottom = layout.header_line or next(found.rows())[0], layout.footer_line or np.inf
    sheet.empty_lines = sorted(line for line in found.empty_lines if top < line < bottom)
    first = sheet.frame.iloc[:, 0].to_numpy()
    if len(first) > 1 and _TOTAL.fullmatch(sheet.text(first[-1])) and first[-1] not in first[:-1]:
        sheet.notes.append(f"Left out line {sheet.frame.index[-1]}, a row of totals.")
        sheet.frame = sheet.frame.iloc[:-1]
    return sheet


def _from_frame(source: str, frame: "DataFrame") -> Sheet:
    return Sheet(source, frame.set_axis(range(1, len(frame) + 1)))


def _from_polars(table: Any) -> "DataFrame":
    """By way of numpy, since `to_pandas` needs pyarrow."""
    import pandas as pd

    def converted(column: Any) -> Any:
        is_category = type(column.dtype).__name__ in ("Categorical", "Enum")
        return pd.Categorical(column.to_numpy()) if is_category else column.to_numpy()

    return pd.DataFrame({column.name: converted(column) for column in table.get_columns()})


def _from_array(array: np.ndarray) -> "DataFrame":
    """Its columns are named 0, 1, 2 and so on, unless it has fields."""
    import pandas as pd

    if array.ndim != (1 if array.dtype.names else 2):
        raise InputError(f"the array has shape {array.shape}; a table has rows and columns")
    return pd.DataFrame(array)


def _from_parquet(stream: BinaryIO, source: str) -> Sheet:
    pyarrow = import_extra("pyarrow", "parquet")
    try:
        file = import_extra("pyarrow.parquet", "parquet").ParquetFile(stream)
        check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
        return _from_frame(source, file.read().to_pandas())
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a readable Parquet file: {error}") from error


def read_sheet(table: Any, reading: Reading = _AS_TEXT) -> Sheet:
    """Read a pandas or polars frame, an array, or a file, whose first bytes tell its format."""
    if isinstance(table, Sheet):
        return table
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _from_frame("the data frame", table)
    if hasattr(table, "get_columns"):
        return _from_frame("the data frame", _from_polars(table))
    if isinstance(table, np.ndarray):
        return _from_frame("the array", _from_array(table))
    if not isinstance(table, str | os.PathLike):
        raise InputError(
            f"a table is a file's name, a data frame or an array, not {type(table).__name__}"
        )
    path = Path(table)
    with opened(path) as stream:
        signature = stream.read(5)
        stream.seek(0)
        if signature == b"PAR1\x15":
            return _from_parquet(stream, str(path))
        if signature.startswith(b"PK\x03\x04"):
            found = workbook_rows(stream, path, reading.sheet)
        else:
            found = text_rows(stream, path, reading.encoding)
        return _from_rows(str(path), found, reading)

"""The one boundary: every table is a pandas data frame before any column is interpreted.

pandas is imported where it is used, so that only the rank that reads the table loads it.
"""

import io
import os
import re
import unicodedata
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from islands.data.layout import Layout
from islands.data.limits import check_shape
from islands.data.sources import Rows, cell_text, opened, text_rows, workbook_rows
from islands.errors import InputError, import_extra
from islands.files import from_text_cell

if TYPE_CHECKING:
    from pandas import DataFrame

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


@dataclass
class Sheet:
    """A frame, and where it came from. Its index gives each row's line."""

    source: str
    frame: "DataFrame"
    delimiter: str | None = None  # None if the cells came with their types
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_shape(self.source, *self.frame.shape)
        self.names = [self.text(str(name)) for name in self.frame.columns]

    def text(self, cell: Any) -> str:
        """The one spelling of cells that look alike."""
        text = unicodedata.normalize("NFC", cell_text(cell).strip())
        return from_text_cell(text) if self.delimiter else text

    def column(self, place: int) -> list[str]:
        return list(map(self.text, self.frame.iloc[:, place]))


class _Stream(io.TextIOBase):
    """Rows as the file that pandas asks for."""

    def __init__(self, rows: Iterator[str]) -> None:
        self.rows = rows

    def read(self, size: int | None = -1) -> str:
        block, length = [], 0
        for text in self.rows:
            block.append(text)
            if (length := length + len(text)) > (size or 0):
                break
        return "\n".join([*block, ""])


def _from_rows(source: str, found: Rows) -> Sheet:
    import pandas as pd

    layout, lines = Layout(source, found), array("q")
    check_shape(source, found.n_lines, len(layout.header))
    places = list(range(len(layout.header)))
    frame = pd.read_csv(
        _Stream(layout.body(lines)),
        sep=found.delimiter,
        names=places,
        usecols=places,
        index_col=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        dtype=object,  # pandas would make 7 of 007, and True of TRUE
        na_filter=False,
    )
    frame.columns, frame.index = pd.Index(layout.header), pd.Index(np.asarray(lines))
    sheet = Sheet(source, frame, found.delimiter, layout.notes)
    if found.encoding not in ("ascii", "utf_8", "utf_16", "utf_32"):
        sheet.notes.insert(0, f"Read the text as {found.encoding}; --encoding names another.")
    first = frame.iloc[:, 0].to_numpy()
    if len(first) > 1 and _TOTAL.fullmatch(sheet.text(first[-1])) and first[-1] not in first[:-1]:
        sheet.notes.append(f"Left out line {lines[-1]}, a row of totals.")
        sheet.frame = frame.iloc[:-1]
    return sheet


def _from_frame(source: str, frame: "DataFrame") -> Sheet:
    return Sheet(source, frame.set_axis(range(1, len(frame) + 1)))


def _from_parquet(stream: BinaryIO, source: str) -> Sheet:
    pyarrow = import_extra("pyarrow", "parquet")
    try:
        file = import_extra("pyarrow.parquet", "parquet").ParquetFile(stream)
        check_shape(source, file.metadata.num_rows, file.metadata.num_columns)
        return _from_frame(source, file.read().to_pandas())
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a readable Parquet file: {error}") from error


def read_sheet(table: Any, encoding: str | None = None, page: str | None = None) -> Sheet:
    """Read a pandas data frame, or a file, whose first bytes tell its format."""
    if isinstance(table, Sheet):
        return table
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _from_frame("the data frame", table)
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"a table is a file's name or a data frame, not {type(table).__name__}")
    path = Path(table)
    with opened(path) as stream:
        signature = stream.read(5)
        stream.seek(0)
        if signature == b"PAR1\x15":
            return _from_parquet(stream, str(path))
        if signature.startswith(b"PK\x03\x04"):
            return _from_rows(str(path), workbook_rows(stream, path, page))
        return _from_rows(str(path), text_rows(stream, path, encoding))

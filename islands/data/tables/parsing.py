"""Parse a file's rows into a data frame with pandas."""

import io
import warnings
from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from islands.data.tables.boundaries import TableBoundaries
from islands.data.tables.plain_numbers import PlainNumbers
from islands.data.tables.sheet import WIDE
from islands.data.tables.sources import TextRows

# Before 3.1, pandas' default converter reads 0.00000000000000000001 as 0.
_IS_OLD = pd.__version__.startswith(("2.", "3.0."))
_EXACTLY: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLD else {}


class _Stream(io.TextIOBase):
    """This stream presents an iterator of rows as the text file that pandas expects."""

    def __init__(self, rows: Iterator[str], ending: str = "\n") -> None:
        self._rows = rows
        self._ending = ending
        self._rest = ""  # text that did not fit in the last block

    def read(self, size: int | None = -1) -> str:
        assert size and size > 0
        pieces = [self._rest]
        length = len(self._rest)
        while length < size and (text := next(self._rows, None)) is not None:
            pieces += text, self._ending
            length += len(text) + 1
        block = "".join(pieces)
        self._rest = block[size:]
        return block[:size]


def _read_csv(
    text: Any, width: int, delimiter: str, plain: PlainNumbers, **options: Any
) -> pd.DataFrame:
    """Call pandas.read_csv, with the `plain` columns as numbers and all others as text."""
    # The other columns stay text, since pandas would turn 007 into 7 and TRUE into True.
    as_text = {place: object for place in range(width) if place not in plain.places}
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            text,
            sep=delimiter,
            names=range(width),
            index_col=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            dtype=(as_text or None) if plain.places else object,
            decimal=plain.mark,
            na_filter=bool(plain.places),
            na_values=[plain.nan_text or ""],
            keep_default_na=False,
            **options | _EXACTLY,
        )


def _has_blank_row(frame: pd.DataFrame) -> bool:
    """Return whether some row has only empty cells."""
    rows = np.arange(len(frame))
    for _, column in frame.items():
        cells = column.iloc[rows]
        texts = cells.unique() if cells.dtype.kind == "O" else ()
        blanks = [text for text in texts if not str(text).strip()]
        rows = rows[cells.isna() | cells.isin(blanks)]
        if not len(rows):
            return False
    return True


def _read_as_one_column(rows: Iterator[str], width: int, delimiter: str) -> pd.DataFrame:
    """Parse a wide table of text as one long column of cells, and then reshape it.

    For a short column, pandas' overhead is greater than the cost of parsing its cells.
    """
    cells = pd.read_csv(
        _Stream(rows, delimiter),
        sep="\0",
        lineterminator=delimiter,
        names=[0],
        skipinitialspace=True,
        skip_blank_lines=False,
        dtype=object,
        na_filter=False,
    )
    return pd.DataFrame(cells[0].to_numpy().reshape(-1, width), dtype=object, copy=False)


def parse(text_rows: TextRows, boundaries: TableBoundaries, plain: PlainNumbers) -> pd.DataFrame:
    """Return the cases as a frame whose index holds line numbers and whose columns are numbered."""
    width = len(boundaries.header)
    is_wide_text = width > max(WIDE, text_rows.n_lines) and not plain.places
    # The fast path gives pandas the file itself. If that fails, each line is checked below.
    if not is_wide_text and width > 1 and text_rows.utf8 and (regular := boundaries.regular_lines):
        text_rows.utf8.seek(0)
        for _ in range(1, regular.start):
            text_rows.utf8.readline()
        with suppress(pd.errors.ParserError):
            frame = _read_csv(text_rows.utf8, width, text_rows.delimiter, plain)
            if len(frame) == len(regular) and not _has_blank_row(frame):
                frame.index = pd.RangeIndex(regular.start, regular.stop)
                return frame
    lines = array("q")
    if is_wide_text:
        frame = _read_as_one_column(boundaries.body(lines), width, text_rows.delimiter)
    else:
        frame = _read_csv(_Stream(boundaries.body(lines)), width, text_rows.delimiter, plain)
    frame.index = pd.Index(np.asarray(lines))
    return frame

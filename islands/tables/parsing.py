"""From a file's rows to a data frame, by pandas' parser."""

import io
import warnings
from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from islands.tables.boundaries import Layout
from islands.tables.plain_numbers import PlainNumbers
from islands.tables.sheet import WIDE
from islands.tables.sources import Rows

# Before 3.1, pandas' usual converter reads 0.00000000000000000001 as 0.
_IS_OLD = pd.__version__.startswith(("2.", "3.0."))
_EXACTLY: dict[str, Any] = {"float_precision": "round_trip"} if _IS_OLD else {}


class _Stream(io.TextIOBase):
    """Rows as the file that pandas asks for."""

    def __init__(self, rows: Iterator[str], ending: str = "\n") -> None:
        self._rows, self._ending, self._rest = rows, ending, ""

    def read(self, size: int | None = -1) -> str:
        assert size and size > 0
        pieces, length = [self._rest], len(self._rest)
        while length < size and (text := next(self._rows, None)) is not None:
            pieces += text, self._ending
            length += len(text) + 1
        block = "".join(pieces)
        self._rest = block[size:]
        return block[:size]


def _read_csv(
    text: Any, width: int, delimiter: str, plain: PlainNumbers, **options: Any
) -> pd.DataFrame:
    # As text, since pandas would make 7 of 007, and True of TRUE.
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
            na_values=[plain.blank or ""],
            keep_default_na=False,
            **options | _EXACTLY,
        )


def _has_blank_row(frame: pd.DataFrame) -> bool:
    rows = np.arange(len(frame))
    for _, column in frame.items():
        cells = column.iloc[rows]
        texts = cells.unique() if cells.dtype.kind == "O" else ()
        blanks = [text for text in texts if not str(text).strip()]
        if not len(rows := rows[cells.isna() | cells.isin(blanks)]):
            return False
    return True


def _read_as_one_column(rows: Iterator[str], width: int, delimiter: str) -> pd.DataFrame:
    """pandas spends more on each short column than on its cells, so it is given just one."""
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


def parse(found: Rows, layout: Layout, plain: PlainNumbers) -> pd.DataFrame:
    """The cases, indexed by their lines. The columns are numbered."""
    width = len(layout.header)
    is_wide_text = width > max(WIDE, found.n_lines) and not plain.places
    if not is_wide_text and width > 1 and found.utf8 and (regular := layout.regular_lines):
        found.utf8.seek(0)
        for _ in range(1, regular.start):
            found.utf8.readline()
        with suppress(pd.errors.ParserError):
            frame = _read_csv(found.utf8, width, found.delimiter, plain)
            if len(frame) == len(regular) and not _has_blank_row(frame):
                frame.index = pd.RangeIndex(regular.start, regular.stop)
                return frame
    lines = array("q")
    if is_wide_text:
        frame = _read_as_one_column(layout.body(lines), width, found.delimiter)
    else:
        frame = _read_csv(_Stream(layout.body(lines)), width, found.delimiter, plain)
    frame.index = pd.Index(np.asarray(lines))
    return frame

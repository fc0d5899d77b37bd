"""Load a file, a data frame or an array as a `Sheet`.

pandas is imported where it is used, so that only the rank that reads the table loads it.
"""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from islands.common.errors import InputError
from islands.common.files import from_text_cell
from islands.data.tables.boundaries import HEAD_ROWS, TableBoundaries, numbered_names
from islands.data.tables.limits import check_shape
from islands.data.tables.names import normalised
from islands.data.tables.numbers import fitting_marks
from islands.data.tables.other_formats import refuse_other_text
from islands.data.tables.plain_numbers import PlainNumbers, find_plain_numbers, missing_token
from islands.data.tables.settings import Reading
from islands.data.tables.sheet import Sheet
from islands.data.tables.sources import XLSX, TextRows, opened, read_text_rows
from islands.data.tables.stray_rows import (
    count_extra_headers,
    drop_repeated_headers,
    drop_totals,
    warn_of_extra_header,
)
from islands.data.tables.transpose import transposed_frame, transposed_rows
from islands.data.tables.typed_files import read_typed_file
from islands.data.tables.workbooks import workbook_rows

if TYPE_CHECKING:
    from pandas import DataFrame

_N_FIRST_BYTES = 1 << 16
_AS_TEXT = Reading(categorical=("*",))


def _read_cells(
    source: str, text_rows: TextRows, boundaries: TableBoundaries, reading: Reading
) -> Sheet:
    """Parse the cases into a sheet.

    Columns that are clearly continuous are parsed directly as numbers, which is fast. If one of
    them turns out to hold a word, the file is parsed again: with that word as the missing value if
    it is one, and otherwise with that column as text.
    """
    from islands.data.tables.parsing import parse

    plain = PlainNumbers()
    if reading.bins is None:
        names = [from_text_cell(normalised(name)) for name in boundaries.header]
        reading = replace(reading, missing_values=reading.missing_codes(names).everywhere)
        plain = find_plain_numbers(names, boundaries.first_cases, text_rows.delimiter, reading)
    boundaries.first_cases.clear()  # in a wide table, these take much memory
    while True:
        frame = parse(text_rows, boundaries, plain)
        dtypes = frame.dtypes.tolist()
        failed = [place for place in plain.places if dtypes[place].kind not in "iuf"]
        if not failed:
            frame.columns = boundaries.header
            return Sheet(
                source,
                frame,
                text_rows.delimiter,
                plain.mark,
                plain.nan_text or "",
                text_rows.empty,
            )
        if plain.nan_text is None and (token := missing_token(frame[failed[0]], reading)):
            plain = plain._replace(nan_text=token)
        else:
            plain = plain._replace(places=plain.places.difference(failed))
        del frame  # free its memory before parsing again


def _listed_as_missing(reading: Reading) -> set[str]:
    """Return every text that --missing-values lists, whether for all columns or for one."""
    return {text for item in reading.missing_values or () for text in (item, item.split("=")[-1])}


def _from_rows(
    source: str,
    text_rows: TextRows,
    reading: Reading,
    drops_stray_rows: bool,
    known: Collection[str],
) -> Sheet:
    """Make a sheet of the rows of a text file or a workbook."""
    is_transposed = reading.variables_in_rows
    file_boundaries = TableBoundaries(
        source, text_rows, not reading.no_header, known=() if is_transposed else known
    )
    boundaries = file_boundaries
    if is_transposed:
        text_rows = transposed_rows(source, text_rows, file_boundaries)
        boundaries = TableBoundaries(source, text_rows, may_have_titles=False, known=known)
    if drops_stray_rows and (is_transposed or not reading.no_header):
        header = boundaries.header
        boundaries.skip_extra_headers(
            count_extra_headers(boundaries.first_cases, header, _listed_as_missing(reading))
        )
    check_shape(source, text_rows.n_lines, len(boundaries.header))
    sheet = _read_cells(source, text_rows, boundaries, reading)
    sheet.notes += file_boundaries.notes
    # Parsing skips empty rows, but new rows need them back so that the results line up.
    if known and (empty_lines := boundaries.empty_case_lines()):
        sheet.frame = sheet.frame.reindex(sheet.frame.index.union(empty_lines))
    if text_rows.encoding not in ("ascii", "utf_8", "utf_16", "utf_32"):
        sheet.notes.append(f"Read the text as {text_rows.encoding}; --encoding names another.")
    if is_transposed:
        sheet.row_word = "column"
        case_names = file_boundaries.header[1:]
        # Case names that are fractions, or that repeat, are probably a variable's values.
        look_like_values = fitting_marks(case_names) and not "".join(case_names).isdigit()
        if look_like_values or len(set(case_names)) < len(case_names):
            sheet.warnings.append(
                "Took the first row for the cases' names; give --no-header if it is a variable."
            )
    for line, cells in boundaries.extra_headers:
        warn_of_extra_header(sheet, line, cells)
    if drops_stray_rows:
        drop_totals(sheet)
    return sheet


def _index_as_columns(frame: "DataFrame") -> tuple["DataFrame", list[str]]:
    """Turn a frame's index into columns, unless it is unnamed and only identifies the rows.

    Return the new frame, and the names of the former index levels whose values are all distinct.
    """
    import pandas as pd

    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    levels = [
        level
        for level in levels
        if level.name not in frame.columns.tolist()
        and (level.name is not None or not (level.dtype.kind in "iu" or level.is_unique))
    ]
    frame = frame.reset_index(drop=True)
    if not levels:
        return frame, []
    columns = [pd.Series(level, name="" if level.name is None else level.name) for level in levels]
    keys = [normalised(str(column.name)) for column in columns if column.is_unique]
    return pd.concat([*columns, frame], axis=1), keys


def _from_frame(source: str, frame: "DataFrame", reading: Reading, drops_stray_rows: bool) -> Sheet:
    """Make a sheet of a pandas frame. Its rows are numbered from 1 for messages."""
    if reading.variables_in_rows:
        frame = transposed_frame(frame)
    elif reading.no_header:
        frame = frame.set_axis(numbered_names(frame.shape[1]), axis=1)
    index = frame.index
    frame, keys = _index_as_columns(frame)
    sheet = Sheet(source, frame.set_axis(range(1, len(frame) + 1)), keys=keys)
    if index.name is None and index.dtype.kind == "M":
        sheet.date_index = index.to_series(index=sheet.frame.index)
    # A row of units or descriptions would have made every column one of objects.
    if drops_stray_rows and all(dtype.kind == "O" for dtype in frame.dtypes.tolist()):
        top = frame.iloc[:HEAD_ROWS, :HEAD_ROWS].astype(object)
        head = [list(map(sheet.text, row)) for row in top.where(top.notna(), "").to_numpy()]
        n_extra = count_extra_headers(head, sheet.names[:HEAD_ROWS], _listed_as_missing(reading))
        for row in range(n_extra):
            warn_of_extra_header(sheet, row + 1, frame.iloc[row].dropna().tolist())
        sheet.frame = sheet.frame.iloc[n_extra:]
    return sheet


def _from_polars(table: Any) -> "DataFrame":
    """Convert a polars frame to pandas by way of numpy, since `to_pandas` needs pyarrow."""
    import pandas as pd

    def converted(column: Any) -> Any:
        kind = type(column.dtype).__name__
        if column.dtype.is_nested():  # refused by name later, unless the column is left out
            return pd.Series(column.to_list(), dtype=object)
        if kind == "Enum":
            return pd.Categorical(column.to_numpy(), column.dtype.categories.to_list(), True)
        if kind == "Categorical":
            return pd.Categorical(column.to_numpy())
        if column.null_count() and (kind == "Boolean" or column.dtype.is_integer()):
            return pd.array(column.to_list())
        return column.to_numpy()

    return pd.DataFrame({column.name: converted(column) for column in table.get_columns()})


def frame_of_rows(rows: "np.ndarray | list[Any] | tuple[Any, ...]") -> "DataFrame":
    """Make a frame of an array or a list of lists. Columns with no names are numbered from 0."""
    import pandas as pd

    if isinstance(rows, np.ndarray):
        if rows.ndim != (1 if rows.dtype.names else 2):
            raise InputError(f"the array has shape {rows.shape}; a table has rows and columns")
        return pd.DataFrame(rows)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple) and np.ndim(row) != 1:
            raise InputError(f"row {number} of the list is {row!r}, not a list of values")
        if len(row) != len(rows[0]):
            raise InputError(
                f"row {number} of the list has {len(row)} values, but row 1 has {len(rows[0])}"
            )
    return pd.DataFrame(list(map(list, rows)))


def read_stream(
    stream: BinaryIO, path: Path, reading: Reading | None = None, known: Collection[str] = ()
) -> Sheet:
    """Read a file, whose first bytes tell its format. The arguments are as for `read_sheet`."""
    has_cases = reading is not None
    drops_stray_rows = has_cases and not known
    reading = reading or _AS_TEXT
    first_bytes = stream.read(_N_FIRST_BYTES)
    stream.seek(0)
    if (frame := read_typed_file(stream, path, first_bytes, reading)) is not None:
        sheet = _from_frame(str(path), frame, reading, drops_stray_rows)
    else:
        if first_bytes.startswith(XLSX):
            text_rows = workbook_rows(stream, path, reading.sheet)
        else:
            refuse_other_text(path, first_bytes)
            # Missing values that are listed for all columns replace the default rules.
            listed = reading.missing_values
            keeps_rules = listed is None or (listed != () and all("=" in item for item in listed))
            text_rows = read_text_rows(
                stream, path, reading.encoding, has_cases and keeps_rules, known
            )
        sheet = _from_rows(str(path), text_rows, reading, drops_stray_rows, known)
    if not known:
        drop_repeated_headers(sheet)
    return sheet


def read_sheet(table: Any, reading: Reading | None = None, known: Collection[str] = ()) -> Sheet:
    """Read a pandas or polars frame, an array, a list of lists or a file.

    Without `reading`, the table is taken to hold names, as a list of arcs does. All its cells are
    then read as text, and no row of units or totals is looked for.

    When new rows are read for a learned network, `known` holds the column names of its training
    table. They identify the header, and every row below the header is kept.
    """
    if isinstance(table, Sheet):
        return table
    if isinstance(table, str | os.PathLike):
        with opened(Path(table)) as stream:
            return read_stream(stream, Path(table), reading, known)
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        source = "the data frame"
        frame = table
    elif hasattr(table, "get_columns"):
        source = "the data frame"
        frame = _from_polars(table)
    elif isinstance(table, np.ndarray | list | tuple):
        source = "the array"
        frame = frame_of_rows(table)
    else:
        raise InputError(
            "a table is a file's name, a data frame, an array or a list of lists, "
            f"not {type(table).__name__}"
        )
    sheet = _from_frame(source, frame, reading or _AS_TEXT, reading is not None and not known)
    if not known:
        drop_repeated_headers(sheet)
    return sheet

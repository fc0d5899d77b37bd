"""From a file or a data frame to a sheet.

pandas is imported where it is used, so that only the rank that reads the table loads it.
"""

import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from islands.errors import InputError
from islands.files import from_text_cell
from islands.tables.boundaries import HEAD_ROWS, Layout, numbered_names
from islands.tables.headers import count_extra_headers
from islands.tables.limits import check_shape
from islands.tables.numbers import fitting_marks
from islands.tables.other_formats import refuse_other_text
from islands.tables.plain_numbers import PlainNumbers, find_plain_numbers, missing_token
from islands.tables.settings import Reading
from islands.tables.sheet import Sheet, normalised
from islands.tables.sources import XLSX, Rows, opened, text_rows
from islands.tables.stray_rows import drop_repeated_headers, drop_totals
from islands.tables.transpose import turned_frame, turned_rows
from islands.tables.typed_files import read_typed_file
from islands.tables.workbooks import workbook_rows

if TYPE_CHECKING:
    from pandas import DataFrame

_OPENING_BYTES = 1 << 16
_AS_TEXT = Reading(categorical=("*",))


def _read_cells(source: str, found: Rows, layout: Layout, reading: Reading) -> Sheet:
    """Numbers are parsed at once if they stay measurements, and read again if that fails."""
    from islands.tables.parsing import parse

    plain = PlainNumbers()
    if reading.bins is None:
        names = [from_text_cell(normalised(name)) for name in layout.header]
        reading = replace(reading, missing_values=reading.missing_codes(names).everywhere)
        plain = find_plain_numbers(names, layout.first_cases, found.delimiter, reading)
    layout.first_cases.clear()  # those of a wide table take much memory
    while True:
        frame = parse(found, layout, plain)
        dtypes = frame.dtypes.tolist()
        if not (failed := [place for place in plain.places if dtypes[place].kind not in "iuf"]):
            frame.columns = layout.header
            return Sheet(source, frame, found.delimiter, plain.mark, plain.blank or "", found.empty)
        if plain.blank is None and (token := missing_token(frame[failed[0]], reading)):
            plain = plain._replace(blank=token)
        else:
            plain = plain._replace(places=plain.places.difference(failed))
        del frame


def _listed_as_missing(reading: Reading) -> set[str]:
    return {text for item in reading.missing_values or () for text in (item, item.split("=")[-1])}


def _note_extra_header(sheet: Sheet, line: int, cells: list[str]) -> None:
    sheet.extra_headers.append(list(map(sheet.text, cells)))
    example = max(sheet.extra_headers[-1], key=len)
    sheet.warnings.append(
        f"Left out {sheet.row_word} {line}, a second header of units or descriptions "
        f"such as {example[:40]!r}."
    )


def _from_rows(
    source: str, found: Rows, reading: Reading, finds_headers: bool, known: Collection[str]
) -> Sheet:
    is_turned = reading.variables_in_rows
    layout = outer = Layout(source, found, not reading.no_header, known=() if is_turned else known)
    if is_turned:
        found = turned_rows(source, found, outer)
        layout = Layout(source, found, may_have_titles=False, known=known)
    if finds_headers and (is_turned or not reading.no_header):
        header = layout.header
        layout.pass_over(
            count_extra_headers(layout.first_cases, header, _listed_as_missing(reading))
        )
    check_shape(source, found.n_lines, len(layout.header))
    sheet = _read_cells(source, found, layout, reading)
    sheet.notes += outer.notes
    if known and (blank_lines := layout.blank_cases()):
        sheet.frame = sheet.frame.reindex(sheet.frame.index.union(blank_lines))
    if found.encoding not in ("ascii", "utf_8", "utf_16", "utf_32"):
        sheet.notes.append(f"Read the text as {found.encoding}; --encoding names another.")
    if is_turned:
        sheet.row_word, case_names = "column", outer.header[1:]
        are_measured = fitting_marks(case_names) and not "".join(case_names).isdigit()
        if are_measured or len(set(case_names)) < len(case_names):
            sheet.warnings.append(
                "Took the first row for the cases' names; give --no-header if it is a variable."
            )
    for line, cells in layout.extra_headers:
        _note_extra_header(sheet, line, cells)
    if finds_headers:
        drop_totals(sheet)
    return sheet


def _index_as_columns(frame: "DataFrame") -> tuple["DataFrame", list[str]]:
    """As in the frame's CSV file, but for an index that only counts. Also those that are keys."""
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


def _from_frame(source: str, frame: "DataFrame", reading: Reading, finds_headers: bool) -> Sheet:
    if reading.variables_in_rows:
        frame = turned_frame(frame)
    elif reading.no_header:
        frame = frame.set_axis(numbered_names(frame.shape[1]), axis=1)
    frame, keys = _index_as_columns(frame)
    sheet = Sheet(source, frame.set_axis(range(1, len(frame) + 1)), keys=keys)
    # A row of words would have left no column its type.
    if finds_headers and all(dtype.kind == "O" for dtype in frame.dtypes.tolist()):
        top = frame.iloc[:HEAD_ROWS, :HEAD_ROWS].astype(object)
        head = [list(map(sheet.text, row)) for row in top.where(top.notna(), "").to_numpy()]
        n_extra = count_extra_headers(head, sheet.names[:HEAD_ROWS], _listed_as_missing(reading))
        for row in range(n_extra):
            _note_extra_header(sheet, row + 1, frame.iloc[row].dropna().tolist())
        sheet.frame = sheet.frame.iloc[n_extra:]
    return sheet


def _from_polars(table: Any) -> "DataFrame":
    """By way of numpy, since `to_pandas` needs pyarrow."""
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
    finds_headers = has_cases and not known
    reading = reading or _AS_TEXT
    opening = stream.read(_OPENING_BYTES)
    stream.seek(0)
    if (frame := read_typed_file(stream, path, opening, reading)) is not None:
        sheet = _from_frame(str(path), frame, reading, finds_headers)
    else:
        if opening.startswith(XLSX):
            found = workbook_rows(stream, path, reading.sheet)
        else:
            refuse_other_text(path, opening)
            # A list that holds for all columns replaces our rules.
            told = reading.missing_values
            keeps_rules = told is None or (told != () and all("=" in item for item in told))
            found = text_rows(stream, path, reading.encoding, has_cases and keeps_rules, known)
        sheet = _from_rows(str(path), found, reading, finds_headers, known)
    if not known:
        drop_repeated_headers(sheet)
    return sheet


def read_sheet(table: Any, reading: Reading | None = None, known: Collection[str] = ()) -> Sheet:
    """Read a pandas or polars frame, an array, a list of lists or a file.

    With no `reading` it is a list of names, such as arcs: all text, with no units or totals.
    New rows come with the `known` names of a run's columns. These tell which row is the header,
    and every row below that is kept.
    """
    if isinstance(table, Sheet):
        return table
    if isinstance(table, str | os.PathLike):
        with opened(Path(table)) as stream:
            return read_stream(stream, Path(table), reading, known)
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        source, frame = "the data frame", table
    elif hasattr(table, "get_columns"):
        source, frame = "the data frame", _from_polars(table)
    elif isinstance(table, np.ndarray | list | tuple):
        source, frame = "the array", frame_of_rows(table)
    else:
        raise InputError(
            "a table is a file's name, a data frame, an array or a list of lists, "
            f"not {type(table).__name__}"
        )
    sheet = _from_frame(source, frame, reading or _AS_TEXT, reading is not None and not known)
    if not known:
        drop_repeated_headers(sheet)
    return sheet

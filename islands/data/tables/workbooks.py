"""Read one sheet of an xlsx workbook as rows of text."""

import warnings
from pathlib import Path
from typing import Any, BinaryIO

from islands.common.errors import InputError, suggestion
from islands.data.tables.other_formats import unreadable
from islands.data.tables.sources import TextRows, cell_text, joined


def _text(value: Any) -> str:
    """Return a cell as a spreadsheet program would write it in a CSV file."""
    return str(value).upper() if isinstance(value, bool) else cell_text(value)


def _may_be_formula(value: Any) -> bool:
    """Return whether a cell's value may be a formula.

    openpyxl gives a formula as its text, or as an object with a `ref` if it fills a range.
    """
    return value.startswith("=") if isinstance(value, str) else hasattr(value, "ref")


def _put_saved_values(rows: list[list[Any]], stream: BinaryIO, path: Path, title: str) -> None:
    """Replace each formula in `rows` by the value that a spreadsheet program saved for it."""
    import openpyxl

    page = openpyxl.load_workbook(stream, read_only=True, data_only=True)[title]
    page.reset_dimensions()
    for cells, saved_cells in zip(rows, page.iter_rows(), strict=True):
        for place, saved in enumerate(saved_cells):
            # A formula whose value is the empty text has the type "str".
            if _may_be_formula(cells[place]) and saved.value is None and saved.data_type == "n":
                raise InputError(
                    f"{path}: the formula in cell {saved.coordinate} has no saved value; "
                    "open the workbook in a spreadsheet program and save it again"
                )
            cells[place] = saved.value


def _filled_sheets(stream: BinaryIO, path: Path, sheet: str | None) -> dict[str, list[list[str]]]:
    """Return the rows of each non-empty sheet by its title, or only those of the named sheet."""
    import openpyxl

    book = openpyxl.load_workbook(stream, read_only=True)
    if sheet and sheet not in book.sheetnames:
        raise InputError(f"{path} has no sheet {sheet!r}{suggestion(sheet, book.sheetnames)}")
    filled = {}
    for page in book.worksheets:
        if sheet in (None, page.title):
            page.reset_dimensions()
            rows = list(map(list, page.iter_rows(values_only=True)))
            if any(_may_be_formula(value) for row in rows for value in row):
                _put_saved_values(rows, stream, path, page.title)
            texts = [list(map(_text, row)) for row in rows]
            if any(map(any, texts)):
                filled[page.title] = texts
    return filled


def workbook_rows(stream: BinaryIO, path: Path, sheet: str | None) -> TextRows:
    """Read the named sheet, or the only one that is not empty."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            filled = _filled_sheets(stream, path, sheet)
    except InputError:
        raise
    except Exception as error:  # a damaged workbook can fail in any layer: zip, XML or openpyxl
        raise unreadable(path, f"is not a readable xlsx workbook: {error}") from error
    if len(filled) > 1:
        raise InputError(f"{path} has the sheets {list(filled)}; choose one with --sheet")
    rows = next(iter(filled.values()), [])
    width = max(map(len, rows), default=0)
    padded = enumerate((cells + [""] * (width - len(cells)) for cells in rows), 1)
    kept = [(line, width, joined(cells)) for line, cells in padded if any(map(str.strip, cells))]
    # Empty rows after the last filled one are left by formatting, and are not part of the table.
    filled_lines = {line for line, _, _ in kept}
    empty_lines = set(range(1, max(filled_lines, default=0))) - filled_lines
    return TextRows(kept.__iter__, len(rows) - 1, empty_lines=empty_lines)

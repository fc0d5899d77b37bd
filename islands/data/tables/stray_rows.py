"""Find and drop the rows of a table that are not cases: units, totals and repeated headers."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from bncore.arrays import Bools
from islands.common.errors import InputError
from islands.common.units import some
from islands.data.tables.numbers import (
    FEW_WHOLE_NUMBERS,
    MISSING_AMONG_NUMBERS,
    fitting_marks,
    numbers_among,
)
from islands.data.tables.sheet import Sheet

Texts = Sequence[str]

_MAX_EXTRA_HEADERS = 3
_MIN_CASES = 3
_MAX_COLUMNS_JUDGED = 200
_DATE = re.compile(r"\d+[-/.:]\d[-+/.:\d TZ]*")
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def _is_quantity(text: str) -> bool:
    """Return whether the text is a number, a date or a time."""
    return bool(fitting_marks([text]) or _DATE.fullmatch(text))


def _is_header(cells: Texts, below: Sequence[Texts], missing_texts: Collection[str]) -> bool:
    """Return whether a row holds units or descriptions rather than a case.

    It does if no cell could be a value of its column, and some word stands above a column of
    numbers. `missing_texts` are the texts that the user has listed as missing values.
    """

    def is_present(text: str) -> bool:
        return (
            bool(text) and text not in missing_texts and text.lower() not in MISSING_AMONG_NUMBERS
        )

    n_filled = 0
    n_unlike = 0  # cells that are unlike the rest of their column
    heads_numbers = False
    for position, cell in enumerate(map(str.strip, cells[:_MAX_COLUMNS_JUDGED])):
        if not is_present(cell):
            continue
        n_filled += 1
        column = list(
            filter(is_present, (row[position].strip() for row in below if position < len(row)))
        )
        values = set(column)
        if cell in values:
            return False
        if len(column) < _MIN_CASES or cell == "1":  # 1 is the unit of a pure number
            continue
        is_numeric = all(map(_is_quantity, values))
        if is_numeric and _is_quantity(cell.lstrip("<>≤≥= ")):
            return False
        # Among a few integer codes, a word such as X is an ordinary label, but a question is not.
        are_codes = len(values) <= 2 * FEW_WHOLE_NUMBERS and all(map(str.isdigit, values))
        are_repeated = 2 * len(values) <= len(column)
        if is_numeric and (not (are_codes and are_repeated) or cell.endswith("?")):
            heads_numbers = True
        if is_numeric or are_repeated:
            n_unlike += 1
    # A single odd cell in a full row is more likely a typing mistake, which is reported later.
    return heads_numbers and (n_unlike > 1 or n_filled == 1)


def count_extra_headers(
    head: Sequence[Texts], header: Texts, missing_texts: Collection[str]
) -> int:
    """Count the rows at the top of `head` that describe the columns, such as a row of units."""
    for n_extra, cells in enumerate(head[:_MAX_EXTRA_HEADERS]):
        # Compare only with rows that are surely cases. The next rows may be extra headers too,
        # and so may those after a repeated header.
        start = max(n_extra + 1, min(_MAX_EXTRA_HEADERS, len(head) - _MIN_CASES))
        end = head.index(header, start) if header in head[start:] else len(head)
        if not _is_header(cells, head[start:end], missing_texts):
            return n_extra
    return min(len(head), _MAX_EXTRA_HEADERS)


def warn_of_extra_header(sheet: Sheet, line: int, cells: list[str]) -> None:
    """Record that a row of units or descriptions was left out, and warn of it."""
    sheet.extra_headers.append(list(map(sheet.text, cells)))
    example = max(sheet.extra_headers[-1], key=len)
    sheet.warnings.append(
        f"Left out {sheet.row_word} {line}, a second header of units or descriptions "
        f"such as {example[:40]!r}. If it is a case, list its words in --missing-values."
    )


def _ends_in_its_sum(texts: list[str]) -> bool:
    """Return whether a column's last cell is the sum of the numbers above it, within 0.1%."""
    for mark in ".,":
        above = numbers_among(texts[:-1], mark)
        last = numbers_among(texts[-1:], mark)
        if np.count_nonzero(above) > 1 and np.isclose(above.sum(), last, rtol=1e-3).any():
            return True
    return False


def drop_totals(sheet: Sheet) -> None:
    """Leave out a last row that is labelled as a total and holds a column's sum."""
    first = sheet.frame.iloc[:, 0].to_numpy()
    if len(first) < 2 or not _TOTAL.fullmatch(sheet.text(first[-1])) or first[-1] in first[:-1]:
        return
    if any(_ends_in_its_sum(sheet.column(place)) for place in range(1, len(sheet.names))):
        sheet.warnings.append(
            f"Left out {sheet.place(-1)}, a row of totals. If it is a case, change its first cell."
        )
        sheet.frame = sheet.frame.iloc[:-1]
    else:
        sheet.warnings.append(
            f"Kept {sheet.place(-1)}, which begins with {first[-1]!r} but holds no column's sum; "
            "delete it if it is not a case."
        )


def _as_name(sheet: Sheet, cell: object) -> str:
    """Return a cell's text in the form in which it is compared with the column names."""
    return sheet.text(cell).lstrip("\ufeff# ").strip('" ').casefold()


def _rows_with(sheet: Sheet, place: int, names: set[str]) -> Bools:
    """Return which rows have one of `names` in the column at this position."""
    cells = sheet.frame.iloc[:, place]
    if cells.dtype.kind != "O":
        return np.zeros(len(cells), bool)
    try:
        found = [cell for cell in cells.unique() if _as_name(sheet, cell) in names]
    except (TypeError, NotImplementedError):  # a column of lists, which is refused if it is used
        found = []
    return cells.isin(found).to_numpy(bool, copy=True) if found else np.zeros(len(cells), bool)


def drop_repeated_headers(sheet: Sheet) -> None:
    """Leave out the copies of the header that remain where files were concatenated.

    A row is a copy only if it holds every column name, and no other row holds any. So a table whose
    labels or numbers happen to equal its names loses no case. A copy with the names in another
    order raises InputError, because the columns below it would be mixed up.
    """
    names = {place: _as_name(sheet, name) for place, name in enumerate(sheet.names) if name}
    if len(names) < 2 or fitting_marks(list(names.values())):
        return
    every_name = set(names.values())
    first, *others = names
    is_header = _rows_with(sheet, first, every_name)
    if not 0 < is_header.sum() <= len(is_header) / 3:
        return
    if any((_rows_with(sheet, place, every_name) != is_header).any() for place in others):
        return
    rows = np.flatnonzero(is_header).tolist()
    found = [[_as_name(sheet, cell) for cell in sheet.frame.iloc[row, list(names)]] for row in rows]
    if any(set(cells) != every_name for cells in found):
        return
    for row, cells in zip(rows, found, strict=True):
        if cells != list(names.values()):
            raise InputError(
                f"{sheet.source}, {sheet.place(row)}: the header comes again with its columns in "
                "another order; join the files by their columns' names"
            )
        # Any rows of units below the first header are likely to be repeated here too.
        for below, extra in enumerate(sheet.extra_headers[: len(is_header) - row - 1], row + 1):
            is_header[below] = list(map(sheet.text, sheet.frame.iloc[below])) == extra
    places = some([sheet.place(row) for row in rows], 4)
    sheet.warnings.append(f"Left out {places}, where the header is repeated.")
    sheet.frame = sheet.frame[~is_header]

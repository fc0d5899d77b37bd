"""A sheet's rows that are no cases: totals, and the headers of files that were joined."""

import re

import numpy as np

from bncore.arrays import Bools
from islands.errors import InputError
from islands.tables.numbers import fitting_marks, numbers_among
from islands.tables.sheet import Sheet
from islands.units import some

_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def _ends_in_its_sum(texts: list[str]) -> bool:
    for mark in ".,":
        above, last = numbers_among(texts[:-1], mark), numbers_among(texts[-1:], mark)
        if np.count_nonzero(above) > 1 and np.isclose(above.sum(), last, rtol=1e-3).any():
            return True
    return False


def drop_totals(sheet: Sheet) -> None:
    """Leave out a last row that is labelled as a total and holds a column's sum."""
    first = sheet.frame.iloc[:, 0].to_numpy()
    if len(first) < 2 or not _TOTAL.fullmatch(sheet.text(first[-1])) or first[-1] in first[:-1]:
        return
    if any(_ends_in_its_sum(sheet.column(place)) for place in range(1, len(sheet.names))):
        sheet.warnings.append(f"Left out {sheet.place(-1)}, a row of totals.")
        sheet.frame = sheet.frame.iloc[:-1]
    else:
        sheet.warnings.append(
            f"Kept {sheet.place(-1)}, which begins with {first[-1]!r} but holds no column's sum; "
            "delete it if it is not a case."
        )


def _as_name(sheet: Sheet, cell: object) -> str:
    return sheet.text(cell).lstrip("\ufeff# ").strip('" ').casefold()


def _rows_with(sheet: Sheet, place: int, names: set[str]) -> Bools:
    cells = sheet.frame.iloc[:, place]
    if cells.dtype.kind != "O":
        return np.zeros(len(cells), bool)
    try:
        found = [cell for cell in cells.unique() if _as_name(sheet, cell) in names]
    except (TypeError, NotImplementedError):  # lists, which are refused if the column is used
        found = []
    return cells.isin(found).to_numpy(bool, copy=True) if found else np.zeros(len(cells), bool)


def drop_repeated_headers(sheet: Sheet) -> None:
    """A name that is also a label, or a number, makes no row a header."""
    names = {place: _as_name(sheet, name) for place, name in enumerate(sheet.names) if name}
    if len(names) < 2 or fitting_marks(list(names.values())):
        return
    every_name, (first, *others) = set(names.values()), names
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
        for below, extra in enumerate(sheet.extra_headers[: len(is_header) - row - 1], row + 1):
            is_header[below] = list(map(sheet.text, sheet.frame.iloc[below])) == extra
    places = some([sheet.place(row) for row in rows], 4)
    sheet.warnings.append(f"Left out {places}, where the header is repeated.")
    sheet.frame = sheet.frame[~is_header]

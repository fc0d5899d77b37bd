"""Find the columns that pandas may parse directly as numbers, which is far faster than as text.

Parsing loses the spelling of the cells, which states need for their labels. So a column qualifies
only if its first rows show that it is continuous.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from islands.data.tables.numbers import (
    FEW_WHOLE_NUMBERS,
    MAX_CODES,
    MISSING_AMONG_NUMBERS,
    fitting_marks,
    is_number,
    to_number,
)
from islands.data.tables.settings import Reading

# Matches plain numbers, each ended by a null character. A plain number has no unit, thousands
# separator or leading zero, and no more digits before the decimal mark than a float can hold.
_PLAIN = r"(?:[-+]?(?:0|[1-9][0-9]{0,14}+)(?:[%s][0-9]*+)?(?:[eE][-+]?[0-9]+)? *\0)*+"
# To save time, a wide table is first judged from a sample of about so many cells.
_SAMPLED_CELLS = 30_000
_MIN_SAMPLED_ROWS = 16


class PlainNumbers(NamedTuple):
    """These are the positions of the columns to parse as numbers, and how they are written."""

    places: frozenset[int] = frozenset()
    mark: str = "."
    # The text that is parsed as NaN. Only one is allowed, so that its spelling can be reported.
    nan_text: str | None = None


def missing_token(cells: Iterable[object], reading: Reading) -> str | None:
    """Return the first cell that is empty or a word for a missing value, or None."""
    listed = reading.missing_values
    for cell in cells:
        if isinstance(cell, str):
            is_listed = cell.lower() in MISSING_AMONG_NUMBERS if listed is None else cell in listed
            if not cell or (is_listed and not is_number(cell, ".")):
                return cell
    return None


def _is_continuous(texts: set[str], mark: str) -> bool:
    """Return whether the distinct texts are plain numbers, and too many to be category codes."""
    if len(texts) <= FEW_WHOLE_NUMBERS or not re.fullmatch(_PLAIN % mark, "\0".join([*texts, ""])):
        return False
    return len(texts) > MAX_CODES or any(to_number(text, mark) % 1 for text in texts)


def _settles_mark(mark: str, cells: tuple[str, ...], nan_text: str | None) -> bool:
    """Return whether a column's first cells are numbers under this decimal mark and no other."""
    return fitting_marks([cell for cell in cells[:_MIN_SAMPLED_ROWS] if cell != nan_text]) == mark


def _under_mark(mark: str, columns: dict[int, tuple[str, ...]], reading: Reading) -> PlainNumbers:
    """Find the plain columns on the assumption that `mark` is the decimal mark."""
    places = set()
    nan_text = None
    n_rows = max(_MIN_SAMPLED_ROWS, _SAMPLED_CELLS // (len(columns) or 1))
    for place, cells in columns.items():
        if _is_continuous(set(cells[:n_rows]), mark):
            places.add(place)
            continue
        texts = set(cells)
        if _is_continuous(texts, mark):
            places.add(place)
        elif len(texts) > FEW_WHOLE_NUMBERS:
            token = missing_token(cells, reading)
            if (
                token is not None
                and nan_text in (None, token)
                and _is_continuous(texts - {token}, mark)
            ):
                places.add(place)
                nan_text = token
    return PlainNumbers(frozenset(places), mark, nan_text)


def find_plain_numbers(
    names: list[str], head: list[list[str]], delimiter: str, reading: Reading
) -> PlainNumbers:
    """Find the plain numeric columns from `head`, the first rows below the header."""
    if "*" in reading.categorical:
        return PlainNumbers()
    by_column = zip(*(cells for cells in head if len(cells) >= len(names)), strict=False)
    columns = {
        place: cells
        for place, (name, cells) in enumerate(zip(names, by_column, strict=False))
        if name not in reading.categorical and name not in reading.roles
    }
    has_commas = any("," in "".join(cells) for cells in head)
    for mark in reading.decimal or ".,":
        plain = _under_mark(mark, columns, reading)
        shown = (
            place for place in plain.places if _settles_mark(mark, columns[place], plain.nan_text)
        )
        # 1.250 may mean 1250, unless its column or the whole table settles the decimal mark.
        if not reading.decimal and (has_commas or (delimiter != "," and next(shown, None) is None)):
            plain = plain._replace(places=frozenset(shown))
        if plain.places:
            return plain
    return PlainNumbers()

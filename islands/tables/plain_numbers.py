"""Which of a file's columns pandas may parse as numbers, which is far quicker than as text.

Such a column loses its spelling, so its first rows must leave no doubt that it has no states.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from islands.tables.numbers import (
    FEW_WHOLE_NUMBERS,
    MISSING_AMONG_NUMBERS,
    MOST_CODES,
    fitting_marks,
    is_number,
    to_number,
)
from islands.tables.settings import Reading

# No unit, grouping or leading zero, and no more digits before the mark than a float can hold.
_PLAIN = r"(?:[-+]?(?:0|[1-9][0-9]{0,14}+)(?:[%s][0-9]*+)?(?:[eE][-+]?[0-9]+)? *\0)*+"
_FIRST_LOOK, _CELLS_AT_FIRST_LOOK = 16, 30_000  # a wide table is first judged by so few rows


class PlainNumbers(NamedTuple):
    places: frozenset[int] = frozenset()
    mark: str = "."
    blank: str | None = None  # pandas does not tell which text a NaN was, so it is given only one


def missing_token(cells: Iterable[object], reading: Reading) -> str | None:
    """The first of `cells` that is a word for "missing" among numbers."""
    told = reading.missing_values
    for cell in cells:
        if isinstance(cell, str):
            is_listed = cell.lower() in MISSING_AMONG_NUMBERS if told is None else cell in told
            if not cell or (is_listed and not is_number(cell, ".")):
                return cell
    return None


def _is_measured(texts: set[str], mark: str) -> bool:
    if len(texts) <= FEW_WHOLE_NUMBERS or not re.fullmatch(_PLAIN % mark, "\0".join([*texts, ""])):
        return False
    return len(texts) > MOST_CODES or any(to_number(text, mark) % 1 for text in texts)


def _shows(mark: str, cells: tuple[str, ...], blank: str | None) -> bool:
    return fitting_marks([cell for cell in cells[:_FIRST_LOOK] if cell != blank]) == mark


def _under_mark(mark: str, columns: dict[int, tuple[str, ...]], reading: Reading) -> PlainNumbers:
    places, blank = set(), None
    n_rows = max(_FIRST_LOOK, _CELLS_AT_FIRST_LOOK // (len(columns) or 1))
    for place, cells in columns.items():
        if _is_measured(set(cells[:n_rows]), mark) or _is_measured(texts := set(cells), mark):
            places.add(place)
        elif len(texts) > FEW_WHOLE_NUMBERS:
            token = missing_token(cells, reading)
            if token is not None and blank in (None, token) and _is_measured(texts - {token}, mark):
                places.add(place)
                blank = token
    return PlainNumbers(frozenset(places), mark, blank)


def find_plain_numbers(
    names: list[str], head: list[list[str]], delimiter: str, reading: Reading
) -> PlainNumbers:
    """Judged by `head`, the first rows below the header."""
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
        shown = (place for place in plain.places if _shows(mark, columns[place], plain.blank))
        # 1.250 may be over a thousand, unless its column or the whole table settles the mark.
        if not reading.decimal and (has_commas or (delimiter != "," and next(shown, None) is None)):
            plain = plain._replace(places=frozenset(shown))
        if plain.places:
            return plain
    return PlainNumbers()

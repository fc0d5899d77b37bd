"""Rows of units or question texts below the header. Only words above numbers show one."""

import re
from collections.abc import Collection, Sequence

from islands.tables.numbers import FEW_WHOLE_NUMBERS, MISSING_AMONG_NUMBERS, fitting_marks

Texts = Sequence[str]

_MOST_EXTRA_HEADERS = 3
_FEWEST_CASES = 3
_MOST_COLUMNS_JUDGED = 200
_DATE = re.compile(r"\d+[-/.:]\d[-+/.:\d TZ]*")


def _is_quantity(text: str) -> bool:
    return bool(fitting_marks([text]) or _DATE.fullmatch(text))


def _is_header(cells: Texts, below: Sequence[Texts], blanks: Collection[str]) -> bool:
    """Whether no cell could be a value of its column, and some stand above a continuous one."""

    def is_present(text: str) -> bool:
        return bool(text) and text not in blanks and text.lower() not in MISSING_AMONG_NUMBERS

    n_filled = 0
    n_unlike = 0  # cells that are unlike the rest of their column
    heads_numbers = False
    for place, cell in enumerate(map(str.strip, cells[:_MOST_COLUMNS_JUDGED])):
        if not is_present(cell):
            continue
        n_filled += 1
        column = list(filter(is_present, (row[place].strip() for row in below if place < len(row))))
        values = set(column)
        if cell in values:
            return False
        if len(column) < _FEWEST_CASES or cell == "1":  # which is also a unit
            continue
        is_numeric = all(map(_is_quantity, values))
        if is_numeric and _is_quantity(cell.lstrip("<>≤≥= ")):
            return False
        # Among a few integer codes, a word such as X is an ordinary label, but a question is not.
        are_codes = len(values) <= 2 * FEW_WHOLE_NUMBERS and all(map(str.isdigit, values))
        are_repeated = 2 * len(values) <= len(column)
        heads_numbers |= is_numeric and (not (are_codes and are_repeated) or cell.endswith("?"))
        n_unlike += is_numeric or are_repeated
    # One word among other cells is more likely a slip, which is an error later.
    return heads_numbers and (n_unlike > 1 or n_filled == 1)


def count_extra_headers(head: Sequence[Texts], header: Texts, blanks: Collection[str]) -> int:
    """How many of the first rows below the header describe the columns, and are no cases."""
    for n_extra, cells in enumerate(head[:_MOST_EXTRA_HEADERS]):
        # The next rows may be such headers too, and so may those below a joined file's header.
        start = max(n_extra + 1, min(_MOST_EXTRA_HEADERS, len(head) - _FEWEST_CASES))
        end = head.index(header, start) if header in head[start:] else len(head)
        if not _is_header(cells, head[start:end], blanks):
            return n_extra
    return min(len(head), _MOST_EXTRA_HEADERS)

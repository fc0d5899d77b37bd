"""Rows that are headers though they stand among the cases: units, question texts and copies."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from islands.data.numbers import MISSING_AMONG_NUMBERS, fitting_marks

Cells = Sequence[str]

MOST_EXTRA_HEADERS = 3
_FEWEST_CASES = 3
_MOST_COLUMNS_JUDGED = 200
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%°µ1-]\w?|[kcmnuµ]?(?:[gmsl]|mol|Pa|Hz|[VAWJNK])(?:[/^].*|\d)?|min|h|bpm|ppm"
)
_DATE = re.compile(r"\d+[-/.:]\d[-+/.:\d TZ]*")


def are_units(cells: Cells) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell.strip("# "))) for cell in cells) > len(cells)


def recurs(cells: Cells, below: Sequence[Cells]) -> bool:
    """Whether a row has labels that come again in their columns, as a header's names do not."""
    others = [row for row in below if row != cells and len(row) == len(cells)]
    return below.count(cells) > 2 or any(
        cell == other and cell.strip()
        for row in others
        for cell, other in zip(cells, row, strict=True)
    )


def _is_quantity(text: str) -> bool:
    return bool(fitting_marks([text]) or _DATE.fullmatch(text))


def _verdict(cell: str, below: list[str]) -> str:
    """What one cell tells of its row, given the cells that are present below it."""
    labels = set(below)
    if cell in labels:
        return "case"
    if len(below) < _FEWEST_CASES or cell == "1":  # which is also a unit
        return "nothing"
    if all(map(_is_quantity, labels)):
        return "case" if _is_quantity(cell.lstrip("<>≤≥= ")) else "word over numbers"
    if 2 * len(labels) > len(below):
        return "nothing"
    is_phrase = cell[-1] == "?" or (len(cell) > max(map(len, labels)) and re.search(r"[\s{]", cell))
    return "phrase over labels" if is_phrase else "rare label"


def _is_header(cells: Cells, below: Sequence[Cells], blanks: Collection[str]) -> bool:
    def is_present(text: str) -> bool:
        return bool(text) and text not in blanks and text.lower() not in MISSING_AMONG_NUMBERS

    verdicts: Counter[str] = Counter()
    for place, cell in enumerate(map(str.strip, cells[:_MOST_COLUMNS_JUDGED])):
        if is_present(cell):
            column = (row[place].strip() for row in below if place < len(row))
            verdicts[_verdict(cell, list(filter(is_present, column)))] += 1
            if verdicts["case"]:
                return False
    n_words, n_phrases = verdicts["word over numbers"], verdicts["phrase over labels"]
    if n_words:  # one alone, among other cells, is more likely a slip
        return n_words + n_phrases + verdicts["rare label"] > 1 or verdicts.total() == 1
    return n_phrases > 1 and n_phrases >= verdicts["rare label"]


def count_extra_headers(head: Sequence[Cells], header: Cells, blanks: Collection[str]) -> int:
    """How many of the first rows below the header describe the columns, and are no cases."""
    for n_extra, cells in enumerate(head[:MOST_EXTRA_HEADERS]):
        # The next rows may be such headers too, and so may those below a joined file's header.
        start = max(n_extra + 1, min(MOST_EXTRA_HEADERS, len(head) - _FEWEST_CASES))
        end = head.index(header, start) if header in head[start:] else len(head)
        if not _is_header(cells, head[start:end], blanks):
            return n_extra
    return min(len(head), MOST_EXTRA_HEADERS)

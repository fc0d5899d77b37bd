"""Numbers as they are written with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

import numpy as np

from bncore.arrays import Bools, Floats, Ints

MISSING_AMONG_NUMBERS = frozenset(
    ("na", "n/a", "nan", "#n/a", "<na>", "null", "\\n", "?", "*", ".", "-", "--", "–", "—")
)
FEW_NUMBERS, FEW_WHOLE_NUMBERS, MOST_CODES = 10, 12, 64  # distinct values that may be states
MOST_STRAYS = 5  # words among numbers
_UNITS = "%$€£¥ \u00a0\u202f"
_GROUPING = " '’\u00a0\u202f"


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    # A leading zero, as in 007, makes a label.
    whole = rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?"
    # Accounts write a loss as (1.50) or 1.50-. With no mark, (1) is more likely a label.
    loss = rf"(?=[^.,]*[.,])[$€£¥]?{digits}"
    signed = rf"[-+−]?(?:[$€£¥] ?)?(?:{digits}|inf)\s?[%$€£¥]?"
    return re.compile(rf"{signed}|\({loss}\)|{loss}-", re.IGNORECASE)


_PATTERNS = {".": _pattern(".", "," + _GROUPING), ",": _pattern(",", "." + _GROUPING)}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _GROUPING + _UNITS),
    ",": str.maketrans("−,", "-.", "." + _GROUPING + _UNITS),
}


def is_number(text: str, mark: str) -> bool:
    return _PATTERNS[mark].fullmatch(text) is not None


def to_number(text: str, mark: str) -> float:
    text = text.translate(_TO_PYTHON[mark])
    return -float(text.strip("()-")) if text[-1] in ")-" else float(text)


def to_numbers(texts: Iterable[str], mark: str) -> Floats:
    return np.array([to_number(text, mark) for text in texts])


def numbers_among(texts: Iterable[str], mark: str) -> Floats:
    return to_numbers(filter(_PATTERNS[mark].fullmatch, texts), mark)


def are_whole(numbers: Floats) -> bool:
    return float(numbers[0]).is_integer() and bool((numbers == numbers.round()).all())


def frequencies(values: Floats, rows: Bools, counts: Ints | None) -> tuple[Floats, Ints]:
    """The distinct values in some rows, ascending, and the cases that have each."""
    if counts is None:
        return np.unique(values[rows], return_counts=True)
    distinct, places = np.unique(values[rows], return_inverse=True)
    return distinct, np.bincount(places, counts[rows]).astype(np.int64)


def fitting_marks(texts: list[str]) -> str:
    """The decimal marks under which all of `texts` are numbers: ".", ",", both or neither."""
    return "".join(mark for mark, form in _PATTERNS.items() if all(map(form.fullmatch, texts)))

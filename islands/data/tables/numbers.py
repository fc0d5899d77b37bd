"""Parse numbers that are written with a decimal point or a decimal comma.

Throughout the package, `mark` is the decimal mark: "." or ",".
"""

import re
from collections.abc import Iterable

import numpy as np

from bncore.arrays import Bools, Floats, Ints

# In a column of numbers, these texts (in lower case) mean a missing value by default.
MISSING_AMONG_NUMBERS = frozenset(
    ("na", "n/a", "nan", "#n/a", "<na>", "null", "\\n", "?", "*", ".", "-", "--", "–", "—")
)
# A numeric column may be categorical only if it has at most so many distinct values:
FEW_NUMBERS = 10  # of any kind
FEW_WHOLE_NUMBERS = 12  # if they are whole numbers
MAX_CODES = 64  # if they are consecutive whole numbers from 0 or 1
MAX_STRAY_WORDS = 5  # up to so many distinct words among numbers are suspected of being mistakes
_UNITS = "%$€£¥ \u00a0\u202f"
_GROUPING = " '’\u00a0\u202f"  # thousands separators, besides the point and the comma


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    """Return the pattern of a number with this decimal mark and these thousands separators."""
    # A leading zero, as in 007, makes a label.
    whole = rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?"
    # Accounts write a loss as (1.50) or 1.50-. Without decimals, (1) is more likely a label.
    loss = rf"(?=[^.,]*[.,])[$€£¥]?{digits}"
    signed = rf"[-+−]?(?:[$€£¥] ?)?(?:{digits}|inf)\s?[%$€£¥]?"
    return re.compile(rf"{signed}|\({loss}\)|{loss}-", re.IGNORECASE)


_PATTERNS = {".": _pattern(".", "," + _GROUPING), ",": _pattern(",", "." + _GROUPING)}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _GROUPING + _UNITS),
    ",": str.maketrans("−,", "-.", "." + _GROUPING + _UNITS),
}


def is_number(text: str, mark: str) -> bool:
    """Return whether the text is a number, possibly with a currency sign or a per cent sign."""
    return _PATTERNS[mark].fullmatch(text) is not None


def to_number(text: str, mark: str) -> float:
    """Convert a text that `is_number` accepts. Units are dropped, so 7% is 7."""
    text = text.translate(_TO_PYTHON[mark])
    return -float(text.strip("()-")) if text[-1] in ")-" else float(text)


def to_numbers(texts: Iterable[str], mark: str) -> Floats:
    """Convert texts that are all numbers."""
    return np.array([to_number(text, mark) for text in texts])


def numbers_among(texts: Iterable[str], mark: str) -> Floats:
    """Convert those of the texts that are numbers, and skip the others."""
    return to_numbers(filter(_PATTERNS[mark].fullmatch, texts), mark)


def are_whole(numbers: Floats) -> bool:
    """Return whether all the numbers are whole. There must be at least one."""
    return float(numbers[0]).is_integer() and bool((numbers == numbers.round()).all())


def frequencies(values: Floats, rows: Bools, counts: Ints | None) -> tuple[Floats, Ints]:
    """Return the sorted distinct values in the selected rows, and how many cases have each.

    `counts` gives the number of cases that each row stands for, or is None if that is one.
    """
    if counts is None:
        return np.unique(values[rows], return_counts=True)
    distinct, places = np.unique(values[rows], return_inverse=True)
    return distinct, np.bincount(places, counts[rows]).astype(np.int64)


def fitting_marks(texts: list[str]) -> str:
    """Return the decimal marks under which all the texts are numbers: ".", ",", ".," or ""."""
    return "".join(mark for mark, form in _PATTERNS.items() if all(map(form.fullmatch, texts)))

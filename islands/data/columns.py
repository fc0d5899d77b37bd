"""What one column holds: labels, codes, measurements, or nothing to learn from."""

import re
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.data.dataset import MISSING, Variable
from islands.data.limits import MOST_STATES
from islands.data.numbers import fitting_marks, is_number, to_number
from islands.errors import InputError

MISSING_AMONG_NUMBERS = frozenset(
    ("na", "n/a", "nan", "#n/a", "<na>", "null", "\\n", "?", "*", ".", "-", "--", "–", "—")
)
_FEW_NUMBERS, _FEW_WHOLE_NUMBERS, _MOST_CODES = 10, 12, 64
_FEW_LABELS = 20
_FEWEST_ROWS_FOR_AN_ID = 10
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|key|index|row|no|nr|number))$|.*[a-z](ID|Id)$")


@dataclass
class Column:
    """A column's distinct texts, and each row's place among them."""

    name: str
    texts: list[str]
    rows: Ints

    def __post_init__(self) -> None:
        self.counts = np.bincount(self.rows, minlength=len(self.texts))
        self.tokens: set[str] = set()  # the texts that mean "missing"
        self.set_missing({""})

    def set_missing(self, tokens: set[str]) -> None:
        self.tokens |= tokens.intersection(self.texts)
        self.is_present = np.array([text not in self.tokens for text in self.texts])
        self.present = [text for text in self.texts if text not in self.tokens]
        self.marks = fitting_marks(self.present)

    def set_missing_as_told(self, tokens: tuple[str, ...]) -> None:
        """A token that is a number stands for every spelling of it: -99 for -99.0 too."""
        self.set_missing(set(tokens))
        values = {to_number(token, ".") for token in tokens if is_number(token, ".")}
        if values and self.marks:
            is_token = np.isin(self.numbers(self.marks[0]), list(values))
            self.set_missing(set(compress(self.present, is_token)))

    def find_missing_among_numbers(self) -> None:
        tokens = {text for text in self.present if text.lower() in MISSING_AMONG_NUMBERS}
        others = [text for text in self.present if text not in tokens]
        if tokens and (fitting_marks(others) if others else len(tokens) == 1):
            self.set_missing(tokens)

    def numbers(self, mark: str) -> Floats:
        return np.array([to_number(text, mark) for text in self.present])

    def strays(self) -> tuple[list[str], Floats]:
        """The texts that are not numbers, and the values of those that are."""
        mark = max(".,", key=lambda mark: sum(is_number(text, mark) for text in self.present))
        words = [text for text in self.present if not is_number(text, mark)]
        return words, np.array([to_number(t, mark) for t in self.present if is_number(t, mark)])

    def encode(self, variable: Variable, states: Ints) -> tuple[Variable, Unsigned]:
        """Finish a variable, given the state of each text that is present."""
        if len(variable.states) > MOST_STATES:
            raise InputError(
                f"column {self.name!r} has {len(variable.states):,} states; the limit is "
                f"{MOST_STATES:,}. Leave it out with --exclude"
            )
        code_of_text = np.full(len(self.texts), MISSING, np.uint16)
        code_of_text[self.is_present] = states
        variable.n_missing = int(self.counts[~self.is_present].sum())
        variable.missing_tokens = sorted(self.tokens)
        return variable, code_of_text[self.rows]


def are_codes(numbers: Floats, n_rows: int) -> bool:
    """Whether a column's numbers name categories, rather than measure something."""
    distinct = np.unique(numbers)
    if not (distinct == distinct.round()).all():
        return len(distinct) <= min(_FEW_NUMBERS, max(n_rows // 2, 2))
    span = distinct[-1] - distinct[0] + 1
    counts_from_one = distinct[0] in (0, 1) and span == len(distinct) <= _MOST_CODES
    is_few = len(distinct) <= min(_FEW_WHOLE_NUMBERS, max(n_rows // 2, _FEW_NUMBERS))
    # Surveys add a code or two such as 99 or -1.
    is_small = np.count_nonzero((distinct < 0) | (distinct >= _MOST_CODES // 2)) <= 2
    return bool(is_few or is_small or counts_from_one)


def reason_to_leave_out(column: Column, numbers: Floats | None) -> str | None:
    n_distinct, n_filled = len(set(column.present)), int(column.counts[column.is_present].sum())
    if n_filled < _FEWEST_ROWS_FOR_AN_ID:
        return None
    if numbers is None:
        if n_distinct == n_filled or n_distinct > max(n_filled / 2, _FEW_LABELS):
            return "as an ID or free text"
        return None
    if not (numbers == numbers.round()).all():
        return None
    if _ID_NAME.match(column.name) and n_distinct > max(n_filled / 2, _FEW_NUMBERS - 1):
        return "as an ID"
    if n_distinct == n_filled:
        number_of_text = np.zeros(len(column.texts))
        number_of_text[column.is_present] = numbers
        steps = np.diff(number_of_text[column.rows[column.is_present[column.rows]]])
        if np.ptp(numbers) < 1.1 * n_distinct or ((steps > 0).all() and n_distinct > _MOST_CODES):
            return "as an ID or row number"
    return None


def as_category(column: Column, numbers: Floats | None) -> tuple[Variable, Unsigned]:
    """Each text is a state, except that 1 and 1.0 are one."""
    keys: list[tuple[float, str]] = [(0.0, text) for text in column.present]
    if numbers is not None:
        keys = [
            (number, "" if number.is_integer() and abs(number) < 1e15 else text)
            for number, text in zip(numbers.tolist(), column.present, strict=True)
        ]
    spellings = sorted(
        zip(keys, column.present, strict=True), key=lambda pair: (-len(pair[1]), pair)
    )
    shortest = dict(spellings)
    state_of = {key: state for state, key in enumerate(sorted(shortest))}
    variable = Variable(column.name, "category", [shortest[key] for key in state_of])
    return column.encode(variable, np.array([state_of[key] for key in keys], np.int64))


def _quantile_cuts(numbers: Floats, counts: Ints, n_bins: int) -> Floats:
    """Cut points at values that occur. A value that fills a bin leaves the rest shared evenly."""
    values, which = np.unique(numbers, return_inverse=True)
    below = np.cumsum(np.bincount(which, counts))
    cuts, first, used = [], 0, 0.0
    for bins_left in range(n_bins, 1, -1):
        if first < len(values) - 1:
            wanted = used + (below[-1] - used) / bins_left
            first += int(np.abs(below[first:-1] - wanted).argmin()) + 1
            cuts.append(values[first - 1])
            used = below[first - 1]
    return np.array(cuts)


def as_measurement(column: Column, numbers: Floats, n_bins: int) -> tuple[Variable, Unsigned]:
    cuts = _quantile_cuts(numbers, column.counts[column.is_present], n_bins)
    edges = ["-inf", *(repr(cut).removesuffix(".0") for cut in cuts.tolist()), "inf"]
    states = [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(edges)]
    variable = Variable(column.name, "binned", states, cuts.tolist())
    return column.encode(variable, np.searchsorted(cuts, numbers))

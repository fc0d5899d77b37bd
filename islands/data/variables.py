"""What one column holds: labels, codes, measurements, or nothing to learn from."""

import re
from itertools import pairwise

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.data.columns import Column, TextColumn
from islands.data.dataset import MISSING, Variable
from islands.data.limits import MOST_STATES
from islands.data.numbers import is_number, numbers_among
from islands.data.settings import Reading
from islands.errors import InputError

_FEW_NUMBERS, _FEW_WHOLE_NUMBERS, _MOST_CODES = 10, 12, 64
_FEW_LABELS = 20
_FEWEST_ROWS_FOR_AN_ID = 10
_MOST_STRAYS = 5
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|key|index|row|no|nr|number))$|.*[a-z](ID|Id)$")


def _are_codes(numbers: Floats, n_rows: int) -> bool:
    """Whether a column's numbers name categories, rather than measure something."""
    distinct = np.unique(numbers)
    if not (distinct == distinct.round()).all():
        return len(distinct) <= min(_FEW_NUMBERS, max(n_rows // 2, 2))
    first, last = distinct[0], distinct[-1]
    counts_from_one = first in (0, 1) and last - first + 1 == len(distinct) <= _MOST_CODES
    is_few = len(distinct) <= min(_FEW_WHOLE_NUMBERS, max(n_rows // 2, _FEW_NUMBERS))
    # Surveys add a code or two such as 99 or -1.
    is_small = np.count_nonzero((distinct < 0) | (distinct >= _MOST_CODES // 2)) <= 2
    return bool(is_few or is_small or counts_from_one)


def _is_free_text(column: TextColumn) -> bool:
    n_distinct, n_filled = column.count_distinct(), np.take(column.is_present, column.rows).sum()
    is_varied = n_distinct == n_filled or n_distinct > max(n_filled / 2, _FEW_LABELS)
    return bool(n_filled >= _FEWEST_ROWS_FOR_AN_ID and is_varied)


def _as_an_id(column: Column, numbers: Floats) -> str | None:
    if len(numbers) < _FEWEST_ROWS_FOR_AN_ID or not (numbers == numbers.round()).all():
        return None
    n_distinct, values = column.count_distinct(), column.by_row(numbers)
    numbers = values[~np.isnan(values)]
    if _ID_NAME.match(column.name) and n_distinct > max(len(numbers) / 2, _FEW_NUMBERS - 1):
        return "as an ID"
    if n_distinct == len(numbers):
        rises = (np.diff(numbers) > 0).all() and n_distinct > _MOST_CODES
        if rises or np.ptp(numbers) < 1.1 * n_distinct:
            return "as an ID or row number"
    return None


def _refuse_strays(column: TextColumn, must_be_numeric: bool) -> None:
    """A measurement with a few words in it is neither labels nor numbers."""
    if len(column.present) <= (0 if must_be_numeric else 4 * _MOST_STRAYS):
        return
    mark = max(".,", key=lambda mark: sum(is_number(text, mark) for text in column.present))
    strays = [text for text in column.present if not is_number(text, mark)]
    are_few = len(strays) <= _MOST_STRAYS and not any(text.isdigit() for text in strays)
    if must_be_numeric or (
        are_few and not _are_codes(numbers_among(column.present, mark), len(column.rows))
    ):
        raise InputError(
            f"{column.place_of(strays[0])} is not a number. List it in --missing-values, "
            "or name the column in --categorical or --exclude"
        )


def _as_category(column: TextColumn, mark: str | None) -> tuple[Variable, Unsigned]:
    """Each text is a state, except that 1 and 1.0 are one."""
    keys: list[tuple[float, str]] = [(0.0, text) for text in column.present]
    if (numbers := column.numbers(mark or ".")) is not None:
        keys = [
            (number, "" if number.is_integer() and abs(number) < 1e15 else text)
            for number, text in zip(numbers.tolist(), column.present, strict=True)
        ]
    spellings = zip(keys, column.present, strict=True)
    shortest = dict(sorted(spellings, key=lambda pair: (-len(pair[1]), pair)))
    state_of = {key: state for state, key in enumerate(sorted(shortest))}
    if len(state_of) > MOST_STATES:
        raise InputError(
            f"column {column.name!r} has {len(state_of):,} states; the limit is "
            f"{MOST_STATES:,}. Leave it out with --exclude"
        )
    code_of_text = np.full(len(column.texts), MISSING, np.uint16)
    code_of_text[column.is_present] = [state_of[key] for key in keys]
    variable = Variable(column.name, "category", [shortest[key] for key in state_of])
    return variable, code_of_text.take(column.rows)


def _quantile_cuts(values: Floats, counts: Ints, n_bins: int) -> list[float]:
    """Cut points at values that occur. A value that fills a bin leaves the rest shared evenly."""
    below, cuts, first, used = counts.cumsum(), [], 0, 0
    for bins_left in range(n_bins, 1, -1):
        if first < len(values) - 1:
            wanted = used + (below[-1] - used) / bins_left
            first += int(np.abs(below[first:-1] - wanted).argmin()) + 1
            cuts.append(float(values[first - 1]) + 0.0)  # -0 is 0
            used = below[first - 1]
    return cuts


def as_binned(name: str, values: Floats, n_bins: int) -> tuple[Variable, Unsigned]:
    is_missing = np.isnan(values)
    cuts = _quantile_cuts(*np.unique(values[~is_missing], return_counts=True), n_bins)
    edges = ["-inf", *(repr(cut).removesuffix(".0") for cut in cuts), "inf"]
    states = [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(edges)]
    codes = np.where(is_missing, MISSING, np.searchsorted(cuts, values)).astype(np.uint16)
    return Variable(name, "binned", states, cuts), codes


def interpret(
    column: Column, reading: Reading, mark: str | None
) -> tuple[Variable, Unsigned] | str:
    """The column as a variable and its codes, or the reason to leave it out."""
    is_numeric = column.name in reading.numeric
    if not is_numeric and (column.name in reading.categorical or "*" in reading.categorical):
        return _as_category(column.spelled(), mark)
    is_wanted = is_numeric or bool(reading.columns)
    if (numbers := column.numbers(mark)) is None:
        labels = column.spelled()
        _refuse_strays(labels, is_numeric)
        if not is_wanted and _is_free_text(labels):
            return "as an ID or free text"
        return _as_category(labels, mark)
    if not is_wanted and (reason := _as_an_id(column, numbers)):
        return reason
    if not is_numeric and _are_codes(numbers, len(column.sheet.frame)):
        return _as_category(column.spelled(), mark)
    return as_binned(column.name, column.by_row(numbers), reading.bins)

"""Decide whether one column is categorical, continuous or to be left out, and encode it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.common.errors import InputError
from islands.data.schema.columns import Column, TextColumn
from islands.data.schema.dataset import MISSING_CODE, Variable
from islands.data.schema.dates import are_dates, dates_as_numbers
from islands.data.schema.dtypes import describe
from islands.data.schema.identifiers import has_no_ties, identifier_reason, is_free_text, is_index
from islands.data.tables.limits import MAX_STATES
from islands.data.tables.numbers import (
    FEW_NUMBERS,
    FEW_WHOLE_NUMBERS,
    MAX_CODES,
    MAX_STRAY_WORDS,
    MISSING_AMONG_NUMBERS,
    are_whole,
    frequencies,
    is_number,
    numbers_among,
)
from islands.data.tables.settings import DEFAULT_BINS, Reading

AS_DATES = "as dates or times that differ in most rows (see --numeric)"


class EncodedColumn(NamedTuple):
    """An encoded column is its variable together with each row's code and number."""

    variable: Variable
    codes: Unsigned
    # Each row's number, if the variable is continuous or binned, or may yet be read otherwise.
    values: Floats | None = None


def _are_codes(numbers: Floats, n_rows: int) -> bool:
    """Return whether a column's numbers may be codes for categories, rather than quantities."""
    n_few = min(FEW_NUMBERS, max(n_rows // 2, 2))
    if len(numbers) <= n_few:
        return True
    if len(set(numbers[: MAX_CODES + 1].tolist())) > MAX_CODES:
        return False  # the first values settle it, which saves sorting them all
    distinct = np.unique(numbers)
    if not are_whole(distinct):
        return len(distinct) <= n_few
    if len(distinct) > max(n_rows // 2, 2) and distinct[-1] >= MAX_CODES:
        return False  # large values that mostly differ are quantities, even in a short column
    first = distinct[0]
    last = distinct[-1]
    counts_from_one = first in (0, 1) and last - first + 1 == len(distinct) <= MAX_CODES
    is_few = len(distinct) <= min(FEW_WHOLE_NUMBERS, max(n_rows // 2, FEW_NUMBERS))
    # Surveys add a code or two such as 99 or -1.
    is_small = np.count_nonzero((distinct < 0) | (distinct >= MAX_CODES // 2)) <= 2
    return bool(is_few or is_small or counts_from_one)


def _refuse_strays(column: TextColumn, must_be_numeric: bool) -> None:
    """Raise InputError for a continuous column that holds a few words, such as <0.1.

    If the column `must_be_numeric`, any word is an error.
    """
    if not column.present:
        return
    # Among few distinct values, the words are too large a share to be called mistakes.
    if not must_be_numeric and len(column.present) <= 4 * MAX_STRAY_WORDS:
        return
    mark = max(".,", key=lambda mark: sum(is_number(text, mark) for text in column.present))
    strays = [text for text in column.present if not is_number(text, mark)]
    # Texts such as 007 are labels on purpose, so they are not mistakes.
    are_few = len(strays) <= MAX_STRAY_WORDS and not any(text.isdigit() for text in strays)
    if must_be_numeric or (
        are_few and not _are_codes(numbers_among(column.present, mark), column.sheet.n_cases)
    ):
        raise InputError(
            f"{column.place_of(strays[0])} is not a number. List it in --missing-values, "
            "or name the column in --categorical or --exclude"
        )


def as_category(column: TextColumn, mark: str | None) -> EncodedColumn:
    """Encode a column as a categorical variable. Each text is a state, but 1 and 1.0 are one."""
    # Texts with equal keys are one state, and the keys' order is that of the states.
    keys: list[tuple[float, str]] = [(0.0, text) for text in column.present]
    if (numbers := column.numbers(mark or ".")) is not None:
        keys = [
            (number, "" if number.is_integer() and abs(number) < 1e15 else text)
            for number, text in zip(numbers.tolist(), column.present, strict=True)
        ]
    if column.order and (column.is_ordered or numbers is None):
        keys = [(column.order[text], "") for text in column.present]
    spellings = zip(keys, column.present, strict=True)
    # A state is named by its shortest spelling, which comes last and so overwrites the others.
    shortest = dict(sorted(spellings, key=lambda pair: (-len(pair[1]), pair)))
    state_of = {key: state for state, key in enumerate(sorted(shortest))}
    if len(state_of) > MAX_STATES:
        raise InputError(
            f"column {column.name!r} has {len(state_of):,} states; the limit is "
            f"{MAX_STATES:,}. Leave it out with --exclude"
        )
    code_of_text = np.full(len(column.texts), MISSING_CODE, np.uint16)
    code_of_text[column.is_present] = [state_of[key] for key in keys]
    variable = Variable(column.name, "category", [shortest[key] for key in state_of])
    variable.is_ordinal = column.is_ordered
    if column.sheet.is_typed:
        variable.dtype = describe(column.own_values(variable.states), column.dtype)
    return EncodedColumn(variable, code_of_text.take(column.rows))


def _quantile_cuts(values: Floats, counts: Ints, n_bins: int) -> list[float]:
    """Return cut points that divide the cases into at most `n_bins` bins of similar size.

    `values` are the sorted distinct values, and `counts` their frequencies. Each cut point is one
    of the values. If one value is frequent enough to fill a bin, the remaining cases are divided
    evenly among the remaining bins.
    """
    below = counts.cumsum()  # the number of cases at or below each value
    cuts = []
    first = 0  # the index of the first value that has no bin yet
    used = 0  # the number of cases that have a bin
    for bins_left in range(n_bins, 1, -1):
        if first < len(values) - 1:
            wanted = used + (below[-1] - used) / bins_left
            first += int(np.abs(below[first:-1] - wanted).argmin()) + 1
            cuts.append(float(values[first - 1]) + 0.0)  # adding 0.0 turns -0.0 into 0.0
            used = below[first - 1]
    return cuts


def as_binned(name: str, values: Floats, n_bins: int, counts: Ints | None = None) -> EncodedColumn:
    """Encode values as a categorical variable whose states are quantile bins.

    `counts` gives the number of cases that each row stands for, or is None if that is one.
    """
    is_missing = np.isnan(values)
    cuts = _quantile_cuts(*frequencies(values, ~is_missing, counts), n_bins)
    edges = ["-inf", *(repr(cut).removesuffix(".0") for cut in cuts), "inf"]
    states = [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(edges)]
    codes = np.where(is_missing, MISSING_CODE, np.searchsorted(cuts, values)).astype(np.uint16)
    return EncodedColumn(Variable(name, "binned", states, cuts), codes)


def as_continuous(column: Column, reading: Reading, mark: str | None) -> EncodedColumn:
    """Encode a numeric column as a continuous variable, binned if the settings require it."""
    numbers = column.numbers(mark, is_continuous=True)
    assert numbers is not None
    values = column.by_row(numbers)
    if reading.bins is None and np.isinf(numbers).any():
        raise InputError(
            f"{column.as_text_column().place_of_row(int(np.isinf(values).argmax()))} is infinite, "
            "which a continuous variable cannot be. "
            "List inf or -inf in --missing-values, or give --bins"
        )
    return _encode_values(column, values, reading)


def _encode_values(column: Column, values: Floats, reading: Reading) -> EncodedColumn:
    """Encode each row's value as a continuous variable, or as a binned one."""
    # Only a categorical variable can have a state for "missing".
    if reading.bins is not None or (column.tokens and reading.missing == "state"):
        binned = as_binned(column.name, values, reading.bins or DEFAULT_BINS, column.sheet.counts)
        is_finite = np.isfinite(values)
        if not is_finite.any():
            return binned
        return binned._replace(values=np.where(is_finite, values, np.nan))
    codes = np.broadcast_to(np.uint16(0), len(values))
    if column.tokens:
        codes = np.where(np.isnan(values), np.uint16(MISSING_CODE), codes)
    variable = Variable(column.name, "measurement", [])
    if column.sheet.is_typed and column.dtype.kind in "fmM":
        variable.dtype = describe([], column.dtype)
    return EncodedColumn(variable, codes, values)


def _as_dates(column: TextColumn, reading: Reading, is_wanted: bool) -> EncodedColumn | str:
    """Encode dates or times as a continuous variable, or return the reason to leave them out."""
    if not is_wanted and is_free_text(column):
        return AS_DATES
    column.set_missing({t for t in column.present if t.lower() in {*MISSING_AMONG_NUMBERS, "nat"}})
    if (dates := dates_as_numbers(column.present)) is None:
        return "as dates or times whose order is in doubt (write them as 2021-03-25)"
    message = f"Read {column.name!r} as a continuous variable, in {dates.unit}."
    if column.name in reading.numeric:
        column.sheet.notes.append(message)
    else:
        column.sheet.warnings.append(f"{message} Name it in --categorical to change that.")
    coded = _encode_values(column, column.by_row(dates.numbers), reading)
    coded.variable.date_format = dates.date_format
    return coded


def _interpret_labels(
    column: TextColumn, reading: Reading, mark: str | None
) -> EncodedColumn | str:
    """Encode a column that is not all numbers, or return the reason to leave it out."""
    is_numeric = column.name in reading.numeric
    is_wanted = is_numeric or bool(reading.columns)
    is_many = len(column.present) > FEW_WHOLE_NUMBERS
    if is_numeric or not column.is_category:
        if (is_numeric or is_many) and are_dates(column.present):
            return _as_dates(column, reading, is_wanted)
        _refuse_strays(column, is_numeric)
    if not is_wanted and is_free_text(column):
        return "as an ID or free text"
    return as_category(column, mark)


def interpret(column: Column, reading: Reading, mark: str | None) -> EncodedColumn | str:
    """Return the column encoded as a variable, or the reason to leave it out.

    `mark` is the decimal mark of the table, or None if that is ambiguous.
    """
    is_numeric = column.name in reading.numeric
    is_wanted = is_numeric or bool(reading.columns)  # a column that the user named is kept
    if not (is_wanted or column.name in reading.categorical) and is_index(column):
        return "as the index"
    if not is_numeric and (column.name in reading.categorical or "*" in reading.categorical):
        nominal = as_category(column.as_text_column(), mark)
        nominal.variable.is_ordinal = False
        return nominal
    numbers = None if column.is_category and not is_numeric else column.numbers(mark)
    if numbers is None:
        return _interpret_labels(column.as_text_column(), reading, mark)
    if not is_wanted and (reason := identifier_reason(column, numbers)):
        return reason
    may_be_codes = not is_numeric and _are_codes(numbers, column.sheet.n_cases)
    # Ranks look like codes in a short table, but a state for each case could explain nothing.
    if may_be_codes and not has_no_ties(column, numbers):
        category = as_category(column.as_text_column(), mark)
        # With its values, the column may yet be found to be a rating or a quantity.
        return category._replace(values=column.by_row(numbers))
    return as_continuous(column, reading, mark)

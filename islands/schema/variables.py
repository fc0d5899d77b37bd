"""What one column holds: labels, codes, measurements, or nothing to learn from."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.errors import InputError
from islands.schema.columns import Column, TextColumn
from islands.schema.dataset import MISSING, Variable
from islands.schema.dates import are_moments, as_moments
from islands.schema.dtypes import describe
from islands.schema.identifiers import as_an_id, is_free_text, is_index
from islands.schema.whole_numbers import FEWEST_VALUES
from islands.tables.limits import MOST_STATES
from islands.tables.numbers import (
    FEW_NUMBERS,
    FEW_WHOLE_NUMBERS,
    MISSING_AMONG_NUMBERS,
    MOST_CODES,
    MOST_STRAYS,
    are_whole,
    frequencies,
    is_number,
    numbers_among,
)
from islands.tables.settings import USUAL_BINS, Reading


class Coded(NamedTuple):
    variable: Variable
    codes: Unsigned
    values: Floats | None = None  # of a continuous variable, or of states that may prove to be one


def _are_codes(numbers: Floats, n_rows: int) -> bool:
    """Whether a column's numbers may name categories, rather than measure something."""
    n_few = min(FEW_NUMBERS, max(n_rows // 2, 2))
    if len(numbers) <= n_few or len(set(numbers[: MOST_CODES + 1].tolist())) > MOST_CODES:
        return len(numbers) <= n_few  # spares a sort
    distinct = np.unique(numbers)
    if not are_whole(distinct):
        return len(distinct) <= n_few
    if len(distinct) > max(n_rows // 2, 2) and distinct[-1] >= MOST_CODES:
        return False  # a short column of measurements, in a small unit
    first, last = distinct[0], distinct[-1]
    counts_from_one = first in (0, 1) and last - first + 1 == len(distinct) <= MOST_CODES
    is_few = len(distinct) <= min(FEW_WHOLE_NUMBERS, max(n_rows // 2, FEW_NUMBERS))
    # Surveys add a code or two such as 99 or -1.
    is_small = np.count_nonzero((distinct < 0) | (distinct >= MOST_CODES // 2)) <= 2
    return bool(is_few or is_small or counts_from_one)


def _refuse_strays(column: TextColumn, must_be_numeric: bool) -> None:
    """A measurement with a few words in it is neither labels nor numbers."""
    if len(column.present) <= (0 if must_be_numeric else 4 * MOST_STRAYS):
        return
    mark = max(".,", key=lambda mark: sum(is_number(text, mark) for text in column.present))
    strays = [text for text in column.present if not is_number(text, mark)]
    are_few = len(strays) <= MOST_STRAYS and not any(text.isdigit() for text in strays)
    if must_be_numeric or (
        are_few and not _are_codes(numbers_among(column.present, mark), column.sheet.n_cases)
    ):
        raise InputError(
            f"{column.place_of(strays[0])} is not a number. List it in --missing-values, "
            "or name the column in --categorical or --exclude"
        )


def _as_category(column: TextColumn, mark: str | None) -> Coded:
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
    if column.sheet.is_typed:
        variable.dtype = describe(column.own_values(variable.states), column.dtype)
    return Coded(variable, code_of_text.take(column.rows))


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


def as_binned(name: str, values: Floats, n_bins: int, counts: Ints | None = None) -> Coded:
    is_missing = np.isnan(values)
    cuts = _quantile_cuts(*frequencies(values, ~is_missing, counts), n_bins)
    edges = ["-inf", *(repr(cut).removesuffix(".0") for cut in cuts), "inf"]
    states = [f"({low}, {high}{')' if high == 'inf' else ']'}" for low, high in pairwise(edges)]
    codes = np.where(is_missing, MISSING, np.searchsorted(cuts, values)).astype(np.uint16)
    return Coded(Variable(name, "binned", states, cuts), codes)


def as_continuous(column: Column, reading: Reading, mark: str | None) -> Coded:
    numbers = column.numbers(mark, is_continuous=True)
    assert numbers is not None
    values = column.by_row(numbers)
    if reading.bins is None and np.isinf(numbers).any():
        raise InputError(
            f"{column.spelled().place_of_row(int(np.isinf(values).argmax()))} is infinite, which a "
            "measurement cannot be. List inf or -inf in --missing-values, or give --bins"
        )
    return _measured(column, values, reading)


def _measured(column: Column, values: Floats, reading: Reading) -> Coded:
    # Only a categorical variable can have a state for "missing".
    if reading.bins is not None or (column.tokens and reading.missing == "state"):
        binned = as_binned(column.name, values, reading.bins or USUAL_BINS, column.sheet.counts)
        is_finite = np.isfinite(values)
        return (
            binned._replace(values=np.where(is_finite, values, np.nan))
            if is_finite.any()
            else binned
        )
    codes = np.broadcast_to(np.uint16(0), len(values))
    if column.tokens:
        codes = np.where(np.isnan(values), np.uint16(MISSING), codes)
    variable = Variable(column.name, "measurement", [])
    if column.sheet.is_typed and column.dtype.kind in "fmM":
        variable.dtype = describe([], column.dtype)
    return Coded(variable, codes, values)


def _as_dates(column: TextColumn, reading: Reading, is_wanted: bool) -> Coded | str:
    if not is_wanted and is_free_text(column):
        return "as dates or times that differ in most rows (see --numeric)"
    column.set_missing({t for t in column.present if t.lower() in {*MISSING_AMONG_NUMBERS, "nat"}})
    if (moments := as_moments(column.present)) is None:
        return "as dates or times whose order is in doubt (write them as 2021-03-25)"
    told = column.sheet.notes if column.name in reading.numeric else column.sheet.warnings
    told.append(f"Took {column.name!r} for a measurement, in {moments.unit}.")
    coded = _measured(column, column.by_row(moments.numbers), reading)
    coded.variable.date_format = moments.date_format
    return coded


def _interpret_labels(column: TextColumn, reading: Reading, mark: str | None) -> Coded | str:
    is_numeric = column.name in reading.numeric
    is_wanted, is_many = (
        is_numeric or bool(reading.columns),
        len(column.present) > FEW_WHOLE_NUMBERS,
    )
    if is_numeric or not column.is_category:
        if (is_numeric or is_many) and are_moments(column.present):
            return _as_dates(column, reading, is_wanted)
        _refuse_strays(column, is_numeric)
    if not is_wanted and is_free_text(column):
        return "as an ID or free text"
    return _as_category(column, mark)


def interpret(column: Column, reading: Reading, mark: str | None) -> Coded | str:
    """The column as a variable, or the reason to leave it out."""
    is_numeric = column.name in reading.numeric
    is_wanted = is_numeric or bool(reading.columns)
    if not (is_wanted or column.name in reading.categorical) and is_index(column):
        return "as the index"
    if not is_numeric and (column.name in reading.categorical or "*" in reading.categorical):
        return _as_category(column.spelled(), mark)
    if (column.is_category and not is_numeric) or (numbers := column.numbers(mark)) is None:
        return _interpret_labels(column.spelled(), reading, mark)
    if not is_wanted and (reason := as_an_id(column, numbers)):
        return reason
    if not is_numeric and _are_codes(numbers, column.sheet.n_cases):
        category = _as_category(column.spelled(), mark)
        if len(category.variable.states) < FEWEST_VALUES:
            return category
        return category._replace(values=column.by_row(numbers))
    return as_continuous(column, reading, mark)

"""Warn of signs that a table has been misread, such as a missing header."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

import numpy as np

from islands.common.units import counted
from islands.data.schema.columns import Column, TextColumn
from islands.data.schema.dataset import Dataset
from islands.data.tables.numbers import (
    FEW_NUMBERS,
    MAX_STRAY_WORDS,
    fitting_marks,
    is_number,
    numbers_among,
)
from islands.data.tables.settings import Reading
from islands.data.tables.sheet import Sheet

_MAX_STRAY_WORD_WARNINGS = 3
_SAMPLE_NAME = re.compile(r"(?i)(sample|subject|patient|donor|gsm|[sed]rr|tcga)[\W_]*\w*\d.*")
_NAMES_COUNTS = re.compile(r"freq(uency)?|counts?|n", re.IGNORECASE)


def _names_look_like_data(sheet: Sheet, columns: list[Column]) -> bool:
    """Return whether half of the names are numbers, or labels that recur in their own columns."""
    numbers = [c.name for c in columns if fitting_marks([c.name])]
    # Numbers such as years or wavelengths can be real names. They then form an increasing series:
    # evenly spaced, too long to increase by coincidence, or in the range of years.
    values = numbers_among(numbers, ".")
    steps = np.diff(values)
    is_series = len({*steps}) < 2 or len(steps) > 5 or (np.abs(values - 2000) < 200).all()
    if sheet.delimiter is None or (is_series and (steps > 0).all()):
        numbers = [name for name in numbers if "." in name]
    labels = (c.name for c in columns if isinstance(c, TextColumn) and c.name in c.texts)
    return len({*numbers, *labels}) >= max(len(columns) / 2, 2)


def _first_row_is_unlike_the_rest(sheet: Sheet, texts: list[TextColumn]) -> bool:
    """Return whether the first row has a unique label in every column whose labels recur."""
    few = (c for c in texts if sheet.counts is None and 5 * len(c.texts) < len(c.rows))
    n_lone = 0
    for column in few:
        if np.count_nonzero(column.rows == column.rows[0]) > 1:
            return False
        if not fitting_marks(column.texts[:1]):
            n_lone += 1
    return n_lone > 1


def _stray_word_warning(column: TextColumn) -> str | None:
    """Return a warning if a few words turn a column of many numbers into a categorical one."""
    if column.marks or len(column.present) <= FEW_NUMBERS:
        return None
    words = (text for text in column.present if not fitting_marks([text]))
    strays = list(islice(words, MAX_STRAY_WORDS + 1))
    if not 0 < len(strays) <= MAX_STRAY_WORDS:
        return None
    return (
        f"{column.place_of(strays[0])} is not a number, so the column is read as categorical; "
        "list it in --missing-values if it means missing."
    )


def _folded(label: str) -> str:
    """Return a label without its differences of case, character width and final full stop."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def column_warnings(sheet: Sheet, columns: list[Column], reading: Reading) -> Iterator[str]:
    """Yield the warnings about the header and the labels, before the columns are interpreted."""
    texts = [column for column in columns if isinstance(column, TextColumn)]
    if not reading.no_header and _names_look_like_data(sheet, columns):
        yield "The columns' names look like data: is the header row missing? See --no-header."
    if _first_row_is_unlike_the_rest(sheet, texts):
        yield (
            f"The labels on {sheet.place(0)} occur nowhere else. It is kept as a case; "
            "delete it if it is a second header."
        )
    labels = [column for column in texts if not column.marks]
    if mixed := [c.name for c in labels if len({*map(_folded, c.present)}) < len({*c.present})]:
        yield (
            "Labels that differ only in case, width or a last full stop are kept apart in "
            f"{counted(len(mixed), 'column')}, such as {mixed[0]!r}. "
            "Spell them alike if they are one state."
        )
    if "*" not in reading.categorical:
        warnings = (_stray_word_warning(c) for c in labels if c.name not in reading.categorical)
        yield from islice(filter(None, warnings), _MAX_STRAY_WORD_WARNINGS)
    for token in reading.missing_codes(sheet.names).everywhere or ():
        if not is_number(token, ".") and not any(token in column.tokens for column in columns):
            yield f"No cell is {token!r}, which --missing-values lists."


def _find_counts(dataset: Dataset) -> str | None:
    """Return the name of the column of counts, if the dataset looks like a contingency table.

    It does if one column has a name such as Freq, and the other columns never repeat a combination
    of states while covering at least a tenth of the possible ones.
    """
    names = [name for name in dataset.names if _NAMES_COUNTS.fullmatch(name)]
    if len(names) != 1 or len(dataset.variables) < 3:
        return None
    is_other = np.array(dataset.names) != names[0]
    if not dataset.n_rows <= dataset.arity[is_other].prod(dtype=float) <= 10 * dataset.n_rows:
        return None
    is_distinct = np.unique(dataset.codes[is_other], axis=1).shape[1] == dataset.n_rows
    return names[0] if is_distinct else None


def shape_warnings(columns: list[Column], dataset: Dataset, reading: Reading) -> Iterator[str]:
    """Yield a warning if the table seems to need --variables-in-rows or --counts."""
    if reading.columns or reading.counts is not None:
        return
    n_samples = sum(bool(_SAMPLE_NAME.fullmatch(column.name)) for column in columns)
    if not reading.variables_in_rows and n_samples > max(0.75 * len(columns), 2):
        yield "The variables may be in rows, each with its name first: give --variables-in-rows."
    if name := _find_counts(dataset):
        yield f"If column {name!r} holds the number of cases in each row, give --counts {name}."

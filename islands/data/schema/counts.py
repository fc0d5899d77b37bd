"""Read tables in which each row stands for a number of cases, such as contingency tables."""

import numpy as np

from bncore.arrays import Ints
from islands.common.errors import InputError
from islands.data.schema.columns import TextColumn
from islands.data.schema.dataset import Dataset
from islands.data.tables.limits import check_shape
from islands.data.tables.numbers import is_number, to_number
from islands.data.tables.sheet import Sheet


def read_counts(sheet: Sheet, name: str, mark: str, n_variables: int) -> Ints:
    """Read the number of cases that each row stands for from the column `name`."""
    column = TextColumn(name, sheet.cells(name), sheet, ())
    # 007 is a label elsewhere, but here it can only be a number.
    texts = [(text.lstrip("0") or "0") if text.isdigit() else text for text in column.texts]
    numbers = np.array([to_number(t, mark) if is_number(t, mark) else np.nan for t in texts])
    is_count = np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers))
    if not is_count.all():
        row = int(is_count[column.rows].argmin())
        raise InputError(f"{column.place_of_row(row)} is not a count: a whole number, 0 or more")
    counts = numbers[column.rows]
    n_cases = int(np.minimum(counts, 2.0**63).sum())  # capped, so that the sum stays finite
    if not n_cases:
        raise InputError(f"every count in column {name!r} of {sheet.source} is 0")
    check_shape(f"{sheet.source}, with a row for each case,", n_cases, n_variables)
    return counts.astype(np.int64)


def take_counts(sheet: Sheet, name: str, mark: str, n_variables: int) -> None:
    """Give the sheet its counts, and drop the rows that stand for no case."""
    counts = read_counts(sheet, name, mark, n_variables)
    sheet.notes.append(f"Column {name!r} counts {counts.sum():,} cases in {len(counts):,} rows.")
    sheet.frame = sheet.frame[counts > 0]
    sheet.counts = counts[counts > 0]


def expand(dataset: Dataset, counts: np.ndarray) -> None:
    """Repeat each row of the dataset by its count.

    This is the last step of reading, because encoded cells take the least memory.
    """
    dataset.codes = dataset.codes.repeat(counts, axis=1)
    dataset.values = dataset.values.repeat(counts, axis=1)
    if len(dataset.targets):
        dataset.experiments = dataset.experiments.repeat(counts)

"""The cells of one column: which are missing, how the others are spelled, and their numbers.

`TextColumn` and `NumberColumn` share the methods that decide what kind of variable a column is.
"""

from collections.abc import Collection
from itertools import compress
from typing import Any, cast

import numpy as np

from bncore.arrays import Floats
from islands.common.errors import InputError
from islands.data.tables.numbers import (
    MISSING_AMONG_NUMBERS,
    fitting_marks,
    numbers_among,
    to_numbers,
)
from islands.data.tables.settings import MissingCodes
from islands.data.tables.sheet import ColumnCells, Sheet


class TextColumn:
    """A text column stores its distinct texts, and for each row an index into them.

    Attributes:
        texts: The text of each distinct cell.
        rows: For each row, the index of its text.
        tokens: The texts that mean a missing value.
        is_present: For each text, whether it is a value rather than missing.
        present: The texts that are values.
        marks: The decimal marks under which all those are numbers, or "" if they are not.
        order: The place of each text in a category dtype. It is empty for any other dtype.
        is_ordered: Whether the dtype says that this order has a meaning.
    """

    def __init__(
        self,
        name: str,
        cells: ColumnCells,
        sheet: Sheet,
        listed: Collection[str] | None,
        own: Collection[str] = (),
    ):
        """Index the cells, and find which of them are missing values.

        `listed` are the missing values that the user gave for all columns. Unless it is None, it
        replaces the default words. `own` are further missing values of this column alone.
        """
        import pandas as pd

        try:
            rows, distinct = pd.factorize(cast(np.ndarray, cells))
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"column {name!r} of {sheet.source} holds lists or records; "
                "give each of their items a column, or leave it out with --exclude"
            ) from error
        self.name = name
        self.sheet = sheet
        self.is_category = isinstance(cells.dtype, pd.CategoricalDtype)
        self.order: dict[str, int] = {}
        self.is_ordered = False
        if isinstance(cells.dtype, pd.CategoricalDtype):
            self.is_ordered = bool(cells.dtype.ordered)
            categories = cells.dtype.categories.tolist()
            self.order = {sheet.text(value): place for place, value in enumerate(categories)}
        self.dtype = cells.dtype
        self._distinct = distinct.tolist()
        self.texts = list(map(sheet.text, self._distinct))
        if rows.min() < 0:  # pandas gives NaN the index -1, which selects the last text
            self.texts.append(sheet.nan_text)
        self.rows = rows.astype(np.min_scalar_type(-len(self.texts)))
        self.tokens: set[str] = set()  # the texts that mean "missing"
        codes = [*(listed or ()), *own]
        self.set_missing({"", *codes})
        if listed is None and not self.marks:
            self._find_missing_words()
        if codes and self.marks:  # a number stands for every spelling of it: -99 for -99.0 too
            is_listed = np.isin(to_numbers(self.present, self.marks[0]), numbers_among(codes, "."))
            self.set_missing(set(compress(self.present, is_listed)))

    def _find_missing_words(self) -> None:
        """Mark words such as NA as missing, if the other values are numbers or TRUE and FALSE."""
        if tokens := {text for text in self.present if text.lower() in MISSING_AMONG_NUMBERS}:
            others = [text for text in self.present if text not in tokens]
            # A column of nothing but several such words, say - and *, holds labels.
            are_missing = bool(fitting_marks(others)) if others else len(tokens) == 1
            if are_missing:
                self.set_missing(tokens)
            elif others and {*others} <= {"TRUE", "FALSE"}:  # R's logical values
                self.set_missing({"NA"})

    def set_missing(self, tokens: set[str]) -> None:
        """Mark these texts as missing values, in addition to those already marked."""
        self.tokens |= tokens.intersection(self.texts)
        self.is_present = [text not in self.tokens for text in self.texts]
        self.present = list(compress(self.texts, self.is_present))
        self.marks = fitting_marks(self.present)

    def own_values(self, texts: list[str]) -> list[Any]:
        """Return the frame's original values that were read as these texts."""
        value_of = dict(zip(self.texts, self._distinct, strict=False))
        return [value_of[text] for text in texts if text in value_of]

    def place_of(self, text: str) -> str:
        """Describe, for a message, the first cell that has this text."""
        return self.place_of_row(int(np.argmax(self.rows == self.texts.index(text))))

    def place_of_row(self, row: int) -> str:
        """Describe a cell for a message: its source, line, text and column."""
        sheet = self.sheet
        text = self.texts[self.rows[row]]
        holder = "column" if sheet.row_word == "line" else "row"
        return f"{sheet.source}, {sheet.place(row)}: {text!r} in {holder} {self.name!r}"

    def count_filled(self) -> int:
        """Return the number of cases whose value is not missing."""
        return self.sheet.count_cases(np.take(self.is_present, self.rows))

    def count_distinct(self) -> int:
        """Return the number of distinct values that are not missing."""
        return len(set(self.present))

    def as_text_column(self) -> "TextColumn":
        """Return the column as text, which it already is."""
        return self

    def settles_mark(self, mark: str) -> bool:
        """Return whether the column leaves no doubt that this is its decimal mark."""
        return self.marks == mark and any(mark in text for text in self.present)

    def numbers(self, table_mark: str | None, is_continuous: bool = False) -> Floats | None:
        """Return the number for each text in `present`, or None if they are not all numbers.

        `table_mark` is the decimal mark of the whole table, if that is known. If neither it nor the
        column settles the mark, InputError is raised where the choice matters: where it would
        change the order of the values or, for a continuous variable, more than its unit.
        """
        if not self.marks or not self.present:
            return None
        mark = self.marks if len(self.marks) == 1 else table_mark
        numbers = to_numbers(self.present, mark or ".")
        if mark is None:
            by_comma = to_numbers(self.present, ",")
            is_ambiguous = numbers != by_comma
            moves_only_some = is_continuous and is_ambiguous.any() and numbers[~is_ambiguous].any()
            if moves_only_some or (numbers.argsort() != by_comma.argsort()).any():
                first = is_ambiguous.argmax()
                raise InputError(
                    f"{self.place_of(self.present[first])} may be {numbers[first]:g} or "
                    f"{by_comma[first]:g}; give --decimal . or --decimal ,"
                )
        return numbers

    def by_row(self, numbers: Floats) -> Floats:
        """Return each row's value, or NaN if it is missing, given the result of `numbers`."""
        of_text = np.full(len(self.texts), np.nan)
        of_text[self.is_present] = numbers
        return of_text.take(self.rows)


class NumberColumn:
    """A number column has cells that are already numeric, and avoids converting them to text.

    Its arguments and methods mean the same as those of `TextColumn`.
    """

    is_category = False

    def __init__(
        self,
        name: str,
        cells: ColumnCells,
        sheet: Sheet,
        listed: Collection[str] | None,
        own: Collection[str] = (),
    ):
        self.name = name
        self.sheet = sheet
        self._cells = cells
        self._listed = listed
        self._own = own
        self.dtype = cells.dtype
        self._values = (
            np.asarray(cells, float)
            if isinstance(cells, np.ndarray)
            else cells.to_numpy(float, na_value=np.nan)
        )
        codes = [*(listed or ()), *own]
        self.tokens = {sheet.nan_text} if np.isnan(self._values).any() else set()
        if codes and (is_listed := np.isin(self._values, numbers_among(codes, "."))).any():
            self.tokens.update(map(sheet.text, set(cells[is_listed].tolist())))
            self._values = np.where(is_listed, np.nan, self._values)

    def count_distinct(self) -> int:
        """Return the number of distinct values that are not missing."""
        import pandas as pd

        n_values = len(pd.factorize(cast(np.ndarray, self._cells))[1])  # without NaN
        return n_values - len(self.tokens - {self.sheet.nan_text})

    def as_text_column(self) -> TextColumn:
        """Return the column as text, which is needed to name states or to quote a cell."""
        column = TextColumn(self.name, self._cells, self.sheet, self._listed, self._own)
        column.marks = "."
        return column

    def settles_mark(self, mark: str) -> bool:
        """Return whether the column has fractions that were written with this decimal mark."""
        return mark == self.sheet.mark and bool((np.abs(np.modf(self._values)[0]) > 0).any())

    def numbers(self, table_mark: str | None, is_continuous: bool = False) -> Floats | None:
        """Return the values that are not missing, in row order, or None if there are none."""
        numbers = self._values[~np.isnan(self._values)] if self.tokens else self._values
        return numbers if len(numbers) else None

    def by_row(self, numbers: Floats) -> Floats:
        """Return each row's value, or NaN if it is missing."""
        return self._values


Column = TextColumn | NumberColumn


def make_column(name: str, cells: ColumnCells, sheet: Sheet, codes: MissingCodes) -> Column:
    """Return the kind of column that suits the cells' dtype, with its missing values marked."""
    column_type = NumberColumn if cells.dtype.kind in "iuf" else TextColumn
    return column_type(name, cells, sheet, codes.everywhere, codes.by_column.get(name, ()))

"""One column's cells: which are missing, how the rest are spelled, and their numbers."""

from collections.abc import Collection
from itertools import compress
from typing import Any, cast

import numpy as np

from bncore.arrays import Floats
from islands.errors import InputError
from islands.tables.numbers import MISSING_AMONG_NUMBERS, fitting_marks, numbers_among, to_numbers
from islands.tables.sheet import ColumnCells, Sheet


class TextColumn:
    """A column's distinct texts, and each row's place among them."""

    def __init__(
        self,
        name: str,
        cells: ColumnCells,
        sheet: Sheet,
        told: Collection[str] | None,
        own: Collection[str] = (),
    ):
        """`told` replace the usual words for "missing", if the user has listed any. `own` add."""
        import pandas as pd

        try:
            rows, distinct = pd.factorize(cast(np.ndarray, cells))
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"column {name!r} of {sheet.source} holds lists or records; "
                "give each of their items a column, or leave it out with --exclude"
            ) from error
        self.name, self.sheet = name, sheet
        self.is_category = isinstance(cells.dtype, pd.CategoricalDtype)
        self.dtype = cells.dtype
        self._distinct = distinct.tolist()
        self.texts = [*map(sheet.text, self._distinct)] + [sheet.blank] * int(rows.min() < 0)
        self.rows = rows.astype(np.min_scalar_type(-len(self.texts)))
        self.tokens: set[str] = set()  # the texts that mean "missing"
        codes = [*(told or ()), *own]
        self.set_missing({"", *codes})
        if told is None and not self.marks:
            self._find_missing_words()
        if codes and self.marks:  # a number stands for every spelling of it: -99 for -99.0 too
            is_told = np.isin(to_numbers(self.present, self.marks[0]), numbers_among(codes, "."))
            self.set_missing(set(compress(self.present, is_told)))

    def _find_missing_words(self) -> None:
        if tokens := {text for text in self.present if text.lower() in MISSING_AMONG_NUMBERS}:
            others = [text for text in self.present if text not in tokens]
            if fitting_marks(others) if others else len(tokens) == 1:
                self.set_missing(tokens)
            elif others and {*others} <= {"TRUE", "FALSE"}:  # R's logical values
                self.set_missing({"NA"})

    def set_missing(self, tokens: set[str]) -> None:
        self.tokens |= tokens.intersection(self.texts)
        self.is_present = [text not in self.tokens for text in self.texts]
        self.present = list(compress(self.texts, self.is_present))
        self.marks = fitting_marks(self.present)

    def own_values(self, texts: list[str]) -> list[Any]:
        """The cells, as the frame has them, that were read as these texts."""
        value_of = dict(zip(self.texts, self._distinct, strict=False))
        return [value_of[text] for text in texts if text in value_of]

    def place_of(self, text: str) -> str:
        return self.place_of_row(int(np.argmax(self.rows == self.texts.index(text))))

    def place_of_row(self, row: int) -> str:
        sheet, text = self.sheet, self.texts[self.rows[row]]
        holder = "column" if sheet.row_word == "line" else "row"
        return f"{sheet.source}, {sheet.place(row)}: {text!r} in {holder} {self.name!r}"

    def count_filled(self) -> int:
        return self.sheet.count_cases(np.take(self.is_present, self.rows))

    def count_distinct(self) -> int:
        return len(set(self.present))

    def spelled(self) -> "TextColumn":
        return self

    def shows(self, mark: str) -> bool:
        """Whether the column leaves no doubt that this is its decimal mark."""
        return self.marks == mark and any(mark in text for text in self.present)

    def numbers(self, table_mark: str | None, is_continuous: bool = False) -> Floats | None:
        """The texts that are present as numbers, if they all are.

        An open decimal mark is refused if it would change their order or, if they are measured,
        more than their unit.
        """
        if not self.marks or not self.present:
            return None
        mark = self.marks if len(self.marks) == 1 else table_mark
        numbers = to_numbers(self.present, mark or ".")
        if mark is None:
            by_comma = to_numbers(self.present, ",")
            is_open = numbers != by_comma
            moves_only_some = is_continuous and is_open.any() and numbers[~is_open].any()
            if moves_only_some or (numbers.argsort() != by_comma.argsort()).any():
                first = is_open.argmax()
                raise InputError(
                    f"{self.place_of(self.present[first])} may be {numbers[first]:g} or "
                    f"{by_comma[first]:g}; give --decimal . or --decimal ,"
                )
        return numbers

    def by_row(self, numbers: Floats) -> Floats:
        """Each row's number among `numbers`, or NaN if it is missing."""
        of_text = np.full(len(self.texts), np.nan)
        of_text[self.is_present] = numbers
        return of_text.take(self.rows)


class NumberColumn:
    """A column whose cells are numbers already. They are spelled only to name states."""

    is_category = False

    def __init__(
        self,
        name: str,
        cells: ColumnCells,
        sheet: Sheet,
        told: Collection[str] | None,
        own: Collection[str] = (),
    ):
        self.name, self.sheet, self._cells, self._codes = name, sheet, cells, (told, own)
        self.dtype = cells.dtype
        self._values = (
            np.asarray(cells, float)
            if isinstance(cells, np.ndarray)
            else cells.to_numpy(float, na_value=np.nan)
        )
        codes = [*(told or ()), *own]
        self.tokens = {sheet.blank} if np.isnan(self._values).any() else set()
        if codes and (is_told := np.isin(self._values, numbers_among(codes, "."))).any():
            self.tokens.update(map(sheet.text, set(cells[is_told].tolist())))
            self._values = np.where(is_told, np.nan, self._values)

    def count_distinct(self) -> int:
        import pandas as pd

        return len(pd.factorize(cast(np.ndarray, self._cells))[1]) - len(
            self.tokens - {self.sheet.blank}
        )

    def spelled(self) -> TextColumn:
        column = TextColumn(self.name, self._cells, self.sheet, *self._codes)
        column.marks = "."
        return column

    def shows(self, mark: str) -> bool:
        return mark == self.sheet.mark and bool((np.abs(np.modf(self._values)[0]) > 0).any())

    def numbers(self, table_mark: str | None, is_continuous: bool = False) -> Floats | None:
        numbers = self._values[~np.isnan(self._values)] if self.tokens else self._values
        return numbers if len(numbers) else None

    def by_row(self, numbers: Floats) -> Floats:
        return self._values


Column = TextColumn | NumberColumn

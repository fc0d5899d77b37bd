"""The one boundary: every table is a pandas data frame before any column is interpreted."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bncore.arrays import Bools, Ints
from islands.files import from_text_cell
from islands.tables.limits import check_shape
from islands.tables.names import normalised as normalised
from islands.tables.sources import cell_text

if TYPE_CHECKING:
    from pandas import DataFrame, Series
    from pandas.api.extensions import ExtensionArray

ColumnCells: TypeAlias = "np.ndarray | ExtensionArray"  # of one column
WIDE = 200  # columns


def _cells_of(column: "Series") -> ColumnCells:
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    return column.to_numpy() if is_plain else column.array


@dataclass
class Sheet:
    """A frame, and where it came from. Its index gives each row's line."""

    source: str
    frame: "DataFrame"
    delimiter: str | None = None  # None if the cells came with their types
    mark: str = "."  # how the frame's numbers were written
    blank: str = ""  # and its NaNs
    empty: str = ""  # and its empty texts
    row_word: str = "line"  # what a row is in the source
    keys: list[str] = field(default_factory=list)  # the columns that were an index of unique keys
    extra_headers: list[list[str]] = field(default_factory=list)  # those that were passed over
    counts: Ints | None = None  # the cases that each row stands for, if not one
    notes: list[str] = field(default_factory=list)  # these two are as in a Dataset
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_shape(self.source, *self.frame.shape)
        self.names = [self.text(str(name)) for name in self.frame.columns.tolist()]

    @property
    def is_typed(self) -> bool:
        """Whether the cells came with their types, rather than as text."""
        return self.delimiter is None

    def text(self, cell: Any) -> str:
        text = normalised(cell if isinstance(cell, str) else cell_text(cell))
        return from_text_cell(text) if self.delimiter else text

    def place(self, row: int) -> str:
        return f"{self.row_word} {self.frame.index[row]}"

    def cells(self, name: str) -> ColumnCells:
        return _cells_of(self.frame.iloc[:, self.names.index(name)])

    def every_column(self) -> Iterable[ColumnCells]:
        """A Series for each would be most of the time that a wide table takes."""
        if self.frame.shape[1] > WIDE and set(self.frame.dtypes.tolist()) == {np.dtype(object)}:
            return iter(self.frame.to_numpy().T)
        return (_cells_of(column) for _, column in self.frame.items())

    def column(self, place: int) -> list[str]:
        return self._texts(_cells_of(self.frame.iloc[:, place]))

    def columns(self) -> list[list[str]]:
        return list(map(self._texts, self.every_column()))

    def _texts(self, cells: ColumnCells) -> list[str]:
        return list(map(cache(self.text) if self.delimiter else self.text, cells))

    @cached_property
    def n_cases(self) -> int:
        return len(self.frame) if self.counts is None else int(self.counts.sum())

    def count_cases(self, rows: Bools) -> int:
        return int(np.count_nonzero(rows) if self.counts is None else self.counts[rows].sum())

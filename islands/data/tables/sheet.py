"""The `Sheet`, which is the common form of every table before its columns are interpreted."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from bncore.arrays import Bools, Ints
from islands.common.files import from_text_cell
from islands.data.tables.limits import check_shape
from islands.data.tables.names import normalised as normalised
from islands.data.tables.sources import cell_text

if TYPE_CHECKING:
    from pandas import DataFrame, Series
    from pandas.api.extensions import ExtensionArray

ColumnCells: TypeAlias = "np.ndarray | ExtensionArray"  # the cells of one column
WIDE = 200  # above so many columns, pandas' overhead for each column is worth avoiding


def _cells_of(column: "Series") -> ColumnCells:
    """Return a column as a numpy array, or as a pandas array if numpy would lose its type."""
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind not in "mM"
    return column.to_numpy() if is_plain else column.array


@dataclass
class Sheet:
    """A sheet is a pandas frame together with how and where it was read.

    The frame's index holds each row's line in the file. `names` holds the normalised column names.
    """

    source: str  # the name of the file or object, for messages
    frame: "DataFrame"
    delimiter: str | None = None  # None if the cells came with their types
    mark: str = "."  # the decimal mark of the columns that were parsed as numbers
    nan_text: str = ""  # what the file had where the frame has NaN
    empty: str = ""  # what the file had where the frame has an empty text
    row_word: str = "line"  # what messages call a row: "column" if the file was transposed
    keys: list[str] = field(default_factory=list)  # former index columns whose values all differ
    date_index: "Series | None" = None  # the dates of a frame's unnamed index, which is no column
    extra_headers: list[list[str]] = field(default_factory=list)  # skipped rows, such as units
    counts: Ints | None = None  # the number of cases that each row stands for, under --counts
    notes: list[str] = field(default_factory=list)  # notes and warnings pass to the Dataset
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_shape(self.source, *self.frame.shape)
        self.names = [self.text(str(name)) for name in self.frame.columns.tolist()]

    @property
    def is_typed(self) -> bool:
        """Return whether the cells came with their types, rather than as text."""
        return self.delimiter is None

    def text(self, cell: Any) -> str:
        """Return a cell as normalised text, without any escape that protected it in a CSV file."""
        text = normalised(cell if isinstance(cell, str) else cell_text(cell))
        return from_text_cell(text) if self.delimiter else text

    def place(self, row: int) -> str:
        """Return where a row is in the source, such as "line 12", for a message."""
        return f"{self.row_word} {self.frame.index[row]}"

    def cells(self, name: str) -> ColumnCells:
        """Return the cells of the column `name`."""
        return _cells_of(self.frame.iloc[:, self.names.index(name)])

    def every_column(self) -> Iterable[ColumnCells]:
        """Iterate over the cells of each column.

        A wide table of text is taken as one array, since making a Series of each column would take
        most of the reading time.
        """
        if self.frame.shape[1] > WIDE and set(self.frame.dtypes.tolist()) == {np.dtype(object)}:
            return iter(self.frame.to_numpy().T)
        return (_cells_of(column) for _, column in self.frame.items())

    def column(self, place: int) -> list[str]:
        """Return the texts of the column at this position."""
        return self._texts(_cells_of(self.frame.iloc[:, place]))

    def columns(self) -> list[list[str]]:
        """Return the texts of every column."""
        return list(map(self._texts, self.every_column()))

    def _texts(self, cells: ColumnCells) -> list[str]:
        return list(map(cache(self.text) if self.delimiter else self.text, cells))

    @cached_property
    def n_cases(self) -> int:
        """Return the number of cases, which differs from the number of rows under --counts."""
        return len(self.frame) if self.counts is None else int(self.counts.sum())

    def count_cases(self, rows: Bools) -> int:
        """Return the number of cases that the selected rows stand for."""
        return int(np.count_nonzero(rows) if self.counts is None else self.counts[rows].sum())

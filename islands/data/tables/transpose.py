"""Transpose a table that has a variable in each row, with its name first, as gene tables do."""

from typing import TYPE_CHECKING

from islands.common.errors import InputError
from islands.data.tables.boundaries import TableBoundaries
from islands.data.tables.limits import check_shape
from islands.data.tables.sources import TextRows, joined

if TYPE_CHECKING:
    from pandas import DataFrame


def transposed_rows(source: str, text_rows: TextRows, boundaries: TableBoundaries) -> TextRows:
    """Return the file's columns as rows, numbered from 1. The names of the cases are dropped."""
    width = len(boundaries.header)
    delimiter = text_rows.delimiter
    check_shape(f"{source}, once transposed,", width - 1, text_rows.n_lines)
    lines: list[int] = []
    rows = [text_rows.cells(text) for text in boundaries.body(lines)]
    first_lines: dict[str, int] = {}
    for line, (name, *_) in zip(lines, rows, strict=True):
        if name.strip() and first_lines.setdefault(name, line) != line:
            raise InputError(
                f"{source}: lines {first_lines[name]} and {line} are both named {name!r}"
            )
    is_quoted = not text_rows.tally or text_rows.tally['"']
    transposed = [
        (place, len(cells), joined(cells, delimiter) if is_quoted else delimiter.join(cells))
        for place, cells in enumerate(zip(*rows, strict=True), 1)
        if any(map(str.strip, cells))
    ]
    empty_columns = {*range(1, width + 1)} - {place for place, _, _ in transposed}
    return text_rows._replace(
        rows=transposed.__iter__,
        n_lines=width - 1,
        utf8=None,
        tally=None,
        empty_lines=empty_columns,
        bare_lines=(),
    )


def transposed_frame(frame: "DataFrame") -> "DataFrame":
    """Return the transposed frame.

    The variables' names come from the index. If the index holds integers and the first column holds
    text, they come from that column instead.
    """
    if frame.index.dtype.kind in "iu" and frame.shape[1] and frame.dtypes.iloc[0].kind == "O":
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].tolist())
    return frame.T.reset_index(drop=True).infer_objects()

"""Tables with a variable in each row and its name first, as gene tables come."""

from typing import TYPE_CHECKING

from islands.errors import InputError
from islands.tables.boundaries import Layout
from islands.tables.limits import check_shape
from islands.tables.sources import Rows, joined

if TYPE_CHECKING:
    from pandas import DataFrame


def turned_rows(source: str, found: Rows, layout: Layout) -> Rows:
    """The file's columns as rows, numbered as they stand. The cases' names are dropped."""
    width, delimiter = len(layout.header), found.delimiter
    check_shape(f"{source}, once turned,", width - 1, found.n_lines)
    lines: list[int] = []
    rows = [found.cells(text) for text in layout.body(lines)]
    first_lines: dict[str, int] = {}
    for line, (name, *_) in zip(lines, rows, strict=True):
        if name.strip() and first_lines.setdefault(name, line) != line:
            raise InputError(
                f"{source}: lines {first_lines[name]} and {line} are both named {name!r}"
            )
    is_quoted = not found.tally or found.tally['"']
    turned = [
        (place, len(cells), joined(cells, delimiter) if is_quoted else delimiter.join(cells))
        for place, cells in enumerate(zip(*rows, strict=True), 1)
        if any(map(str.strip, cells))
    ]
    blank = {*range(1, width + 1)} - {place for place, _, _ in turned}
    return found._replace(
        rows=turned.__iter__, n_lines=width - 1, utf8=None, tally=None, empty_lines=blank
    )


def turned_frame(frame: "DataFrame") -> "DataFrame":
    """The names are its index, or its first column if that is text and the index only counts."""
    if frame.index.dtype.kind in "iu" and frame.shape[1] and frame.dtypes.iloc[0].kind == "O":
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].tolist())
    return frame.T.reset_index(drop=True).infer_objects()

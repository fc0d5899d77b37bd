"""A table's header and cells as text, whatever it came from."""

import io
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import numpy as np

from bncore.arrays import Ints
from islands.data.limits import check_shape
from islands.data.sources import Row, Rows, cell_text, read_bytes, text_rows, workbook_rows
from islands.errors import InputError, import_extra
from islands.files import from_text_cell

_MOST_TITLE_ROWS = 100
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


@dataclass
class Sheet:
    """Each distinct text is held once, in `texts`; `cells[column, row]` points into that."""

    source: str
    names: list[str]
    texts: list[str]
    cells: Ints
    lines: Ints  # where each row stands in the file
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)

    def column(self, index: int) -> list[str]:
        return [self.texts[cell] for cell in self.cells[index]]


def normalised(text: str) -> str:
    """The one spelling of texts that look alike."""
    return unicodedata.normalize("NFC", text.strip())


def _clean(text: str) -> str:
    return from_text_cell(normalised(text))


def _filled_width(cells: list[str]) -> int:
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def _has_words(cells: list[str]) -> bool:
    return not all(re.fullmatch(r"[-+\d.,\s]*", cell) for cell in cells)


def _usual_length(head: list[Row]) -> int:
    rows = [cells for _, cells in head if not cells[0].startswith("# ")] or [head[0][1]]
    return Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]


def _count_title_rows(head: list[Row]) -> int:
    """Rows above the header are comments, or fill no more than half of the table's width."""
    usual_length = _usual_length(head)
    n_filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    width = min(max(n_filled), usual_length)
    for index, (_, cells) in enumerate(head):
        below = head[min(index + 1, len(head) - 1)][1]
        is_comment = cells[0].startswith("#") and (
            len(cells) != usual_length
            or (cells[0].startswith("# ") and all(_has_words([cell]) for cell in below))
        )
        is_over_row_names = len(cells) == 2 and not cells[0]
        if (n_filled[index] > width // 2 or is_over_row_names) and not is_comment:
            # Numbers under a short line with several cells are overlong rows, not a header.
            return index if _has_words(cells) or max(n_filled[:index], default=0) < 2 else 0
    return 0


def _body(
    rows: Iterable[Row], lengths: set[int], sheet: Sheet, lines: list[int]
) -> Iterator[list[str]]:
    """The rows below the header, each as wide as it is. Fills `lines` with their places.

    Rows of the `lengths` that are usual in the file may end in surplus empty cells.
    """
    footer: list[Row] = []
    width, previous = len(sheet.names), 0
    for line, cells in rows:
        follows_gap, previous = 0 < previous < line - 1, line
        if len(cells) != width or footer or follows_gap:
            filled = _filled_width(cells)
            if filled == 1 and (len(cells) < width or (width > 2 and (footer or follows_gap))):
                footer.append((line, cells))
                continue
            # What looked like a footer was not one, since rows go on below it.
            for held_line, held in (*footer, (line, cells)):
                if len(held) not in lengths or not _filled_width(held) <= width <= len(held):
                    raise InputError(
                        f"{sheet.source}, line {held_line}: the header has {width} cells, "
                        f"but this row has {len(held)}"
                    )
                lines.append(held_line)
                yield held[:width]
            footer = []
        else:
            lines.append(line)
            yield cells
    if footer and not (lines and all(_has_words(cells) for _, cells in footer)):
        raise InputError(
            f"{sheet.source}, line {footer[0][0]}: this row has only one of {width} cells"
        )
    if footer:
        sheet.notes.append(f"Took line {footer[0][0]} onwards for a note below the table.")


def _drop_row_of_totals(sheet: Sheet) -> None:
    first_column = sheet.cells[0]
    is_total = len(first_column) > 1 and _TOTAL.fullmatch(sheet.texts[first_column[-1]])
    if is_total and first_column[-1] not in first_column[:-1]:
        sheet.notes.append(f"Left out line {sheet.lines[-1]}, a row of totals.")
        sheet.cells, sheet.lines = sheet.cells[:, :-1], sheet.lines[:-1]


def _from_rows(source: str, found: Rows) -> Sheet:
    rows = (row for row in found.rows if any(map(str.strip, row[1])))
    head = list(islice(rows, _MOST_TITLE_ROWS))
    if not head:
        raise InputError(f"{source} is empty")
    n_titles = _count_title_rows(head)
    header_line, header = head[n_titles]
    lengths = {len(header), _usual_length(head)}
    del head[: n_titles + 1]
    if all(not cells[-1].strip() or len(cells) < len(header) for _, cells in head):
        header = header[: max(_filled_width(cells) for _, cells in [(0, header), *head])]
    check_shape(source, found.n_lines, len(header))
    nothing = np.zeros(0, np.int32)
    sheet = Sheet(source, list(map(_clean, header)), [], nothing, nothing, found.delimiter)
    if found.encoding not in (None, "ascii", "utf_8", "utf_16", "utf_32"):
        sheet.notes.append(f"Read the text as {found.encoding}; --encoding names another.")
    if n_titles:
        sheet.notes.append(f"Took line {header_line} for the header.")
    lines: list[int] = []
    numbering: dict[str, int] = defaultdict(count().__next__)
    body = _body(chain(head, rows), lengths | {len(header)}, sheet, lines)
    cells = np.fromiter(map(numbering.__getitem__, chain.from_iterable(body)), np.int32)
    sheet.texts, sheet.lines = list(map(_clean, numbering)), np.array(lines, np.int64)
    sheet.cells = cells.reshape(-1, len(header)).T
    _drop_row_of_totals(sheet)
    return sheet


def _from_frame(source: str, frame: Any) -> Sheet:
    check_shape(source, *frame.shape)
    texts, cells = [""], np.zeros(frame.shape[::-1], np.int32)
    for index, (name, column) in enumerate(frame.items()):
        try:
            codes, values = column.factorize()
        except (TypeError, NotImplementedError) as error:
            raise InputError(f"column {name!r} of {source} holds lists or records") from error
        cells[index] = np.where(codes < 0, 0, codes + len(texts))
        texts += [normalised(cell_text(value)) for value in values.tolist()]
    names = [normalised(str(name)) for name in frame.columns]
    return Sheet(source, names, texts, cells, np.arange(1, len(frame) + 1))


def _from_parquet(content: bytes, path: Path) -> Sheet:
    pandas = import_extra("pandas", "parquet")
    pyarrow = import_extra("pyarrow", "parquet")
    try:
        shape = import_extra("pyarrow.parquet", "parquet").read_metadata(io.BytesIO(content))
        check_shape(str(path), shape.num_rows, shape.num_columns)
        frame = pandas.read_parquet(io.BytesIO(content))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from error
    return _from_frame(str(path), frame)


def read_sheet(table: Any, encoding: str | None = None, page: str | None = None) -> Sheet:
    """Read a pandas data frame, or a file, whose first bytes tell its format."""
    if isinstance(table, Sheet):
        return table
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _from_frame("the data frame", table)
    if not isinstance(table, str | os.PathLike):
        raise InputError(f"a table is a file's name or a data frame, not {type(table).__name__}")
    path = Path(table)
    content = read_bytes(path)
    if not content.strip():
        raise InputError(f"{path} is empty")
    if content.startswith(b"PAR1\x15"):
        return _from_parquet(content, path)
    if content.startswith(b"PK\x03\x04"):
        return _from_rows(str(path), workbook_rows(content, path, page))
    rows = text_rows(content, path, encoding)
    del content
    return _from_rows(str(path), rows)

"""Files as numbered rows of text: delimited text, plain or gzipped, and xlsx."""

import codecs
import csv
import gzip
import io
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import charset_normalizer

from islands.data.limits import MOST_TEXT_BYTES
from islands.errors import InputError, explained, suggestion

Row = tuple[int, int, str]  # the line's number, its number of cells, and its delimited text

_DELIMITERS = "\t;,|"  # a tie goes to the first: commas also occur inside numbers and names
_SAMPLED_ROWS, _SAMPLED_TEXT = 300, 1 << 22


class Rows(NamedTuple):
    """The rows that are not blank."""

    rows: Iterator[Row]
    n_lines: int  # known before the rows are read, so that too many are refused at once
    delimiter: str = ","
    encoding: str = "utf_8"

    def cells(self, text: str) -> list[str]:
        return next(csv.reader([text], delimiter=self.delimiter, skipinitialspace=True))


def _blocks(stream: BinaryIO, path: Path) -> Iterator[bytes]:
    size = 0
    while block := stream.read(1 << 20):
        if (size := size + len(block)) > MOST_TEXT_BYTES:
            raise InputError(f"{path} holds more than the limit of {MOST_TEXT_BYTES >> 30} GB")
        yield block


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file's bytes, unzipped, in a stream that can be rewound even if the file is a pipe."""
    with explained(f"read {path}"), path.open("rb") as file:
        is_zipped = file.peek(2)[:2] == b"\x1f\x8b"
        stream = file if file.seekable() else io.BytesIO(b"".join(_blocks(file, path)))
        try:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if is_zipped else stream
        except (EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged or unfinished gzip file: {error}") from error


def read_bytes(path: Path) -> bytes:
    with opened(path) as stream:
        return b"".join(_blocks(stream, path))


def decode(content: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """The text, and its encoding."""
    try:
        if encoding:
            return content.decode(encoding), encoding
        match = charset_normalizer.from_bytes(
            content, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=1.0
        ).best()
    except (LookupError, UnicodeError) as error:
        raise InputError(f"cannot read {path} with --encoding {encoding}: {error}") from error
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; give --encoding")
    return str(match), match.encoding


def _count_lines(stream: BinaryIO, path: Path) -> int | None:
    """None unless the stream is text in UTF-8, which need never be in memory all at once."""
    n_lines = 0
    try:
        for text in codecs.iterdecode(_blocks(stream, path), "utf_8"):
            if "\0" in text:
                return None
            n_lines += text.count("\n")
    except UnicodeError:
        return None
    return n_lines


def _evenness(sample: list[str], delimiter: str) -> int:
    """How many of the first rows split into the most common number of cells, of two or more."""
    lines = (line for line in sample if line.strip() and not line.startswith("# "))
    rows = islice(csv.reader(lines, delimiter=delimiter), _SAMPLED_ROWS)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _joined(cells: list[str], delimiter: str = ",") -> str:
    return delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells)


def _split(lines: Iterator[str], delimiter: str, path: Path) -> Iterator[Row]:
    """Cells are counted here because pandas pads a short row in silence, and gives no lines."""
    held: list[str] = []
    quoted = iter(lambda: held.pop() if held else next(lines), None)
    reader = csv.reader(quoted, delimiter=delimiter, skipinitialspace=True, strict=True)
    line, blanks = 1, delimiter + " \t"
    for text in lines:
        text, whole_line, span = text.rstrip("\r\n\x1a"), text, 1
        if '"' in text:
            held.append(whole_line.rstrip("\x1a"))
            before = reader.line_num
            try:
                cells = next(reader)
            except csv.Error as error:
                raise InputError(f"{path}, line {line}: misplaced quote ({error})") from error
            span = reader.line_num - before
            if any(map(str.strip, cells)):
                yield line, len(cells), text if span == 1 else _joined(cells, delimiter)
        elif text.lstrip(blanks)[:1].strip() or text.replace(delimiter, "").strip():
            yield line, text.count(delimiter) + 1, text
        line += span


def text_rows(stream: BinaryIO, path: Path, encoding: str | None) -> Rows:
    if encoding or (n_lines := _count_lines(stream, path)) is None:
        stream.seek(0)
        text, encoding = decode(b"".join(_blocks(stream, path)), path, encoding)
        if "\0" in text:
            raise InputError(f"{path} is not a table: save it as CSV, TSV, Parquet or xlsx")
        stream, n_lines = io.BytesIO(text.encode()), text.count("\n")
    stream.seek(0)
    csv.field_size_limit(2**31 - 1)
    lines = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    sample = [lines.readline().lstrip("\ufeff"), *lines.readlines(_SAMPLED_TEXT)]
    present = [mark for mark in _DELIMITERS if mark == "\t" or any(mark in s for s in sample)]
    delimiter = max(present, key=lambda candidate: _evenness(sample, candidate))
    rows = _split(chain(iter(sample), lines), delimiter, path)
    return Rows(rows, n_lines - 1, delimiter, encoding or "utf_8")


def cell_text(value: Any) -> str:
    """A typed cell as it would be written in a CSV file."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(value)


def _sheet_text(value: Any) -> str:
    return str(value).upper() if isinstance(value, bool) else cell_text(value)


def workbook_rows(stream: BinaryIO, path: Path, sheet: str | None) -> Rows:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            filled = {}
            for page in book.worksheets:
                page.reset_dimensions()
                if sheet in (None, page.title):
                    rows = [list(map(_sheet_text, row)) for row in page.iter_rows(values_only=True)]
                    if any(map(any, rows)):
                        filled[page.title] = rows
    except Exception as error:  # a damaged workbook can fail in any layer: zip, XML or openpyxl
        raise InputError(f"{path} is not a readable xlsx workbook: {error}") from error
    if sheet and sheet not in book.sheetnames:
        raise InputError(f"{path} has no sheet {sheet!r}{suggestion(sheet, book.sheetnames)}")
    if len(filled) > 1:
        raise InputError(f"{path} has the sheets {list(filled)}; choose one with --sheet")
    rows = next(iter(filled.values()), [])
    width = max(map(len, rows), default=0)
    padded = enumerate((cells + [""] * (width - len(cells)) for cells in rows), 1)
    kept = ((line, width, _joined(cells)) for line, cells in padded if any(map(str.strip, cells)))
    return Rows(kept, len(rows) - 1)

"""Files as numbered rows of text: delimited text, plain or gzipped, and xlsx."""

import csv
import gzip
import io
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from islands.data.limits import MOST_TEXT_BYTES
from islands.errors import InputError, explained, suggestion

Row = tuple[int, list[str]]  # the line's number, and its cells

_DELIMITERS = "\t;,|"  # a tie goes to the first: commas also occur inside numbers and names
_SAMPLED_ROWS = 300


class Rows(NamedTuple):
    rows: Iterator[Row]
    n_lines: int  # known before the rows are read, so that too many are refused at once
    delimiter: str | None = None
    encoding: str | None = None


def read_bytes(path: Path) -> bytes:
    with explained(f"read {path}"), path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        is_too_large = path.stat().st_size > MOST_TEXT_BYTES
        content = io.BytesIO()
        try:
            while not is_too_large and content.write(stream.read(1 << 24)):
                is_too_large = content.tell() > MOST_TEXT_BYTES
        except (EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged or unfinished gzip file: {error}") from error
    if is_too_large:
        raise InputError(f"{path} holds more than the limit of {MOST_TEXT_BYTES >> 30} GB")
    return content.getvalue()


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


def _lines(text: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")


def _evenness(sample: str, delimiter: str) -> int:
    """How many of the first rows split into the most common number of cells, of two or more."""
    lines = (line for line in _lines(sample) if line.strip() and not line.startswith("# "))
    rows = islice(csv.reader(lines, delimiter=delimiter), _SAMPLED_ROWS)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _split(lines: Iterator[str], delimiter: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    last_line = 0
    try:
        for cells in reader:
            yield last_line + 1, cells
            last_line = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {last_line + 1}: misplaced quote ({error})") from error


def text_rows(content: bytes, path: Path, encoding: str | None) -> Rows:
    text, encoding = decode(content, path, encoding)
    text = text.lstrip("\ufeff").rstrip("\x1a")
    if "\0" in text:
        raise InputError(f"{path} is not a table: save it as CSV, TSV, Parquet or xlsx")
    csv.field_size_limit(2**31 - 1)
    delimiter = max(_DELIMITERS, key=lambda candidate: _evenness(text[: 1 << 22], candidate))
    return Rows(_split(_lines(text), delimiter, path), text.count("\n") - 1, delimiter, encoding)


def cell_text(value: Any) -> str:
    """A typed cell as it would be written in a CSV file."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(value)


def _sheet_text(value: Any) -> str:
    return str(value).upper() if isinstance(value, bool) else cell_text(value)


def workbook_rows(content: bytes, path: Path, sheet: str | None) -> Rows:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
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
    padded = (cells + [""] * (width - len(cells)) for cells in rows)
    return Rows(enumerate(padded, 1), len(rows) - 1)

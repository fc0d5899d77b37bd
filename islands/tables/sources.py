"""Files as numbered rows of text: delimited text, plain or gzipped."""

import codecs
import csv
import gzip
import io
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import charset_normalizer
import numpy as np

from islands.errors import InputError, explained
from islands.tables.dialects import (
    DELIMITERS,
    find_delimiter,
    quotes_every_label,
    with_tabs,
    without_bare_na,
)
from islands.tables.limits import MOST_TEXT_BYTES
from islands.tables.names import normalised
from islands.tables.other_formats import unreadable

Row = tuple[int, int, str]  # the line's number, its number of cells, and its delimited text

XLSX, PARQUET = b"PK\x03\x04", b"PAR1\x15"  # how such files begin
_SAMPLED_TEXT = 1 << 22


class Rows(NamedTuple):
    """The rows that are not blank."""

    rows: Callable[[], Iterator[Row]]  # from the top at each call
    n_lines: int  # known before the rows are read, so that too many are refused at once
    delimiter: str = ","
    encoding: str = "utf_8"
    utf8: BinaryIO | None = None  # the text itself
    tally: Counter[str] | None = None  # how often it has each character that gives it a layout
    empty: str = ""  # what the file has for an empty cell
    empty_lines: Collection[int] = ()  # of the rows, as far as read, whose cells are all blank

    def cells(self, text: str) -> list[str]:
        if '"' not in text and " " not in text:
            return text.split(self.delimiter)
        return next(csv.reader([text], delimiter=self.delimiter, skipinitialspace=True))


def _blocks(stream: BinaryIO, path: Path) -> Iterator[bytes]:
    size = 0
    while block := stream.read(1 << 18):
        if (size := size + len(block)) > MOST_TEXT_BYTES:
            raise InputError(f"{path} holds more than the limit of {MOST_TEXT_BYTES >> 30} GB")
        yield block


def whole_content(stream: BinaryIO, path: Path) -> bytes:
    return b"".join(_blocks(stream, path))


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """A file's bytes, unzipped, in a stream that can be rewound even if the file is a pipe."""
    with explained(f"read {path}"), path.open("rb") as file:
        is_zipped = file.peek(2)[:2] == b"\x1f\x8b"
        stream = file if file.seekable() else io.BytesIO(whole_content(file, path))
        try:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if is_zipped else stream
        except (EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged or unfinished gzip file: {error}") from error


def read_bytes(path: Path) -> bytes:
    with opened(path) as stream:
        return whole_content(stream, path)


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
        raise unreadable(path, "is not text in UTF-8, UTF-16 or Windows-1252; give --encoding")
    return str(match), match.encoding


def as_text(content: bytes, path: Path) -> str:
    """Empty for a workbook or a Parquet file."""
    if content.startswith((XLSX, PARQUET)):
        return ""
    return decode(content, path)[0].lstrip("\ufeff")


def _tally(stream: BinaryIO, path: Path) -> Counter[str] | None:
    """None unless the stream is UTF-8, which is read a block at a time."""
    tally: Counter[str] = Counter()
    check = codecs.getincrementaldecoder("utf_8")().decode
    try:
        for block in _blocks(stream, path):
            check(block)
            for mark in DELIMITERS + '"\n\0\x1a':
                if ord(mark) in block:
                    tally[mark] += int(np.count_nonzero(np.frombuffer(block, "u1") == ord(mark)))
        check(b"", True)
    except UnicodeError:
        return None
    return tally


def joined(cells: Iterable[str], delimiter: str = ",") -> str:
    return delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells)


def _split(
    lines: Iterator[str], delimiter: str, path: Path, empty: set[int], has_one_column: bool
) -> Iterator[Row]:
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
                yield line, len(cells), text if span == 1 else joined(cells, delimiter)
            else:
                empty.add(line)
        elif text.lstrip(blanks)[:1].strip() or text.replace(delimiter, "").strip():
            yield line, text.count(delimiter) + 1, text
        elif delimiter in text or has_one_column:
            empty.add(line)
        line += span


def text_rows(
    stream: BinaryIO,
    path: Path,
    encoding: str | None,
    finds_na: bool = False,
    known: Collection[str] = (),
) -> Rows:
    """Split delimited text into rows.

    With `finds_na`, R's bare NA among quoted labels becomes an empty cell. A first line that is
    one of the `known` names heads a single column, whatever spaces and commas its cells have.
    """
    if encoding or (tally := _tally(stream, path)) is None or tally["\0"]:
        stream.seek(0)
        text, encoding = decode(whole_content(stream, path), path, encoding)
        stream = io.BytesIO(text.encode())
        if (tally := _tally(stream, path)) is None or tally["\0"]:
            raise unreadable(
                path, "has zero bytes, so it is not a text table: save it as CSV, Parquet or xlsx"
            )
    csv.field_size_limit(2**31 - 1)
    lines = io.TextIOWrapper(stream, encoding="utf-8", newline="")
    present = [mark for mark in DELIMITERS if tally[mark]]
    lines.seek(0)
    sample = [lines.readline().lstrip("\ufeff")]
    sample += lines.readlines(_SAMPLED_TEXT if len(present) > 1 else _SAMPLED_TEXT >> 4)
    has_one_column = normalised(sample[0]).strip('"') in known
    delimiter = "\t" if has_one_column else find_delimiter(sample, present)
    if delimiter == " ":
        stream = io.BytesIO()
        stream.writelines(with_tabs(line).encode() for line in chain(sample, lines))
        stream.seek(0)
        delimiter, tally = "\t", _tally(stream, path) or tally
        lines, sample = io.TextIOWrapper(stream, "utf-8", newline=""), list(map(with_tabs, sample))
    has_bare_na = finds_na and quotes_every_label(sample, delimiter)

    empty: set[int] = set()

    def rows() -> Iterator[Row]:
        lines.seek(0)
        texts = chain([lines.readline().lstrip("\ufeff")], lines)
        found = _split(texts, delimiter, path, empty, has_one_column)
        if has_bare_na:
            return ((line, n, without_bare_na(text, delimiter)) for line, n, text in found)
        return found

    n_lines, spelling = tally["\n"] - 1, "NA" * has_bare_na
    return Rows(rows, n_lines, delimiter, encoding or "utf_8", stream, tally, spelling, empty)


def cell_text(value: Any) -> str:
    """A typed cell as it would be written in a CSV file."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(value)

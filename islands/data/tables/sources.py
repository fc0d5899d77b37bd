"""Open and decode files, plain or gzipped, and split delimited text into numbered rows."""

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

from islands.common.errors import InputError, explained
from islands.data.tables.dialects import (
    DELIMITERS,
    find_delimiter,
    quotes_every_label,
    with_tabs,
    without_bare_na,
)
from islands.data.tables.limits import MAX_TEXT_BYTES
from islands.data.tables.names import normalised
from islands.data.tables.other_formats import unreadable

TextRow = tuple[int, int, str]  # the line's number, its number of cells, and its delimited text

# The bytes with which these formats begin.
XLSX = b"PK\x03\x04"
PARQUET = b"PAR1\x15"
_SAMPLED_TEXT = 1 << 22


class TextRows(NamedTuple):
    """These are the non-empty rows of a file as delimited text, with what is known of the file."""

    rows: Callable[[], Iterator[TextRow]]  # each call starts again from the top
    n_lines: int  # about how many follow the header, so that too many are refused before parsing
    delimiter: str = ","
    encoding: str = "utf_8"
    utf8: BinaryIO | None = None  # the whole text, which pandas can parse directly
    tally: Counter[str] | None = None  # the counts of delimiters, quotes and control characters
    empty: str = ""  # "NA" if R's unquoted NA has been replaced by empty cells
    empty_lines: Collection[int] = ()  # the lines, as far as read, whose cells are all empty
    bare_lines: Collection[int] = ()  # the lines, as far as read, that lack even a delimiter

    def cells(self, text: str) -> list[str]:
        """Split the text of one row into its cells."""
        if '"' not in text and " " not in text:
            return text.split(self.delimiter)
        return next(csv.reader([text], delimiter=self.delimiter, skipinitialspace=True))


def _blocks(stream: BinaryIO, path: Path) -> Iterator[bytes]:
    """Yield a stream's bytes in blocks, and raise InputError once they pass the size limit."""
    size = 0
    while block := stream.read(1 << 18):
        size += len(block)
        if size > MAX_TEXT_BYTES:
            raise InputError(f"{path} holds more than the limit of {MAX_TEXT_BYTES >> 30} GB")
        yield block


def whole_content(stream: BinaryIO, path: Path) -> bytes:
    """Read the rest of a stream, within the size limit."""
    return b"".join(_blocks(stream, path))


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Open a plain or gzipped file as a stream that can be rewound, even if it is a pipe."""
    with explained(f"read {path}"), path.open("rb") as file:
        is_zipped = file.peek(2)[:2] == b"\x1f\x8b"
        stream = file if file.seekable() else io.BytesIO(whole_content(file, path))
        try:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=stream)) if is_zipped else stream
        except (EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged or unfinished gzip file: {error}") from error


def read_bytes(path: Path) -> bytes:
    """Return the content of a file, unzipped."""
    with opened(path) as stream:
        return whole_content(stream, path)


def decode(content: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return the decoded text and the name of its encoding, which is detected unless given."""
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
    """Decode a file's content. Return "" for a workbook or a Parquet file, which are not text."""
    if content.startswith((XLSX, PARQUET)):
        return ""
    return decode(content, path)[0].lstrip("\ufeff")


def _tally(stream: BinaryIO, path: Path) -> Counter[str] | None:
    """Count the delimiters, quotes and control characters. Return None if the text is not UTF-8."""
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
    """Join cells into the text of one row, quoting each of them."""
    return delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells)


def _split(
    lines: Iterator[str], delimiter: str, path: Path, empty: set[int], bare: set[int]
) -> Iterator[TextRow]:
    """Yield each non-empty row, and record the lines of the others in `empty` or `bare`.

    A line is bare if it has no delimiter or quote. Cells are counted here because pandas silently
    pads a short row, and reports no line numbers.
    """
    # Only lines with quotes need the csv module. It is handed such a line through `held`, and
    # takes further lines itself if a quoted cell spans several.
    held: list[str] = []
    quoted = iter(lambda: held.pop() if held else next(lines), None)
    reader = csv.reader(quoted, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    blanks = delimiter + " \t"
    for whole_line in lines:
        text = whole_line.rstrip("\r\n\x1a")  # old DOS files end in \x1a
        span = 1  # the number of lines in this row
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
        # The first test is a shortcut for the second, which copies the whole line.
        elif text.lstrip(blanks)[:1].strip() or text.replace(delimiter, "").strip():
            yield line, text.count(delimiter) + 1, text
        elif delimiter in text:
            empty.add(line)
        else:
            bare.add(line)
        line += span


def read_text_rows(
    stream: BinaryIO,
    path: Path,
    encoding: str | None,
    finds_na: bool = False,
    known: Collection[str] = (),
) -> TextRows:
    """Split delimited text into rows, after detecting its encoding and its delimiter.

    With `finds_na`, an unquoted NA among quoted labels, as R writes it, becomes an empty cell. If
    the whole first line is one of the `known` column names, the file has a single column, whatever
    spaces and commas its cells contain.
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
    # A smaller sample is enough if there is no choice between delimiters.
    sample += lines.readlines(_SAMPLED_TEXT if len(present) > 1 else _SAMPLED_TEXT >> 4)
    has_one_column = normalised(sample[0]).strip('"') in known
    delimiter = "\t" if has_one_column else find_delimiter(sample, present)
    if delimiter == " ":
        stream = io.BytesIO()
        stream.writelines(with_tabs(line).encode() for line in chain(sample, lines))
        stream.seek(0)
        delimiter = "\t"
        tally = _tally(stream, path) or tally
        lines = io.TextIOWrapper(stream, "utf-8", newline="")
        sample = list(map(with_tabs, sample))
    has_bare_na = finds_na and quotes_every_label(sample, delimiter)

    empty: set[int] = set()
    bare: set[int] = set()

    def rows() -> Iterator[TextRow]:
        lines.seek(0)
        texts = chain([lines.readline().lstrip("\ufeff")], lines)
        split = _split(texts, delimiter, path, empty, bare)
        if has_bare_na:
            return ((line, n, without_bare_na(text, delimiter)) for line, n, text in split)
        return split

    n_lines = tally["\n"] - 1
    spelling = "NA" if has_bare_na else ""
    return TextRows(
        rows, n_lines, delimiter, encoding or "utf_8", stream, tally, spelling, empty, bare
    )


def cell_text(value: Any) -> str:
    """Return a typed cell as it would be written in a CSV file, with 3.0 as "3"."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else str(value)

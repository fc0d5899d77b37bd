"""Writing files whole or not at all, and never over what a user has made or changed.

Beside each text file lies a hidden stamp with the hash of what we wrote. A file that does not match
its stamp is the user's.
"""

import csv
import hashlib
import io
import itertools
import json
import os
import re
import signal
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from islands.console import handling_interrupts, warn
from islands.errors import explained

# What a spreadsheet would run. Labels such as `-1`, `+ve` or `@home` are left alone.
_FORMULA = re.compile(r"'*(=.|[-+@].*[(|!])", re.DOTALL)


@contextmanager
def replacing(path: Path, keep_as: Path | None = None, durable: bool = True) -> Iterator[Path]:
    """Yield a draft's path; once it is written and on the disk, it takes the place of `path`."""
    draft = path.with_name(f".draft.{path.name}")
    # Ctrl-C must not leave the draft behind.
    unwinding = handling_interrupts(signal.default_int_handler, instead_of=signal.SIG_DFL)
    with explained(f"write {path}"), unwinding:
        try:
            yield draft
            if durable:
                _sync(draft)
            if keep_as and path.exists():
                path.replace(keep_as)
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()
    if durable:
        with suppress(OSError):  # some file systems cannot sync a folder
            _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _stamp(path: Path) -> Path:
    return path.with_name(f".{path.name}.islands")


def is_stamped(path: Path) -> bool:
    return _stamp(path).exists()


def _stamped_hashes(path: Path) -> list[str]:
    with suppress(OSError, ValueError):
        return _stamp(path).read_text().split()
    return []


def _write_stamp(path: Path, hashes: list[str]) -> None:
    if hashes != _stamped_hashes(path):
        with replacing(_stamp(path), durable=False) as draft:
            draft.write_text("\n".join(hashes) + "\n")


def _hash_of(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def adopt(path: Path) -> None:
    """Take the file, as it is now, for one that we wrote."""
    if found := _hash_of(path):
        _write_stamp(path, [found])


def _set_aside(path: Path) -> None:
    """Move a user's file to a free name beside it, with the same suffix."""
    if os.path.lexists(path) and not path.is_dir():
        marks = itertools.chain(["kept"], (f"kept-{n}" for n in itertools.count(2)))
        names = (path.with_stem(f"{path.stem}.{mark}") for mark in marks)
        kept = path.rename(next(name for name in names if not os.path.lexists(name)))
        warn(f"{path} was not written by islands, or has been changed since; it is kept as {kept}")


def write_text(path: Path, text: str, durable: bool = True) -> None:
    content = text.encode(errors="backslashreplace")
    new = hashlib.sha256(content).hexdigest()
    with replacing(path, durable=durable) as draft:
        draft.write_bytes(content)
        if (old := _hash_of(path)) and old in (new, *_stamped_hashes(path)):
            _write_stamp(path, sorted({old, new}))  # a kill may leave either in place
        else:
            _set_aside(path)
            _write_stamp(path, [new])
    _write_stamp(path, [new])


def remove(path: Path) -> None:
    """Delete a file of ours that is out of date."""
    with explained(f"remove {path}, which is out of date"):
        if _hash_of(path) in _stamped_hashes(path):
            path.unlink()
        _set_aside(path)
        _stamp(path).unlink(missing_ok=True)


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    write_text(path, as_json(value), durable)


def as_text_cell(text: str) -> str:
    """Guard a formula with the apostrophe that makes spreadsheets show it as text."""
    return "'" + text if _FORMULA.match(text) else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class _UnixLines:
    """A file in which each row that is written ends in a line feed alone."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def write(self, row: str) -> int:
        return self._file.write(row.removesuffix("\r\n") + "\n")


def csv_writer(file: IO[str], delimiter: str = ",") -> Any:
    """A `csv.writer` that quotes a cell with a line break of any kind."""
    # The csv module quotes a carriage return only if its own line ending has one.
    return csv.writer(_UnixLines(file), delimiter=delimiter, lineterminator="\r\n")


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv_writer(text)
    for row in (header, *rows):
        writer.writerow(as_text_cell(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    write_text(path, as_csv(header, rows))

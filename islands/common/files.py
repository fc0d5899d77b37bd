"""Write files atomically, and never overwrite one that the user has created or edited.

Beside each text file is a hidden *stamp* file with the hash of what islands wrote. A file that does
not match its stamp belongs to the user, and is renamed instead of being replaced.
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

from islands.common.console import handling_interrupts, warn
from islands.common.errors import explained

# Text that a spreadsheet would run as a formula. Labels such as `-1` or `@home` do not match.
_FORMULA = re.compile(r"'*(=.|[-+@].*[(|!])", re.DOTALL)


@contextmanager
def replacing(path: Path, keep_as: Path | None = None, durable: bool = True) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` atomically when the block ends.

    If `keep_as` is given, the old file is moved there. With `durable`, the new file is flushed to
    disk first, so that it survives a power failure. A failure to write raises an InputError.
    """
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
    """Tell whether islands has written a file at this path, even if it was edited since."""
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
    """Stamp an existing file as written by islands, so that it may be replaced."""
    if found := _hash_of(path):
        _write_stamp(path, [found])


def _set_aside(path: Path) -> None:
    """Rename a user's file, as from `arcs.csv` to `arcs.kept.csv`, and warn about it."""
    if os.path.lexists(path) and not path.is_dir():
        marks = itertools.chain(["kept"], (f"kept-{n}" for n in itertools.count(2)))
        names = (path.with_stem(f"{path.stem}.{mark}") for mark in marks)
        kept = path.rename(next(name for name in names if not os.path.lexists(name)))
        warn(f"{path} was not written by islands, or has been changed since; it is kept as {kept}")


def write_text(path: Path, text: str, durable: bool = True) -> None:
    """Write and stamp a UTF-8 file atomically. A user's file at that path is set aside first."""
    content = text.encode(errors="backslashreplace")
    new = hashlib.sha256(content).hexdigest()
    with replacing(path, durable=durable) as draft:
        draft.write_bytes(content)
        if (old := _hash_of(path)) and old in (new, *_stamped_hashes(path)):
            # If the process is killed now, either version may remain, so stamp both.
            _write_stamp(path, sorted({old, new}))
        else:
            _set_aside(path)
            _write_stamp(path, [new])
    _write_stamp(path, [new])


def remove(path: Path) -> None:
    """Delete an outdated file that islands wrote. If the user has edited it, set it aside."""
    with explained(f"remove {path}, which is out of date"):
        if _hash_of(path) in _stamped_hashes(path):
            path.unlink()
        _set_aside(path)
        _stamp(path).unlink(missing_ok=True)


def as_json(value: Any) -> str:
    """Return a value as indented JSON text."""
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    """Write a value as JSON, with the safeguards of `write_text`."""
    write_text(path, as_json(value), durable)


def as_text_cell(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would otherwise run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def from_text_cell(cell: str) -> str:
    """Remove the apostrophe that `as_text_cell` added, if it added one."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class _UnixLines:
    """Wraps a file so that rows written with CRLF endings get a line feed alone."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def write(self, row: str) -> int:
        return self._file.write(row.removesuffix("\r\n") + "\n")


def csv_writer(file: IO[str], delimiter: str = ",") -> Any:
    """Return a `csv.writer` with Unix line endings that quotes any line break within a cell."""
    # The csv module quotes a carriage return only if its own line ending has one.
    return csv.writer(_UnixLines(file), delimiter=delimiter, lineterminator="\r\n")


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a table as CSV text that is safe to open in a spreadsheet."""
    text = io.StringIO()
    writer = csv_writer(text)
    for row in (header, *rows):
        writer.writerow(as_text_cell(cell) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table as CSV, with the safeguards of `as_csv` and `write_text`."""
    write_text(path, as_csv(header, rows))

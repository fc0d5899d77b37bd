"""Writing files whole or not at all."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from islands.errors import explained

# What a spreadsheet would run. Labels such as `-1`, `+ve` or `@home` are left alone.
_FORMULA = re.compile(r"'*(=.|[-+@].*[(|!])", re.DOTALL)


@contextmanager
def replacing(path: Path, keep_as: Path | None = None, durable: bool = True) -> Iterator[Path]:
    """Yield a draft's path; once it is written and on the disk, it takes the place of `path`."""
    draft = path.with_name(f".draft.{path.name}")
    with explained(f"write {path}"):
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


def write_text(path: Path, text: str, durable: bool = True) -> None:
    with replacing(path, durable=durable) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n", durable)


def as_text_cell(text: str) -> str:
    """Guard a formula with the apostrophe that makes spreadsheets show it as text."""
    return "'" + text if _FORMULA.match(text) else text


def from_text_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in (header, *rows):
        writer.writerow(as_text_cell(cell) if isinstance(cell, str) else cell for cell in row)
    write_text(path, text.getvalue())

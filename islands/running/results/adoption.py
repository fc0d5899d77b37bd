"""Recognise a run's own result files in a copy of its folder that lacks the hidden files.

A result file is replaced only if its hidden stamp shows that islands wrote it (see
`islands.common.files`), and `cp run/* copy/` leaves the stamps behind.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from islands.common.files import adopt, as_csv, as_json, is_stamped
from islands.running.results.outputs import csv_files, findings_files
from islands.running.results.summary import summary
from islands.running.tasks.bootstrap import BootstrapRecord
from islands.running.tasks.record import Record


def read_own_json(path: Path) -> dict[str, Any]:
    """Return the content of a JSON file if it is formatted exactly as islands would, or else {}."""
    with suppress(OSError, ValueError):
        content = path.read_bytes()
        facts = json.loads(content)
        if isinstance(facts, dict) and as_json(facts).encode() == content:
            return facts
    return {}


def adopt_outputs(folder: Path, record: Record) -> None:
    """Stamp the unstamped result files that say exactly what the checkpoint says."""
    if is_stamped(folder / "summary.json"):
        return
    files = csv_files(record)
    if (folder / "effects.csv").exists():
        files |= findings_files(record)
    for name, content in files.items():
        with suppress(OSError):
            if (folder / name).read_bytes() == as_csv(*content).encode():
                adopt(folder / name)
    status = read_own_json(folder / "status.json")
    if status.keys() >= {"seconds", f"{record.work_unit}s"}:
        adopt(folder / "status.json")
    found = read_own_json(folder / "summary.json")
    expected = summary(record) | {"versions": found.get("versions")}  # those may have changed
    if as_json(found) == as_json(expected):
        adopt(folder / "summary.json")


def adopt_old_summary(folder: Path, record: Record) -> None:
    """Stamp the `summary.json` of an earlier format, so that it is replaced and not set aside.

    Format 1 wrote no stamps, and an earlier summary differs from the one that would be written
    today, so it is recognised by its layout and its score.
    """
    path = folder / "summary.json"
    summary = read_own_json(path)
    if not is_stamped(path) and "score" in summary and summary["score"] == record.score:
        adopt(path)


def adopt_old_strengths(folder: Path, record: Record) -> None:
    """Stamp the `strength.csv` of an earlier format, which had no ranks."""
    path = folder / record.result_file
    if isinstance(record, BootstrapRecord) and not is_stamped(path):
        rows = [(*arc, *values.values()) for arc, values in record.arc_statistics().items()]
        with suppress(OSError):
            if (
                path.read_bytes()
                == as_csv((*record.arc_header, *record.arc_columns), rows).encode()
            ):
                adopt(path)

"""Recognise a run's own files where their stamps are missing.

Release 0.1.0 wrote none, and a copy of a folder may leave out its hidden files.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from islands.files import adopt, as_csv, as_json, is_stamped
from islands.runs.outputs import tables
from islands.runs.summary import summary
from islands.tasks.record import Record

_STATUS_KEYS = {"seconds", "score", "epochs", "improved_at", "islands", "replicates"}


def _as_we_wrote_it(path: Path) -> dict[str, Any]:
    """The facts in a JSON file that has our very layout, and otherwise none."""
    with suppress(OSError, ValueError):
        facts = json.loads(content := path.read_bytes())
        if isinstance(facts, dict) and as_json(facts).encode() == content:
            return facts
    return {}


def adopt_outputs(folder: Path, record: Record) -> None:
    """Stamp the files that say just what the checkpoint says."""
    if is_stamped(folder / "summary.json"):
        return
    for name, table in tables(record).items():
        with suppress(OSError):
            if (folder / name).read_bytes() == as_csv(*table).encode():
                adopt(folder / name)
    status = _as_we_wrote_it(folder / "status.json")
    if "seconds" in status and status.keys() <= _STATUS_KEYS:
        adopt(folder / "status.json")
    saved, ours = _as_we_wrote_it(folder / "summary.json"), summary(record)
    if saved.keys() <= ours.keys() and saved.get("score", "none") == record.score:
        adopt(folder / "summary.json")

"""What can be told of a run from its folder."""

import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from islands.api.result import load
from islands.errors import InputError
from islands.files import write_text
from islands.reporting.page import render
from islands.runs.folder import RunFolder
from islands.runtime.progress import RUNNING
from islands.search.warm_up import Compiler
from islands.tasks.bootstrap import BootstrapRecord
from islands.tasks.record import Record


def _saved_facts(record: Record) -> dict[str, Any]:
    progress, history = record.progress, record.history
    died = "interrupted; run the same command to go on from its checkpoint"
    n_done, unit = record.work_done
    return {
        "state": died if progress.status == RUNNING else f"{progress.status}: {progress.reason}",
        "score": record.score,
        "seconds": progress.seconds,
        "islands": list(map(asdict, record.islands)),
        f"{unit}s": n_done,
        "improved_at": history[-1][0] if history else None,
    }


def _facts(folder: RunFolder) -> dict[str, Any]:
    if folder.is_in_use():
        with suppress(OSError, ValueError):
            return {"state": "running", **json.loads(folder.status_file.read_bytes())}
        return {"state": "running: getting ready to search"}
    if folder.status_file.exists() and not folder.has_checkpoint:
        return {"state": "interrupted before its first checkpoint"}
    return _saved_facts(folder.load())


def status(folder: Path) -> dict[str, Any]:
    """The state of a live or finished run."""
    run, age = RunFolder(folder), None
    for path in (run.previous, run.checkpoint):
        with suppress(OSError):
            age = max(time.time() - path.stat().st_mtime, 0)
    return _facts(run) | {"checkpoint_age": age}


def report(folder: Path, bootstrap: Path | None = None, quiet: bool = True) -> Path:
    """Write a run's page. A `bootstrap` of the same table adds the arcs' strengths."""
    record = resampled = load(folder).record
    if bootstrap:
        resampled = load(bootstrap).record
        if not isinstance(resampled, BootstrapRecord):
            raise InputError(f"{bootstrap} holds a run, not a bootstrap")
        if resampled.problem.dataset.digest != record.problem.dataset.digest:
            raise InputError(f"{bootstrap} is a bootstrap of other data than {folder}")
    Compiler(record.problem.score, None if quiet else "islands").scoring()
    write_text(folder / "report.html", render(record, resampled.strength))
    return folder / "report.html"

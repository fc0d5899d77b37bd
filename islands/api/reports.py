"""What can be told of a run from its folder."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from islands.api.keywords import Location
from islands.api.result import Result, as_result
from islands.errors import InputError
from islands.files import write_text
from islands.reporting.content import content_of
from islands.reporting.page import render
from islands.runs.folder import RunFolder
from islands.runtime.progress import RUNNING
from islands.tasks.record import Record
from islands.tasks.warm_up import Compiler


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


def status(folder: Location) -> dict[str, Any]:
    """The state of a live or finished run.

    >>> saved = islands.learn(garden, out="garden-run", epochs=2)
    >>> islands.status("garden-run")["state"]
    'finished: the epoch budget is spent'
    """
    run, age = RunFolder(Path(folder)), None
    for path in (run.previous, run.checkpoint):
        with suppress(OSError):
            age = max(time.time() - path.stat().st_mtime, 0)
    return _facts(run) | {"checkpoint_age": age}


@dataclass
class Report:
    """One page that needs no network. A notebook shows it."""

    html: str = field(repr=False)
    path: Path | None  # where it has been written

    def _repr_html_(self) -> str:
        look = 'width="100%" height="800" style="border: 0" sandbox="allow-scripts allow-downloads"'
        return f'<iframe title="islands report" {look} srcdoc="{escape(self.html)}"></iframe>'


def report(
    run: Result | Location,
    out: Location | None = None,
    *,
    bootstrap: Result | Location | None = None,
    quiet: bool = True,
) -> Report:
    """A run as a page, which is written to `out` or, given a folder, to its `report.html`.

    A `bootstrap` of the same table adds the arcs' strengths.

    >>> islands.report(result, "garden.html").path.name
    'garden.html'
    """
    result = as_result(run).with_bootstrap(bootstrap)
    if out is None and not isinstance(run, Result):
        out = Path(run, "report.html")
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, so --out must end in .html, unlike {out}")
    Compiler(result.record.problem.score, None if quiet else "islands").scoring()
    content = content_of(result.record, result.findings, result.resampled)
    page = Report(render(content), Path(out) if out else None)
    if page.path:
        write_text(page.path, page.html)
    return page

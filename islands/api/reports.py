"""The commands that describe a run: `status` and `report`."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from islands.api.fitted_network import FittedNetwork
from islands.api.keywords import Location
from islands.api.loading import as_network, with_strengths
from islands.api.result import Result
from islands.common.errors import InputError
from islands.common.files import write_text
from islands.learning.compiling.compiler import Compiler
from islands.reporting.content import content_of, content_of_model
from islands.reporting.page import render
from islands.running.checkpoints.folder import RunFolder
from islands.running.runtime.progress import RUNNING
from islands.running.tasks.record import Record


def _saved_facts(record: Record) -> dict[str, Any]:
    progress = record.progress
    history = record.history
    # No job holds the lock, so a checkpoint that says "running" is from a job that died.
    died = "interrupted; run the same command to go on from its checkpoint"
    return {
        "state": died if progress.status == RUNNING else f"{progress.status}: {progress.reason}",
        "score": record.score,
        "seconds": progress.seconds,
        "islands": list(map(asdict, record.islands)),
        f"{record.work_unit}s": record.work_done,
        "pair_scan": record.pair_scan.facts() if record.pair_scan else None,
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
    """Return the state of a live or finished run, as a dictionary.

    Args:
        folder: The folder of a run or a bootstrap.

    >>> saved = islands.learn(garden, out="garden-run", epochs=2)
    >>> islands.status("garden-run")["state"]
    'finished: the epoch budget is spent'
    """
    run = RunFolder(Path(folder))
    age = None  # of the newest checkpoint, in seconds
    for path in (run.previous, run.checkpoint):
        with suppress(OSError):
            age = max(time.time() - path.stat().st_mtime, 0)
    return _facts(run) | {"checkpoint_age": age}


@dataclass
class Report:
    """A self-contained HTML page about a run. A notebook displays it."""

    html: str = field(repr=False)
    path: Path | None  # where it has been written

    def _repr_html_(self) -> str:
        look = 'width="100%" height="800" style="border: 0" sandbox="allow-scripts allow-downloads"'
        return f'<iframe title="islands report" {look} srcdoc="{escape(self.html)}"></iframe>'


def report(
    run: FittedNetwork | Location,
    out: Location | None = None,
    *,
    bootstrap: Result | Location | None = None,
    quiet: bool = True,
) -> Report:
    """Describe a run in one HTML page.

    Args:
        run: A result, the folder of a run or a bootstrap, or a model file.
        out: The file to write. For a folder, the default is `report.html` inside it, and for a
            model file its name with `.html`.
        bootstrap: A bootstrap of the same table, whose arc strengths are added.
        quiet: Whether to stay silent while kernels are compiled.

    >>> islands.report(result, "garden.html").path.name
    'garden.html'
    """
    network = with_strengths(as_network(run), bootstrap)
    if out is None and not isinstance(run, FittedNetwork):
        out = Path(run, "report.html") if Path(run).is_dir() else Path(run).with_suffix(".html")
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"a report is a web page, so --out must end in .html, unlike {out}")
    if isinstance(network, Result):
        Compiler(network.record.problem.score, None if quiet else "islands").scoring()
        content = content_of(network.record, network.findings, network.assessment)
    else:
        title = Path(network.source).name
        content = content_of_model(title, network.network, network.dataset, network.structure)
    page = Report(render(content), Path(out) if out else None)
    if page.path:
        write_text(page.path, page.html)
    return page

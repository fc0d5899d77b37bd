"""Show a live or finished run."""

import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from islands.cli.parsing import Parser
from islands.console import say
from islands.runs.folder import RunFolder
from islands.runs.record import RUNNING, Record
from islands.units import format_duration


def _saved_facts(record: Record) -> dict[str, Any]:
    progress, history = record.progress, record.history
    died = "interrupted; run the same command to go on from its checkpoint"
    facts = {
        "state": died if progress.status == RUNNING else f"{progress.status}: {progress.reason}",
        "score": record.score,
        "seconds": progress.seconds,
        "islands": list(map(asdict, record.islands)),
    }
    if record.replicates:
        return facts | {"replicates": len(record.replicates.done)}
    return facts | {"epochs": progress.epoch, "improved_at": history[-1][0] if history else None}


def _facts(folder: RunFolder) -> dict[str, Any]:
    if folder.is_in_use():
        with suppress(OSError, ValueError):
            return {"state": "running", **json.loads(folder.status_file.read_bytes())}
        return {"state": "running: getting ready to search"}
    if folder.status_file.exists() and not folder.has_checkpoint:
        return {"state": "interrupted before its first checkpoint"}
    return _saved_facts(folder.load())


def _checkpoint_age(folder: RunFolder) -> str:
    for path in (folder.checkpoint, folder.previous):
        with suppress(OSError):
            return f"{format_duration(max(time.time() - path.stat().st_mtime, 0))} old"
    return "none yet"


def main(arguments: list[str]) -> None:
    parser = Parser("status", __doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    folder = RunFolder(parser.read(arguments)[0].folder)
    facts = _facts(folder)
    say(f"{folder.path}: {facts['state']}")
    if facts.get("score") is not None:
        say(f"best score:  {facts['score']:.2f}")
    if facts.get("improved_at") is not None:
        say(
            f"improved:    {format_duration(facts['seconds'] - facts['improved_at'])} of search ago"
        )
    for unit in facts.keys() & {"epochs", "replicates"}:
        say(f"searched:    {format_duration(facts['seconds'])}, {facts[unit]:,} {unit}")
    say(f"checkpoint:  {_checkpoint_age(folder)}")
    if facts.get("islands"):
        say(f"\n{'island':>6}  {'algorithm':9}  {'score':>14}  useful migrants")
    for number, island in enumerate(facts.get("islands", ())):
        score = "" if island["score"] is None else f"{island['score']:.2f}"
        useful = f"{island['useful_migrants']:,} of {island['migrants']:,}"
        say(f"{number:6}  {island['algorithm']:9}  {score:>14}  {useful}")

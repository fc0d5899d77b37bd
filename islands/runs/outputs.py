"""A record as the files, and the last lines, that people read."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from islands.files import remove, write_csv, write_json
from islands.runs.findings import Findings, header
from islands.runs.summary import scored_data, summary
from islands.runtime.progress import FINISHED
from islands.scores.settings import SCORE_NAMES
from islands.tasks.record import Record
from islands.units import counted, format_duration


def tables(record: Record) -> dict[str, tuple[Sequence[str], Iterable[Sequence[Any]]]]:
    """The header and rows of each CSV file, by its name."""
    graph = record.structure()
    marked = ((*arc, "FALSE" if arc in graph.undirected else "TRUE") for arc in graph.arcs)
    return {
        "arcs.csv": (("from", "to"), graph.arcs),
        "cpdag.csv": (("from", "to", "directed"), marked),
        record.table_file: record.table(),
    }


def write_outputs(folder: Path, record: Record) -> None:
    for name, table in tables(record).items():
        write_csv(folder / name, *table)
    write_json(folder / "summary.json", summary(record))
    if record.progress.status == FINISHED:  # it takes a pass over the table, and a stop cannot wait
        facts = Findings(record).arc_facts(record)
        rows = ((*arc, *of.values()) for arc, of in facts.items())
        write_csv(folder / "effects.csv", header(record), rows)
    else:
        remove(folder / "effects.csv")


def closing_lines(record: Record, folder: Path | None) -> list[str]:
    progress, work = record.progress, counted(*record.work_done)
    ending = "Finished" if progress.status == FINISHED else "Stopped, unfinished,"
    lines = [f"{ending} after {work} and {format_duration(progress.seconds)}: {progress.reason}."]
    if record.score is not None:
        lines.append(
            f"{record.subject}{SCORE_NAMES[record.problem.options.scoring.score]} "
            f"{record.score:.2f} with {counted(len(record.arcs), 'arc')}, on {scored_data(record)}."
        )
    if folder:
        lines.append(f"Results are in {folder}: arcs.csv, {record.table_file} and summary.json.")
        if progress.status != FINISHED:
            lines.append("Run the same command again to go on.")
    return lines

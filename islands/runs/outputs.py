"""A record as the files, and the last lines, that people read."""

from pathlib import Path

from islands.files import write_csv, write_json
from islands.runs.summary import scored_data, summary
from islands.runtime.progress import FINISHED
from islands.scores.settings import SCORE_NAMES
from islands.tasks.record import Record
from islands.units import counted, format_duration


def write_outputs(folder: Path, record: Record) -> None:
    graph = record.structure()
    write_csv(folder / "arcs.csv", ("from", "to"), graph.arcs)
    marked = ((*arc, "FALSE" if arc in graph.undirected else "TRUE") for arc in graph.arcs)
    write_csv(folder / "cpdag.csv", ("from", "to", "directed"), marked)
    write_csv(folder / record.table_file, *record.table())
    write_json(folder / "summary.json", summary(record))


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

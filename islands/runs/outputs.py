"""A record as the files, and the last lines, that people read."""

from pathlib import Path

from islands.files import write_csv, write_json
from islands.options import SCORE_NAMES
from islands.runs.record import FINISHED, Record
from islands.runs.result import Result
from islands.runs.summary import scored_data
from islands.units import counted, format_duration


def write_outputs(folder: Path, record: Record) -> None:
    result = Result(record)
    arcs, undirected = result.arcs, set(result.undirected)
    write_csv(folder / "arcs.csv", ("from", "to"), arcs)
    marked = ((*arc, "FALSE" if arc in undirected else "TRUE") for arc in arcs)
    write_csv(folder / "cpdag.csv", ("from", "to", "directed"), marked)
    if record.replicates:
        header = ("from", "to", "strength", "direction")
        write_csv(folder / "strength.csv", header, result.strength)
    else:
        write_csv(folder / "history.csv", ("seconds", "epoch", "score"), record.history)
    write_json(folder / "summary.json", result.summary)


def closing_lines(record: Record, folder: Path | None) -> list[str]:
    progress, tally = record.progress, record.replicates
    work = counted(len(tally.done), "replicate") if tally else counted(progress.epoch, "epoch")
    ending = "Finished" if progress.status == FINISHED else "Stopped, unfinished,"
    lines = [f"{ending} after {work} and {format_duration(progress.seconds)}: {progress.reason}."]
    if record.score is not None:
        lines.append(
            f"{'The consensus has ' if tally else ''}{SCORE_NAMES[record.problem.options.score]} "
            f"{record.score:.2f} with {counted(len(record.arcs), 'arc')}, on {scored_data(record)}."
        )
    if folder:
        first = "strength.csv" if tally else "history.csv"
        lines.append(f"Results are in {folder}: arcs.csv, {first} and summary.json.")
        if progress.status != FINISHED:
            lines.append("Run the same command again to go on.")
    return lines

"""The result files of a run, and the lines that are printed when a job ends."""

from collections.abc import Iterator
from pathlib import Path

from islands.causal.hidden_causes import suspects
from islands.common.files import write_csv, write_json, write_text
from islands.common.units import counted, format_duration, some
from islands.data.schema.description import long_form
from islands.learning.pairs.progress import describe_scan
from islands.learning.scores.settings import SCORE_NAMES
from islands.running.results.findings import Findings, header, loadings
from islands.running.results.summary import scored_data, summary
from islands.running.runtime.progress import FINISHED
from islands.running.tasks.given import FitRecord
from islands.running.tasks.record import CsvContent, Record

_MAX_PAG_NODES = 1500
_MAX_PAG_SUSPECTS = 2000


def csv_files(record: Record) -> dict[str, CsvContent]:
    """Return the content of each CSV file that is written at every checkpoint, by its name."""
    graph = record.structure()
    marked = (
        (*record.arc_cells(arc), "FALSE" if arc in graph.undirected else "TRUE")
        for arc in graph.arcs
    )
    return {
        "arcs.csv": CsvContent(record.arc_header, map(record.arc_cells, graph.arcs)),
        "cpdag.csv": CsvContent((*record.arc_header, "directed"), marked),
        record.result_file: record.result_content(),
    }


def write_columns(folder: Path, record: Record) -> None:
    """Write `columns.txt`, which says how each column was read."""
    lines = long_form(record.problem.dataset, record.problem.options.reading.missing)
    write_text(folder / "columns.txt", "\n".join(lines) + "\n")


def _is_learned(record: Record) -> bool:
    return record.progress.status == FINISHED and not isinstance(record, FitRecord)


def is_pag_quick(record: Record) -> bool:
    """Return whether the PAG takes no more than seconds, so that a job may wait for it."""
    if record.problem.score.n_nodes > _MAX_PAG_NODES:
        return False
    arcs = [(parent, child) for parent, child in record.arcs.tolist()]
    return sum(len(shared) for _, shared in suspects(arcs)) <= _MAX_PAG_SUSPECTS


def write_outputs(folder: Path, record: Record) -> None:
    """Write the result files that need no pass over the table."""
    for name, content in csv_files(record).items():
        write_csv(folder / name, *content)
    write_json(folder / "summary.json", summary(record))


def findings_files(record: Record) -> Iterator[tuple[str, CsvContent]]:
    """Yield the name and content of each file that takes passes over the table."""
    findings = Findings(record)
    facts = findings.arc_facts(record)
    rows = ((*record.arc_cells(arc), *values.values()) for arc, values in facts.items())
    yield "effects.csv", CsvContent(header(record, record), rows)
    if record.problem.factors.number:
        yield "factors.csv", CsvContent(*loadings(record))
    if _is_learned(record) and is_pag_quick(record):
        yield "pag.csv", CsvContent(*findings.pag)


def write_findings(folder: Path, record: Record) -> None:
    """Write the other files of a finished run. A job that must stop cannot wait for these."""
    for name, content in findings_files(record):
        write_csv(folder / name, *content)


def factors_line(record: Record) -> str:
    """Return the sentences that tell of a run's hidden factors."""
    problem = record.problem
    factors = counted(problem.factors.number, "hidden factor")
    found = f"{factors} behind {len(problem.factors.children):,} continuous columns"
    names = [problem.dataset.names[cause] for cause in problem.factors.causes]
    causes = f" These act through the factors: {some(names)}." if names else ""
    if problem.wanted_factors.is_fixed:
        return f"The network has {found}. Their loadings are in factors.csv.{causes}"
    return (
        f"The score calls for {found}, with loadings in factors.csv. --factors sets the number, "
        f"and --factors 0 turns them off.{causes}"
    )


def closing_lines(record: Record, folder: Path | None) -> list[str]:
    """Return the lines that say how a job ended, its score, and where the results are."""
    progress = record.progress
    work = counted(record.work_done, record.work_unit)
    ending = "Finished" if progress.status == FINISHED else "Stopped, unfinished,"
    lines = [f"{ending} after {work} and {format_duration(progress.seconds)}: {progress.reason}."]
    if record.score is not None:
        lines.append(
            f"{record.score_prefix}{SCORE_NAMES[record.problem.options.scoring.score]} "
            f"{record.score:.2f} with {counted(len(record.arcs), 'arc')}, on {scored_data(record)}."
        )
    if record.problem.factors.number:
        lines.append(factors_line(record))
    if record.pair_scan and not record.pair_scan.is_complete:
        lines.append(
            "The scan for two parents that are informative only together is "
            f"{describe_scan(record.pair_scan.facts())}."
        )
    if folder:
        lines.append(f"Results are in {folder}: arcs.csv, {record.result_file} and summary.json.")
        if progress.status != FINISHED:
            lines.append("Run the same command again to go on.")
        elif _is_learned(record) and not is_pag_quick(record):
            lines.append(f"pag.csv would take a while, so it is left to `islands pag {folder}`.")
    return lines

"""Collect everything that the report shows, as plain data that can be written as JSON."""

from pathlib import Path
from typing import Any

import numpy as np

from islands.files import as_csv
from islands.reporting.dependence import Dependence
from islands.reporting.labels import box_width, label_of
from islands.reporting.placement import NODE_HEIGHT, laying_out
from islands.reporting.searching import describe_search
from islands.runs.findings import Findings, header
from islands.runs.outputs import closing_lines
from islands.schema.description import column_readings, short_form
from islands.scores.settings import SCORE_NAMES
from islands.tasks.record import Record


def _arcs(record: Record, findings: Findings, resampled: Record) -> list[dict[str, Any]]:
    """Describe each arc: its ends, whether it is directed or required, and its statistics."""
    names = record.problem.dataset.names
    undirected = record.structure().undirected
    required = {(names[a], names[b]) for a, b in record.problem.knowledge.required.tolist()}
    return [
        {
            "from": arc[0],
            "to": arc[1],
            "directed": arc not in undirected,
            "required": arc in required,
        }
        | facts
        for arc, facts in findings.arc_facts(resampled).items()
    ]


def _as_table(arcs: list[dict[str, Any]], resampled: Record) -> str:
    """Return the CSV text that the page offers for download."""
    ends = resampled.arc_header
    columns = ["directed", "required", *header(resampled)[len(ends) :]]
    rows = (
        (*resampled.arc_cells((arc["from"], arc["to"])), *(arc[column] for column in columns))
        for arc in arcs
    )
    return as_csv(
        [*ends, *columns],
        ([str(c).upper() if isinstance(c, bool) else c for c in row] for row in rows),
    )


def content_of(record: Record, findings: Findings, resampled: Record) -> dict[str, Any]:
    """Return the page's data. The arcs' strengths come from `resampled`, if it is a bootstrap."""
    dataset = record.problem.dataset
    options = record.problem.options
    # A lagged copy is drawn only if it is a parent.
    shown = np.union1d(np.arange(dataset.n_nodes), record.arcs[:, 0])
    names = [dataset.variables[column].name for column in shown]
    title = Path(dataset.source).name
    labels = list(map(label_of, names))
    numbered = np.searchsorted(shown, record.arcs).tolist()
    widths = list(map(box_width, labels))
    with laying_out(widths, numbered) as await_layout:
        arcs = _arcs(record, findings, resampled)
        readings = column_readings(dataset)
        dependences = [
            Dependence(findings.fitter, dataset.variables, node).describe(findings.families[node])
            for node in shown.tolist()
        ]
        centres, paths = await_layout()
    path_of = {(names[a], names[b]): path for (a, b), path in zip(numbered, paths, strict=True)}
    nodes = zip(names, labels, widths, centres, dependences, strict=True)
    notes = short_form(dataset, options.reading.missing)
    return {
        "title": title,
        "outcome": " ".join(closing_lines(record, None)),
        "scoreName": SCORE_NAMES[options.scoring.score],
        "nRows": dataset.n_rows,
        "nodeHeight": NODE_HEIGHT,
        "nodes": [
            {"name": name, "label": label, "width": width, "x": x, "y": y, "dependence": dependence}
            for name, label, width, (x, y), dependence in nodes
        ],
        "arcs": [arc | {"path": path_of[arc["from"], arc["to"]]} for arc in arcs],
        "csv": _as_table(arcs, resampled),
        "search": describe_search(record),
        "notes": [note.replace(dataset.source, title) for note in notes],
        "columns": readings,
    }

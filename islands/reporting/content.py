"""Collect everything that the report shows, as plain data that can be written as JSON."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from islands.files import as_csv
from islands.graphs.structure import Arc, Structure
from islands.models.model import Model
from islands.models.standalone import simulated_columns
from islands.reporting.dependence import Dependence
from islands.reporting.labels import box_width, label_of
from islands.reporting.placement import NODE_HEIGHT, laying_out
from islands.reporting.searching import describe_search
from islands.runs.findings import Findings, header
from islands.runs.outputs import closing_lines
from islands.schema.dataset import Dataset
from islands.schema.description import column_readings, describe_variable, short_form
from islands.schema.timing import arc_cells, arc_header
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


def _picture(
    names: list[str], parents: list[list[int]], n_nodes: int, describe: Callable[[int], Any]
) -> tuple[list[dict[str, Any]], dict[Arc, Any]]:
    """Lay out a graph, and return its nodes, each with its dependence, and each arc's path."""
    arcs = [(parent, child) for child, own in enumerate(parents) for parent in own]
    # A lagged copy is drawn only if it is a parent.
    shown = sorted({*range(n_nodes), *(parent for parent, _ in arcs)})
    labels = [label_of(names[node]) for node in shown]
    widths = list(map(box_width, labels))
    arcs.sort()
    with laying_out(widths, np.searchsorted(shown, arcs).tolist()) as await_layout:
        dependences = list(map(describe, shown))
        centres, paths = await_layout()
    nodes = [
        {"name": names[node], "label": label, "width": width, "x": x, "y": y, "dependence": own}
        for node, label, width, (x, y), own in zip(
            shown, labels, widths, centres, dependences, strict=True
        )
    ]
    return nodes, {(names[a], names[b]): path for (a, b), path in zip(arcs, paths, strict=True)}


def content_of(record: Record, findings: Findings, resampled: Record) -> dict[str, Any]:
    """Return the page's data. The arcs' strengths come from `resampled`, if it is a bootstrap."""
    dataset = record.problem.dataset
    options = record.problem.options
    title = Path(dataset.source).name

    def describe(node: int) -> dict[str, Any]:
        fitter = findings.fitter
        dependence = Dependence(dataset.variables, node, fitter.columns, fitter.own_rows(node))
        return dependence.describe(findings.families[node])

    nodes, path_of = _picture(dataset.names, findings.parents, dataset.n_nodes, describe)
    arcs = _arcs(record, findings, resampled)
    notes = short_form(dataset, options.reading.missing)
    return {
        "title": title,
        "outcome": " ".join(closing_lines(record, None)),
        "scoreName": SCORE_NAMES[options.scoring.score],
        "nRows": dataset.n_rows,
        "nodeHeight": NODE_HEIGHT,
        "nodes": nodes,
        "arcs": [arc | {"path": path_of[arc["from"], arc["to"]]} for arc in arcs],
        "csv": _as_table(arcs, resampled),
        "search": describe_search(record),
        "notes": [note.replace(dataset.source, title) for note in notes],
        "columns": column_readings(dataset),
    }


def content_of_model(title: str, model: Model, schema: Dataset, graph: Structure) -> dict[str, Any]:
    """Return the data of a page about a model file, which has neither scores nor a search."""
    columns = simulated_columns(model)

    def describe(node: int) -> dict[str, Any]:
        return Dependence(schema.variables, node, columns, None).describe(model.families[node])

    nodes, path_of = _picture(model.names, model.parents, model.n_nodes, describe)
    directed = {arc: arc not in graph.undirected for arc in graph.arcs}
    has_lags = model.n_lags > 0
    rows = ((*arc_cells(arc, has_lags), str(own).upper()) for arc, own in directed.items())
    return {
        "title": title,
        "outcome": "A model file, without its table.",
        "nodeHeight": NODE_HEIGHT,
        "nodes": nodes,
        "arcs": [
            {"from": arc[0], "to": arc[1], "directed": own, "required": False, "path": path_of[arc]}
            for arc, own in directed.items()
        ],
        "csv": as_csv([*arc_header(has_lags), "directed"], rows),
        "notes": ["The charts' ranges and the commonest states come from simulated rows."],
        "columns": [(own.name, describe_variable(own, None)) for own in schema.in_file_order],
    }

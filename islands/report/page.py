"""Fill the page. The user's text goes in as JSON alone, which the script shows as text."""

import json
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from bncore.graphs.dag import NONE, parent_lists
from bncore.scores.discrete import new_discrete_scorer
from bncore.scores.evaluation import local_scores
from bncore.scores.table import build_table
from islands.data.description import column_readings, short_form
from islands.options import SCORE_NAMES
from islands.report.chart import progress_chart
from islands.report.layout import NODE_HEIGHT, lay_out
from islands.runs.outputs import closing_lines
from islands.runs.record import Record
from islands.runs.result import Result

_LONGEST_LABEL = 24
_POINTS_PER_LETTER, _PADDING = 7.4, 16


def arc_losses(record: Record) -> list[float]:
    """The score that the graph would lose without each arc."""
    dataset, options = record.problem.dataset, record.problem.options
    scorer = new_discrete_scorer(
        build_table(record.codes, dataset.arity), options.score, options.ess
    )
    parents = parent_lists(record.arcs, len(dataset.variables))
    whole, losses = local_scores(scorer, parents), {}
    for place in range(parents.shape[1]):
        without = local_scores(scorer, np.delete(parents, place, axis=1))
        for child in np.flatnonzero(parents[:, place] != NONE):
            losses[parents[child, place], child] = float(whole[child] - without[child])
    return [losses[parent, child] for parent, child in record.arcs]


def render(result: Result, strength: list[tuple[str, str, float, float]]) -> str:
    record, dataset = result.record, result.record.problem.dataset
    names, arcs = dataset.names, record.arcs.tolist()
    labels = [n if len(n) <= _LONGEST_LABEL else n[: _LONGEST_LABEL - 1] + "…" for n in names]
    widths = [round(_POINTS_PER_LETTER * len(label) + _PADDING) for label in labels]
    centres, paths = lay_out(widths, arcs)
    undirected, shares = set(result.undirected), {(row[0], row[1]): row[2:] for row in strength}
    content = {
        "title": Path(dataset.source).name,
        "outcome": closing_lines(record, None),
        "scoreName": SCORE_NAMES[record.problem.options.score],
        "nodeHeight": NODE_HEIGHT,
        "nodes": [
            {"name": name, "label": label, "width": width, "x": x, "y": y}
            for name, label, width, (x, y) in zip(names, labels, widths, centres, strict=True)
        ],
        "arcs": [
            {
                "from": parent,
                "to": child,
                "path": path,
                "loss": round(loss, 2),
                "directed": (names[parent], names[child]) not in undirected,
                "bootstrap": shares.get((names[parent], names[child]), (0, None))
                if strength
                else None,
            }
            for (parent, child), path, loss in zip(arcs, paths, arc_losses(record), strict=True)
        ],
        "reading": short_form(dataset, record.problem.options.missing),
        "columns": column_readings(dataset),
    }
    parts = {
        kind: (files(__package__) / f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    }
    return Template(parts["html"]).substitute(
        style=parts["css"],
        script=parts["js"],
        chart=progress_chart(record),
        content=json.dumps(content).replace("<", "\\u003c"),
    )

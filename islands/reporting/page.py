"""Fill the page. The user's text goes in as JSON alone, which the script shows as text."""

import json
from importlib.resources import files
from pathlib import Path
from string import Template

from islands.data.description import column_readings, short_form
from islands.reporting.chart import progress_chart
from islands.reporting.layout import NODE_HEIGHT, lay_out
from islands.runs.outputs import closing_lines
from islands.scores.evidence import arc_evidence
from islands.scores.settings import SCORE_NAMES
from islands.tasks.record import Record

_LONGEST_LABEL = 24
_POINTS_PER_LETTER, _PADDING = 7.4, 16


def render(record: Record, strength: list[tuple[str, str, float, float]]) -> str:
    dataset, options = record.problem.dataset, record.problem.options
    names, arcs = dataset.names, record.arcs.tolist()
    labels = [n if len(n) <= _LONGEST_LABEL else n[: _LONGEST_LABEL - 1] + "…" for n in names]
    widths = [round(_POINTS_PER_LETTER * len(label) + _PADDING) for label in labels]
    centres, paths = lay_out(widths, arcs)
    undirected, shares = (
        record.structure().undirected,
        {(row[0], row[1]): row[2:] for row in strength},
    )
    evidence = arc_evidence(record.problem.score, dataset.cells, record.cells, record.arcs)
    losses = evidence.losses.tolist()
    content = {
        "title": Path(dataset.source).name,
        "outcome": closing_lines(record, None),
        "scoreName": SCORE_NAMES[options.scoring.score],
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
            for (parent, child), path, loss in zip(arcs, paths, losses, strict=True)
        ],
        "reading": short_form(dataset, options.reading.missing),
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

"""Score against time, for each island."""

import io
from itertools import cycle

import numpy as np

from islands.errors import import_extra
from islands.optimisers import OPTIMISERS
from islands.tasks.record import Record

_COLOURS = dict(zip(OPTIMISERS, cycle(("#2a6fbb", "#d9822b", "#2f9e6e", "#9b59b6", "#777777"))))


def progress_chart(record: Record) -> str:
    """An SVG element, or nothing for a bootstrap."""
    rows = record.improvements
    if not len(rows):
        return ""
    matplotlib = import_extra("matplotlib", "report")
    figure = import_extra("matplotlib.figure", "report").Figure((9, 3.2), layout="constrained")
    axes, algorithms = figure.subplots(), record.problem.options.searching.algorithms
    best, lines = rows[:, 2].max(), {}
    for island in np.unique(rows[:, 3]).astype(int):
        seconds, _, scores, _ = rows[rows[:, 3] == island].T
        if island < len(record.islands):
            seconds, scores = (
                np.append(seconds, record.progress.seconds),
                np.append(scores, scores[-1]),
            )
        name = algorithms[island % len(algorithms)]
        (lines[name],) = axes.step(
            seconds, best - scores, where="post", color=_COLOURS[name], lw=1.2
        )
    axes.set(xscale="log", xlabel="seconds of search", ylabel="nats below the best score")
    axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(max(1.5 * (best - rows[:, 2].min()), 2), -0.2)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(lines.values(), lines, frameon=False, loc="lower right")
    drawing = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(
            drawing, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return drawing.getvalue()[drawing.getvalue().index("<svg") :]

"""Summarise a search for the report: whether it converged, and what each island contributed."""

from typing import Any

import numpy as np

from bncore.arrays import Floats
from islands.common.units import counted
from islands.learning.pairs.progress import describe_scan
from islands.running.runtime.progress import FINISHED
from islands.running.tasks.record import Record

_SMALL_GAIN = 1.0  # nats
_MIN_EPOCHS = 10  # with fewer, a second half without gains is no sign of convergence
_MAX_POINTS = 120  # in one island's line on the chart


def verdict(record: Record) -> tuple[bool, str]:
    """Return whether the search appears to have converged, and a sentence that gives the reason."""
    history = np.array(record.history)
    progress = record.progress
    # Each row of the history is (seconds, epoch, best score).
    seconds = history[:, 0]
    scores = history[:, 2]
    halfway = (seconds[0] + max(progress.seconds, seconds[-1])) / 2
    gain = scores[-1] - scores[seconds <= halfway][-1]
    advice = "Resume it" if progress.status != FINISHED else "Run it again with a larger budget"
    options = record.problem.options
    has_budget = options.epoch_budget or options.budget.time_limit
    # A run with no budget finishes only by its own stopping rule, which is a better test than this.
    has_stalled = progress.status == FINISHED and not has_budget
    if gain > _SMALL_GAIN and not has_stalled:
        return False, (
            f"The search needs more time: its second half gained {gain:,.1f} nats. {advice}."
        )
    if progress.epoch < _MIN_EPOCHS and not has_stalled:
        epochs = counted(progress.epoch, "epoch")
        return False, f"After only {epochs}, the search may not have settled. {advice}."
    near = history[scores >= scores[-1] - _SMALL_GAIN][0, 1]
    settled = (
        f"The search had settled: it came within a nat of its last score in epoch {near:,.0f} "
        f"of {progress.epoch:,}."
    )
    if not record.pair_scan:
        return True, settled
    scan = f"Its scan for pairs of parents is {describe_scan(record.pair_scan.facts())}."
    if record.pair_scan.is_complete:
        return True, f"{settled} {scan}"
    return False, f"{settled} {scan} {advice} to complete that."


def _thinned(points: Floats) -> Floats:
    """Keep the first point, and the last in each equal interval of log time."""
    logs = np.log(points[:, 0].clip(1e-6))
    stretches = np.floor(_MAX_POINTS * (logs - logs[0]) / (np.ptp(logs) or 1))
    is_kept = np.diff(stretches, append=np.inf) > 0
    is_kept[0] = True
    return points[is_kept]


def describe_search(record: Record) -> dict[str, Any] | None:
    """Return the data for the section on the search, or None for a bootstrap or an empty run."""
    if not len(record.improvements):
        return None
    rows = record.improvements[np.argsort(record.improvements[:, 0], kind="stable")]
    # Each row is (seconds, epoch, score, island).
    scores = rows[:, 2]
    owners = rows[:, 3].astype(np.int64)
    added = np.bincount(owners, np.diff(np.maximum.accumulate(scores), prepend=scores[0]))
    islands = []
    for number in np.unique(owners).tolist():
        own = rows[owners == number]
        status = record.islands[number] if number < len(record.islands) else None
        points = _thinned(np.column_stack((own[:, 0], scores.max() - own[:, 2])))
        islands.append(
            {"algorithm": record.problem.options.searching.algorithm(number)}
            | (vars(status) if status else {})
            | {
                "number": number,
                "behind": scores.max() - own[:, 2].max(),
                "added": added[number],
                "points": points.round(6).tolist(),
                "until": record.progress.seconds if status else own[-1, 0],
            }
        )
    is_settled, text = verdict(record)
    return {"isSettled": is_settled, "verdict": text, "islands": islands}

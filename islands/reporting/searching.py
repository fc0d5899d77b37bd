"""How the search went: whether it had settled, and what each island added."""

from typing import Any

import numpy as np

from bncore.arrays import Floats
from islands.runtime.progress import FINISHED
from islands.tasks.record import Record
from islands.units import counted

_SMALL_GAIN = 1.0  # nats
_FEWEST_EPOCHS = 10  # for a quiet second half to mean anything
_MOST_POINTS = 120  # of one island's line


def verdict(record: Record) -> tuple[bool, str]:
    """Whether the search had settled, and why one may think so."""
    history, progress = np.array(record.history), record.progress
    seconds, scores = history[:, 0], history[:, 2]
    halfway = (seconds[0] + max(progress.seconds, seconds[-1])) / 2
    gain = scores[-1] - scores[seconds <= halfway][-1]
    advice = "Resume it" if progress.status != FINISHED else "Run it again with a larger budget"
    options = record.problem.options
    has_budget = options.epoch_budget or options.budget.time_limit
    has_stalled = progress.status == FINISHED and not has_budget  # by a rule that knows more
    if gain > _SMALL_GAIN and not has_stalled:
        return False, (
            f"The search needs more time: its second half gained {gain:,.1f} nats. {advice}."
        )
    if progress.epoch < _FEWEST_EPOCHS and not has_stalled:
        epochs = counted(progress.epoch, "epoch")
        return False, f"After only {epochs}, the search may not have settled. {advice}."
    near = history[scores >= scores[-1] - _SMALL_GAIN][0, 1]
    return True, (
        f"The search had settled: it came within a nat of its last score in epoch {near:,.0f} "
        f"of {progress.epoch:,}."
    )


def _thinned(points: Floats) -> Floats:
    """The first, and the last in each equal stretch of the logarithm of time."""
    logs = np.log(points[:, 0].clip(1e-6))
    stretches = np.floor(_MOST_POINTS * (logs - logs[0]) / (np.ptp(logs) or 1))
    is_kept = np.diff(stretches, append=np.inf) > 0
    is_kept[0] = True
    return points[is_kept]


def describe_search(record: Record) -> dict[str, Any] | None:
    """None for a bootstrap, and for a run that has no graph yet."""
    if not len(record.improvements):
        return None
    rows = record.improvements[np.argsort(record.improvements[:, 0], kind="stable")]
    scores, owners = rows[:, 2], rows[:, 3].astype(np.int64)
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

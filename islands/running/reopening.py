"""Return to the work before a run's main task, if a time limit cut it short and is now longer."""

import numpy as np

from islands.learning.stages.pipeline import STAGES, applied
from islands.running.runtime.progress import Progress
from islands.running.tasks.record import Record


def reopen_stages(record: Record, time_limit: float | None) -> None:
    """Reopen the first unfinished stage, under a longer `time_limit`.

    The later stages and the search then begin again, because they rest on what it had found.
    """
    old_limit = record.problem.options.budget.time_limit
    if not old_limit or old_limit >= (time_limit or np.inf):
        return
    for place, stage in enumerate(STAGES):
        if stage.name == record.progress.task:
            return
        if problem := stage.reopened(record.problem.stated):
            for group in (group for later in STAGES[place + 1 :] for group in later.groups):
                problem = problem.keeping(group, {})
            record.problem = applied(problem)
            _start_again(record, old_limit * stage.share_of_time)
            return


def _start_again(record: Record, max_seconds: float) -> None:
    record.progress = Progress(
        seconds=min(record.progress.seconds, max_seconds),
        preparation_seconds=record.progress.preparation_seconds,
    )
    record.score = None
    record.islands = []
    record.improvements = record.improvements[:0]

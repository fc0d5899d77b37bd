"""Return to the work before a run's main task, if a time limit cut it short and is now longer."""

import numpy as np

from islands.learning.imputation.completion import rounds_needed
from islands.running.runtime.progress import Progress
from islands.running.tasks.factoring import Factoring
from islands.running.tasks.imputation import Imputing
from islands.running.tasks.record import Record


def reopen_preparation(record: Record, time_limit: float | None) -> None:
    """Reopen an unfinished imputation or fit of the factors, under a longer `time_limit`.

    The search then begins again, because its scores refer to the old values.
    """
    old_limit = record.problem.options.budget.time_limit
    task = record.progress.task
    if not old_limit or old_limit >= (time_limit or np.inf) or task == Imputing.name:
        return
    imputation = record.imputation
    if imputation and imputation.rounds < rounds_needed(record.problem.dataset.data):
        share = Imputing.share_of_time
        record.factor_fit = None
    elif record.factor_fit and task != Factoring.name:
        share = Factoring.share_of_time
    else:
        return
    record.progress = Progress(
        seconds=min(record.progress.seconds, old_limit * share),
        preparation_seconds=record.progress.preparation_seconds,
    )
    record.problem = record.problem.without_factors()
    record.score = None
    record.islands = []
    record.improvements = record.improvements[:0]

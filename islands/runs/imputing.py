"""The missing-value stage of a run. Rank 0 does it, in rounds that a checkpoint can hold."""

import time

import numpy as np

from bncore.graphs.dag import arc_list
from islands.console import warn
from islands.errors import StoppedEarly
from islands.runs.pacing import CheckpointTimer
from islands.runs.record import STOPPED
from islands.runs.steward import Steward
from islands.runtime.stopping import Stopper, describe_cause
from islands.search.completion import ROUNDS, first_draw, next_round
from islands.search.streams import IMPUTATION, random_stream

_SHARE_OF_TIME_LIMIT = 0.5


class _OutOfTime(Exception):
    pass


def impute(steward: Steward, stopper: Stopper) -> None:
    """Complete the record's table, or mark the record as stopped."""
    record, problem, progress = steward.record, steward.record.problem, steward.record.progress
    options, codes, arity = problem.options, problem.dataset.codes, problem.dataset.arity
    if not problem.dataset.n_blank or record.islands or (record.replicates and progress.ranks):
        return
    started = time.monotonic() - progress.seconds
    timer = CheckpointTimer(options.checkpoint_every, 0)
    constraints = problem.knowledge.constraints
    start = problem.knowledge.parent_lists(problem.knowledge.start)
    stage = record.completion or first_draw(codes, start, random_stream(options.seed, IMPUTATION))
    record.completion = stage

    def check() -> None:
        progress.seconds = time.monotonic() - started
        steward.display.update(f"imputing, round {stage.rounds + 1}", stage.rounds / ROUNDS)
        if cause := stopper.cause(seconds_to_stop=2.0):
            raise StoppedEarly(describe_cause(cause))
        if progress.seconds > _SHARE_OF_TIME_LIMIT * (options.time_limit or np.inf):
            raise _OutOfTime

    try:
        while stage.rounds < ROUNDS:
            rng = random_stream(options.seed, IMPUTATION, stage.rounds + 1)
            stage = next_round(stage, codes, arity, constraints, options, rng, check)
            record.completion, record.arcs = stage, arc_list(stage.parents)
            if timer.is_due:
                with timer.timing():
                    steward.save([])
    except _OutOfTime:
        warn(f"the time limit left room for {stage.rounds} of {ROUNDS} rounds of imputation")
    except StoppedEarly as stop:
        progress.status, progress.reason = STOPPED, str(stop)
        steward.save([])
    steward.display.close()

"""Bring a run's scores up to date, when it continues under a release that defines them anew."""

import math

from islands.common.console import warn
from islands.common.errors import InputError
from islands.learning.compiling.compiler import Compiler
from islands.learning.scores.settings import SCORE_NAMES
from islands.running.checkpoints.folder import RunFolder
from islands.running.checkpoints.format import without_scores
from islands.running.tasks.record import SCORE_COLUMN, Record


def rescore_run(record: Record, folder: RunFolder) -> None:
    """Score the record's graph again, and save a checkpoint that holds none of the old scores.

    Each rank then scores the graphs of its own island, as it restores them.
    """
    problem = record.problem
    message = (
        f"this release computes the {SCORE_NAMES[problem.options.scoring.score]} score differently "
        f"from the one that began {folder.path}, so its graphs are scored anew"
    )
    if record.score is not None:
        Compiler(problem.score, None if problem.options.job.quiet else "islands").scoring()
        score = problem.score.of_graph(record.data, record.scored_arcs)
        if not math.isfinite(score):
            raise InputError(
                f"this release cannot score the graph in {folder.path}, because a variable has too "
                "many parents. Begin a new run with another --out"
            )
        message += f". Its score was {record.score:.2f} and is now {score:.2f}"
        # The earlier graphs are gone and cannot be scored. Shifting their scores by one constant
        # keeps the gains between them, and makes the history end at the new score.
        if len(record.improvements):
            scores = record.improvements[:, SCORE_COLUMN]
            scores += score - scores.max()
            message += ", and its history is shifted to end there"
        record.score = score
    for island in record.islands:
        island.score = None
    record.progress.gain_score = None  # the stopping rule must not compare new scores with old
    record.has_stale_scores = False
    states = map(folder.island, range(record.progress.ranks))
    folder.save(record, map(without_scores, states))
    warn(message)

"""From a table and options to the problem that a run solves."""

from dataclasses import replace
from typing import Any

import numpy as np

from islands.data.dataset import Dataset
from islands.data.knowledge import Knowledge
from islands.data.priors import read_knowledge
from islands.data.reading import read_dataset
from islands.data.settings import USUAL_BINS
from islands.errors import InputError
from islands.runs.beliefs import read_beliefs
from islands.scores import choose_score
from islands.scores.relations import mark_copied_states, mark_derived
from islands.scores.shaping import shape_measurements
from islands.search.curves import mark_curves
from islands.tasks.options import Options
from islands.tasks.problem import Problem, plan_of


def read_table(table: Any, options: Options) -> Dataset:
    reading, scoring = options.reading, options.scoring
    if not scoring.is_bayesian or reading.bins:
        return read_dataset(table, reading)
    dataset = read_dataset(table, replace(reading, bins=USUAL_BINS))
    if any(variable.kind == "binned" for variable in dataset.variables):
        dataset.warnings.append(
            f"--score {scoring.score} knows only states, so measurements are cut into "
            f"{USUAL_BINS} bins; --bins sets the number."
        )
    return dataset


def fit_schema(dataset: Dataset, options: Options) -> Dataset:
    """Settle, in the dataset's variables, how the score is to see each column."""
    if options.scoring.reshapes and not len(dataset.targets):
        mark_copied_states(dataset)
    if len(dataset.values):
        shape_measurements(dataset, options.scoring.reshapes)
        mark_derived(dataset)
        if options.scoring.reshapes:
            mark_curves(dataset, None if options.allowance.quiet else "islands")
    return dataset


def pose_problem(dataset: Dataset, options: Options, knowledge: Knowledge | None = None) -> Problem:
    options.check()
    plan = plan_of(options, choose_score(options.scoring, dataset))
    plan.check()
    if not knowledge:
        beliefs = read_beliefs(options.priors, [*dataset.names, *dataset.left_out])
        limits = options.priors.max_parents, plan.parent_limit
        knowledge = read_knowledge(dataset, beliefs, *limits, not plan.prunes_idle_arcs)
    for child in np.unique(knowledge.required[:, 1]).tolist():
        if not plan.score.can_score(
            child, knowledge.required[knowledge.required[:, 1] == child, 0]
        ):
            raise InputError(
                f"--require gives {dataset.names[child]!r} parents with too many states for a "
                "regression. Require fewer, or give --bins"
            )
    return Problem(options, dataset, plan.score, knowledge)


def read_problem(table: Any, options: Options) -> Problem:
    return pose_problem(fit_schema(read_table(table, options), options), options)

"""The network's own family, as a member of the outcome's stack."""

from dataclasses import replace
from functools import partial

import numpy as np

from bncore.arrays import Floats, Ints
from islands.causal.effects.extraction import MIN_ROWS, Extract
from islands.causal.effects.question import Plan, Question
from islands.causal.regression.design import Predictors
from islands.causal.regression.members import Predict
from islands.causal.regression.stack import Learner
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.compiling.compiler import Compiler
from islands.learning.fitting import MAX_PROBABILITIES, Fitter, table_size
from islands.learning.problem import Problem
from islands.model.families.family import Family
from islands.model.normal import even_scores

_N_SCORES = 16  # the quantiles from which a family's mean is taken


def family_learner(
    problem: Problem, question: Question, plan: Plan, extract: Extract
) -> Learner | None:
    """Return what fits the network's own family to the outcome, if it can be fitted.

    Its parents are the cause and the graph's predictors of the outcome.
    """
    score = problem.score
    in_sample = [question.cause, *extract.columns]
    place_of = {own: place for place, own in enumerate(in_sample)}
    parents = sorted({question.cause, *plan.predictors.intersection(in_sample)})
    if (
        question.lag
        or len(parents) > MAX_PARENTS
        or table_size(score, question.outcome, parents) > MAX_PROBABILITIES
        or not score.can_score(question.outcome, np.array(parents))
    ):
        return None
    sample = extract.sample
    own = sample.predictors.take_variables([place_of[parent] for parent in parents])
    is_complete = np.isnan(own.values).sum(axis=0) == 0
    if np.count_nonzero(is_complete & sample.is_observed) < MIN_ROWS * len(parents):
        return None
    if not score.arity[[question.outcome, *parents]].all():
        Compiler(score, None).scoring()  # the kernel that scores a regression also fits it
    typical = np.quantile(own.values[:, is_complete], 0.5, axis=1, method="lower")
    fills = {place_of[parent]: value for parent, value in zip(parents, typical, strict=True)}

    def fit(training: Ints) -> Predict:
        rows = sample.places[training[is_complete[training]]]
        fitter = Fitter(replace(score, n_rows=len(rows)), problem.dataset.data.take_rows(rows))
        (family,) = fitter.families([question.outcome], [parents])
        return partial(_family_means, family.renumbered(place_of.__getitem__), fills)

    return fit


def _family_means(family: Family, fills: dict[int, float], rows: Predictors) -> Floats:
    """Return a family's means or probabilities. A missing parent takes a typical value."""
    found = []
    for _, own in rows.chunks():
        columns = {
            place: np.nan_to_num(own.values[place], nan=fill).astype(
                np.intp if own.arity[place] else float
            )
            for place, fill in fills.items()
        }
        with np.errstate(all="ignore"):  # the stack gives no weight to a model that overflows
            if continuous := family.continuous:
                means = continuous.mean(columns, even_scores(_N_SCORES)[:, np.newaxis])[np.newaxis]
            else:
                means = family.probabilities(columns)
        found.append(np.broadcast_to(means, (len(means), own.n_rows)))
    return np.hstack(found)

"""The scorer of a table that has both categorical and continuous variables.

| Child                          | Parents         | Model                                       |
| categorical                    | categorical     | counts, as in `discrete`                    |
| categorical                    | some continuous | logistic regression, as in `categorical`    |
| continuous                     | any             | regression, as in `continuous`              |
| continuous, with a point mass  | any             | logistic regression of being at that value, |
|                                |                 | and regression on the other rows            |
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.jit import implements, inlined, routine
from bncore.references import by_reference
from bncore.scores.categorical import LogisticScratch, score_logistic
from bncore.scores.continuous import ContinuousScorer, score_continuous
from bncore.scores.discrete import DiscreteScorer
from bncore.scores.estimates import (
    listed_pair,
    rank_candidates,
    test_for_continuous,
    test_for_logistic,
)
from bncore.scores.interface import (
    candidate_at,
    gives_estimates,
    score_extensions,
    score_family,
    suspected_pair,
)
from bncore.scores.memo import family_key, reading, recall, remember
from bncore.scores.prior import arc_penalties
from bncore.scores.regression.family_rows import Covariates, is_continuous


@by_reference
class MixedScorer(NamedTuple):
    """In the discrete scorer's table, a continuous variable has one state."""

    discrete: DiscreteScorer
    continuous: ContinuousScorer
    logistic: LogisticScratch
    meter: Floats


@inlined
def _is_counted(table: Covariates, child: int, parents: Ints) -> bool:
    """Return whether all the family's variables are categorical."""
    is_counted = not is_continuous(table, child)
    for parent in parents:
        is_counted &= not is_continuous(table, parent)
    return is_counted


@routine
def _score_regressions(
    continuous: ContinuousScorer,
    logistic: LogisticScratch,
    child: int,
    parents: Ints,
    n_tested: int,
) -> float:
    """Score a family by its one or two regressions, and test the listed candidates against each."""
    table = continuous.table
    score = -arc_penalties(continuous.prior, continuous.gaussian.penalties.per_arc, child, parents)
    if table.n_codes[child] > 1:
        score += score_logistic(continuous, logistic, child, parents)
        if n_tested and score > -np.inf:
            test_for_logistic(continuous, logistic, n_tested)
    if is_continuous(table, child):
        form = score_continuous(continuous, child, parents, n_tested > 0)
        score += form.score
        if n_tested:
            test_for_continuous(continuous, form, n_tested)
    return score


@implements(score_family)
def _score_family(scorer: MixedScorer, child: int, parents: Ints) -> float:
    continuous = scorer.continuous
    if _is_counted(continuous.table, child, parents):
        return score_family(scorer.discrete, child, parents)
    key = family_key(child, parents) + 2 * continuous.is_plain[0]
    score = recall(continuous.memo, key, scorer.meter)
    if np.isnan(score) or continuous.keeps_fit[0]:
        started = reading(scorer.meter)
        score = _score_regressions(continuous, scorer.logistic, child, parents, 0)
        remember(continuous.memo, key, score, scorer.meter, started)
    return score


@implements(gives_estimates)
def _gives_estimates(scorer: MixedScorer) -> bool:
    return True


@implements(suspected_pair)
def _suspected_pair(scorer: MixedScorer, child: int, turn: int) -> tuple[int, int]:
    return listed_pair(scorer.continuous, child, turn)


@implements(score_extensions)
def _score_extensions(
    scorer: MixedScorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> float:
    continuous = scorer.continuous
    table = continuous.table
    found = continuous.candidates
    is_counted = _is_counted(table, child, parents)
    counted = 0.0
    if is_counted:  # first, since it may reorder the candidates
        counted = score_extensions(scorer.discrete, child, parents, candidates, scores)
    n_listed = rank_candidates(continuous, child, parents, True, candidates)
    n_tested = 0
    for turn in range(n_listed):
        if not is_counted or is_continuous(table, found.tested[turn]):
            found.tested[n_tested] = found.tested[turn]
            found.unexplained[n_tested] = found.unexplained[turn]
            n_tested += 1
    base = -np.inf
    if n_tested or not is_counted:
        base = _score_regressions(continuous, scorer.logistic, child, parents, n_tested)
    for turn in range(len(candidates) or len(scores)):
        node = candidate_at(candidates, turn)
        if not is_counted or is_continuous(table, node):
            scores[node] = base + found.gains[node]
    return counted if is_counted else base

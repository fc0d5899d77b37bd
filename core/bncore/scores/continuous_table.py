"""The scorer of a table whose variables are all continuous, and have no point mass."""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.jit import implements
from bncore.scores.continuous import ContinuousScorer, score_continuous
from bncore.scores.estimates import (
    listed_pair,
    rank_candidates,
    test_for_continuous,
    write_estimates,
)
from bncore.scores.gaussian import score_additive
from bncore.scores.interface import gives_estimates, score_extensions, score_family, suspected_pair
from bncore.scores.memo import family_key, reading, recall, remember
from bncore.scores.prior import arc_penalties


@implements(score_family)
def _score_family(scorer: ContinuousScorer, child: int, parents: Ints) -> float:
    arcs = arc_penalties(scorer.prior, scorer.gaussian.penalties.per_arc, child, parents)
    if scorer.is_plain[0] and not scorer.keeps_fit[0]:
        return score_additive(scorer.gaussian, child, parents)[0] - arcs
    key = family_key(child, parents)
    score = recall(scorer.memo, key, scorer.meter)
    if np.isnan(score) or scorer.keeps_fit[0]:
        started = reading(scorer.meter)
        score = score_continuous(scorer, child, parents, False).score
        remember(scorer.memo, key, score, scorer.meter, started)
    return score - arcs


@implements(gives_estimates)
def _gives_estimates(scorer: ContinuousScorer) -> bool:
    return True


@implements(suspected_pair)
def _suspected_pair(scorer: ContinuousScorer, child: int, turn: int) -> tuple[int, int]:
    return listed_pair(scorer, child, turn)


@implements(score_extensions)
def _score_extensions(
    scorer: ContinuousScorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> float:
    n_tested = rank_candidates(scorer, child, parents, not scorer.is_plain[0], candidates)
    if scorer.is_plain[0]:
        score = score_additive(scorer.gaussian, child, parents)[0]
    else:
        form = score_continuous(scorer, child, parents, False)
        test_for_continuous(scorer, form, n_tested)
        score = form.score
    score -= arc_penalties(scorer.prior, scorer.gaussian.penalties.per_arc, child, parents)
    write_estimates(scorer.candidates.gains, score, candidates, scores)
    return score

"""The linear Gaussian score of a measurement given k others, over N rows:

-N / 2 (ln(2π RSS / N) + 1) - w (k + 2)

BIC has w = ln(N) / 2, and AIC w = 1. Nothing here takes longer for more rows.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.jit import implements, routine, wide
from bncore.scores.interface import FAMILIES, WORK, score_extensions, score_family
from bncore.scores.moments import (
    EXACT_FIT,
    Factor,
    add_feature,
    explain_residual,
    new_factor,
    residual_variance,
)


class GaussianScorer(NamedTuple):
    correlations: Floats  # (nodes, nodes)
    likelihood_alone: Floats  # (nodes,) of each with no parents
    n_rows: float
    penalty: float
    factor: Factor
    meter: Floats


def new_gaussian_scorer(values: Floats, penalty: float) -> GaussianScorer:
    """`values` has a row for each variable."""
    n_rows = values.shape[1]
    alone = -n_rows / 2 * (np.log(2 * np.pi * values.var(axis=1)) + 1)
    factor = new_factor(len(values))
    return GaussianScorer(
        np.asarray(np.corrcoef(values)), alone, float(n_rows), penalty, factor, np.zeros(2)
    )


@routine
def _fit(scorer: GaussianScorer, child: int, parents: Ints) -> tuple[float, int]:
    """The score, and the number of members that the parents gave the factor."""
    size = 0
    for parent in parents:
        size = add_feature(scorer.correlations, scorer.factor, wide(size), wide(parent))
    left = residual_variance(scorer.correlations, scorer.factor, size, child)
    scorer.meter[WORK] += 60 + size**2 * (4 + size / 4)
    scorer.meter[FAMILIES] += 1
    likelihood = scorer.likelihood_alone[child] - scorer.n_rows / 2 * math.log(left)
    return likelihood - scorer.penalty * (len(parents) + 2), size


@implements(score_family)
def _score_family(scorer: GaussianScorer, child: int, parents: Ints) -> float:
    return _fit(scorer, child, parents)[0]


@implements(score_extensions)
def _score_extensions(scorer: GaussianScorer, child: int, parents: Ints, scores: Floats) -> float:
    """Only an extension that gains is worth a logarithm."""
    score, n_given = _fit(scorer, child, parents)
    size = add_feature(scorer.correlations, scorer.factor, n_given, child)
    explain_residual(scorer.correlations, scorer.factor, n_given, size)
    least = -math.expm1(-2 * scorer.penalty / scorer.n_rows)
    for node, share in enumerate(scorer.factor.explained):
        scores[node] = -np.inf
        if share > least:
            gain = -scorer.n_rows / 2 * math.log(max(1 - share, EXACT_FIT))
            scores[node] = score + gain - scorer.penalty
    scorer.meter[WORK] += len(scores) * (3 + size**2 / 10)
    scorer.meter[FAMILIES] += len(scores)
    return score

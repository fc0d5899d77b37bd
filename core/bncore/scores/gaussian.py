"""The Gaussian score of a measurement, from a least-squares fit with k coefficients to N rows:

    -N / 2 (ln(2π RSS / N) + 1) - w (k + 1)

where w is the price of a parameter. It takes no longer for more rows.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE, count_parents, has_parent
from bncore.jit import implements, inlined, routine, wide
from bncore.scores.interface import (
    FAMILIES,
    WORK,
    candidate_at,
    gives_estimates,
    score_extensions,
    score_family,
)
from bncore.scores.moments import (
    EXACT_FIT,
    Factor,
    Moments,
    Rows,
    admit,
    explain_residual,
    residual_variance,
)
from bncore.scores.penalties import InterventionRows, Penalties, parameter_penalty, rows_left_out

CURVE_TERMS = 2


class Design(NamedTuple):
    """Which features each variable has: one if it is measured, else one less than its states."""

    first_feature: Ints  # (nodes + 1,)
    first_curve: Ints  # (nodes,) its curve terms, which come after all others; NONE if it has none
    curved_parents: Ints  # parent lists of those that may buy their curve terms
    likelihood: Floats  # (nodes,) of a measurement, had its feature a residual variance of one


class GaussianScorer(NamedTuple):
    moments: Moments
    design: Design
    intervention_rows: InterventionRows
    n_rows: int
    penalties: Penalties
    factor: Factor
    meter: Floats


@inlined
def ungrouped_rows(scorer: GaussianScorer, child: int) -> Rows:
    left_out = rows_left_out(scorer.intervention_rows, child)
    no_groups = scorer.design.curved_parents[0, :0]
    return Rows(left_out, scorer.n_rows - len(left_out), left_out[:0], no_groups)


@routine
def add_features(scorer: GaussianScorer, rows: Rows, size: int, first: int, end: int) -> int:
    """Add a run of features to the factor's `size` members; return their new number."""
    for feature in range(first, end):
        residual = residual_variance(scorer.moments, rows, scorer.factor, size, feature)
        size = admit(scorer.factor, size, residual)
    return size


@routine
def add_variables(scorer: GaussianScorer, rows: Rows, nodes: Ints) -> tuple[int, int]:
    """Begin a factor. Returns its members and the variables' features; no members if too many."""
    first_feature, size, n_features = scorer.design.first_feature, wide(0), 0
    for node in nodes:
        n_features += first_feature[node + 1] - first_feature[node]
        if n_features >= len(scorer.factor.members):
            return NONE, n_features
        size = add_features(scorer, rows, size, first_feature[node], first_feature[node + 1])
    return size, n_features


@routine
def regress(
    scorer: GaussianScorer, rows: Rows, child: int, parents: Ints
) -> tuple[float, int, float]:
    """The score before the price of the arcs and the means, the members, and the residual.

    Each parent that may curve buys its terms in turn, if they gain more than they cost.
    """
    design, moments, factor = scorer.design, scorer.moments, scorer.factor
    size, n_terms = add_variables(scorer, rows, parents)
    if size == NONE:
        return -np.inf, size, 1.0
    own, price = design.first_feature[child], parameter_penalty(scorer.penalties, rows.n_kept)
    residual = residual_variance(moments, rows, factor, size, own)
    for parent in design.curved_parents[child]:
        if has_parent(parents, parent) and size + CURVE_TERMS < len(factor.members):
            first = design.first_curve[parent]
            larger = add_features(scorer, rows, size, first, first + CURVE_TERMS)
            smaller_residual = residual_variance(moments, rows, factor, larger, own)
            if rows.n_kept / 2 * math.log(residual / smaller_residual) > CURVE_TERMS * price:
                size, residual, n_terms = larger, smaller_residual, n_terms + CURVE_TERMS
            else:  # callers read the child's row of the factor
                residual_variance(moments, rows, factor, size, own)
    length = len(rows.left_out) + (moments.correlations.itemsize < 8) * scorer.n_rows / 8
    scorer.meter[WORK] += 100 + (size + 1) * (30 + len(rows.grouped) + size * (2 + length / 4))
    scorer.meter[FAMILIES] += 1
    likelihood = design.likelihood[child] - rows.n_kept / 2 * math.log(residual)
    return likelihood - price * (n_terms + 1), size, residual


@routine
def estimate_gains(
    scorer: GaussianScorer,
    child: int,
    n_given: int,
    n_outputs: int,
    boost: float,
    candidates: Ints,
    gains: Floats,
) -> None:
    """What each candidate would add to the fit in the factor, less its price, if it might pay.

    The child is taken for Gaussian whatever it is, and its partial correlations times `boost`.
    """
    design, factor, rows = scorer.design, scorer.factor, ungrouped_rows(scorer, child)
    first_feature, curved, shares = (
        design.first_feature,
        design.curved_parents[child],
        factor.explained,
    )
    if count_parents(curved):
        candidates = candidates[:0]
    n_listed = 0
    for node in candidates:
        for feature in range(first_feature[node], first_feature[node + 1]):
            factor.listed[n_listed] = feature
            n_listed += 1
    size = add_features(scorer, rows, n_given, first_feature[child], first_feature[child + 1])
    explain_residual(scorer.moments, rows, factor, n_given, size, factor.listed[:n_listed])
    for parent in curved[: count_parents(curved)]:
        first = design.first_curve[parent]
        shares[first_feature[parent]] += shares[first] + shares[first + 1]
    price = parameter_penalty(scorer.penalties, rows.n_kept) * n_outputs
    least = -math.expm1(-2 * (price + scorer.penalties.per_arc) / max(rows.n_kept, 1)) / boost
    end, n_candidates = 0, len(candidates) or len(gains)
    for turn in range(n_candidates):
        node, share = candidate_at(candidates, turn), 0.0
        width = first_feature[node + 1] - first_feature[node]
        for feature in range(np.uint64(end), np.uint64(end + width)):
            share += shares[feature]
        gains[node], end = -np.inf, end + width
        if share > least:  # only then is it worth a logarithm
            gain = -rows.n_kept / 2 * math.log(max(1 - boost * share, EXACT_FIT))
            gains[node] = gain - price * width - scorer.penalties.per_arc
    passes = size * (size + len(rows.left_out)) + 2 * len(rows.left_out)
    scorer.meter[WORK] += end * (5 + passes / 10) + 15 * size * n_listed
    scorer.meter[FAMILIES] += n_candidates


@routine
def score_additive(scorer: GaussianScorer, child: int, parents: Ints) -> tuple[float, int, float]:
    """As `regress`, with one mean, and with everything paid for."""
    rows = ungrouped_rows(scorer, child)
    score, size, residual = regress(scorer, rows, child, parents)
    rest = parameter_penalty(scorer.penalties, rows.n_kept) + scorer.penalties.per_arc * len(
        parents
    )
    return score - rest, size, residual


@implements(score_family)
def _score_family(scorer: GaussianScorer, child: int, parents: Ints) -> float:
    return score_additive(scorer, child, parents)[0]


@implements(gives_estimates)
def _gives_estimates(scorer: GaussianScorer) -> bool:
    return True


@implements(score_extensions)
def _score_extensions(
    scorer: GaussianScorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> float:
    score, size, _ = score_additive(scorer, child, parents)
    estimate_gains(scorer, child, size, wide(1), 1.0, candidates, scores)
    for turn in range(len(candidates) or len(scores)):
        scores[candidate_at(candidates, turn)] += score
    return score

"""The Gaussian score of a measurement, from a least-squares fit with k coefficients to N rows:

    -N / 2 (ln(2π RSS / N) + 1) - w (k + 1)

where w is the price of a parameter. It takes no longer for more rows.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE
from bncore.jit import inlined, routine, wide
from bncore.references import by_reference
from bncore.scores.interface import FAMILIES, WORK, candidate_at
from bncore.scores.moments import (
    EXACT_FIT,
    MAX_FEATURES,
    Cholesky,
    KeptRows,
    Moments,
    admit,
    explain_residual,
    residual_variance,
)
from bncore.scores.penalties import InterventionRows, Penalties, parameter_penalty, rows_left_out
from bncore.scores.prior import bonus_in


@by_reference
class Design(NamedTuple):
    """Which features each variable has: one if it is continuous, else its contrasts.

    A variable with more contrasts than a family may have gets one feature of zeros in their place.
    """

    first_feature: Ints  # (nodes + 1,)
    n_coefficients: Ints  # (nodes,) that it adds to a regression
    likelihood: Floats  # (nodes,) of a continuous variable, if its feature were all residual


@by_reference
class GaussianScorer(NamedTuple):
    moments: Moments
    design: Design
    intervention_rows: InterventionRows
    n_rows: int
    penalties: Penalties
    cholesky: Cholesky
    meter: Floats


@inlined
def ungrouped_rows(scorer: GaussianScorer, child: int) -> KeptRows:
    """Return the rows of a child's family, which all share one constant."""
    left_out = rows_left_out(scorer.intervention_rows, child)
    no_groups = scorer.design.first_feature[:0]
    return KeptRows(left_out, scorer.n_rows - len(left_out), left_out[:0], no_groups)


@routine
def add_features(scorer: GaussianScorer, rows: KeptRows, size: int, first: int, end: int) -> int:
    """Add a run of features to the factor's `size` members; return their new number."""
    for feature in range(first, end):
        residual = residual_variance(scorer.moments, rows, scorer.cholesky, size, feature)
        size = admit(scorer.cholesky, size, residual)
    return size


@routine
def add_variables(scorer: GaussianScorer, rows: KeptRows, nodes: Ints) -> tuple[int, int]:
    """Begin a factor. Return its size, or NONE if it would be too large, and the coefficients."""
    design = scorer.design
    size = n_coefficients = 0
    for node in nodes:
        n_coefficients += design.n_coefficients[node]
        if n_coefficients > min(MAX_FEATURES, len(scorer.cholesky.members) - 1):
            return NONE, n_coefficients
        first = design.first_feature[node]
        size = add_features(scorer, rows, size, first, design.first_feature[node + 1])
    return size, n_coefficients


@routine
def regress(
    scorer: GaussianScorer, rows: KeptRows, child: int, parents: Ints
) -> tuple[float, int, float]:
    """Fit a child by least squares.

    Returns the score before the penalties for the arcs and the means, the size of the factor, and
    the share of the child's variance that is left.
    """
    size, n_coefficients = add_variables(scorer, rows, parents)
    if size == NONE:
        return -np.inf, size, 1.0
    own = scorer.design.first_feature[child]
    residual = residual_variance(scorer.moments, rows, scorer.cholesky, size, own)
    is_compact = scorer.moments.correlations.itemsize < 8
    length = len(rows.left_out) + is_compact * scorer.n_rows / 8
    scorer.meter[WORK] += 100 + (size + 1) * (30 + len(rows.grouped) + size * (2 + length / 4))
    scorer.meter[FAMILIES] += 1
    likelihood = scorer.design.likelihood[child] - rows.n_kept / 2 * math.log(residual)
    penalty = parameter_penalty(scorer.penalties, rows.n_kept) * (n_coefficients + 1)
    return likelihood - penalty, size, residual


@routine
def score_additive(scorer: GaussianScorer, child: int, parents: Ints) -> tuple[float, int, float]:
    """Do as `regress`, with one constant, which is paid for."""
    rows = ungrouped_rows(scorer, child)
    score, size, residual = regress(scorer, rows, child, parents)
    return score - parameter_penalty(scorer.penalties, rows.n_kept), size, residual


@routine
def estimate_gains(
    scorer: GaussianScorer,
    child: int,
    parents: Ints,
    leniency: float,
    candidates: Ints,
    bonuses: Floats,
    gains: Floats,
) -> None:
    """Set what each candidate would add to a linear regression, less its penalties.

    The child is taken for Gaussian, whatever it is. A candidate gets minus infinity unless it
    would pay with `leniency` times its partial correlation's square. `cholesky.unexplained` is left
    with the share of each candidate's features that the parents do not explain. `bonuses` is the
    prior's row for the child.
    """
    design = scorer.design
    cholesky = scorer.cholesky
    first_feature = design.first_feature
    rows = ungrouped_rows(scorer, child)
    n_candidates = len(candidates) or len(gains)
    n_given = add_variables(scorer, rows, parents)[0]
    n_outputs = design.n_coefficients[child]
    if n_given == NONE or n_given + n_outputs >= len(cholesky.members):
        gains[:] = -np.inf
        cholesky.unexplained[:] = 1.0
        return
    n_listed = 0
    for node in candidates:
        for feature in range(first_feature[node], first_feature[node + 1]):
            cholesky.listed[n_listed] = feature
            n_listed += 1
    size = add_features(scorer, rows, n_given, first_feature[child], first_feature[child + 1])
    explain_residual(scorer.moments, rows, cholesky, n_given, size, cholesky.listed[:n_listed])
    penalty = parameter_penalty(scorer.penalties, rows.n_kept) * n_outputs
    least = -math.expm1(-2 * (penalty + scorer.penalties.per_arc) / max(rows.n_kept, 1)) / leniency
    # The share that pays a penalty is concave in it, so this chord never turns a candidate away.
    relief = least / (penalty + scorer.penalties.per_arc)
    end = 0
    for turn in range(n_candidates):
        node = np.uint32(candidate_at(candidates, turn))  # unsigned indices need no wrapping
        width = first_feature[node + 1] - first_feature[node]
        share = cholesky.explained[np.uint64(end)]
        if width > 1:
            for feature in range(np.uint64(end + 1), np.uint64(end + width)):
                share += cholesky.explained[feature]
        end += width
        gains[node] = -np.inf
        # Only if it passes is it worth a logarithm.
        if share > least or (len(bonuses) > 0 and share + relief * bonuses[node] > least):
            gain = -rows.n_kept / 2 * math.log(max(1 - share, EXACT_FIT))
            bonus = bonus_in(bonuses, wide(node))
            gains[node] = gain - penalty * width - scorer.penalties.per_arc + bonus
    passes = size * (size + len(rows.left_out)) + 2 * len(rows.left_out)
    scorer.meter[WORK] += end * (5 + passes / 10) + 15 * size * n_listed
    scorer.meter[FAMILIES] += n_candidates

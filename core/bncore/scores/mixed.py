"""The score of a table of both states and measurements: a true conditional likelihood for each.

| Child       | Parents       | Model                                                          |
| states      | states        | counts                                                         |
| states      | some measured | multinomial logistic regression                                |
| measurement | any           | least squares, with added effects or a mean for each cell of   |
|             |               | the parents that have states, whichever scores better          |

Fitting costs a pass over the rows, so extensions are estimated from the correlations, and the
search confirms the best of them.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.graphs.dag import NONE, fingerprint
from bncore.jit import implements, routine, wide
from bncore.scores.discrete import DiscreteScorer
from bncore.scores.gaussian import (
    GaussianScorer,
    add_variables,
    estimate_gains,
    regress,
    score_additive,
    ungrouped_rows,
)
from bncore.scores.interface import (
    FAMILIES,
    WORK,
    candidate_at,
    gives_estimates,
    score_extensions,
    score_family,
)
from bncore.scores.logistic import MOST_COEFFICIENTS, Newton, fit_logistic
from bncore.scores.moments import Rows, add_multiple
from bncore.scores.partition import count_configurations, split
from bncore.scores.penalties import parameter_penalty

MOST_CELLS = 4096  # that each have a mean
_OPTIMISM = 1.15  # an estimate that is too high costs one fit, and one too low may cost an arc


class Scratch(NamedTuple):
    nodes: Ints  # (2, nodes): a family's parents that have states, and those that are measured
    gains: Floats  # (nodes,)
    residuals: Floats  # (rows,)
    by_state: Floats  # (states, 2): a sum and a count
    # Recent fits, by a hash of the family. A hit is charged in full, so it changes no result.
    keys: Ints
    fits: Floats  # (entries, 2): the score and the work


class MixedScorer(NamedTuple):
    """In the discrete scorer's table, a measurement has one state."""

    is_continuous: Bools
    discrete: DiscreteScorer
    gaussian: GaussianScorer
    newton: Newton
    scratch: Scratch
    meter: Floats


def new_scratch(arity: Ints, n_rows: int, n_bytes: int) -> Scratch:
    n_entries = max(n_bytes // 24, 1)
    return Scratch(
        np.zeros((2, len(arity)), np.int32),
        np.zeros(len(arity)),
        np.zeros(n_rows),
        np.zeros((arity.max(), 2)),
        np.zeros(n_entries, np.int64),
        np.zeros((n_entries, 2)),
    )


@routine
def _by_kind(is_continuous: Bools, space: Ints, parents: Ints) -> tuple[Ints, Ints]:
    n_measured = 0
    for place, parent in enumerate(parents):
        space[0, place - n_measured] = space[1, n_measured] = parent
        n_measured += is_continuous[parent]
    return space[0, : len(parents) - n_measured], space[1, :n_measured]


@routine
def _score_logistic(scorer: MixedScorer, child: int, parents: Ints) -> float:
    gaussian, scratch, table = scorer.gaussian, scorer.scratch, scorer.discrete.table
    key = fingerprint(child, parents) | 1
    place = (key >> 1) % len(scratch.keys)
    if scratch.keys[place] != key:
        rows, n_states = ungrouped_rows(gaussian, child), table.arity[child]
        size, n_features = add_variables(gaussian, rows, parents)
        n_coefficients, score, work = (n_features + 1) * (n_states - 1), -np.inf, 100.0
        if size != NONE and n_coefficients < MOST_COEFFICIENTS:
            features, members = gaussian.moments.features, gaussian.factor.members[:size]
            score, work = fit_logistic(
                scorer.newton, features, members, table.codes[child], n_states, rows.left_out, 0.0
            )
            score -= parameter_penalty(gaussian.penalties, rows.n_kept) * n_coefficients
        scratch.keys[place], scratch.fits[place, 1] = key, work
        scratch.fits[place, 0] = score - gaussian.penalties.per_arc * len(parents)
    scorer.meter[WORK] += scratch.fits[place, 1]
    scorer.meter[FAMILIES] += 1
    return scratch.fits[place, 0]


@routine
def _score_by_cell(
    scorer: MixedScorer, child: int, parents: Ints
) -> tuple[float, Rows, int, float]:
    """The score with a mean for each cell, the rows by cell, the members, and the residual."""
    gaussian, table, partition = scorer.gaussian, scorer.discrete.table, scorer.discrete.partition
    with_states, measured = _by_kind(scorer.is_continuous, scorer.scratch.nodes, parents)
    rows, n_cells = ungrouped_rows(gaussian, child), count_configurations(table.arity, with_states)
    if not len(with_states) or n_cells > min(MOST_CELLS, rows.n_kept):
        return -np.inf, rows, NONE, 1.0
    n_seen, work = split(table.codes, table.arity, child, with_states, rows.left_out, partition)
    scorer.meter[WORK] += work
    rows = Rows(rows.left_out, rows.n_kept, partition.rows, partition.cell_start[: n_seen + 1])
    score, size, residual = regress(gaussian, rows, child, measured)
    score -= parameter_penalty(gaussian.penalties, rows.n_kept) * n_cells
    return score - gaussian.penalties.per_arc * len(parents), rows, size, residual


@implements(score_family)
def _score_family(scorer: MixedScorer, child: int, parents: Ints) -> float:
    with_states, measured = _by_kind(scorer.is_continuous, scorer.scratch.nodes, parents)
    if scorer.is_continuous[child]:
        added = score_additive(scorer.gaussian, child, parents)[0]
        if len(with_states) < 2 and added > -np.inf:  # the two forms are then one
            return added
        return max(added, _score_by_cell(scorer, child, parents)[0])
    if len(measured):
        return _score_logistic(scorer, child, parents)
    return score_family(scorer.discrete, child, parents)


@implements(gives_estimates)
def _gives_estimates(scorer: MixedScorer) -> bool:
    return True


@routine
def _find_residuals(scorer: MixedScorer, child: int, size: int) -> None:
    """Of the regression in the factor, but for the cells' means."""
    factor, features = scorer.gaussian.factor, scorer.gaussian.moments.features
    residuals, slopes = scorer.scratch.residuals, factor.lower[size]
    residuals[:] = 0.0
    add_multiple(residuals, 1.0, features[scorer.gaussian.design.first_feature[child]])
    for member in range(size - 1, -1, -1):
        slopes[member] *= factor.lower[member, member]
        for earlier in range(member):
            slopes[earlier] -= factor.lower[member, earlier] * slopes[member]
        add_multiple(residuals, -slopes[member], features[factor.members[member]])


@routine
def _variance_between(residuals: Floats, rows: Rows, states: Ints, by_state: Floats) -> float:
    """The sum of squares that splitting each cell by `states` would explain."""
    explained = 0.0
    for cell in range(len(rows.group_start) - 1):
        start, end, total = rows.group_start[cell], rows.group_start[cell + 1], 0.0
        by_state[:] = 0.0
        for row in rows.grouped[start:end]:
            by_state[states[row], 0] += residuals[row]
            by_state[states[row], 1] += 1.0
        for state in range(len(by_state)):
            explained += by_state[state, 0] ** 2 / max(by_state[state, 1], 1.0)
            total += by_state[state, 0]
        explained -= total**2 / (end - start)
    return explained


@routine
def _extend_measurement(
    scorer: MixedScorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> None:
    gaussian, table, scratch = scorer.gaussian, scorer.discrete.table, scorer.scratch
    by_cell, rows, size, within = _score_by_cell(scorer, child, parents)
    scores[:] = -np.inf
    if size != NONE:  # a parent may matter only together with those that are there
        _find_residuals(scorer, child, size)
        price = parameter_penalty(gaussian.penalties, rows.n_kept) * (len(rows.group_start) - 1)
        for turn in range(len(candidates) or len(scores)):
            node = candidate_at(candidates, turn)
            n_states = table.arity[node]
            cost = price * (n_states - 1) + gaussian.penalties.per_arc
            if n_states > 1 and cost < rows.n_kept:
                by_state = scratch.by_state[:n_states]
                share = (
                    _variance_between(scratch.residuals, rows, table.codes[node], by_state) / within
                )
                scores[node] = by_cell - rows.n_kept / 2 * math.log(max(1 - share, 1e-9)) - cost
                scorer.meter[WORK] += 1.5 * rows.n_kept
    added, size, residual = score_additive(gaussian, child, parents)
    if size != NONE:
        boost = _OPTIMISM * residual / within if by_cell > added else 1.0
        estimate_gains(gaussian, child, size, wide(1), boost, candidates, scratch.gains)
        for turn in range(len(candidates) or len(scores)):
            node = candidate_at(candidates, turn)
            base = max(added, by_cell) if scorer.is_continuous[node] else added
            scores[node] = max(scores[node], base + scratch.gains[node])


@routine
def _extend_states(
    scorer: MixedScorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> None:
    gaussian, gains = scorer.gaussian, scorer.scratch.gains
    is_counted = len(_by_kind(scorer.is_continuous, scorer.scratch.nodes, parents)[1]) == 0
    scores[:], gains[:] = -np.inf, -np.inf
    if is_counted:
        score_extensions(scorer.discrete, child, parents, candidates, scores)
    base, n_outputs = (
        _score_logistic(scorer, child, parents),
        scorer.discrete.table.arity[child] - 1,
    )
    size, _ = add_variables(gaussian, ungrouped_rows(gaussian, child), parents)
    if base > -np.inf and 0 < n_outputs < len(gaussian.factor.members) - size:
        estimate_gains(gaussian, child, size, n_outputs, _OPTIMISM, candidates, gains)
    for turn in range(len(candidates) or len(scores)):
        node = candidate_at(candidates, turn)
        if scorer.is_continuous[node] or not is_counted:
            scores[node] = base + gains[node]


@implements(score_extensions)
def _score_extensions(
    scorer: MixedScorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> float:
    if scorer.is_continuous[child]:
        _extend_measurement(scorer, child, parents, candidates, scores)
    else:
        _extend_states(scorer, child, parents, candidates, scores)
    return _score_family(scorer, child, parents)

"""Estimate a table of probabilities by hierarchical smoothing.

Each combination of the parents' states has a Dirichlet prior. Its mean is the average of the
uniform distribution and of the estimates with one parent left out, which are smoothed in the same
way. So a combination that few rows had follows the rows that share most of its states, and the
uniform part allows for a state that only this combination brings about. The weight of each prior
maximises the leave-one-out likelihood, so it is small where the parents determine the variable and
large where the last of them adds little.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints

_PRIOR_WEIGHTS = 2.0 ** np.arange(-4, 7)[:, np.newaxis]  # times the equivalent sample size
# A multiple other than 1 is penalised by 0.1 nats times its squared base-2 logarithm. This settles
# the choice where the data cannot.
_WEIGHT_PENALTY = 0.1 * np.log2(_PRIOR_WEIGHTS[:, 0]) ** 2
# Only this many of the least informative parents are left out in turn. Otherwise the number of
# tables to estimate would be exponential in the number of parents.
_MAX_LEFT_OUT = 3


class _Estimate(NamedTuple):
    probabilities: Floats  # an axis of length 1 for each parent that is left out
    left_out: Floats  # the leave-one-out probability of each nonzero cell of the full table


def _weakest_first(counts: Ints) -> tuple[int, ...]:
    """Order the parents' axes by their mutual information with the variable."""
    axes = range(counts.ndim - 1)
    if len(axes) <= _MAX_LEFT_OUT:
        return tuple(axes)

    def log_likelihood(axis: int) -> float:
        pair = counts.sum(axis=tuple(other for other in axes if other != axis))
        shares = pair.clip(1) / pair.sum(axis=1, keepdims=True).clip(1)
        return float((pair * np.log(shares)).sum())

    return tuple(sorted(axes, key=log_likelihood))


def smoothed_probabilities(counts: Ints, equivalent_sample_size: float) -> Floats:
    """Return probabilities, none of them zero, from counts whose last axis is the variable's."""
    n_states = counts.shape[-1]
    occupied = np.nonzero(counts)
    n_rows = counts[occupied]
    uniform = _Estimate(np.full(n_states, 1 / n_states), np.full(len(n_rows), 1 / n_states))
    estimates: dict[tuple[int, ...], _Estimate] = {}

    def estimate(axes: tuple[int, ...], own: Ints) -> _Estimate:
        """Smooth the counts `own`, which have been summed over all parents but `axes`."""
        totals = own.sum(axis=-1, keepdims=True)
        cells = tuple(occupied[axis] if axis in axes else 0 for axis in range(own.ndim - 1))
        other_alike = own[(*cells, occupied[-1])] - 1
        other_rows = totals[(*cells, 0)] - 1
        if not axes:
            share = equivalent_sample_size / n_states
            return _Estimate(
                (own + share) / (totals + equivalent_sample_size),
                (other_alike + share) / (other_rows + equivalent_sample_size),
            )
        coarser = [uniform]
        for axis in axes[:_MAX_LEFT_OUT]:
            rest = tuple(other for other in axes if other != axis)
            if rest not in estimates:
                estimates[rest] = estimate(rest, own.sum(axis=axis, keepdims=True))
            coarser.append(estimates[rest])
        prior = sum(found.probabilities for found in coarser) / len(coarser)
        prior_left_out = sum(found.left_out for found in coarser) / len(coarser)
        weights = equivalent_sample_size * _PRIOR_WEIGHTS
        left_out = (other_alike + weights * prior_left_out) / (other_rows + weights)
        best = (np.log(left_out) @ n_rows - _WEIGHT_PENALTY).argmax()
        return _Estimate((own + weights[best] * prior) / (totals + weights[best]), left_out[best])

    return estimate(_weakest_first(counts), counts).probabilities

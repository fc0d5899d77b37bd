"""Linear regressions that gain or lose one parent at a time.

A *fit* is the regression of one child on its parents. It stores every variable's residual variance
given those parents, and every variable's residual covariance with the child. The effect on the
score of adding or dropping any parent is therefore known in constant time. Making the change takes
one pass over the variables for each parent.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.constraints import Constraints, may_add, may_remove
from bncore.graphs.dag import NONE
from bncore.jit import inlined, routine, vectorised, wide
from bncore.scores.interface import TOLERANCE, WORK
from bncore.scores.moments import EXACT_FIT, add_multiple


class Fits(NamedTuple):
    """A pool of regressions on one correlation matrix. Functions take a fit's index in the pool."""

    correlations: Floats
    n_rows: int
    penalty: float  # for each parent, in nats
    size: Ints  # (fits,) the number of parents
    parents: Ints  # (fits, max_parents), in no order
    slopes: Floats  # (fits, max_parents)
    inverse: Floats  # (fits, max_parents, max_parents) the inverse of the parents' correlations
    residuals: Floats  # (fits, 2, nodes): the variances, and the covariances with the child
    scratch: Floats  # (2, nodes)
    meter: Floats


def fit_bytes(n_nodes: int, max_parents: int) -> int:
    """Return the approximate memory that one fit takes."""
    return 8 * (2 * n_nodes + max_parents * (max_parents + 2))


def new_fits(
    correlations: Floats, n_rows: int, penalty: float, n_fits: int, max_parents: int, meter: Floats
) -> Fits:
    """Allocate a pool of `n_fits`. Each must be set by `clear_fit` or `copy_fit` before use."""
    n_nodes = len(correlations)
    shape = (n_fits, max_parents)
    return Fits(
        correlations,
        n_rows,
        penalty,
        size=np.zeros(n_fits, np.int64),
        parents=np.zeros(shape, np.int32),
        slopes=np.zeros(shape),
        inverse=np.zeros((*shape, max_parents)),
        residuals=np.zeros((n_fits, 2, n_nodes)),
        scratch=np.zeros((2, n_nodes)),
        meter=meter,
    )


@inlined
def _copy(source: np.ndarray, target: np.ndarray, length: int) -> None:
    for index in range(length):
        target[index] = source[index]


@routine
def clear_fit(fits: Fits, fit: int, child: int) -> None:
    """Reset a fit to the regression of `child` on no parents."""
    fits.size[fit] = 0
    for node in range(len(fits.correlations)):
        fits.residuals[fit, 0, node] = fits.correlations[node, node]
    _copy(fits.correlations[child], fits.residuals[fit, 1], len(fits.correlations))


@routine
def copy_fit(fits: Fits, source: int, target: int) -> None:
    """Overwrite the fit `target` with the fit `source`."""
    size = fits.size[target] = fits.size[source]
    for place in range(size):
        fits.parents[target, place] = fits.parents[source, place]
        fits.slopes[target, place] = fits.slopes[source, place]
        _copy(fits.inverse[source, place], fits.inverse[target, place], size)
    for kind in range(2):
        _copy(fits.residuals[source, kind], fits.residuals[target, kind], len(fits.correlations))
    fits.meter[WORK] += 20 + 5 * size + len(fits.correlations) / 3


@inlined
def fit_score(fits: Fits, fit: int, child: int) -> float:
    """Return the fit's penalised log-likelihood, up to a constant for each child."""
    variance = max(fits.residuals[fit, 0, child], EXACT_FIT)
    return -fits.n_rows / 2 * math.log(variance) - fits.penalty * fits.size[fit]


@inlined
def place_of(fits: Fits, fit: int, parent: int) -> int:
    """Return the index of `parent` among the fit's parents, or NONE if it is not one of them."""
    for place in range(fits.size[fit]):
        if fits.parents[fit, place] == parent:
            return place
    return NONE


@vectorised
def _sweep(residuals: Floats, covariances: Floats, weight: float, child: int) -> None:
    """Add `weight` times the outer product of `covariances` to the residual covariance matrix.

    Only the matrix's diagonal and the child's row are stored, as the two rows of `residuals`.
    """
    variances = residuals[0]
    with_child = residuals[1]
    own = weight * covariances[child]
    for node in range(len(covariances)):
        variances[node] += weight * covariances[node] * covariances[node]
        with_child[node] += own * covariances[node]


@routine
def add_to_fit(fits: Fits, fit: int, child: int, parent: int) -> None:
    """Add `parent` to a fit, and update its slopes, inverse and residuals."""
    size = fits.size[fit]
    parents = fits.parents[fit]
    inverse = fits.inverse[fit]
    covariances = fits.scratch[0]  # the new parent's residual covariance with every variable
    parent_slopes = fits.scratch[1]  # the regression of the new parent on the old ones
    _copy(fits.correlations[parent], covariances, len(covariances))
    parent_slopes[:size] = 0.0
    for place in range(size):
        add_multiple(
            parent_slopes[:size], fits.correlations[parent, parents[place]], inverse[place]
        )
    for place in range(size):
        add_multiple(covariances, -parent_slopes[place], fits.correlations[parents[place]])
    precision = 1 / max(covariances[parent], EXACT_FIT)
    _sweep(fits.residuals[fit], covariances, -precision, child)
    slope = precision * covariances[child]
    for place in range(size):
        add_multiple(inverse[place, :size], precision * parent_slopes[place], parent_slopes)
        inverse[place, size] = inverse[size, place] = -precision * parent_slopes[place]
        fits.slopes[fit, place] -= slope * parent_slopes[place]
    parents[size] = parent
    fits.slopes[fit, size] = slope
    inverse[size, size] = precision
    fits.size[fit] += 1
    fits.meter[WORK] += 40 + 20 * size + (size + 4) * len(covariances) / 8


@routine
def drop_from_fit(fits: Fits, fit: int, child: int, dropped: int) -> None:
    """Remove the parent at index `dropped` from a fit. The last parent moves to that index."""
    parents = fits.parents[fit]
    slopes = fits.slopes[fit]
    inverse = fits.inverse[fit]
    size = fits.size[fit]
    covariances = fits.scratch[0]
    row = fits.scratch[1]
    _copy(inverse[dropped], row, size)
    covariances[:] = 0.0
    variance = 1 / row[dropped]
    slope = slopes[dropped]
    for place in range(size):
        add_multiple(covariances, row[place], fits.correlations[parents[place]])
        add_multiple(inverse[place, :size], -variance * row[place], row)
        slopes[place] -= slope * variance * row[place]
    _sweep(fits.residuals[fit], covariances, variance, child)
    last = fits.size[fit] = size - 1
    parents[dropped] = parents[last]
    slopes[dropped] = slopes[last]
    _copy(inverse[last], inverse[dropped], size)
    for place in range(last):
        inverse[place, dropped] = inverse[place, last]
    fits.meter[WORK] += 40 + 20 * size + (size + 4) * len(covariances) / 8


@inlined
def least_share(fits: Fits) -> float:
    """Return the share of residual variance that a parent must explain to offset its penalty."""
    return -math.expm1(-2 * (fits.penalty + TOLERANCE) / fits.n_rows)


@inlined
def explains(fits: Fits, fit: int, parent: int, variance: float) -> bool:
    """Tell whether adding `parent` would lower the residual variance by more than `variance`.

    A variable that is almost collinear with the present parents never does.
    """
    left = fits.residuals[fit, 0, parent]
    return bool(fits.residuals[fit, 1, parent] ** 2 > variance * left and left > 10 * EXACT_FIT)


@routine
def improve_fit(
    fits: Fits, fit: int, child: int, constraints: Constraints, position: Ints, bound: int
) -> None:
    """Improve a fit by stepwise selection, until no single change raises its score.

    Each step drops the least useful parent if that gains, and otherwise adds the most useful
    variable whose `position` in the node ordering is below `bound`.
    """
    share = least_share(fits)
    limit = fits.parents.shape[1]
    variances = fits.residuals[fit, 0]
    covariances = fits.residuals[fit, 1]
    for _ in range(4 * limit):  # The bound stops rounding errors from causing an endless loop.
        variance = max(variances[child], EXACT_FIT)
        min_loss = variance * share / (1 - share) * (1 - 1e-5)
        worst = wide(NONE)
        for place in range(fits.size[fit]):
            loss = fits.slopes[fit, place] ** 2 / fits.inverse[fit, place, place]
            if loss < min_loss and may_remove(constraints, wide(fits.parents[fit, place]), child):
                min_loss = loss
                worst = place
        if worst != NONE:
            drop_from_fit(fits, fit, child, worst)
            continue
        if fits.size[fit] == limit or variance == EXACT_FIT:
            return
        max_gain = variance * share
        best = wide(NONE)
        fits.meter[WORK] += 20 + len(position)
        for node in range(len(position)):
            is_better = (covariances[node] ** 2 > max_gain * variances[node]) & (
                position[node] < bound
            )
            if (
                is_better
                and explains(fits, fit, node, max_gain)
                and may_add(constraints, node, child)
            ):
                max_gain = covariances[node] ** 2 / variances[node]
                best = node
        if best == NONE:
            return
        add_to_fit(fits, fit, child, best)

"""Linear regressions that gain or lose one parent at a time.

A *fit* is the regression of one child on its parents. It stores every variable's residual variance
given those parents, and every variable's residual covariance with the child. The effect on the
score of adding or dropping any parent is therefore known in constant time. Making the change takes
one pass over the variables for each parent.

A parent's bonus in the prior counts as a *discount*: the share of the child's residual variance
whose removal would raise the score by as much.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Singles
from bncore.graphs.constraints import Constraints, may_add, may_remove
from bncore.graphs.dag import NONE
from bncore.jit import inlined, routine, vectorised, wide
from bncore.references import by_reference
from bncore.scores.interface import TOLERANCE, WORK
from bncore.scores.moments import EXACT_FIT, add_multiple
from bncore.scores.prior import NO_BONUSES, Bonuses

_COLLINEAR = 10 * EXACT_FIT  # a candidate with no more residual variance repeats the parents
_MAX_LOG_DISCOUNT = 10.0  # beyond this, single precision cannot tell a discount from 1


@by_reference
class Fits(NamedTuple):
    """A pool of regressions on one correlation matrix. Functions take a fit's index in the pool."""

    correlations: Floats
    n_rows: int
    penalty: float  # for each parent, in nats
    discounts: Singles  # (children, parents); it has no rows if the prior lists no arc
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


def discount_bytes(bonuses: Bonuses, n_columns: int) -> int:
    """Return the memory that a pool of fits takes for a prior."""
    return 4 * len(bonuses.start) * n_columns


def _discounts(bonuses: Bonuses, n_rows: int, n_columns: int) -> Singles:
    counts = np.diff(bonuses.start)
    discounts = np.zeros((len(counts), n_columns), np.float32)
    exponents = np.clip(-2 * bonuses.nats / n_rows, -_MAX_LOG_DISCOUNT, _MAX_LOG_DISCOUNT)
    discounts[np.repeat(np.arange(len(counts)), counts), bonuses.parents] = -np.expm1(exponents)
    return discounts


def new_fits(
    correlations: Floats,
    n_rows: int,
    penalty: float,
    n_fits: int,
    max_parents: int,
    meter: Floats,
    bonuses: Bonuses = NO_BONUSES,
) -> Fits:
    """Allocate a pool of `n_fits`. Each must be set by `clear_fit` or `copy_fit` before use."""
    n_nodes = len(correlations)
    shape = (n_fits, max_parents)
    return Fits(
        correlations,
        n_rows,
        penalty,
        _discounts(bonuses, n_rows, n_nodes),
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
def _discount(fits: Fits, child: int, parent: int) -> float:
    return np.float64(fits.discounts[child, parent]) if len(fits.discounts) else 0.0


@inlined
def fit_score(fits: Fits, fit: int, child: int) -> float:
    """Return the fit's penalised log-likelihood, up to a constant for each child."""
    variance = max(fits.residuals[fit, 0, child], EXACT_FIT)
    if len(fits.discounts):
        for place in range(fits.size[fit]):
            variance *= 1 - _discount(fits, child, fits.parents[fit, place])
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
def _merit(covariance: float, left: float, variance: float, discount: float) -> float:
    """Return the variance that a candidate explains or is forgiven, times its own variance `left`.

    `covariance` and `left` are its residuals, and `variance` is the child's.
    """
    return covariance**2 + discount * (variance * left - covariance**2)


@inlined
def explains(fits: Fits, fit: int, child: int, parent: int, amount: float) -> bool:
    """Tell whether adding `parent` would lower the discounted variance by more than `amount`.

    A variable that is almost collinear with the present parents never does.
    """
    left = fits.residuals[fit, 0, parent]
    covariance = fits.residuals[fit, 1, parent]
    merit = covariance**2
    if len(fits.discounts):
        variance = fits.residuals[fit, 0, child]
        merit = _merit(covariance, left, variance, _discount(fits, child, parent))
    return bool(merit > amount * left and left > _COLLINEAR)


@vectorised
def _span_of_gains(
    residuals: Floats, discounts: Singles, child: int, position: Ints, bound: int, amount: float
) -> tuple[int, int]:
    """Return the shortest range that holds all variables before `bound` that explain `amount`.

    Few do, and this pass has no branches. `discounts` has only the child's row, or none.
    """
    variances = residuals[0]
    covariances = residuals[1]
    variance = variances[child]
    has_prior = len(discounts) > 0
    first = len(position)
    end = 0
    for node in range(len(position)):
        left = variances[node]
        merit = covariances[node] ** 2
        if has_prior:
            merit = _merit(covariances[node], left, variance, discounts[0, node])
        gains = (merit > amount * left) & (left > _COLLINEAR) & (position[node] < bound)
        first = min(first, node if gains else len(position))
        end = max(end, node + 1 if gains else 0)
    return first, end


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
    discounts = fits.discounts[child : child + 1]
    for _ in range(4 * limit):  # The bound stops rounding errors from causing an endless loop.
        variance = max(variances[child], EXACT_FIT)
        min_loss = variance * share / (1 - share) * (1 - 1e-5)
        worst = wide(NONE)
        for place in range(fits.size[fit]):
            parent = wide(fits.parents[fit, place])
            loss = fits.slopes[fit, place] ** 2 / fits.inverse[fit, place, place]
            if len(fits.discounts):
                discount = _discount(fits, child, parent)
                loss = (loss + discount * variance) / (1 - discount)
            if loss < min_loss and may_remove(constraints, parent, child):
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
        first, end = _span_of_gains(
            fits.residuals[fit], discounts, child, position, bound, max_gain
        )
        for node in range(first, end):
            left = variances[node]
            merit = _merit(covariances[node], left, variance, _discount(fits, child, node))
            is_better = (merit > max_gain * left) & (position[node] < bound)
            if is_better and left > _COLLINEAR and may_add(constraints, node, child):
                max_gain = merit / left
                best = node
        if best == NONE:
            return
        add_to_fit(fits, fit, child, best)

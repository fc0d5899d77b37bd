"""Linear regressions that gain or lose one parent at a time.

Each *fit* keeps every variable's residual variance given its parents, and every variable's residual
covariance with its child. So any parent can be priced in constant time, and a change is one pass
over the variables for each parent.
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
    correlations: Floats
    n_rows: int
    price: float  # of a parent
    size: Ints  # (fits,)
    parents: Ints  # (fits, limit on parents), in no order
    slopes: Floats  # (fits, limit on parents)
    inverse: Floats  # (fits, limit, limit) of the parents' correlations
    residuals: Floats  # (fits, 2, nodes): the variances, and the covariances with the child
    scratch: Floats  # (2, nodes)
    meter: Floats


def fit_bytes(n_nodes: int, max_parents: int) -> int:
    return 8 * (2 * n_nodes + max_parents * (max_parents + 2))


def new_fits(
    correlations: Floats, n_rows: int, price: float, n_fits: int, max_parents: int, meter: Floats
) -> Fits:
    n_nodes, shape = len(correlations), (n_fits, max_parents)
    return Fits(
        correlations,
        n_rows,
        price,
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
    fits.size[fit] = 0
    for node in range(len(fits.correlations)):
        fits.residuals[fit, 0, node] = fits.correlations[node, node]
    _copy(fits.correlations[child], fits.residuals[fit, 1], len(fits.correlations))


@routine
def copy_fit(fits: Fits, source: int, target: int) -> None:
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
    """But for a constant of the child's."""
    variance = max(fits.residuals[fit, 0, child], EXACT_FIT)
    return -fits.n_rows / 2 * math.log(variance) - fits.price * fits.size[fit]


@inlined
def place_of(fits: Fits, fit: int, parent: int) -> int:
    for place in range(fits.size[fit]):
        if fits.parents[fit, place] == parent:
            return place
    return NONE


@vectorised
def _sweep(residuals: Floats, covariances: Floats, weight: float, child: int) -> None:
    """Give the residuals `weight` times the outer product of `covariances`."""
    variances, with_child, own = residuals[0], residuals[1], weight * covariances[child]
    for node in range(len(covariances)):
        variances[node] += weight * covariances[node] * covariances[node]
        with_child[node] += own * covariances[node]


@routine
def add_to_fit(fits: Fits, fit: int, child: int, parent: int) -> None:
    size, parents, inverse = fits.size[fit], fits.parents[fit], fits.inverse[fit]
    covariances, through = fits.scratch[0], fits.scratch[1]  # the new parent's slopes on the old
    _copy(fits.correlations[parent], covariances, len(covariances))
    through[:size] = 0.0
    for place in range(size):
        add_multiple(through[:size], fits.correlations[parent, parents[place]], inverse[place])
    for place in range(size):
        add_multiple(covariances, -through[place], fits.correlations[parents[place]])
    precision = 1 / max(covariances[parent], EXACT_FIT)
    _sweep(fits.residuals[fit], covariances, -precision, child)
    slope = precision * covariances[child]
    for place in range(size):
        add_multiple(inverse[place, :size], precision * through[place], through)
        inverse[place, size] = inverse[size, place] = -precision * through[place]
        fits.slopes[fit, place] -= slope * through[place]
    parents[size], fits.slopes[fit, size], inverse[size, size] = parent, slope, precision
    fits.size[fit] += 1
    fits.meter[WORK] += 40 + 20 * size + (size + 4) * len(covariances) / 8


@routine
def drop_from_fit(fits: Fits, fit: int, child: int, dropped: int) -> None:
    """`dropped` is a place among the parents, which the last of them takes."""
    parents, slopes, inverse = fits.parents[fit], fits.slopes[fit], fits.inverse[fit]
    size, covariances, row = fits.size[fit], fits.scratch[0], fits.scratch[1]
    _copy(inverse[dropped], row, size)
    covariances[:] = 0.0
    variance, slope = 1 / row[dropped], slopes[dropped]
    for place in range(size):
        add_multiple(covariances, row[place], fits.correlations[parents[place]])
        add_multiple(inverse[place, :size], -variance * row[place], row)
        slopes[place] -= slope * variance * row[place]
    _sweep(fits.residuals[fit], covariances, variance, child)
    last = fits.size[fit] = size - 1
    parents[dropped], slopes[dropped] = parents[last], slopes[last]
    _copy(inverse[last], inverse[dropped], size)
    for place in range(last):
        inverse[place, dropped] = inverse[place, last]
    fits.meter[WORK] += 40 + 20 * size + (size + 4) * len(covariances) / 8


@inlined
def least_share(fits: Fits) -> float:
    """The share of a residual variance that a parent must explain to pay its price."""
    return -math.expm1(-2 * (fits.price + TOLERANCE) / fits.n_rows)


@inlined
def explains(fits: Fits, fit: int, parent: int, variance: float) -> bool:
    """Whether a further parent would explain more than `variance`."""
    left = fits.residuals[fit, 0, parent]
    return bool(fits.residuals[fit, 1, parent] ** 2 > variance * left and left > 10 * EXACT_FIT)


@routine
def improve_fit(
    fits: Fits, fit: int, child: int, constraints: Constraints, position: Ints, bound: int
) -> None:
    """Drop the worst parent or add the best whose position is below `bound`, while that gains."""
    share, limit = least_share(fits), fits.parents.shape[1]
    variances, covariances = fits.residuals[fit, 0], fits.residuals[fit, 1]
    for _ in range(4 * limit):  # so that rounding cannot keep it going
        variance = max(variances[child], EXACT_FIT)
        least, worst = variance * share / (1 - share) * (1 - 1e-5), wide(NONE)
        for place in range(fits.size[fit]):
            loss = fits.slopes[fit, place] ** 2 / fits.inverse[fit, place, place]
            if loss < least and may_remove(constraints, wide(fits.parents[fit, place]), child):
                least, worst = loss, place
        if worst != NONE:
            drop_from_fit(fits, fit, child, worst)
            continue
        if fits.size[fit] == limit or variance == EXACT_FIT:
            return
        most, best = variance * share, wide(NONE)
        fits.meter[WORK] += 20 + len(position)
        for node in range(len(position)):
            is_better = (covariances[node] ** 2 > most * variances[node]) & (position[node] < bound)
            if is_better and explains(fits, fit, node, most) and may_add(constraints, node, child):
                most, best = covariances[node] ** 2 / variances[node], node
        if best == NONE:
            return
        add_to_fit(fits, fit, child, best)

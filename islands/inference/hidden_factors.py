"""Draws of each row's hidden factors, by which `posterior` integrates them out.

The factors tie all of a row's cells together, but given them the network is sparse again. So each
row is repeated with a few draws of its factors, and the ordinary methods take those as observed.
The draws come from a normal approximation to the row's posterior, and are weighted as in importance
sampling. If the row is complete and the families are linear Gaussian, the results are exact.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.rows import OBSERVED, Rows
from islands.model.bisection import bisect
from islands.model.families.family import Continuous, Equation
from islands.model.families.terms import ColumnDict, Predictor
from islands.model.network import Network
from islands.model.normal import log_normal_density, normal_cdf

_MIN_DRAWS = 32
_DRAWS_PER_FACTOR = 8
_CELLS_AT_ONCE = 1 << 22
_NEWTON_ITERATIONS = 3
_HUBER_BOUND = 1.5  # standard deviations, beyond which noise that is not normal counts less
SCORE_GRID = np.linspace(-5, 5, 21)  # at which each draw's quantiles are needed for a mixture's


class _Child(NamedTuple):
    """A family that tells of the factors, and the rows in which it does."""

    node: int
    family: Continuous
    equation: Equation
    slopes: Floats  # (factors,) of its location
    rows: Ints


def _mean_slopes(location: Predictor, columns: ColumnDict, factors: Sequence[int]) -> Floats:
    """Return each factor's slope about 0, averaged over the rows if it depends on other parents."""
    n_rows = max(map(len, columns.values()), default=1)
    at_zero = columns | dict.fromkeys(factors, np.zeros(n_rows))
    slopes = []
    for factor in factors:
        part = location.part(factor)
        below, above = (part(at_zero | {factor: np.full(n_rows, end)}) for end in (-1.0, 1.0))
        slopes.append((above - below).mean() / 2)
    return np.array(slopes)


def _children(network: Network, rows: Rows) -> Iterator[_Child]:
    factors = network.layout.factors
    for node, whole in network.continuous.items():
        family = whole.without_point_mass
        measured = [parent for parent in family.parents if parent not in factors]
        if len(measured) < len(family.parents) and (equation := family.equation):
            is_usable = rows.is_observed[node] & rows.is_known[measured].all(axis=0)
            own = np.flatnonzero(is_usable & (rows.columns[node] != whole.point_mass))
            if len(own):
                columns = {parent: rows.columns[parent][own] for parent in measured}
                slopes = _mean_slopes(equation.location, columns, factors)
                yield _Child(node, family, equation, slopes, own)


def _priors(network: Network, rows: Rows) -> tuple[Floats, Floats]:
    """Return each row's means and precisions of the factors, given their measured causes alone.

    Where a cause is unknown they are those of a standard normal, as over all the training rows.
    """
    means = np.zeros((rows.n_rows, network.n_factors))
    precisions = np.ones_like(means)
    for place, factor in enumerate(network.layout.factors):
        family = network.continuous[factor]
        if family.parents and (equation := family.equation):
            own = rows.is_known[family.parents].all(axis=0)
            columns = {parent: rows.columns[parent][own] for parent in family.parents}
            means[own, place] = equation.location(columns)[:, 0]
            precisions[own, place] = equation.spread(columns) ** -2
    return means, precisions


def _approximation(network: Network, rows: Rows) -> tuple[Floats, Floats, Floats]:
    """Return each row's mean and covariance of the factors, and each cell's leverage on them.

    This is Laplace's approximation, by iteratively reweighted least squares. A child whose noise is
    not normal gets Huber's weights, so that one wild cell cannot pull the factors far.
    """
    children = list(_children(network, rows))
    slopes = np.zeros((len(rows.columns), network.n_factors))
    for child in children:
        slopes[child.node] = child.slopes
    prior_means, prior_precisions = _priors(network, rows)
    means = prior_means
    weights = np.zeros(rows.is_known.shape)
    pulls = np.zeros(rows.is_known.shape)
    for iteration in range(_NEWTON_ITERATIONS):
        table = [*rows.columns, *means.T]
        for node, family, equation, _, own in children:
            columns = {parent: table[parent][own] for parent in family.parents}
            noise = equation.noise(family.score_below(table[node][own], columns))
            spread = equation.spread(columns)
            # The first iteration starts far from the answer, where all noise looks large.
            bound = (
                _HUBER_BOUND if iteration and not equation.has_normal_noise else np.finfo(float).max
            )
            weights[node, own] = bound / np.maximum(np.abs(noise), bound) / spread**2
            pulls[node, own] = weights[node, own] * noise * spread
        products = slopes[:, :, np.newaxis] * slopes[:, np.newaxis]
        precisions = np.tensordot(weights.T, products, 1)
        precisions += prior_precisions[:, np.newaxis] * np.eye(network.n_factors)
        covariances = np.linalg.inv(precisions).astype(np.float64)
        gradients = pulls.T @ slopes - prior_precisions * (means - prior_means)
        means = means + np.einsum("rij,rj->ri", covariances, gradients)
    return means, covariances, weights * np.tensordot(products, covariances.T, 2)


@cache
def _balanced_scores(n_factors: int) -> Floats:
    """Return normal scores of shape (factors, draws), whose mean and covariance are exact."""
    n_pairs = max(_MIN_DRAWS, _DRAWS_PER_FACTOR * n_factors) // 2
    half = np.linalg.qr(np.random.default_rng(0).normal(size=(n_pairs, n_factors)))[0].T
    return np.sqrt(n_pairs) * np.hstack((half, -half))


class FactorDraws(NamedTuple):
    """Some rows, each repeated with several draws of its factors."""

    repeated: Rows
    values: Floats  # (factors, rows, draws)
    log_proposals: Floats  # (rows, draws)
    shares: Floats  # (measured columns, rows): of what the cells tell of the factors

    def weights(self, cell_parts: Floats) -> tuple[Floats, Floats]:
        """Return the draws' weights, which sum to 1 in each row, and each row's log-likelihood."""
        logs = cell_parts.sum(axis=0).reshape(self.log_proposals.shape) - self.log_proposals
        largest = logs.max(axis=1, keepdims=True)
        # The draws of an impossible row count alike.
        weights = np.exp(
            np.subtract(logs, largest, out=np.zeros_like(logs), where=largest > -np.inf)
        )
        totals = weights.sum(axis=1, keepdims=True)
        return weights / totals, (largest + np.log(totals / logs.shape[1]))[:, 0]


def factor_draws(network: Network, rows: Rows) -> Iterator[FactorDraws]:
    """Yield draws for some consecutive rows at a time. All rows use the same random numbers."""
    means, covariances, leverages = _approximation(network, rows)
    # A row that says nothing of the factors directly shares their cost among all of its cells.
    leverages += np.finfo(float).eps * rows.is_observed
    shares = leverages / leverages.sum(axis=0).clip(np.finfo(float).tiny)
    scores = _balanced_scores(network.n_factors)
    size = max(_CELLS_AT_ONCE // (len(network.names) * scores.shape[1]), 1)
    for start in range(0, rows.n_rows, size):
        span = slice(start, start + size)
        roots = np.linalg.cholesky(covariances[span])
        values = (means[span, :, np.newaxis] + roots @ scores).swapaxes(0, 1)
        logs = log_normal_density(scores).sum(axis=0) - np.linalg.slogdet(roots)[1][:, np.newaxis]
        copies = rows.take(np.arange(rows.n_rows)[span].repeat(scores.shape[1]))
        repeated = copies.with_columns(values.reshape(network.n_factors, -1), OBSERVED)
        yield FactorDraws(repeated, values, logs, shares[:, span])


def averaged(by_draw: Floats, weights: Floats) -> Floats:
    """Average an array of shape (any, rows × draws) over each row's draws."""
    by_draw = by_draw.reshape(-1, *weights.shape)
    return (np.where(weights > 0, by_draw, 0.0) * weights).sum(axis=2)


def _mixture_quantiles(grids: Floats, weights: Floats, levels: Sequence[float]) -> Floats:
    """Return the quantiles of each row's mixture, with shape (rows, levels).

    `grids` has shape (rows, draws, `SCORE_GRID`), and holds the quantiles of the components.
    """
    grids = grids[:, np.newaxis]
    gaps = np.diff(grids)

    def is_below(values: Floats) -> Bools:
        beyond = values[..., np.newaxis, np.newaxis] - grids[..., :-1]
        passed = np.divide(beyond, gaps, out=1.0 * (beyond >= 0), where=gaps > 0).clip(0, 1)
        scores = SCORE_GRID[0] + passed @ np.diff(SCORE_GRID)
        return np.asarray((normal_cdf(scores) * weights[:, np.newaxis]).sum(axis=2) < levels)

    low = grids.min(axis=(2, 3)).repeat(len(levels), axis=1)
    return bisect(is_below, low, grids.max(axis=(2, 3)))


def mixture_summaries(
    family: Continuous, by_draw: Floats, weights: Floats, levels: Sequence[float]
) -> Floats:
    """Combine the draws' summaries of a continuous variable into one for each row.

    If any `levels` are wanted, the draws' quantiles are those at `SCORE_GRID`.
    """
    centres, deviations, *_ = by_draw.T
    means = averaged(centres, weights)[0]
    unit = deviations.max() or 1.0  # dividing before squaring keeps tiny and huge units in range
    errors = (centres - means.repeat(weights.shape[1])) / unit
    spreads = unit * np.sqrt(averaged(errors**2 + (deviations / unit) ** 2, weights)[0])
    if not levels:
        return np.column_stack((means, spreads))
    grids = by_draw[:, 2:].reshape(*weights.shape, -1)
    quantiles = _mixture_quantiles(grids, weights, [0.5, *levels])
    return np.column_stack((means, spreads, family.recorded(quantiles[:, 1:], quantiles[:, :1])))

"""Estimate how many dependent rows are worth one independent row.

For two unrelated columns whose rows are dependent, the variance of the sample correlation is a
factor times what it would be in independent rows. So is the log-likelihood that an arc between
them gains by chance. With the autocorrelations p(k) and q(k) of the columns, Bartlett's factor is

    1 + 2 sum over k > 0 of p(k) q(k)

That misses a correlation which itself differs between stretches of rows, as between subjects. So
the factor is also estimated by batch means: from the variance of the columns' products, summed
within each series or each stretch. This is the ratio of a cluster-robust variance to the plain one.

Both are taken of the residuals from each variable's regression on those before it, since a
dependence that a network explains does no harm. The table's factor is the median over pairs of
variables.
"""

import math

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.dataset import Dataset
from islands.data.time.screening import (
    Features,
    ForwardSelection,
    arc_penalty,
    features_of,
    neighbour_correlations,
    row_products,
    spread_over,
)
from islands.data.time.sorting import find_sorting, without_sorting

MIN_BLOCKS = 12  # fewer series or stretches than this show too little of how such units vary
_MIN_FACTOR = 1.2  # a smaller one, or a smaller change in one, is within the estimate's error
_MAX_ROUNDS = 5
_MIN_ROWS = 20
_MIN_DEVIATION = 0.01  # of a residual; a variable with less is determined by the others
_TINY = 1e-20
_MIN_Z = 2.0  # of the median correlation between neighbouring rows, for a closer look
_MAX_ROWS = 100_000
_MAX_RESPONSES = 40
_MAX_RESPONSE_CELLS = 1_000_000
_MAX_CANDIDATE_CELLS = 4_000_000


def _bartlett_factors(residuals: Floats) -> Floats:
    """Return the factor of each pair. An autocorrelation counts until it first falls to zero."""
    n_rows = residuals.shape[1]
    spectrum = np.abs(np.fft.rfft(residuals, 1 << (2 * n_rows).bit_length())) ** 2
    covariances = np.fft.irfft(spectrum)[:, : n_rows // 4]
    correlations = covariances[:, 1:] / covariances[:, :1]
    correlations *= np.logical_and.accumulate(correlations > 0, axis=1)
    return 1 + 2 * correlations @ correlations.T


def _batch_factors(residuals: Floats, starts: Ints) -> Floats:
    """Return the factor of each pair, from the sums of its products in the batches at `starts`."""
    factors = np.ones((len(residuals), len(residuals)))
    for place, first in enumerate(residuals[:-1]):
        products = first * residuals[place + 1 :]
        products -= products.mean(axis=1, keepdims=True)
        sums = np.add.reduceat(products, starts, axis=1)
        squares = row_products(products, products) * (1 - 1 / len(starts))
        factors[place, place + 1 :] = row_products(sums, sums) / (squares + _TINY)
    return factors


def _median_factor(residuals: Floats, series: Ints) -> float:
    """Return the larger of the two estimates, each the median over the pairs of residuals."""
    residuals = residuals[residuals.std(axis=1) > _MIN_DEVIATION].astype(float)
    if len(residuals) < 2:
        return 1.0
    starts = np.flatnonzero(np.diff(series, prepend=-1))
    if len(starts) < MIN_BLOCKS:
        starts = np.arange(0, len(series), math.isqrt(len(series)))
    pairs = np.triu_indices(len(residuals), 1)
    estimates = _bartlett_factors(residuals), _batch_factors(residuals, starts)
    return max(float(np.median(factors[pairs])) for factors in estimates)


def _are_neighbours_alike(features: Features) -> bool:
    """Return whether most variables are correlated between one row and the next."""
    values = features.first_of_each().values
    if len(values) < 2:
        return False
    return bool(np.median(neighbour_correlations(values)) * math.sqrt(values.shape[1]) > _MIN_Z)


def estimate_penalty_factor(dataset: Dataset, series: Ints) -> float:
    """Return the factor for a table whose rows are in order. It is 1 for independent rows."""
    data = dataset.data
    rows = slice(_MAX_ROWS)
    series = series[rows]
    n_rows = len(series)
    nodes = np.flatnonzero(data.arity != 1)
    n_responses = min(_MAX_RESPONSES, _MAX_RESPONSE_CELLS // n_rows)
    responding = spread_over(nodes, n_responses)
    if n_rows < _MIN_ROWS or not _are_neighbours_alike(features_of(data, responding, rows)):
        return 1.0
    others = spread_over(nodes, _MAX_CANDIDATE_CELLS // n_rows)
    features = features_of(data, np.union1d(responding, others), rows)
    if series[-1] == series[0]:  # the order of named series is not the user's sorting
        features = without_sorting(features, find_sorting(dataset, rows))
    first = features.first_of_each()
    is_response = np.isin(first.owners, responding)
    responses = Features(first.values[is_response], first.owners[is_response])
    if not _are_neighbours_alike(responses):
        return 1.0
    candidates = np.nan_to_num(features.values)
    is_before = responses.owners[:, np.newaxis] > features.owners
    # Arcs that are found by chance hide some dependence, so each estimate raises the next.
    factor = 1.0
    for _ in range(_MAX_ROUNDS):
        selection = ForwardSelection(responses.values, candidates)
        selection.select(is_before, factor * arc_penalty(n_rows, len(nodes)))
        found = _median_factor(selection.residuals, series)
        if found < _MIN_FACTOR * factor:
            break
        factor = found
    # Rounding keeps the last digits, which depend on the processor, out of the score.
    return float(f"{factor:.2g}")

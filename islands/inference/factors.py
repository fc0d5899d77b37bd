"""Integrate a model's hidden factors out of new rows, by importance sampling.

The factors tie all of a row's cells together, but given them the network is sparse again. So each
row is repeated with a few draws of its factors, and the ordinary methods take those as observed.
The draws come from a normal approximation to the row's posterior. If the row is complete and the
families are linear Gaussian, that is the posterior itself, and the results are exact.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.new_rows import NO_UNSEEN, NewRows
from islands.inference import prediction
from islands.inference.likelihood import LogLikelihoods, cell_parts, log_likelihoods
from islands.model.families.family import draw_states
from islands.model.families.regression import Regression, TwoPart
from islands.model.network import Model
from islands.model.normal import log_normal_density, normal_cdf

_MIN_DRAWS = 32
_DRAWS_PER_FACTOR = 8
_CELLS_AT_ONCE = 1 << 22
_NEWTON_STEPS = 3
_HUBER_BOUND = 1.5  # standard deviations, beyond which noise that is not normal counts less
_SCORE_GRID = np.linspace(-5, 5, 21)  # at which each draw's quantiles are found
_BISECTIONS = 30


class _Child(NamedTuple):
    """A family that tells of the factors, and the rows in which it does."""

    node: int
    family: Regression
    slopes: Floats  # (factors,) of its location
    rows: Ints


class _Draws(NamedTuple):
    """Some rows, each repeated with several draws of its factors."""

    span: slice  # of the original rows
    repeated: NewRows
    values: Floats  # (factors, rows, draws)
    log_proposals: Floats  # (rows, draws)
    shares: Floats  # (variables, rows): of what the cells tell of the factors


def _children(model: Model, rows: NewRows) -> Iterator[_Child]:
    ends = dict.fromkeys(model.factors, np.array([-1.0, 1.0]))
    for node, family in model.continuous.items():
        observed = [parent for parent in family.parents if parent not in model.factors]
        is_usable = rows.is_known[observed].all(axis=0)
        if isinstance(family, TwoPart):
            is_usable &= rows.columns[node] != family.point_mass
            family = family.rest
        if isinstance(family, Regression) and len(observed) < len(family.parents):
            changes = [np.diff(family.predictor.part(f)(ends)[:, 0]).sum() for f in ends]
            own_rows = np.flatnonzero(is_usable & rows.is_natural[node])
            yield _Child(node, family, np.array(changes) / 2, own_rows)


def _approximation(model: Model, rows: NewRows) -> tuple[Floats, Floats, Floats]:
    """Return each row's mean and covariance of the factors, and each cell's leverage on them."""
    children = list(_children(model, rows))
    slopes = np.zeros((len(rows.columns), model.n_factors))
    means = np.zeros((rows.n_rows, model.n_factors))
    weights = np.zeros(rows.is_known.shape)
    pulls = np.zeros(rows.is_known.shape)
    for step in range(_NEWTON_STEPS):
        table = [*rows.columns, *means.T]
        for node, family, slopes[node], own in children:
            columns = {parent: table[parent][own] for parent in family.parents}
            noise = replace(family, noise_scores=None).scores(table[node][own], columns)[0]
            spread = family.spread(columns)
            # The first step starts far from the answer, where all noise looks large.
            bound = _HUBER_BOUND if step and family.noise_scores else np.finfo(float).max
            weights[node, own] = bound / np.maximum(np.abs(noise), bound) / spread**2
            pulls[node, own] = weights[node, own] * noise * spread
        products = slopes[:, :, np.newaxis] * slopes[:, np.newaxis]
        precisions = np.eye(model.n_factors) + np.tensordot(weights.T, products, 1)
        covariances = np.linalg.inv(precisions).astype(np.float64)
        means = means + np.einsum("rij,rj->ri", covariances, pulls.T @ slopes - means)
    return means, covariances, weights * np.tensordot(products, covariances.T, 2)


@cache
def _balanced_scores(n_factors: int) -> Floats:
    """Return normal scores of shape (factors, draws), whose mean and covariance are exact."""
    n_pairs = max(_MIN_DRAWS, _DRAWS_PER_FACTOR * n_factors) // 2
    half = np.linalg.qr(np.random.default_rng(0).normal(size=(n_pairs, n_factors)))[0].T
    return np.sqrt(n_pairs) * np.hstack((half, -half))


def with_known_factors(rows: NewRows, values: Floats) -> NewRows:
    """Return the rows with further, observed columns of these values."""
    is_known, is_natural = (
        np.pad(marks, ((0, len(values)), (0, 0)), constant_values=True)
        for marks in (rows.is_known, rows.is_natural)
    )
    unseen = rows.unseen + [NO_UNSEEN] * len(values)
    return NewRows([*rows.columns, *values], is_known, is_natural, unseen)


def _draws(model: Model, rows: NewRows) -> Iterator[_Draws]:
    """Yield draws for some rows at a time. All rows use the same random numbers."""
    means, covariances, leverages = _approximation(model, rows)
    # A row that says nothing of the factors directly shares their cost among all of its cells.
    leverages += np.finfo(float).eps * rows.is_natural
    shares = leverages / leverages.sum(axis=0).clip(np.finfo(float).tiny)
    scores = _balanced_scores(model.n_factors)
    step = max(_CELLS_AT_ONCE // (len(model.names) * scores.shape[1]), 1)
    for start in range(0, rows.n_rows, step):
        span = slice(start, start + step)
        roots = np.linalg.cholesky(covariances[span])
        values = (means[span, :, np.newaxis] + roots @ scores).swapaxes(0, 1)
        logs = log_normal_density(scores).sum(axis=0) - np.linalg.slogdet(roots)[1][:, np.newaxis]
        copies = rows.take(np.arange(rows.n_rows)[span].repeat(scores.shape[1]))
        repeated = with_known_factors(copies, values.reshape(model.n_factors, -1))
        yield _Draws(span, repeated, values, logs, shares[:, span])


def _weights(draws: _Draws, parts: Floats) -> tuple[Floats, Floats]:
    """Return the draws' weights, which sum to 1 in each row, and each row's log-likelihood."""
    logs = parts.sum(axis=0).reshape(draws.log_proposals.shape) - draws.log_proposals
    largest = logs.max(axis=1, keepdims=True)
    # The draws of an impossible row count alike.
    weights = np.exp(np.subtract(logs, largest, out=np.zeros_like(logs), where=largest > -np.inf))
    totals = weights.sum(axis=1, keepdims=True)
    return weights / totals, (largest + np.log(totals / logs.shape[1]))[:, 0]


def _averaged(by_draw: Floats, weights: Floats) -> Floats:
    """Average an array of shape (any, rows × draws) over each row's draws."""
    by_draw = by_draw.reshape(-1, *weights.shape)
    return (np.where(weights > 0, by_draw, 0.0) * weights).sum(axis=2)


def factor_values(model: Model, rows: NewRows) -> Floats:
    """Return the posterior mean of each factor in each row, with shape (factors, rows)."""
    means = np.empty((model.n_factors, rows.n_rows))
    for draws in _draws(model, rows):
        weights = _weights(draws, cell_parts(model, draws.repeated)[0])[0]
        means[:, draws.span] = _averaged(draws.values, weights)
    return means


def draw_factors(model: Model, rows: NewRows, n_draws: int, rng: np.random.Generator) -> Floats:
    """Draw each row's factors from their posterior, with shape (draws, factors, rows)."""
    found = np.empty((n_draws, model.n_factors, rows.n_rows))
    for draws in _draws(model, rows):
        weights = _weights(draws, cell_parts(model, draws.repeated)[0])[0]
        places = np.arange(len(weights))
        for own in found:
            own[:, draws.span] = draws.values[:, places, draw_states(weights, len(places), rng)]
    return found


def marginal_log_likelihoods(
    model: Model, no_arcs: Model, rows: NewRows, n_fitted: int
) -> LogLikelihoods:
    """Do as `log_likelihoods`, for a model that may have factors.

    A cell's part is its mean log density given them. What they themselves cost is shared among the
    row's cells by their leverage.
    """
    if not model.n_factors:
        return log_likelihoods(model, no_arcs, rows, n_fitted)
    found = LogLikelihoods(*np.empty((2, *rows.is_known.shape)))
    for draws in _draws(model, rows):
        given = log_likelihoods(model, no_arcs, draws.repeated, n_fitted)
        weights, totals = _weights(draws, given.with_arcs)
        own, alone = (_averaged(parts[: len(rows.columns)], weights) for parts in given)
        costs = np.zeros_like(totals)
        np.subtract(totals, own.sum(axis=0), out=costs, where=totals > -np.inf)
        found.with_arcs[:, draws.span] = own + draws.shares * costs
        found.no_arcs[:, draws.span] = alone
    return found


def _mixture_quantiles(grids: Floats, weights: Floats, levels: Sequence[float]) -> Floats:
    """Return the quantiles of each row's mixture, with shape (rows, levels).

    `grids` has shape (rows, draws, `_SCORE_GRID`), and holds the quantiles of the components.
    """
    grids = grids[:, np.newaxis]
    low = grids.min(axis=(2, 3))
    high = grids.max(axis=(2, 3))
    gaps = np.diff(grids)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        beyond = middle[..., np.newaxis, np.newaxis] - grids[..., :-1]
        steps = np.divide(beyond, gaps, out=1.0 * (beyond >= 0), where=gaps > 0).clip(0, 1)
        scores = _SCORE_GRID[0] + steps @ np.diff(_SCORE_GRID)
        is_low = (normal_cdf(scores) * weights[:, np.newaxis]).sum(axis=2) < levels
        low = np.where(is_low, middle, low)
        high = np.where(is_low, high, middle)
    return high


def _mixture(model: Model, draws: _Draws, target: int, levels: Sequence[float]) -> Floats:
    weights = _weights(draws, cell_parts(model, draws.repeated)[0])[0]
    if model.states[target]:
        return _averaged(prediction.predict(model, draws.repeated, target).T, weights).T
    grid = normal_cdf(_SCORE_GRID).tolist() if levels else []
    answers = prediction.predict(model, draws.repeated, target, grid).T
    means = _averaged(answers[0], weights)[0]
    # Dividing before squaring keeps tiny and huge units in range.
    unit = answers[1].max() or 1.0
    errors = (answers[0] - means.repeat(weights.shape[1])) / unit
    deviations = unit * np.sqrt(_averaged(errors**2 + (answers[1] / unit) ** 2, weights)[0])
    if not levels:
        return np.column_stack((means, deviations))
    grids = answers[2:].T.reshape(*weights.shape, -1)
    quantiles = _mixture_quantiles(grids, weights, [0.5, *levels])
    recorded = model.continuous[target].recorded(quantiles[:, 1:], quantiles[:, :1])
    return np.column_stack((means, deviations, recorded))


def marginal_predictions(
    model: Model, rows: NewRows, target: int, levels: Sequence[float] = ()
) -> Floats:
    """Do as `prediction.predict`, for a model that may have factors."""
    if not model.n_factors:
        return prediction.predict(model, rows, target, levels)
    is_other = (np.arange(len(rows.columns)) != target)[:, np.newaxis]
    rows = replace(rows, is_known=rows.is_known & is_other, is_natural=rows.is_natural & is_other)
    return np.vstack([_mixture(model, draws, target, levels) for draws in _draws(model, rows)])

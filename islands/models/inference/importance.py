"""Adaptive importance sampling over several normal scores.

The scores are first drawn from their prior. Where that leaves uneven weights, they are drawn again
from a normal that is fitted to the weighted draws. Where it leaves too few draws even for that, the
evidence is brought in gradually, by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006),
which keeps separate modes and follows evidence that is far out.

All cases use the same random numbers, so a row's answer does not depend on the other rows.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.models.inference.integrand import Integrand
from islands.models.normal import normal_quantile

N_DRAWS = 1024
# Thresholds on the effective sample size, as a fraction of the number of draws.
_ENOUGH = 0.5  # at or above this, the draws are used as they are
_ENOUGH_TO_FIT = 0.04  # below this, tempering is needed before a normal can be fitted
_ENOUGH_TO_REPLACE_TEMPERING = 0.25  # above this, the fitted normal's draws are preferred
_WIDENING = 1.1  # multiplies the fitted normal's standard deviations, so that it covers the tails
_TEMPERED_DRAWS = 4096
_MOVES = 6  # Metropolis steps at each temperature
_MAX_TEMPERATURES = 200
# A rank-1 lattice of N_DRAWS points, built component by component (Sloan and Reztsov 2002).
_LATTICE = np.array([1, 275, 167, 403, 195, 481, 253, 131])


class _Draws(NamedTuple):
    scores: Floats  # (dimensions, draws)
    values: Floats  # the target's value in each draw
    log_weights: Floats  # their sum estimates the integral


@cache
def _even_scores(n_dimensions: int) -> Floats:
    """Return a Latin hypercube of normal scores, whose first dimensions form a lattice."""
    rng = np.random.default_rng(0)
    ranks = rng.random((n_dimensions, N_DRAWS)).argsort()
    steps = _LATTICE[:n_dimensions, np.newaxis]
    # Without a shift, one point would be the most extreme in every dimension.
    ranks[: len(steps)] = (steps * np.arange(N_DRAWS) + ranks[: len(steps), :1]) % N_DRAWS
    return normal_quantile((ranks + 0.5) / N_DRAWS)


def _relative_weights(logs: Floats) -> Floats:
    return np.exp(logs - logs.max(axis=-1, keepdims=True, initial=np.finfo(float).min))


def _effective_share(logs: Floats) -> Floats:
    """Return Kish's effective sample size, as a share of the draws along the last axis."""
    weights = _relative_weights(logs)
    return weights.sum(axis=-1) ** 2 / (weights**2).sum(axis=-1).clip(1) / logs.shape[-1]


def _from_fitted_normal(integrand: Integrand, case: int, draws: _Draws) -> _Draws:
    """Draw again from a normal distribution that is fitted to the weighted draws."""
    weights = _relative_weights(draws.log_weights)
    weights /= weights.sum()
    mean = draws.scores @ weights
    centred = draws.scores - mean[:, np.newaxis]
    covariance = (centred * weights) @ centred.T
    # With few draws for each dimension, the correlations are mostly noise.
    shrinkage = min(len(mean) * float(weights @ weights), 1.0)
    covariance += np.diag(shrinkage * covariance.diagonal() + 1e-20)
    root = _WIDENING * np.linalg.cholesky(covariance / (1 + shrinkage))
    even = _even_scores(len(mean))
    scores = mean[:, np.newaxis] + root @ even
    logs, values = integrand(np.full(N_DRAWS, case), scores)
    logs += (even**2 - scores**2).sum(axis=0) / 2 + np.log(root.diagonal()).sum()
    return _Draws(scores, values, logs - math.log(N_DRAWS))


def _next_step(logs: Floats, max_step: float) -> float:
    """Return a power of the likelihood, up to `max_step`, that keeps half the effective size."""
    finite = logs[np.isfinite(logs)]
    step = max_step
    while _effective_share(step * finite) < _ENOUGH:
        step /= 1.5
    return step


def _tempered(integrand: Integrand, case: int) -> _Draws:
    """Sample one case by sequential Monte Carlo, raising the likelihood's power from 0 to 1.

    Each step reweights the draws, resamples them systematically, and moves them by Metropolis
    steps.
    """
    rng = np.random.default_rng(0)
    cases = np.full(_TEMPERED_DRAWS, case)
    scores = rng.normal(size=(len(integrand.scored), _TEMPERED_DRAWS))
    logs, values = integrand(cases, scores)
    if not np.isfinite(logs).any():
        return _Draws(scores, values, logs)
    remaining = 1.0  # the power of the likelihood that is yet to be applied
    log_integral = 0.0
    for _ in range(_MAX_TEMPERATURES):
        step = _next_step(logs, remaining)
        if step == remaining:
            break
        remaining -= step
        weights = _relative_weights(step * logs)
        log_integral += step * logs.max() + math.log(weights.mean())
        positions = (np.arange(_TEMPERED_DRAWS) + 0.5) * weights.mean()
        kept = np.searchsorted(weights.cumsum(), positions)
        scores = scores[:, kept]
        logs = logs[kept]
        values = values[kept]
        for _ in range(_MOVES):
            # Differences between draws have the posterior's shape (ter Braak 2006). Their lengths
            # are varied widely, as one mode may be far narrower than the gap to the next.
            first, second = rng.integers(_TEMPERED_DRAWS, size=(2, _TEMPERED_DRAWS))
            lengths = 10 ** (-2.5 * rng.random(_TEMPERED_DRAWS) ** 2)
            proposed = scores + lengths * (scores[:, first] - scores[:, second])
            new_logs, new_values = integrand(cases, proposed)
            gain = (1 - remaining) * (new_logs - logs) + (scores**2 - proposed**2).sum(axis=0) / 2
            is_accepted = gain > -rng.exponential(size=_TEMPERED_DRAWS)
            scores = np.where(is_accepted, proposed, scores)
            logs = np.where(is_accepted, new_logs, logs)
            values = np.where(is_accepted, new_values, values)
    return _Draws(scores, values, log_integral + remaining * logs - math.log(_TEMPERED_DRAWS))


def _adapted(integrand: Integrand, case: int, draws: _Draws) -> _Draws:
    """Improve on draws from the prior whose weights are too uneven."""
    to_beat = float(_effective_share(draws.log_weights))
    if to_beat < _ENOUGH_TO_FIT:
        draws = _tempered(integrand, case)
        to_beat = _ENOUGH_TO_REPLACE_TEMPERING
        if not np.isfinite(draws.log_weights).any():
            return draws
    fitted = _from_fitted_normal(integrand, case, draws)
    return fitted if _effective_share(fitted.log_weights) > to_beat else draws


def sample(integrand: Integrand, n_cases: int) -> tuple[Ints, Floats, Floats]:
    """Return each draw's case, its value of the target, and its log weight."""
    even = _even_scores(len(integrand.scored))
    logs, values = integrand(np.arange(n_cases).repeat(N_DRAWS), np.tile(even, n_cases))
    logs = logs.reshape(n_cases, N_DRAWS) - math.log(N_DRAWS)
    found = [_Draws(even, *own) for own in zip(values.reshape(logs.shape), logs, strict=True)]
    for case in np.flatnonzero(_effective_share(logs) < _ENOUGH).tolist():
        found[case] = _adapted(integrand, case, found[case])
    return (
        np.arange(n_cases).repeat([len(draws.values) for draws in found]),
        np.concatenate([draws.values for draws in found]),
        np.concatenate([draws.log_weights for draws in found]),
    )

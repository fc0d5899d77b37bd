"""Adaptive importance sampling over several normal scores.

The scores are first drawn from their prior. Where that leaves uneven weights, they are drawn again
from a normal that is fitted to the weighted draws. Where it leaves too few draws even for that, the
evidence is brought in gradually, by `tempering.py`.

All cases use the same random numbers, so a row's answer does not depend on the other rows. A
seed other than 0 gives an independent repeat.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.inference.methods.integrand import Integrand
from islands.inference.methods.particles import relative_weights
from islands.inference.methods.tempering import effective_share, tempered
from islands.model.normal import normal_quantile

N_DRAWS = 1024
# Thresholds on the effective sample size, as a fraction of the number of draws.
_ENOUGH = 0.5  # at or above this, the draws are used as they are
_ENOUGH_TO_FIT = 0.04  # below this, tempering is needed before a normal can be fitted
_ENOUGH_TO_REPLACE_TEMPERING = 0.25  # above this, the fitted normal's draws are preferred
_WIDENING = 1.1  # multiplies the fitted normal's standard deviations, so that it covers the tails
_TEMPERED_DRAWS = 4096
# A rank-1 lattice of N_DRAWS points, built component by component (Sloan and Reztsov 2002).
# SciPy has such point sets, but importing them takes longer than a question does.
_LATTICE = np.array([1, 275, 167, 403, 195, 481, 253, 131])


class _Draws(NamedTuple):
    scores: Floats  # (dimensions, draws)
    values: Floats  # the target's value in each draw
    log_weights: Floats  # their sum estimates the integral


@lru_cache(maxsize=32)
def even_scores(n_dimensions: int, seed: int, stage: int = 0) -> Floats:
    """Return a Latin hypercube of normal scores, whose first dimensions form a lattice."""
    rng = np.random.default_rng([seed, stage])
    ranks = rng.random((n_dimensions, N_DRAWS)).argsort()
    steps = _LATTICE[:n_dimensions, np.newaxis]
    # Without a shift, one point would be the most extreme in every dimension.
    ranks[: len(steps)] = (steps * np.arange(N_DRAWS) + ranks[: len(steps), :1]) % N_DRAWS
    # The cells' midpoints are best for one estimate, but repeats would share their bias.
    offsets = rng.random((n_dimensions, 1)) if seed else 0.5
    return normal_quantile((ranks + offsets) / N_DRAWS)


def _from_fitted_normal(integrand: Integrand, case: int, draws: _Draws, seed: int) -> _Draws:
    """Draw again from a normal distribution that is fitted to the weighted draws."""
    weights = relative_weights(draws.log_weights)
    weights /= weights.sum()
    mean = draws.scores @ weights
    centred = draws.scores - mean[:, np.newaxis]
    covariance = (centred * weights) @ centred.T
    # With few draws for each dimension, the correlations are mostly noise.
    shrinkage = min(len(mean) * float(weights @ weights), 1.0)
    covariance += np.diag(shrinkage * covariance.diagonal() + 1e-20)
    root = _WIDENING * np.linalg.cholesky(covariance / (1 + shrinkage))
    even = even_scores(len(mean), seed, stage=1)  # the points that were fitted to would bias it
    scores = mean[:, np.newaxis] + root @ even
    logs, values = integrand(np.full(N_DRAWS, case), scores)
    logs += (even**2 - scores**2).sum(axis=0) / 2 + np.log(root.diagonal()).sum()
    return _Draws(scores, values, logs - math.log(N_DRAWS))


def _adapted(integrand: Integrand, case: int, draws: _Draws, seed: int) -> _Draws:
    """Improve on draws from the prior whose weights are too uneven."""
    to_beat = float(effective_share(draws.log_weights))
    if to_beat < _ENOUGH_TO_FIT:
        found = tempered(integrand, np.array([case]), _TEMPERED_DRAWS, np.random.default_rng(seed))
        draws = _Draws(found.scores[:, 0], found.values[0], found.log_weights[0])
        to_beat = _ENOUGH_TO_REPLACE_TEMPERING
        if not np.isfinite(draws.log_weights).any():
            return draws
    fitted = _from_fitted_normal(integrand, case, draws, seed)
    return fitted if effective_share(fitted.log_weights) > to_beat else draws


def sample(integrand: Integrand, n_cases: int, seed: int = 0) -> tuple[Ints, Floats, Floats]:
    """Return each draw's case, its value of the target, and its log weight."""
    even = even_scores(len(integrand.scored), seed)
    logs, values = integrand(np.arange(n_cases).repeat(N_DRAWS), np.tile(even, n_cases))
    logs = logs.reshape(n_cases, N_DRAWS) - math.log(N_DRAWS)
    found = [_Draws(even, *own) for own in zip(values.reshape(logs.shape), logs, strict=True)]
    for case in np.flatnonzero(effective_share(logs) < _ENOUGH).tolist():
        found[case] = _adapted(integrand, case, found[case], seed)
    return (
        np.arange(n_cases).repeat([len(draws.values) for draws in found]),
        np.concatenate([draws.values for draws in found]),
        np.concatenate([draws.log_weights for draws in found]),
    )

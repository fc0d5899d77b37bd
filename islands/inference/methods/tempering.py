"""Sequential Monte Carlo over normal scores (Del Moral, Doucet and Jasra 2006).

The likelihood's power is raised from 0 to 1 in steps, which keeps separate modes and follows
evidence that is far out. Each step reweights the particles, resamples them systematically, and
moves them by Metropolis steps. Many cases go together, each with its own particles and steps.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.inference.methods.integrand import Integrand
from islands.inference.methods.particles import JointDraws, chosen, relative_weights
from islands.inference.methods.query import Query

_KEPT_SHARE = 0.5  # of the effective sample size, in one step
_MOVES = 6  # Metropolis steps at each temperature
_MAX_TEMPERATURES = 200
_PARTICLES_PER_DRAW = 4  # so that few are drawn twice
_MIN_PARTICLES = 256
_MIN_PARTICLES_PER_SCORE = 16


class ParticleCloud(NamedTuple):
    """The particles of some cases."""

    scores: Floats  # (dimensions, cases, particles)
    values: Floats  # (cases, particles): the target's
    log_weights: Floats  # (cases, particles)


def effective_share(logs: Floats) -> Floats:
    """Return Kish's effective sample size, as a share of the draws along the last axis."""
    weights = relative_weights(logs)
    return weights.sum(axis=-1) ** 2 / (weights**2).sum(axis=-1).clip(1) / logs.shape[-1]


def _evaluated(integrand: Integrand, cases: Ints, scores: Floats) -> ParticleCloud:
    """Return the particles at these scores, weighted by the whole likelihood."""
    points = cases.repeat(scores.shape[2])
    logs, values = integrand(points, scores.reshape(len(scores), len(points)))
    return ParticleCloud(scores, values.reshape(len(cases), -1), logs.reshape(len(cases), -1))


def _powered(logs: Floats, powers: Floats) -> Floats:
    """Raise each case's likelihoods to its power. One of zero stays zero under a power of 0."""
    return np.where(np.isfinite(logs), powers[:, np.newaxis] * np.nan_to_num(logs), -np.inf)


def _next_steps(logs: Floats, max_steps: Floats) -> Floats:
    """Return powers, up to `max_steps`, that keep enough of the particles that are possible."""
    wanted = _KEPT_SHARE * np.isfinite(logs).mean(axis=1)
    steps = max_steps.copy()
    while (is_too_long := effective_share(_powered(logs, steps)) < wanted).any():
        steps[is_too_long] /= 1.5
    return steps


def _moved(
    integrand: Integrand, cases: Ints, old: ParticleCloud, powers: Floats, rng: np.random.Generator
) -> ParticleCloud:
    """Take one Metropolis step under each case's power of the likelihood."""
    shape = old.values.shape
    own = np.arange(len(cases))[:, np.newaxis]
    # Differences between particles have the posterior's shape (ter Braak 2006). Their lengths are
    # varied widely, as one mode may be far narrower than the gap to the next.
    first, second = rng.integers(shape[1], size=(2, *shape))
    lengths = 10 ** (-2.5 * rng.random(shape) ** 2)
    proposed = old.scores + lengths * (old.scores[:, own, first] - old.scores[:, own, second])
    new = _evaluated(integrand, cases, proposed)
    gains = _powered(new.log_weights - old.log_weights, powers)
    gains += (old.scores**2 - proposed**2).sum(axis=0) / 2
    is_accepted = gains > -rng.exponential(size=shape)
    return ParticleCloud(*(np.where(is_accepted, *both) for both in zip(new, old, strict=True)))


def tempered(
    integrand: Integrand, cases: Ints, n_particles: int, rng: np.random.Generator
) -> ParticleCloud:
    """Return particles from each case's posterior. A case's weights sum to its integral."""
    prior = rng.normal(size=(len(integrand.scored), len(cases), n_particles))
    scores, values, logs = _evaluated(integrand, cases, prior)
    remaining = np.ones(len(cases))  # the power of the likelihood that is yet to be applied
    log_integrals = np.zeros(len(cases))
    for _ in range(_MAX_TEMPERATURES):
        shares = effective_share(_powered(logs, remaining))
        busy = np.flatnonzero((shares > 0) & (shares < _KEPT_SHARE))
        if not len(busy):
            break
        steps = _next_steps(logs[busy], remaining[busy])
        remaining[busy] -= steps
        stepped = _powered(logs[busy], steps)
        log_integrals[busy] += stepped.max(axis=1) + np.log(relative_weights(stepped).mean(axis=1))
        kept = busy[:, np.newaxis], chosen(stepped, _even_levels(n_particles))
        own = ParticleCloud(scores[:, *kept], values[kept], logs[kept])
        # If few particles were possible at all, their copies need longer to move apart.
        n_halvings = -math.log2(np.isfinite(stepped).mean(axis=1).min())
        for _ in range(round(_MOVES * (1 + n_halvings))):
            own = _moved(integrand, cases[busy], own, 1 - remaining[busy], rng)
        scores[:, busy], values[busy], logs[busy] = own
    log_weights = log_integrals[:, np.newaxis] + _powered(logs, remaining) - math.log(n_particles)
    return ParticleCloud(scores, values, log_weights)


def _even_levels(n_levels: int, offsets: Floats | float = 0.5) -> Floats:
    return (np.arange(n_levels) + offsets) / n_levels


def draw_by_tempering(query: Query, n_draws: int, rng: np.random.Generator) -> Iterator[JointDraws]:
    """Draw the unknowns of any query without a target, by resampling a larger population."""
    integrand = Integrand(query, enumerates=False)
    n_scores = len(integrand.scored)
    n_particles = max(
        _PARTICLES_PER_DRAW * n_draws, _MIN_PARTICLES_PER_SCORE * n_scores, _MIN_PARTICLES
    )
    for part in query.parts(2 * n_particles):
        cases = np.arange(integrand.load(part))
        found = tempered(integrand, cases, n_particles, rng)
        levels = rng.permuted(_even_levels(n_draws, rng.random((len(cases), 1))), axis=1)
        scores = found.scores[:, cases[:, np.newaxis], chosen(found.log_weights, levels)]
        points = cases.repeat(n_draws)
        _, columns = integrand.at(points, scores.reshape(n_scores, len(points)))
        drawn = {node: columns[node].reshape(-1, n_draws) for node in query.unknown}
        is_possible = np.isfinite(found.log_weights.max(axis=1))
        yield JointDraws(part.rows, drawn, is_possible, is_exact=not n_scores)

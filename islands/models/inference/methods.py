"""Answer a query by the most exact method that applies to it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bncore.arrays import Floats, Ints
from islands.models.inference import importance, quadrature
from islands.models.inference.closed_form import draw_in_closed_form, solve_in_closed_form
from islands.models.inference.elimination import draw_by_elimination, eliminate
from islands.models.inference.integrand import Integrand
from islands.models.inference.particles import JointDraws, OwnFamily, Particles, Sampled
from islands.models.inference.query import Query
from islands.models.inference.tempering import draw_by_tempering


def _enumerate(integrand: Integrand, n_cases: int) -> tuple[Ints, Floats, Floats]:
    """Give each case one particle, where identities leave nothing to integrate."""
    cases = np.arange(n_cases)
    logs, values = integrand(cases, np.zeros((0, n_cases)))
    return cases, values, logs


def _integrate_numerically(query: Query, seed: int) -> Iterator[Particles]:
    """Use quadrature for a single continuous unknown, and importance sampling for more."""
    integrand = Integrand(query)
    kind = Particles
    if not integrand.scored:
        method = _enumerate
        n_points = 1
    elif len(integrand.scored) == 1 and integrand.scored[0] in query.model.continuous:
        method = quadrature.integrate
        n_points = len(quadrature.GRID)
    else:
        method = partial(importance.sample, seed=seed)
        kind = Sampled
        n_points = importance.N_DRAWS
    for part in query.parts(2 * integrand.n_combinations * n_points):
        cases, values, log_weights = method(integrand, integrand.load(part))
        particles = (part.rows, cases // integrand.n_combinations, values, log_weights)
        if query.families == [query.target] and query.target in query.model.continuous:
            family = query.model.continuous[query.target]
            yield OwnFamily(*particles, family, part.known(query.families, 1))
        else:
            yield kind(*particles)


def answer(query: Query, seed: int = 0) -> Iterator[Particles]:
    """Yield the answer for some of the query's rows at a time. Only a sampled one needs `seed`."""
    return eliminate(query) or solve_in_closed_form(query) or _integrate_numerically(query, seed)


def draw(query: Query, n_draws: int, rng: np.random.Generator) -> Iterator[JointDraws]:
    """Yield draws of all the unknowns of a query that has no target, for some rows at a time."""
    return (
        draw_by_elimination(query, n_draws, rng)
        or draw_in_closed_form(query, n_draws, rng)
        or draw_by_tempering(query, n_draws, rng)
    )

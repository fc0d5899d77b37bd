"""Answer a query by the most exact method that applies to it."""

from collections.abc import Iterator

import numpy as np

from bncore.arrays import Floats, Ints
from islands.models.inference import importance, quadrature
from islands.models.inference.closed_form import solve_in_closed_form
from islands.models.inference.elimination import eliminate
from islands.models.inference.integrand import Integrand
from islands.models.inference.particles import OwnFamily, Particles
from islands.models.inference.query import Query


def _enumerate(integrand: Integrand, n_cases: int) -> tuple[Ints, Floats, Floats]:
    """Give each case one particle, where identities leave nothing to integrate."""
    cases = np.arange(n_cases)
    logs, values = integrand(cases, np.zeros((0, n_cases)))
    return cases, values, logs


def _integrate_numerically(query: Query) -> Iterator[Particles]:
    """Use quadrature for a single continuous unknown, and importance sampling for more."""
    integrand = Integrand(query)
    if not integrand.scored:
        method = _enumerate
        n_points = 1
    elif len(integrand.scored) == 1 and integrand.scored[0] in query.model.continuous:
        method = quadrature.integrate
        n_points = len(quadrature.GRID)
    else:
        method = importance.sample
        n_points = importance.N_DRAWS
    for part in query.parts(2 * integrand.n_combinations * n_points):
        cases, values, log_weights = method(integrand, integrand.load(part))
        particles = (part.rows, cases // integrand.n_combinations, values, log_weights)
        if query.families == [query.target] and query.target in query.model.continuous:
            family = query.model.continuous[query.target]
            yield OwnFamily(*particles, family, part.known(query.families, 1))
        else:
            yield Particles(*particles)


def answer(query: Query) -> Iterator[Particles]:
    """Yield the answer for some of the query's rows at a time."""
    return eliminate(query) or solve_in_closed_form(query) or _integrate_numerically(query)

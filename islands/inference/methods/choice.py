"""Answer a query by the most exact method that applies to it."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from bncore.arrays import Floats, Ints
from islands.inference.methods import importance, quadrature
from islands.inference.methods.closed_form import draw_in_closed_form, solve_in_closed_form
from islands.inference.methods.elimination import draw_by_elimination, eliminate
from islands.inference.methods.integrand import Integrand
from islands.inference.methods.particles import JointDraws, OwnFamily, Particles
from islands.inference.methods.query import Query
from islands.inference.methods.tempering import draw_by_tempering

_MAX_ENUMERATED_STATES = 3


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
    elif not integrand.needs_sampling:
        method = quadrature.integrate
        n_points = len(quadrature.GRID)
    else:
        method = importance.sample
        n_points = importance.N_DRAWS
    for part in query.parts(2 * integrand.n_combinations * n_points):
        cases, values, log_weights = method(integrand, integrand.load(part))
        particles = (part.rows, cases // integrand.n_combinations, values, log_weights)
        if query.families == [query.target] and query.target in query.network.continuous:
            family = query.network.continuous[query.target]
            yield OwnFamily(*particles, family, part.known(query.families, 1))
        else:
            yield Particles(*particles)


def answer(query: Query) -> Iterator[Particles]:
    """Yield the answer for some of the query's rows at a time."""
    return eliminate(query) or solve_in_closed_form(query) or _integrate_numerically(query)


def answer_or_repeats(query: Query) -> Particles | Iterator[Particles]:
    """Answer a query of one row or, if it has to be sampled, give endless independent answers."""
    if exact := eliminate(query) or solve_in_closed_form(query):
        return next(exact)
    if not Integrand(query).needs_sampling:
        return next(_integrate_numerically(query))
    # Each state of an enumerated target takes draws of its own, which only a few are worth.
    n_states = 0 if query.target is None else len(query.network.states[query.target])
    integrand = Integrand(query, enumerates=n_states <= _MAX_ENUMERATED_STATES)
    n_cases = integrand.load(query)
    found = (importance.sample(integrand, n_cases, seed) for seed in count(1))
    return (Particles(query.rows, 0 * cases, values, logs) for cases, values, logs in found)


def draw(query: Query, n_draws: int, rng: np.random.Generator) -> Iterator[JointDraws]:
    """Yield draws of all the unknowns of a query that has no target, for some rows at a time."""
    return (
        draw_by_elimination(query, n_draws, rng)
        or draw_in_closed_form(query, n_draws, rng)
        or draw_by_tempering(query, n_draws, rng)
    )

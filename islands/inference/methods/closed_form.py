"""Exact inference where every family that involves a continuous unknown is linear Gaussian.

Given the states of the categorical unknowns, the standardised residuals of those families are a + B
z, where z holds the transformed continuous unknowns and B is the same in every row. So the
posterior of z is normal. Its mean minimises |a + B z|, and its covariance is the inverse of B'B.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bncore.arrays import Floats
from islands.inference.methods.particles import JointDraws, NormalMixture, Particles, chosen
from islands.inference.methods.query import Query
from islands.model.families.family import LinearGaussian
from islands.model.normal import LOG_ROOT_TWO_PI

_MAX_COMBINATIONS = 1 << 16


def _linear_forms(query: Query, continuous: list[int]) -> dict[int, LinearGaussian] | None:
    """Return the form of each family that holds a continuous unknown, if they all have one."""
    forms = {}
    unknown = set(continuous)
    for node in query.families:
        if not unknown.isdisjoint(query.members(node)):
            family = query.network.continuous.get(node)
            if not (family and (form := family.linear_gaussian(unknown))):
                return None
            forms[node] = form
            if any(slope.transform != forms[p].transform for p, slope in form.slopes.items()):
                return None
    return forms


class _LeastSquares:
    """The QR factorisation of B, which serves all the rows of a query."""

    def __init__(self, continuous: list[int], forms: dict[int, LinearGaussian]) -> None:
        self._continuous = continuous
        self._forms = forms
        place = {node: place for place, node in enumerate(continuous)}
        self._slopes = np.zeros((len(forms), len(continuous)))  # B
        for row, (node, form) in zip(self._slopes, forms.items(), strict=True):
            for parent, slope in form.slopes.items():
                row[place[parent]] = -slope.values.item() / form.deviation
            if node in place:
                row[place[node]] = 1 / form.deviation
        self._basis, triangle = np.linalg.qr(self._slopes)
        self._root = np.linalg.inv(triangle)  # a square root of the covariance of z
        self._log_constant = (
            (len(continuous) - len(forms)) * LOG_ROOT_TWO_PI
            - sum(math.log(form.deviation) for form in forms.values())
            - np.log(np.abs(triangle.diagonal())).sum()
        )

    def _posterior(self, query: Query) -> tuple[dict[int, np.ndarray], Floats, Floats]:
        """Return the columns, the means of z and the log weight of each case.

        A case is one row with one combination of the unknown states.
        """
        columns = query.cases(query.arity)
        n_cases = len(query.rows) * math.prod(query.arity.values())
        for node in self._continuous:
            # With z = 0, the residuals that are computed below are the vector a.
            columns[node] = self._forms[node].transform.invert(np.zeros(n_cases))
        logs = np.full(n_cases, self._log_constant)
        errors = []
        for node in query.families:
            if form := self._forms.get(node):
                standardised = form.transform.standardise(columns[node])
                errors.append((standardised - form.mean(columns)) / form.deviation)
                if node not in self._continuous:
                    logs += form.transform.log_slope(standardised)
            else:
                logs += query.network.families[node].log_density(columns[node], columns)
        means = -self._root @ (self._basis.T @ np.array(errors))
        logs -= ((errors + self._slopes @ means) ** 2).sum(axis=0) / 2
        return columns, means, logs

    def draw(self, query: Query, n_draws: int, rng: np.random.Generator) -> JointDraws:
        """Draw a combination of the unknown states, and then z given that."""
        columns, means, logs = self._posterior(query)
        logs = logs.reshape(len(query.rows), -1)
        cases = chosen(logs, rng.random((len(logs), n_draws)))
        cases += logs.shape[1] * np.arange(len(logs))[:, np.newaxis]
        drawn = {node: columns[node][cases] for node in query.arity}
        noise = np.tensordot(self._root, rng.normal(size=(len(means), *cases.shape)), 1)
        for node, standardised in zip(self._continuous, means[:, cases] + noise, strict=True):
            drawn[node] = self._forms[node].transform.invert(standardised)
        return JointDraws(query.rows, drawn, np.isfinite(logs.max(axis=1)))

    def solve(self, query: Query) -> Particles:
        """Return one particle for each case."""
        return self.solve_for(query, [query.target])[0]

    def solve_for(self, query: Query, targets: Sequence[int | None]) -> list[Particles]:
        """Return the answer that the query would have with each of these targets."""
        posterior = self._posterior(query)
        return [self._particles(replace(query, target=target), *posterior) for target in targets]

    def _particles(
        self, query: Query, columns: dict[int, np.ndarray], means: Floats, logs: Floats
    ) -> Particles:
        owners = np.arange(len(query.rows)).repeat(len(logs) // len(query.rows))
        if query.target is None:
            return Particles(query.rows, owners, np.zeros(len(owners)), logs)
        if query.target not in self._continuous:
            return Particles(query.rows, owners, columns[query.target], logs)
        place = self._continuous.index(query.target)
        deviation = float(np.linalg.norm(self._root[place]))
        transform = self._forms[query.target].transform
        return NormalMixture(query.rows, owners, means[place], logs, deviation, transform)


def _factorised(query: Query) -> _LeastSquares | None:
    """Prepare a query, or return None if it is not linear Gaussian or has too many states."""
    continuous = [node for node in query.unknown if node in query.network.continuous]
    if not continuous or math.prod(query.arity.values()) > _MAX_COMBINATIONS:
        return None
    forms = _linear_forms(query, continuous)
    return _LeastSquares(continuous, forms) if forms else None


def _parts(query: Query, n_draws: int = 0) -> Iterator[Query]:
    return query.parts((math.prod(query.arity.values()) + n_draws) * len(query.families))


def solve_in_closed_form(query: Query) -> Iterator[Particles] | None:
    """Answer a query, or return None if it has no closed form."""
    solver = _factorised(query)
    return map(solver.solve, _parts(query)) if solver else None


def solve_together(query: Query, targets: list[int]) -> list[Particles] | None:
    """Answer a query of one row for several targets, or return None if that does not pay."""
    solver = _factorised(query) if math.prod(query.arity.values()) <= len(targets) else None
    return solver.solve_for(query, targets) if solver else None


def draw_in_closed_form(
    query: Query, n_draws: int, rng: np.random.Generator
) -> Iterator[JointDraws] | None:
    """Draw the unknowns of a query, or return None if it has no closed form."""
    solver = _factorised(query)
    return (solver.draw(part, n_draws, rng) for part in _parts(query, n_draws)) if solver else None

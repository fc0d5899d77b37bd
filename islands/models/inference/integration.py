"""Unknown measurements, integrated out for each combination of the unknown states.

Given the states, the standardised error of each linear family is a + B z in the unknown
measurements z, and B is the same in every row. So z is normal, by least squares, which is exact if
no other family depends on z. Those that do, by a curve or by log odds, weigh points of that normal.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from bncore.arrays import Floats
from islands.models.families import Family, Regression
from islands.models.inference.particles import Particles
from islands.models.inference.query import Query
from islands.models.terms import Curve, Line

_MOST_PARTICLES = 1 << 16  # for one row
_GRID, _DRAWS = np.linspace(-6, 6, 97), 1024


@cache
def _normal_points(n_dimensions: int) -> tuple[Floats, Floats]:
    """Of shape (dimensions, points), and their log weights. They are the same in every call."""
    if n_dimensions == 1:
        return _GRID[np.newaxis], -(_GRID**2) / 2
    draws = np.random.default_rng(0).normal(size=(n_dimensions, _DRAWS // 2))
    return np.hstack((draws, -draws)), np.zeros(_DRAWS)


def _is_linear(family: Family, measured: list[int]) -> bool:
    return isinstance(family, Regression) and not any(
        isinstance(term, Curve) and term.parents[0] in measured for term in family.predictor.terms
    )


def _slopes(node: int, family: Regression, measured: list[int]) -> list[float]:
    """The family's row of B."""
    slopes, predictor = {node: 1.0}, family.predictor
    for term, coefficients in zip(predictor.terms, predictor.coefficients, strict=True):
        if isinstance(term, Line):
            slopes[term.parents[0]] = -coefficients.item()
    return [slopes.get(member, 0.0) / family.deviation for member in measured]


class _Integral:
    def __init__(self, query: Query) -> None:
        model = query.model
        self.measured = [node for node in query.unknown if node in model.transforms]
        self.arity = {n: len(model.states[n]) for n in query.unknown if n not in model.transforms}
        self.linear: dict[int, Regression] = {}
        self.bent: list[int] = []  # the other families that depend on z
        self.level: list[int] = []  # those that do not
        for node in query.families:
            family = model.families[node]
            if set(query.members(node)).isdisjoint(self.measured):
                self.level.append(node)
            elif isinstance(family, Regression) and _is_linear(family, self.measured):
                self.linear[node] = family
            else:
                self.bent.append(node)
        self.n_points = len(_normal_points(len(self.measured))[1]) if self.bent else 1
        self.n_combinations = math.prod(self.arity.values())

    def solve(self, query: Query) -> Particles:
        n_rows, families = len(query.rows), query.model.families
        n_cases = n_rows * self.n_combinations
        states = np.indices([*self.arity.values()]).reshape(-1, self.n_combinations)
        columns = query.known(query.families, self.n_combinations)
        columns |= zip(self.arity, np.tile(states, n_rows), strict=True)
        columns |= dict.fromkeys(self.measured, np.zeros(n_cases))
        slopes = np.array([_slopes(n, f, self.measured) for n, f in self.linear.items()])
        errors = np.array(
            [(columns[n] - f.mean(columns)) / f.deviation for n, f in self.linear.items()]
        )
        basis, triangle = np.linalg.qr(slopes)
        root = np.linalg.inv(triangle)  # of the covariance of z
        means = -root @ (basis.T @ errors)
        logs = -((errors + slopes @ means) ** 2).sum(axis=0) / 2
        for node in self.level:
            logs += families[node].log_density(columns[node], columns)
        columns |= zip(self.measured, means, strict=True)
        variances = dict(zip(self.measured, (root**2).sum(axis=1).tolist(), strict=True))
        if self.bent:
            columns, logs, variances = *self._weigh_points(query, columns, logs, root), {}
        values, variance = columns[query.target], variances.get(query.target, 0.0)
        return Particles(query.rows, values.reshape(n_rows, -1), logs.reshape(n_rows, -1), variance)

    def _weigh_points(
        self, query: Query, columns: dict[int, np.ndarray], logs: Floats, root: Floats
    ) -> tuple[dict[int, np.ndarray], Floats]:
        """`columns` has the means of z. Each case becomes one for each point about them."""
        points, log_weights = _normal_points(len(self.measured))
        offsets = dict(zip(self.measured, root @ points, strict=True))
        needed = {query.target}.union(*map(query.members, self.bent))
        columns = {
            node: np.add.outer(columns[node], offsets[node]).ravel()
            if node in offsets
            else columns[node].repeat(self.n_points)
            for node in needed
        }
        logs = np.add.outer(logs, log_weights).ravel()
        for node in self.bent:
            logs += query.model.families[node].log_density(columns[node], columns)
        return columns, logs


def integrate(query: Query) -> Iterator[Particles] | None:
    """None if no unknown is a measurement, one curves with another, or the states are too many."""
    integral = _Integral(query)
    n_particles = integral.n_combinations * integral.n_points
    is_normal = integral.measured and integral.linear.keys() >= set(integral.measured)
    if not is_normal or n_particles > _MOST_PARTICLES:
        return None
    return map(
        integral.solve, query.parts(n_particles + integral.n_combinations * len(query.families))
    )

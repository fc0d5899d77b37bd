"""Unknown measurements, integrated out for each combination of the unknown states.

Given the states, the standardised error of each linear family is a + B z in the unknown
measurements z, and B is the same in every row. So z is normal, by least squares, which is exact if
no other family depends on z. Those that do, by a curve or by log odds, weigh points of that normal.
"""

import math
from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np

from bncore.arrays import Floats
from islands.models.families import Additive, Family, Regression
from islands.models.inference.particles import Particles
from islands.models.inference.query import Query
from islands.models.terms import Curve, Line, Predictor

_MOST_PARTICLES = 1 << 16  # for one row
_DRAWS, _MOST_GRID_POINTS = 1024, 257
_GRID_REACH, _GRID_STEP = 6.0, 0.8  # in deviations: of the normal, and of the sharpest peak
_PROBES = np.linspace(-3, 3, 13)  # modelled values at which a term's slope is measured


@cache
def _draws(n_dimensions: int) -> tuple[Floats, Floats]:
    """Of shape (dimensions, points), and their log weights. They are the same in every call."""
    draws = np.random.default_rng(0).normal(size=(n_dimensions, _DRAWS // 2))
    return np.hstack((draws, -draws)), np.zeros(_DRAWS)


def _grid(sharpness: float) -> tuple[Floats, Floats]:
    """As `_draws`, for one dimension. Even steps converge exponentially on a smooth function."""
    n_points = 1 + math.ceil(2 * _GRID_REACH / _GRID_STEP * math.sqrt(1 + sharpness))
    grid = np.linspace(-_GRID_REACH, _GRID_REACH, min(n_points, _MOST_GRID_POINTS))
    return grid[np.newaxis], -(grid**2) / 2


def _split(family: Additive, measured: list[int]) -> tuple[Predictor, Predictor]:
    """The terms that do not depend on z, with the constant, and those that do."""
    whole = family.predictor
    parts = Predictor(whole.constant, [], []), Predictor(0 * whole.constant, [], [])
    for term, coefficients in zip(whole.terms, whole.coefficients, strict=True):
        part = parts[term.parents[0] in measured]
        part.terms.append(term)
        part.coefficients.append(coefficients)
    return parts


def _sharpness(family: Additive, node: int) -> float:
    outputs = _split(family, [node])[1]({node: _PROBES})
    return max(map(family.sharpness, np.diff(outputs, axis=0) / (_PROBES[1] - _PROBES[0])))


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
        self.n_combinations = math.prod(self.arity.values())
        self.level: list[int] = []  # the families that do not depend on z
        self.linear: dict[int, Regression] = {}
        self.bent: dict[int, Additive] = {}
        for node in query.families:
            family = model.families[node]
            if set(query.members(node)).isdisjoint(self.measured):
                self.level.append(node)
            elif isinstance(family, Regression) and _is_linear(family, self.measured):
                self.linear[node] = family
            else:
                assert isinstance(family, Additive)
                self.bent[node] = family

    @cached_property
    def _least_squares(self) -> tuple[Floats, Floats, Floats]:
        """B, an orthonormal basis of its columns, and a root of the covariance of z."""
        slopes = np.array([_slopes(n, f, self.measured) for n, f in self.linear.items()])
        basis, triangle = np.linalg.qr(slopes)
        return slopes, basis, np.linalg.inv(triangle)

    @cached_property
    def points(self) -> tuple[Floats, Floats]:
        """Offsets from the mean of z, of shape (measurements, points), and their log weights."""
        root = self._least_squares[2]
        if not self.bent:
            return np.zeros((len(root), 1)), np.zeros(1)
        points, log_weights = _draws(len(root))
        if len(root) == 1:
            sharpness = sum(_sharpness(family, *self.measured) for family in self.bent.values())
            points, log_weights = _grid(sharpness * root.item() ** 2)
        return root @ points, log_weights

    def solve(self, query: Query) -> Particles:
        """A case is one row with one combination of the states."""
        n_rows, (slopes, basis, root) = len(query.rows), self._least_squares
        states = np.indices([*self.arity.values()]).reshape(-1, self.n_combinations)
        columns = query.known(query.families, self.n_combinations)
        columns |= zip(self.arity, np.tile(states, n_rows), strict=True)
        columns |= dict.fromkeys(self.measured, np.zeros(n_rows * self.n_combinations))
        errors = np.array(
            [(columns[n] - f.mean(columns)) / f.deviation for n, f in self.linear.items()]
        )
        means = -root @ (basis.T @ errors)
        logs = -((errors + slopes @ means) ** 2).sum(axis=0) / 2
        for node in self.level:
            logs += query.model.families[node].log_density(columns[node], columns)
        offsets, log_weights = self.points
        logs = np.add.outer(logs, log_weights)
        spread = {
            node: np.add.outer(mean, offset).ravel()
            for node, mean, offset in zip(self.measured, means, offsets, strict=True)
        }
        for node, family in self.bent.items():
            fixed, moving = _split(family, self.measured)
            outputs = moving(spread).T.reshape(-1, *logs.shape) + fixed(columns).T[..., np.newaxis]
            logs += family.log_density_at(columns[node][:, np.newaxis], outputs)
        variance = 0.0
        if query.target in self.arity:
            spread[query.target] = columns[query.target].repeat(len(log_weights))
        elif not self.bent:
            variance = float((root[self.measured.index(query.target)] ** 2).sum())
        values = spread[query.target].reshape(n_rows, -1)
        return Particles(query.rows, values, logs.reshape(n_rows, -1), variance)


def integrate(query: Query) -> Iterator[Particles] | None:
    """None if no unknown is a measurement, one curves with another, or the states are too many."""
    integral = _Integral(query)
    if not integral.measured or not integral.linear.keys() >= set(integral.measured):
        return None
    n_points = len(integral.points[1])
    if integral.n_combinations * n_points > _MOST_PARTICLES:
        return None
    numbers_per_row = integral.n_combinations * (n_points + len(query.families))
    return map(integral.solve, query.parts(numbers_per_row))

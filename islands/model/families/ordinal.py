"""The family of an ordered category: a probit regression with thresholds (McCullagh 1980).

A hidden value is the parents' sum of terms plus standard normal noise, and the state is the number
of thresholds below it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Floats, Unsigned
from islands.model.families.coefficients import Errors, fisher_errors
from islands.model.families.family import Family
from islands.model.families.family_data import FamilyData
from islands.model.families.table import tabulated
from islands.model.families.terms import (
    ColumnDict,
    Columns,
    Fields,
    JsonVariables,
    Predictor,
    Slope,
    read_numbers,
)
from islands.model.families.uncertainty import Uncertainty
from islands.model.normal import log_normal_between, log_normal_density, normal_cdf, normal_quantile

_BEYOND = 1e3  # stands for the thresholds at infinity
_MAX_STEPS = 15
_CONVERGED = 1e-3  # nats


def _with_ends(thresholds: Floats) -> Floats:
    return np.concatenate(([-_BEYOND], thresholds, [_BEYOND]))


class _Derivatives(NamedTuple):
    """Of each row's log probability, with respect to the two ends of its interval of noise."""

    logs: Floats
    gradient: Floats  # (2, rows)
    curvature: Floats  # (2, 2, rows), the Hessian's negative


def _derivatives(thresholds: Floats, own: Unsigned, locations: Floats) -> _Derivatives:
    edges = _with_ends(thresholds)
    ends = np.array([edges[:-1][own], edges[1:][own]]) - locations
    logs = log_normal_between(*ends)
    gradient = np.exp(log_normal_density(ends) - logs) * [[-1], [1]]
    curvature = gradient * gradient[:, np.newaxis] + np.eye(2)[..., np.newaxis] * ends * gradient
    return _Derivatives(logs, gradient, curvature)


def _newton_system(
    found: _Derivatives, own: Unsigned, scores: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return the gradient and the information, for the thresholds and then the scores' multiple."""
    size = int(own.max()) + 3  # with the two thresholds at infinity
    last = np.full(len(own), size - 1)
    # Each end of a row's interval rises with one threshold, and falls with the multiple.
    ones = np.ones(len(own))
    parts: list[tuple[int, np.ndarray, Floats]] = [
        (0, own, ones),
        (1, own + 1, ones),
        (0, last, -scores),
        (1, last, -scores),
    ]
    gradient = np.zeros(size)
    information = np.zeros(size * size)
    for end, places, slopes in parts:
        gradient += np.bincount(places, weights * slopes * found.gradient[end], size)
        for other_end, other_places, other_slopes in parts:
            products = weights * slopes * other_slopes * found.curvature[end, other_end]
            information += np.bincount(places * size + other_places, products, size * size)
    free = [*range(1, size - 2), size - 1]
    return gradient[free], information.reshape(size, size)[np.ix_(free, free)]


def _fit_thresholds(own: Unsigned, scores: Floats, n_states: int) -> tuple[Floats, float]:
    """Return the likeliest thresholds and multiple of the rows' `scores`, by Newton's method.

    One further row is shared out among the states, so that none is impossible.
    """
    weights = np.append(np.ones(len(own)), np.full(n_states, 1 / n_states))
    own = np.append(own, np.arange(n_states))
    scores = np.append(scores, np.zeros(n_states))
    shares = np.bincount(own, weights).cumsum()[:-1] / weights.sum()
    parameters = np.append(normal_quantile(shares), 1.0)
    found = _derivatives(parameters[:-1], own, scores)
    for _ in range(_MAX_STEPS):
        gradient, information = _newton_system(found, own, scores, weights)
        step = np.linalg.lstsq(information, gradient, rcond=None)[0]
        while step @ gradient > _CONVERGED:
            tried = parameters + step
            if (np.diff(tried[:-1]) > 0).all():
                better = _derivatives(tried[:-1], own, tried[-1] * scores)
                if weights @ better.logs > weights @ found.logs:
                    parameters, found = tried, better
                    break
            step /= 2
        else:
            break
    return parameters[:-1], float(parameters[-1])


@dataclass
class Ordinal(Family):
    """A categorical variable whose states rise and fall together with one sum of terms."""

    kind = "ordinal"
    predictor: Predictor
    thresholds: Floats  # ascending, and one fewer than the states

    @property
    def predictors(self) -> dict[str, Predictor]:
        return {"predictor": self.predictor}

    @cached_property
    def table(self) -> Floats | None:
        return tabulated(self, self.predictor, len(self.thresholds) + 1)

    def probabilities(self, columns: Columns) -> Floats:
        edges = _with_ends(self.thresholds)[:, np.newaxis] - self.predictor(columns)[:, 0]
        # Each difference is taken in the tail where it is precise.
        rising, falling = np.diff(normal_cdf(edges), axis=0), -np.diff(normal_cdf(-edges), axis=0)
        return np.where(edges[:-1] > 0, falling, rising)

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        edges = _with_ends(self.thresholds)
        locations = self.predictor(columns)[:, 0]
        return log_normal_between(edges[:-1][own] - locations, edges[1:][own] - locations)

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Unsigned:
        hidden = self.predictor(columns)[:, 0] + rng.normal(size=n_rows)
        return np.searchsorted(self.thresholds, hidden).astype(np.uint16)

    def response(self, columns: Columns) -> Floats:
        return self.probability(-1, columns)

    def response_name(self, name: str, states: list[str]) -> str:
        return f"P({name} = {states[-1]})"

    def slope(self, parent: int, columns: Columns) -> Slope | None:
        if not (line := Slope.of(self.predictor, parent, columns, 1.0)):
            return None
        density = np.exp(log_normal_density(self.thresholds[-1] - self.predictor(columns)[:, 0]))
        return line._replace(values=line.values * density)

    def to_json(self, names: list[str]) -> Fields:
        return self.predictor.to_json(names) | {"thresholds": self.thresholds.tolist()}

    @classmethod
    def from_json(cls, fields: Fields, node: int, variables: JsonVariables) -> Self:
        thresholds = read_numbers(fields["thresholds"], variables.arity[node] - 1)
        if (np.diff(thresholds) <= 0).any():
            raise ValueError("its thresholds must increase")
        return cls(
            list(variables.number_of.values()),
            Predictor.from_json(fields, variables, 1),
            thresholds,
        )

    @classmethod
    def fit(cls, data: FamilyData) -> Self | None:
        """Take the score's regression of the states' normal scores, and fit its scale anew."""
        n_states = int(data.table.arity[data.node])
        if not (n_states and data.forms and (form := data.forms.regression)):
            return None
        predictor = data.predictor(form.mean, form.scale)
        columns = data.table.columns(data.members, data.own_rows)
        own = columns[data.node]
        thresholds, stretch = _fit_thresholds(
            own, np.broadcast_to(predictor(columns)[:, 0], len(own)), n_states
        )
        coefficients = [stretch * part for part in predictor.coefficients]
        return cls(
            data.parents,
            Predictor(stretch * predictor.constant, predictor.terms, coefficients),
            thresholds,
        )

    def uncertainty(self, own: np.ndarray, columns: ColumnDict, inflation: float) -> Uncertainty:
        return _OrdinalUncertainty(self, own, columns, inflation)


class _OrdinalUncertainty(Uncertainty):
    """The errors of the sum of terms, from the observed information."""

    family: Ordinal

    @cached_property
    def errors(self) -> list[tuple[str, Errors]]:
        predictor = self.family.predictor
        found = _derivatives(self.family.thresholds, self.own, predictor(self.columns)[:, 0])
        information = found.curvature.sum(axis=(0, 1)).clip(0)
        return [
            ("predictor", errors) for errors in fisher_errors(predictor, self.columns, information)
        ]

"""The family of a continuous variable with a point mass, such as a cost that is often zero."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bncore.arrays import Floats
from islands.model.families.coefficients import Errors, logistic_errors
from islands.model.families.family import Continuous, WeightedPredictor
from islands.model.families.family_data import FamilyData
from islands.model.families.regression import Regression
from islands.model.families.regression_errors import RegressionUncertainty
from islands.model.families.terms import (
    ColumnDict,
    Columns,
    Fields,
    JsonVariables,
    Predictor,
    Renumbering,
    Slope,
    read_numbers,
)
from islands.model.families.uncertainty import Uncertainty
from islands.model.normal import lower_tail_score

_INCREMENT = 1e-4  # for a numerical derivative, in standard deviations of the parent


@dataclass
class TwoPart(Continuous):
    """A variable that has one value with a logistic probability, and else follows a regression."""

    kind = "two_part"
    point_mass: float = field()
    of_mass: Predictor  # its log odds
    rest: Regression

    def __post_init__(self) -> None:
        self.transform = self.rest.transform
        self.support = self.rest.support

    @property
    def without_point_mass(self) -> Regression:
        return self.rest

    @property
    def log_odds(self) -> Predictor:
        return self.of_mass

    @property
    def predictors(self) -> dict[str, Predictor]:
        return {"of_mass": self.of_mass} | self.rest.predictors

    def with_predictors(self, changed: Mapping[str, Any]) -> Self:
        of_rest = dict(changed)
        of_mass = of_rest.pop("of_mass", self.of_mass)
        return replace(self, of_mass=of_mass, rest=self.rest.with_predictors(of_rest))

    def renumbered(self, number_of: Renumbering) -> Self:
        rest = self.rest.renumbered(number_of)
        of_mass = self.of_mass.renumbered(number_of)
        return replace(self, parents=rest.parents, of_mass=of_mass, rest=rest)

    def probabilities(self, columns: Columns) -> Floats:
        return np.exp(self._log_shares(columns)[::-1])

    @property
    def spread_predictor(self) -> Predictor | None:
        return self.rest.log_spread

    def relative_log_spread(self, columns: Columns) -> Floats | float:
        return self.rest.relative_log_spread(columns)

    def _log_shares(self, columns: Columns) -> tuple[Floats, Floats]:
        """Return the log probability of the point mass, and of the rest."""
        log_odds = self.of_mass(columns)[:, 0]
        log_rest = -np.logaddexp(0.0, log_odds)
        return log_odds + log_rest, log_rest

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        log_mass, log_rest = self._log_shares(columns)
        rest = log_rest + self.rest.log_density(own, columns)
        if self.resolution:  # the rest, once rounded, may have that value too
            log_mass = np.logaddexp(log_mass, rest + math.log(self.resolution))
        return np.where(own == self.point_mass, log_mass, rest)

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        assert self.rest.support
        log_rest = self._log_shares(columns)[1]
        values = np.array(self.point_mass)
        # On each side of the point mass, the rest's tail has all of the probability.
        if self.rest.support.low < self.point_mass:
            below = self._rest_quantile(lower_tail_score(normal_scores, log_rest), columns)
            values = np.minimum(below, values)
        if self.rest.support.high > self.point_mass:
            above = self._rest_quantile(-lower_tail_score(-normal_scores, log_rest), columns)
            values = np.where(above > self.point_mass, above, values)
        return values

    def score_below(self, own: Floats, columns: Columns) -> Floats:
        assert self.rest.support
        low = self.rest.support.low
        high = self.rest.support.high
        log_rest = self._log_shares(columns)[1]
        scores = self.rest.score_below(own, columns)
        scores = np.where((self.point_mass < low) & (own <= low), -np.inf, scores)
        scores = np.where((high < self.point_mass) & (high < own), np.inf, scores)
        below = lower_tail_score(scores, -log_rest) if low < self.point_mass else -np.inf
        above = -lower_tail_score(-scores, -log_rest) if high > self.point_mass else np.inf
        return np.where(own <= self.point_mass, below, above)

    def _rest_quantile(self, scores: Floats, columns: Columns) -> Floats:
        """Return the rest's quantiles, which are on its own side of a point mass at an end."""
        assert self.rest.support
        is_finite = np.isfinite(scores)
        values = self.rest.quantile(np.where(is_finite, scores, 0.0), columns)
        if self.rest.support.low > self.point_mass:
            values = np.maximum(values, self.rest.support.low)
        if self.rest.support.high < self.point_mass:
            values = np.minimum(values, self.rest.support.high)
        return np.where(is_finite, values, scores)

    def recorded(self, values: Floats, medians: Floats | None = None) -> Floats:
        return np.where(values == self.point_mass, values, self.rest.recorded(values, medians))

    def for_moments(self, values: Floats) -> Floats:
        return np.where(values == self.point_mass, values, self.rest.for_moments(values))

    def mean(self, columns: Columns, normal_scores: Floats | None = None) -> Floats:
        rest = self.rest.mean(columns, normal_scores)
        return self.point_mass + np.exp(self._log_shares(columns)[1]) * (rest - self.point_mass)

    def slope(self, parent: int, columns: Columns) -> Slope | None:
        line = Slope.of(self.of_mass, parent, columns, 1.0)
        if not line or (
            parent in self.rest.predictor.parents and not self.rest.slope(parent, columns)
        ):
            return None
        transform = line.transform
        moved = transform.invert(transform.standardise(columns[parent]) + _INCREMENT)
        shifted = {member: columns[member] for member in self.parents} | {parent: moved}
        change = self.response(shifted) - self.response(columns)
        return line._replace(values=change / (_INCREMENT * transform.scale))

    def location_predictors(self, columns: Columns) -> list[WeightedPredictor]:
        mass, rest = np.exp(self._log_shares(columns))
        return [
            WeightedPredictor(self.of_mass, mass * rest),
            WeightedPredictor(self.rest.predictor, rest * self.rest.spread(columns) ** -2.0),
        ]

    def to_json(self, names: list[str]) -> Fields:
        own = {"point_mass": self.point_mass}
        return own | {"log_odds": self.of_mass.to_json(names), "rest": self.rest.to_json(names)}

    @classmethod
    def from_json(cls, fields: Fields, node: int, variables: JsonVariables) -> Self:
        point_mass = read_numbers(fields["point_mass"]).item()
        rest = Regression.from_json(fields["rest"], node, variables)
        if not rest.support:
            raise ValueError("the rest needs its support")
        log_odds = Predictor.from_json(fields["log_odds"], variables, 1)
        return cls(rest.parents, point_mass, log_odds, rest)

    @classmethod
    def fit(cls, data: FamilyData) -> Self | None:
        if not (data.forms and data.forms.logistic and data.forms.regression):
            return None
        point_mass = data.table.profiles[data.node].point_mass
        column = data.table.rows.columns[data.node]
        rows = data.own_rows & (column != point_mass)
        if point_mass is None or not rows.any() or not (rest := Regression.fit(data, rows)):
            return None
        of_mass = data.predictor(data.forms.logistic).last_output()
        return cls(data.parents, point_mass, of_mass, rest)

    def uncertainty(self, own: np.ndarray, columns: ColumnDict, inflation: float) -> Uncertainty:
        return _TwoPartUncertainty(self, own, columns, inflation)


class _TwoPartUncertainty(RegressionUncertainty):
    """The errors of the two parts, which are independent."""

    @cached_property
    def errors(self) -> list[tuple[str, Errors]]:
        mass = np.broadcast_to(self.family.probability(1, self.columns), (1, len(self.own)))
        found = logistic_errors(self.family.of_mass, self.columns, mass)
        return [*(("of_mass", errors) for errors in found), *super().errors]

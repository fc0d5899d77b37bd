"""The family of a continuous variable: a location-scale regression, with any point mass.

A value x becomes a standard normal score in steps, of which a plain family has only two:

    z = transform(x)
    latent = calibration(z)
    noise = (latent - mean(parents)) / (deviation * exp(log_spread(parents)))
    score = noise_scores(noise)
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from bncore.arrays import Floats
from islands.data.schema.transform import Transform
from islands.model.families.family import Continuous, LinearGaussian, Slope, WeightedPredictor
from islands.model.families.monotone import MonotoneMap
from islands.model.families.support import Support
from islands.model.families.terms import (
    Columns,
    Fields,
    Predictor,
    Schema,
    read_numbers,
    read_transform,
)
from islands.model.normal import (
    log_normal_between,
    log_normal_density,
    lower_tail_score,
    normal_quantile,
)

_POINTS_FOR_A_MEAN = 16
_DERIVATIVE_STEP = 1e-4  # in standard deviations of the parent


@dataclass
class Regression(Continuous):
    """A variable whose location and spread are sums of terms, after its transform."""

    kind = "regression"
    predictor: Predictor
    transform: Transform
    deviation: float  # after the transform
    log_spread: Predictor | None = None
    noise_scores: MonotoneMap | None = None  # without it, the noise is normal
    # It mends what the rest leaves of the column's own distribution: its floor, humps and heaps.
    calibration: MonotoneMap | None = None
    support: Support | None = None

    @property
    def spread_predictor(self) -> Predictor | None:
        return self.log_spread

    @property
    def step(self) -> float:
        return self.support.step if self.support else 0.0

    @property
    def is_plain(self) -> bool:
        """Whether z is normal, with the same standard deviation in every row."""
        return not (self.log_spread or self.noise_scores or self.calibration)

    def given(self, known: Mapping[int, np.ndarray]) -> Self:
        log_spread = self.log_spread.given(known) if self.log_spread else None
        return replace(self, predictor=self.predictor.given(known), log_spread=log_spread)

    def location(self, columns: Columns) -> Floats:
        """Return each row's mean of the latent variable."""
        return self.predictor(columns)[:, 0]

    def spread(self, columns: Columns) -> Floats | float:
        """Return each row's scale of the noise."""
        if self.log_spread:
            return self.deviation * np.exp(self.log_spread(columns)[:, 0])
        return self.deviation

    def _ceiling(self) -> tuple[float, float] | None:
        """Return the value above which a logarithm goes on as a straight line, and its slope there.

        An estimated tail says little beyond the data, and exponentiated it could swamp the mean.
        """
        if self.is_plain or not self.support or self.transform.log_shift is None:
            return None
        high = self.support.high
        return high, 1 / ((high + self.transform.log_shift) * self.transform.scale)

    def standardise(self, values: Floats) -> tuple[Floats, Floats]:
        """Return z for each value, and the log of its slope."""
        ceiling = self._ceiling()
        capped = np.minimum(values, ceiling[0]) if ceiling else values
        standardised = self.transform.standardise(capped)
        log_slopes = self.transform.log_slope(standardised)
        if ceiling:
            return standardised + ceiling[1] * (values - capped), log_slopes
        return standardised, log_slopes

    def scores(self, values: Floats, columns: Columns) -> tuple[Floats, Floats]:
        """Return each value's standard normal score, and the log of that's slope."""
        latent, log_slopes = self.standardise(values)
        if self.calibration:
            log_slopes = log_slopes + self.calibration.log_slope(latent)
            latent = self.calibration(latent)
        spread = self.spread(columns)
        noise = (latent - self.location(columns)) / spread
        log_slopes = log_slopes - np.log(spread)
        if self.noise_scores:
            return self.noise_scores(noise), log_slopes + self.noise_scores.log_slope(noise)
        return noise, log_slopes

    def interval(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the ends of the interval that each recorded value stands for."""
        half = self.step / 2
        if self.transform.log_shift is None:
            return values - half, values + half
        return np.maximum(values - half, (values - self.transform.log_shift) / 2), values + half

    def _interval_scores(self, values: Floats, columns: Columns) -> Floats:
        """Return the normal scores of both ends of each value's interval, of shape (2, rows)."""
        latent, _ = self.standardise(np.array(self.interval(values)))
        if self.calibration:
            latent = self.calibration(latent)
        noise = (latent - self.location(columns)) / self.spread(columns)
        return self.noise_scores(noise) if self.noise_scores else noise

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        if self.support and self.support.step:
            low, high = self._interval_scores(own, columns)
            logs = log_normal_between(low, high) - math.log(self.support.step)
        else:
            scores, log_slopes = self.scores(own, columns)
            logs = log_normal_density(scores) + log_slopes
        if self.transform.log_shift is None:
            return logs
        return np.where(own > -self.transform.log_shift, logs, -np.inf)

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        noise = self.noise_scores.inverse(normal_scores) if self.noise_scores else normal_scores
        latent = self.location(columns) + self.spread(columns) * noise
        standardised = self.calibration.inverse(latent) if self.calibration else latent
        if ceiling := self._ceiling():
            top = self.transform.standardise(np.array(ceiling[0]))
            beyond = np.maximum(standardised - top, 0.0) / ceiling[1]
            return self.transform.invert(np.minimum(standardised, top)) + beyond
        return self.transform.invert(standardised)

    def draw_normal_scores(self, own: Floats, columns: Columns, rng: np.random.Generator) -> Floats:
        return self.scores(own, columns)[0]  # each value has only one

    def score_below(self, own: Floats, columns: Columns) -> Floats:
        return self.scores(own, columns)[0]

    def recorded(self, values: Floats, medians: Floats | None = None) -> Floats:
        if self.support:
            return self.support.recorded(values, medians)
        # A column is taken as a logarithm only if it has no negative values.
        return values if self.transform.log_shift is None else np.maximum(values, 0)

    def for_moments(self, values: Floats) -> Floats:
        return self.support.rounded_near_ends(values) if self.support else values

    def linear_gaussian(self, unknown: Collection[int]) -> LinearGaussian | None:
        lines = {
            parent: self.predictor.line(parent) for parent in self.parents if parent in unknown
        }
        slopes = {parent: Slope(*line) for parent, line in lines.items() if line}
        if not self.is_plain or len(slopes) < len(lines):
            return None
        return LinearGaussian(self.transform, self.location, slopes, self.deviation)

    def response(self, columns: Columns) -> Floats:
        return self.transform.centre + self.transform.scale * self.location(columns)

    def response_name(self, name: str, states: list[str]) -> str:
        return self.transform.quantity(name)

    def slope(self, parent: int, columns: Columns) -> Slope | None:
        return Slope.of(self.predictor, parent, columns, self.transform.scale)

    def location_predictors(self, columns: Columns) -> list[WeightedPredictor]:
        return [WeightedPredictor(self.predictor, self.spread(columns) ** -2.0)]

    def to_json(self, names: list[str]) -> Fields:
        fields: Fields = {"transform": asdict(self.transform), "deviation": self.deviation}
        fields |= self.predictor.to_json(names)
        if self.log_spread:
            fields["log_spread"] = self.log_spread.to_json(names)
        parts = {name: getattr(self, name) for name in _OPTIONAL_PARTS}
        return fields | {name: part.to_json() for name, part in parts.items() if part}

    @classmethod
    def from_json(cls, fields: Fields, node: int, schema: Schema) -> Self:
        if not 0 < fields["deviation"] < math.inf:
            raise ValueError("its deviation must be a number above zero")
        parts = {n: kind.from_json(fields[n]) for n, kind in _OPTIONAL_PARTS.items() if n in fields}
        if "log_spread" in fields:
            parts["log_spread"] = Predictor.from_json(fields["log_spread"], schema, 1)
        return cls(
            list(schema.number_of.values()),
            Predictor.from_json(fields, schema, 1),
            read_transform(fields["transform"]),
            float(fields["deviation"]),
            **parts,
        )


_OPTIONAL_PARTS: dict[str, Any] = {
    "noise_scores": MonotoneMap,
    "calibration": MonotoneMap,
    "support": Support,
}


@dataclass
class TwoPart(Continuous):
    """A variable that has one value with a logistic probability, and else follows a regression."""

    kind = "two_part"
    point_mass: float
    # Its probability is spread over this width, so that it is a density as the rest is.
    width: float
    log_odds: Predictor
    rest: Regression

    @property
    def spread_predictor(self) -> Predictor | None:
        return self.rest.log_spread

    def given(self, known: Mapping[int, np.ndarray]) -> Self:
        return replace(self, log_odds=self.log_odds.given(known), rest=self.rest.given(known))

    @property
    def step(self) -> float:
        return self.rest.step

    def log_shares(self, columns: Columns) -> tuple[Floats, Floats]:
        """Return the log probability of the point mass, and of the rest."""
        log_odds = self.log_odds(columns)[:, 0]
        log_rest = -np.logaddexp(0.0, log_odds)
        return log_odds + log_rest, log_rest

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        log_mass, log_rest = self.log_shares(columns)
        rest = log_rest + self.rest.log_density(own, columns)
        return np.where(own == self.point_mass, log_mass - math.log(self.width), rest)

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        assert self.rest.support
        log_rest = self.log_shares(columns)[1]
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
        log_rest = self.log_shares(columns)[1]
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

    def response(self, columns: Columns) -> Floats:
        levels = (np.arange(_POINTS_FOR_A_MEAN) + 0.5) / _POINTS_FOR_A_MEAN
        rest = self.rest.quantile(normal_quantile(levels)[:, np.newaxis], columns).mean(axis=0)
        return self.point_mass + np.exp(self.log_shares(columns)[1]) * (rest - self.point_mass)

    def response_name(self, name: str, states: list[str]) -> str:
        return f"the mean of {name}"

    def slope(self, parent: int, columns: Columns) -> Slope | None:
        line = Slope.of(self.log_odds, parent, columns, 1.0)
        if not line or (
            parent in self.rest.predictor.parents and not self.rest.slope(parent, columns)
        ):
            return None
        transform = line.transform
        moved = transform.invert(transform.standardise(columns[parent]) + _DERIVATIVE_STEP)
        shifted = {member: columns[member] for member in self.parents} | {parent: moved}
        change = self.response(shifted) - self.response(columns)
        return line._replace(values=change / (_DERIVATIVE_STEP * transform.scale))

    def location_predictors(self, columns: Columns) -> list[WeightedPredictor]:
        mass, rest = np.exp(self.log_shares(columns))
        return [
            WeightedPredictor(self.log_odds, mass * rest),
            WeightedPredictor(self.rest.predictor, rest * self.rest.spread(columns) ** -2.0),
        ]

    def to_json(self, names: list[str]) -> Fields:
        own = {"point_mass": self.point_mass, "width": self.width}
        return own | {"log_odds": self.log_odds.to_json(names), "rest": self.rest.to_json(names)}

    @classmethod
    def from_json(cls, fields: Fields, node: int, schema: Schema) -> Self:
        point_mass, width = read_numbers([fields["point_mass"], fields["width"]], 2).tolist()
        rest = Regression.from_json(fields["rest"], node, schema)
        if width <= 0 or not rest.support:
            raise ValueError("it needs a width above zero, and the rest needs its support")
        log_odds = Predictor.from_json(fields["log_odds"], schema, 1)
        return cls(rest.parents, point_mass, width, log_odds, rest)

"""The family of a continuous variable: a location-scale regression.

A value x becomes a standard normal score by four maps, of which a plain family has only two:

    z = transform(x)
    latent = calibration(z), the column's normal scores
    noise = (latent - mean(parents)) / (deviation * exp(max(log_spread(parents), floor)))
    score = noise_scores(noise)
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bncore.arrays import Bools, Floats
from bncore.scores.moments import EXACT_FIT, MAX_FEATURES
from islands.data.schema.monotone import MonotoneMap
from islands.data.schema.transform import Transform
from islands.model.families.family import (
    Continuous,
    Equation,
    LinearGaussian,
    ResponseScale,
    WeightedPredictor,
)
from islands.model.families.family_data import FamilyData, FittedRegression
from islands.model.families.least_squares import least_squares
from islands.model.families.means import MeanTable, with_rows_means
from islands.model.families.normal_scores import fit_normal_scores
from islands.model.families.regression_errors import RegressionUncertainty
from islands.model.families.support import Support
from islands.model.families.terms import (
    ColumnDict,
    Columns,
    Effects,
    Fields,
    JsonVariables,
    Line,
    Predictor,
    Slope,
    read_transform,
    transform_fields,
)
from islands.model.families.uncertainty import Uncertainty
from islands.model.normal import (
    log_normal_between,
    log_normal_density,
    normal_moments_between,
)

_COARSE_STEP = 0.2  # standard deviations, as between counts with a mean of up to 25


@dataclass
class Regression(Continuous):
    """A variable whose location and spread are sums of terms, after its transform."""

    kind = "regression"
    predictor: Predictor
    transform: Transform = field()
    deviation: float  # after the transform
    log_spread: Predictor | None = None
    noise_scores: MonotoneMap | None = None  # without it, the noise is normal
    # It gives the column its own distribution: its floor, humps and heaps.
    calibration: MonotoneMap | None = None
    support: Support | None = None
    # The score sees no spread below a step between recorded values, so none is fitted there.
    spread_floor: float = -math.inf

    @property
    def spread_predictor(self) -> Predictor | None:
        return self.log_spread

    @property
    def predictors(self) -> dict[str, Predictor]:
        spread = {"log_spread": self.log_spread} if self.log_spread else {}
        return {"predictor": self.predictor} | spread

    def with_predictors(self, changed: Mapping[str, Any]) -> Self:
        family = super().with_predictors(changed)
        if family.log_spread and not family.log_spread.terms:  # a constant spread stays plain
            deviation = self.deviation * math.exp(
                max(family.log_spread.constant.item(), self.spread_floor)
            )
            return replace(family, deviation=deviation, log_spread=None)
        return family

    @property
    def response_scale(self) -> ResponseScale | None:
        if self.calibration or self.transform.width is not None:
            return None
        if self.transform.log_shift is None:
            return "identity"
        return None if self.transform.log_shift else "log"

    @property
    def equation(self) -> Equation:
        return Equation(
            self.predictor, self.spread, self.noise, not self.noise_scores, bool(self.calibration)
        )

    @property
    def is_plain(self) -> bool:
        """Whether z is normal, with the same standard deviation in every row."""
        return not (self.log_spread or self.noise_scores or self.calibration)

    def location(self, columns: Columns) -> Floats:
        """Return each row's mean of the latent variable."""
        return self.predictor(columns)[:, 0]

    def relative_log_spread(self, columns: Columns) -> Floats | float:
        return self.log_spread(columns)[:, 0].clip(self.spread_floor) if self.log_spread else 0.0

    def spread(self, columns: Columns) -> Floats | float:
        """Return each row's scale of the noise."""
        return self.deviation * np.exp(self.relative_log_spread(columns))

    def noise(self, normal_scores: Floats) -> Floats:
        """Return the quantiles of the noise."""
        return self.noise_scores.inverse(normal_scores) if self.noise_scores else normal_scores

    def _straight_beyond(self) -> Floats | None:
        """Return the two values beyond which a curved transform goes on as a straight line.

        An estimated tail says little beyond the data, and exponentiated it could swamp the mean.
        A logarithm needs no such line below, where it keeps the values positive.
        """
        if not self.support or self.transform.is_linear:
            return None
        if self.transform.width is not None:
            return np.array([self.support.low, self.support.high])
        return None if self.is_plain else np.array([-np.inf, self.support.high])

    def standardise(self, values: Floats) -> tuple[Floats, Floats]:
        """Return z for each value, and the log of its slope."""
        ends = self._straight_beyond()
        within = values if ends is None else values.clip(*ends)
        standardised = self.transform.standardise(within)
        log_slopes = self.transform.log_slope(standardised)
        if ends is not None:
            standardised = standardised + np.exp(log_slopes.clip(max=700)) * (values - within)
        return standardised, log_slopes

    def _from_latent(self, latent: Floats) -> Floats:
        standardised = self.calibration.inverse(latent) if self.calibration else latent
        if (ends := self._straight_beyond()) is None:
            return self.transform.invert(standardised)
        within = standardised.clip(*self.transform.standardise(ends))
        beyond = (standardised - within) * np.exp(-self.transform.log_slope(within))
        return self.transform.invert(within) + beyond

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

    def _interval_scores(self, values: Floats, columns: Columns) -> Floats:
        """Return the normal scores of both ends of each value's interval, of shape (2, rows)."""
        latent, _ = self.standardise(np.array(self.interval(values)))
        if self.calibration:
            latent = self.calibration(latent)
        noise = (latent - self.location(columns)) / self.spread(columns)
        return self.noise_scores(noise) if self.noise_scores else noise

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        if self.support and self.support.resolution:
            low, high = self._interval_scores(own, columns)
            logs = log_normal_between(low, high) - math.log(self.support.resolution)
        else:
            scores, log_slopes = self.scores(own, columns)
            logs = log_normal_density(scores) + log_slopes
        if self.transform.log_shift is None:
            return logs
        return np.where(own > -self.transform.log_shift, logs, -np.inf)

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        return self._from_latent(
            self.location(columns) + self.spread(columns) * self.noise(normal_scores)
        )

    @property
    def is_fitted_to_means(self) -> bool:
        """Whether the likelihood would miss the rows' means, which depend on their tail.

        It would where a map was estimated from ranks. On a curved scale, a tail that is too thin
        for a map still moves a group's mean. Only a flexible score gives a family its support.
        """
        has_groups = any(isinstance(term, Effects) for term in self.predictor.terms)
        is_curved = bool(self.support) and not self.transform.is_linear
        return bool(self.noise_scores or self.calibration) or (has_groups and is_curved)

    def mean_table(self, columns: Columns, n_rows: int) -> MeanTable:
        """Tabulate the mean around the locations and the spreads of some rows."""

        def quantiles(location: Floats, spread: Floats, scores: Floats) -> Floats:
            return self.for_moments(self._from_latent(location + spread * self.noise(scores)))

        locations = np.broadcast_to(self.location(columns), n_rows)
        spreads = np.broadcast_to(self.spread(columns), n_rows)
        return MeanTable(quantiles, locations, spreads, self.resolution)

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
        if not self.is_plain or self.transform.width is not None or len(slopes) < len(lines):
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
        fields: Fields = {
            "transform": transform_fields(self.transform),
            "deviation": self.deviation,
        }
        fields |= self.predictor.to_json(names)
        if self.log_spread:
            fields["log_spread"] = self.log_spread.to_json(names)
            if math.isfinite(self.spread_floor):
                fields["spread_floor"] = self.spread_floor
        parts = {name: getattr(self, name) for name in _OPTIONAL_PARTS}
        return fields | {name: part.to_json() for name, part in parts.items() if part}

    @classmethod
    def from_json(cls, fields: Fields, node: int, variables: JsonVariables) -> Self:
        if not 0 < fields["deviation"] < math.inf:
            raise ValueError("its deviation must be a number above zero")
        parts = {n: kind.from_json(fields[n]) for n, kind in _OPTIONAL_PARTS.items() if n in fields}
        if "log_spread" in fields:
            parts["log_spread"] = Predictor.from_json(fields["log_spread"], variables, 1)
            parts["spread_floor"] = float(fields.get("spread_floor", -math.inf))
        return cls(
            list(variables.number_of.values()),
            Predictor.from_json(fields, variables, 1),
            read_transform(fields["transform"]),
            float(fields["deviation"]),
            **parts,
        )

    @classmethod
    def fit(cls, data: FamilyData, rows: Bools | None = None) -> Self | None:
        """Take the form that the score fitted to the variable's own rows, or to some of them."""
        if not (data.forms and (form := data.forms.regression)) or data.table.arity[data.node]:
            return None
        table = data.table
        rows = data.own_rows if rows is None else rows
        profile = table.profiles[data.node]
        family = cls(
            data.parents,
            data.predictor(form.mean, form.scale),
            table.transform(data.node, form.scale.is_untransformed),
            deviation=1.0,
            log_spread=form.log_spread and data.predictor(form.log_spread),
            spread_floor=form.spread_floor if form.log_spread else -math.inf,
            calibration=profile.normal_scores if form.scale.has_normal_scores else None,
        )
        columns = table.columns(data.members, rows)
        own = columns[data.node]
        if table.is_flexible and len(own):
            family.support = (Support.widened if table.may_wander(data.node) else Support.of)(own)
        family._fit_deviation(data, form, rows & ~table.has_far_value(data.members))
        if form.has_free_noise:
            family.noise_scores = fit_normal_scores(np.sort(family.scores(own, columns)[0]))
        is_coarse = family._is_coarse(own)
        if family.is_fitted_to_means or is_coarse:
            means = family.mean_table(columns, len(own))
            # The score keeps a coarse column plain, so its mean may need curves that it lacks.
            free = data.with_splines(family.predictor) if is_coarse else family.predictor
            family.predictor = with_rows_means(free, means, own, columns).without_idle_splines()
        return family

    def _is_coarse(self, own: Floats) -> bool:
        """Return whether the step between the values of a typical row is a good part of a z."""
        if not self.resolution:
            return False
        low, high = self.transform.standardise(np.array(self.interval(own)))
        return bool(np.median(high - low) > _COARSE_STEP)

    def _fit_deviation(self, data: FamilyData, form: FittedRegression, rows: Bools) -> None:
        """Set the scale of the noise from some rows, and centre it."""
        columns = data.table.columns(data.members, rows)
        own = self.transform.standardise(columns[data.node])
        terms = [term for term in self.predictor.terms if isinstance(term, Effects | Line)]
        if form.is_least_squares and sum(term.n_coefficients for term in terms) <= 2 * MAX_FEATURES:
            # The kernel's single precision cannot resolve parents that are nearly collinear.
            whole = self.transform.standardise(data.table.rows.columns[data.node])
            prior_variance = max(float(whole.var()), 1.0)
            self.predictor, self.deviation = least_squares(own, terms, columns, prior_variance)
            return
        if not len(own):
            return
        spread = np.broadcast_to(self.spread(columns), len(own))
        noise, unseen = self.scores(columns[data.node], columns)[0], 0.0
        if self.calibration and self.resolution:
            # A rounded value leaves its normal score open within an interval, which may be wide.
            low, high = self.calibration(
                self.transform.standardise(np.array(self.interval(columns[data.node])))
            )
            scores, variances = normal_moments_between(low, high)
            noise, unseen = (scores - self.location(columns)) / spread, float(np.mean(variances))
        # A weighted fit need not leave normal noise with a mean of 0.
        shift = np.average(noise * spread, weights=spread**-2)
        self.predictor.constant = self.predictor.constant + shift
        self.deviation = math.sqrt(max(float(noise.var()) * (1 + unseen), EXACT_FIT))

    def uncertainty(self, own: np.ndarray, columns: ColumnDict, inflation: float) -> Uncertainty:
        return RegressionUncertainty(self, own, columns, inflation)


_OPTIONAL_PARTS: dict[str, Any] = {
    "noise_scores": MonotoneMap,
    "calibration": MonotoneMap,
    "support": Support,
}

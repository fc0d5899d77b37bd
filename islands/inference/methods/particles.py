"""A query's answer: the target's distribution in each of some rows, as weighted values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.schema.transform import Transform
from islands.model.bisection import bisect
from islands.model.families.family import Continuous
from islands.model.families.terms import Columns
from islands.model.normal import normal_cdf, normal_quantile

_MIN_TAIL = 1e-15  # a smaller probability would be lost in a sum of weights


def largest_by_owner(owners: Ints, values: Floats, n_owners: int) -> Floats:
    """Return each owner's largest value, or the lowest float if it has none above that."""
    largest = np.full(n_owners, np.finfo(float).min)
    np.maximum.at(largest, owners, values)
    return largest


def relative_weights(logs: Floats) -> Floats:
    """Return the weights as shares of the largest along the last axis."""
    return np.exp(logs - logs.max(axis=-1, keepdims=True, initial=np.finfo(float).min))


def chosen(log_weights: Floats, levels: Floats) -> Ints:
    """Return the option at each level, from 0 to 1, of the cumulative weights in its row.

    The shapes are (rows, options) and (rows, levels). A row without any weight gives option 0.
    """
    totals = relative_weights(log_weights).cumsum(axis=1)
    last = totals.argmax(axis=1)[:, np.newaxis]  # the last option that has any weight
    # One search serves all the rows, once each row's totals begin where those before it end.
    rows = np.arange(len(totals))[:, np.newaxis]
    totals = totals / totals[:, -1:].clip(1) + rows
    found = np.searchsorted(totals.ravel(), levels + rows, side="right")
    return np.minimum(found - rows * totals.shape[1], last)


class JointDraws(NamedTuple):
    """Draws of all of a query's unknowns together, for some of its rows."""

    rows: Ints  # row numbers in the table
    columns: dict[int, np.ndarray]  # for each unknown, of shape (rows, draws)
    is_possible: Bools  # for each row; where its evidence is not, the draws are arbitrary
    is_exact: bool = True


@dataclass
class Particles:
    """Weighted values of the target. Each row, called their owner, may have any number of them.

    A row's weights sum to the likelihood of the known cells in the query's families.
    """

    rows: Ints  # row numbers in the table
    owners: Ints  # for each particle, the position of its row in `rows`
    values: np.ndarray  # state codes, or values in their own units
    log_weights: Floats

    def _sums(self, numbers: Floats) -> Floats:
        return np.bincount(self.owners, numbers, len(self.rows)).astype(np.float64, copy=False)

    @cached_property
    def _normalised(self) -> tuple[Floats, Floats]:
        """Each particle's share of its row's weight, and each row's log total."""
        largest = largest_by_owner(self.owners, self.log_weights, len(self.rows))
        weights = np.exp(self.log_weights - largest[self.owners])
        totals = self._sums(weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            return weights / totals[self.owners], largest + np.log(totals)

    def log_evidence(self) -> Floats:
        """Return each row's log-likelihood, which is -inf for impossible evidence."""
        return self._normalised[1]

    def probabilities(self, n_states: int) -> Floats:
        """Return a categorical target's probabilities, of shape (rows, states)."""
        places = n_states * self.owners + self.values.astype(np.intp)
        totals = np.bincount(places, self._normalised[0], n_states * len(self.rows))
        return totals.reshape(-1, n_states).astype(np.float64, copy=False)

    def _mixture_moments(self, means: Floats, deviations: Floats | float) -> Floats:
        weights = self._normalised[0]
        means = np.where(weights > 0, means, 0.0)  # a value with no weight may overflow
        mean = self._sums(weights * means)
        errors = np.where(weights > 0, means - mean[self.owners], 0.0)
        # Rescale before squaring, since the square of 1e-200 underflows to zero.
        unit = max(np.abs(errors).max(), np.max(deviations)) or 1.0
        variance = self._sums(weights * ((errors / unit) ** 2 + (deviations / unit) ** 2))
        return np.column_stack((mean, unit * np.sqrt(variance)))

    def moments(self) -> Floats:
        """Return a continuous target's mean and standard deviation, of shape (rows, 2)."""
        return self._mixture_moments(self.values, 0.0)

    def quantiles(self, levels: Floats) -> Floats:
        """Return a continuous target's quantiles, of shape (rows, levels)."""
        quantiles = np.full((len(self.rows), len(levels)), np.nan)
        kept = np.flatnonzero(self._normalised[0] > 0)
        if not len(kept):
            return quantiles
        kept = kept[np.lexsort((self.values[kept], self.owners[kept]))]
        values = self.values[kept]
        weights = self._normalised[0][kept]
        starts = np.flatnonzero(np.diff(self.owners[kept], prepend=-1))
        first = starts[:, np.newaxis]
        last = np.append(starts[1:], len(kept))[:, np.newaxis] - 1
        # One running total serves all the rows, since each row's weights add 1 to it.
        totals = weights.cumsum() - weights / 2
        offsets = totals[first] - weights[first] / 2
        after = np.searchsorted(totals, offsets + levels)
        neighbours = np.clip([after - 1, after], first, last)
        # Against normal scores, the quantile function is nearly straight between particles.
        below, above = normal_quantile(
            np.clip(totals[neighbours] - offsets, _MIN_TAIL, 1 - _MIN_TAIL)
        )
        shares = (normal_quantile(levels) - below) / np.where(above > below, above - below, 1.0)
        low, high = values[neighbours]
        quantiles[self.owners[kept[starts]]] = low + shares.clip(0, 1) * (high - low)
        return quantiles


@dataclass
class OwnFamily(Particles):
    """The answer where all of a continuous target's parents are known, and no descendant is.

    The posterior is then the target's own family, whose quantiles are exact.
    """

    family: Continuous
    parents: Columns  # their values in the `rows`

    def quantiles(self, levels: Floats) -> Floats:
        """Return the family's quantiles, of shape (rows, levels)."""
        found = self.family.quantile(normal_quantile(levels)[:, np.newaxis], self.parents)
        return np.broadcast_to(found.T, (len(self.rows), len(levels)))


@dataclass
class NormalMixture(Particles):
    """A mixture of distributions that are normal on a transformed scale.

    On that scale, `values` are the components' means and `deviation` their standard deviation.
    If each row has a single component, it may have a deviation of its own.
    """

    deviation: Floats | float
    transform: Transform

    def moments(self) -> Floats:
        """Return the mean and standard deviation, which are a lognormal's under a log transform."""
        spread = self.deviation * self.transform.scale
        if self.transform.log_shift is None:
            return self._mixture_moments(self.transform.invert(self.values), spread)
        means = np.exp(self.values * self.transform.scale + self.transform.centre + spread**2 / 2)
        deviations = means * np.sqrt(np.expm1(spread**2))
        return self._mixture_moments(means - self.transform.log_shift, deviations)

    def quantiles(self, levels: Floats) -> Floats:
        """Return quantiles, by bisection between those of the lowest and the highest component."""
        # Every row has one component for each combination of the unknown states.
        means = self.values.reshape(len(self.rows), -1, 1)
        weights = self._normalised[0].reshape(means.shape)
        deviations = np.reshape(self.deviation, (-1, 1))
        low = means.min(axis=1) + deviations * normal_quantile(levels)

        def is_below(values: Floats) -> Bools:
            scores = (values[:, np.newaxis] - means) / deviations[..., np.newaxis]
            return np.asarray((weights * normal_cdf(scores)).sum(axis=1) < levels)

        return self.transform.invert(bisect(is_below, low, low + np.ptp(means, axis=1)))

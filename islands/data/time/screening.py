"""Quick linear regressions, which stand in for the search where a choice must come before it."""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.schema.dataset import MISSING_CODE, DataMatrix

_MAX_INDICATORS = 3  # of one categorical variable: those of its commonest states
_MAX_DEVIATIONS = 5.0  # from the median, in units of the spread between the outer deciles
_MAX_SELECTED = 24  # for one response
_MIN_UNEXPLAINED = 1e-5  # a share of the variance; single precision resolves nothing less
_TINY = 1e-20


class Features(NamedTuple):
    """Variables as numbers: a continuous one itself, and a categorical one as indicators."""

    values: np.ndarray  # (features, rows), standardised float32, with NaN for a missing value
    owners: Ints  # (features,) the variable of each, ascending

    def first_of_each(self) -> "Features":
        """Return one feature for each variable."""
        _, places = np.unique(self.owners, return_index=True)
        return Features(self.values[places], self.owners[places])


def spread_over(items: np.ndarray, number: int) -> np.ndarray:
    """Return up to `number` of the items, evenly spaced."""
    return items[:: max(math.ceil(len(items) / number), 1)]


def _bounded(values: Floats) -> Floats:
    """Return a continuous column within [-1, 1], after its far outliers have been moved in."""
    observed = spread_over(values[~np.isnan(values)], 1000)
    if not len(observed):
        return values
    low, median, high = np.sort(observed)[np.array([1, 5, 9]) * len(observed) // 10]
    values = values - median
    reach = _MAX_DEVIATIONS * (high - low) or np.nanmax(np.abs(values)) or 1.0
    return (values / reach).clip(-1, 1)


def features_of(data: DataMatrix, nodes: Ints, rows: Ints | slice = slice(None)) -> Features:
    """Return the features of some variables, without any that is constant in these rows."""
    columns = data.columns()
    found = []
    owners = []
    for node in nodes.tolist():
        column = columns[node][rows]
        if data.arity[node]:
            counts = np.bincount(column[column != MISSING_CODE], minlength=data.arity[node])
            states = np.argsort(-counts, kind="stable")[:-1][:_MAX_INDICATORS]
            own = [np.where(column == MISSING_CODE, np.nan, column == state) for state in states]
        else:
            own = [_bounded(column)]
        for feature in own:
            observed = feature[~np.isnan(feature)]
            if len(observed) and (deviation := observed.std()) > 0:
                found.append(((feature - observed.mean()) / deviation).astype(np.float32))
                owners.append(node)
    n_rows = len(data.codes[0, rows])
    return Features(np.array(found, np.float32).reshape(-1, n_rows), np.array(owners, np.int64))


def row_products(first: Floats, second: Floats) -> Floats:
    """Return the dot product of each row of one matrix with the same row of another."""
    return np.einsum("ij,ij->i", first, second)


def neighbour_correlations(values: Floats) -> Floats:
    """Return each centred feature's correlation between consecutive rows that both have it."""
    is_pair = ~np.isnan(values[:, 1:] + values[:, :-1])
    earlier = np.where(is_pair, values[:, :-1], 0)
    later = np.where(is_pair, values[:, 1:], 0)
    sizes = np.sqrt(row_products(earlier, earlier) * row_products(later, later))
    return row_products(earlier, later) / (sizes + _TINY)


class ForwardSelection:
    """Forward stepwise regressions of several responses at once, on the same candidates.

    `responses` has shape (responses, rows), and a regression leaves out the rows in which its
    response is NaN. `candidates` has shape (candidates, rows), and no NaN.
    """

    def __init__(self, responses: Floats, candidates: Floats) -> None:
        self._candidates = candidates
        self._is_observed = (~np.isnan(responses)).astype(np.float32)
        self._n_rows = self._is_observed.sum(axis=1)
        self.residuals = np.nan_to_num(responses)
        # These are of each candidate's residual in each regression.
        self._variances = self._is_observed @ np.square(candidates).T
        self._covariances = self.residuals @ candidates.T
        # An orthonormal basis of each regression, which begins with its constant.
        self._basis = np.zeros((1 + _MAX_SELECTED, *responses.shape), np.float32)
        self._sizes = np.zeros(len(responses), np.int64)
        self.selected: list[int] = []  # the candidates that any regression has taken, in turn
        constants = self._is_observed / np.sqrt(self._n_rows.clip(1))[:, np.newaxis]
        self._include(np.arange(len(responses)), constants)

    @property
    def sizes(self) -> Ints:
        """The number of candidates that each regression has taken."""
        return self._sizes - 1

    @property
    def n_selected(self) -> int:
        """The number of candidates that all regressions together have taken."""
        return int(self.sizes.sum())

    @property
    def is_full(self) -> bool:
        """Whether some regression has taken as many candidates as it can hold."""
        return bool((self._sizes > _MAX_SELECTED).any())

    def _include(self, responses: Ints, directions: Floats) -> None:
        """Add a unit vector to the basis of each of these regressions."""
        self._basis[self._sizes[responses], responses] = directions
        self._sizes[responses] += 1
        slopes = row_products(directions, self.residuals[responses])[:, np.newaxis]
        projections = directions @ self._candidates.T
        self.residuals[responses] -= slopes * directions
        self._covariances[responses] -= slopes * projections
        self._variances[responses] -= projections**2

    def _best_directions(self, responses: Ints, is_allowed: Bools) -> tuple[Ints, Floats]:
        """Return each regression's best candidate, and its residual with length 1 or else 0."""
        floor = _MIN_UNEXPLAINED * self._n_rows[responses, np.newaxis] + _TINY
        variances = self._variances[responses]
        explained = self._covariances[responses] ** 2 / np.maximum(variances, floor)
        explained *= is_allowed[responses] & (variances > floor)
        best = explained.argmax(axis=1)
        directions = self._candidates[best] * self._is_observed[responses]
        directions *= explained.any(axis=1, keepdims=True)
        for layer in self._basis[: self._sizes[responses].max()]:
            known = layer[responses]
            directions -= row_products(directions, known)[:, np.newaxis] * known
        lengths = np.sqrt(row_products(directions, directions) + _TINY)
        return best, directions / lengths[:, np.newaxis]

    def _gains(self, responses: Ints, directions: Floats) -> Floats:
        """Return the log-likelihood that each regression would gain from its direction.

        One coincidence of two rare events would gain much under a normal model. So a gain is
        limited to the statistic of a robust score test, to which no row adds more than about 1.
        For a weak effect with normal noise, that limit is twice the gain.
        """
        residuals = self.residuals[responses]
        n_rows = self._n_rows[responses]
        products = residuals * directions
        explained = products.sum(axis=1) ** 2
        share = explained / (row_products(residuals, residuals) + _MIN_UNEXPLAINED * n_rows + _TINY)
        normal = -n_rows / 2 * np.log1p(-share.clip(max=1 - _MIN_UNEXPLAINED))
        return np.minimum(normal, explained / (row_products(products, products) + _TINY))

    def select(self, is_allowed: Bools, penalty: float) -> float:
        """Add allowed candidates while one gains more than `penalty`, and return the net gain.

        `is_allowed` has shape (responses, candidates), or else (candidates,).
        """
        is_allowed = np.broadcast_to(is_allowed, self._variances.shape)
        responses = np.arange(len(self._sizes))
        total = 0.0
        while len(responses := responses[self._sizes[responses] <= _MAX_SELECTED]):
            best, directions = self._best_directions(responses, is_allowed)
            gains = self._gains(responses, directions) - penalty
            total += float(gains.clip(0).sum())
            self.selected += best[gains > 0].tolist()
            responses = responses[gains > 0]
            self._include(responses, directions[gains > 0])
        return total


def arc_penalty(n_rows: int, n_columns: int) -> float:
    """Return what the default score charges for a linear arc."""
    return math.log(n_rows) / 2 + math.log(n_columns)

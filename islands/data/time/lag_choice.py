"""Decide whether a table needs lags, and how many.

Each variable is regressed on the past of all variables, by forward selection under the default
score's penalties. Every number of lags is judged on the same rows.
"""

import math

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.dataset import Dataset
from islands.data.time.screening import (
    Features,
    ForwardSelection,
    arc_penalty,
    features_of,
    neighbour_correlations,
    spread_over,
)
from islands.data.time.sorting import Sorting, find_sorting, without_sorting
from islands.data.time.timeline import has_past

MAX_CHOSEN_LAGS = 7
_MIN_ROWS = 10  # that have a past
# The regressions use a sample of a large table, so that they stay cheap beside the search.
_MAX_RESPONSES = 64
_MAX_VARIABLES = 2000
_MAX_ROWS = 5000
_MAX_CELLS = 2_000_000
_MAX_FEATURES_WITH_SQUARES = 64
# Among so many candidates, one may gain by chance. A lag must gain this much more than that, in
# nats, beyond the logarithm of the number of responses.
_MARGIN = 4.0
# A random walk of N rows has a correlation of about 1 - 5 / N between neighbours.
_WALK_CORRELATION = (0.85, 0.95)
_WALK_SHORTFALL = 12.0
_MIN_CORRELATION_WITHOUT_TREND = 0.4


def _carried_forward(values: Floats) -> Floats:
    """Return features in which each NaN is replaced by the last value before it, or else by 0."""
    is_missing = np.isnan(values)
    if not is_missing.any():
        return values
    last = np.maximum.accumulate(np.where(is_missing, 0, np.arange(values.shape[1])), axis=1)
    return np.nan_to_num(np.take_along_axis(values, last, axis=1))


def _max_lags(steps: Ints) -> int:
    """Return the longest lag to try, which leaves at least half of the rows that one lag does."""
    min_rows = max(np.count_nonzero(has_past(steps, 1)) / 2, _MIN_ROWS)
    lags = range(1, MAX_CHOSEN_LAGS + 1)
    return len([lag for lag in lags if np.count_nonzero(has_past(steps, lag)) >= min_rows])


def _best_number(features: Features, steps: Ints) -> int:
    """Return the number of lags under which the regressions score best."""
    max_lags = _max_lags(steps)
    if not (max_lags and len(features.values)):
        return 0
    rows = np.flatnonzero(has_past(steps, max_lags))
    past = _carried_forward(features.values)
    if len(past) <= _MAX_FEATURES_WITH_SQUARES:  # a U-shaped effect has no correlation
        past = np.vstack((past, past**2 - 1))
    candidates = np.vstack([past[:, rows - lag] for lag in range(1, max_lags + 1)])
    lags = 1 + np.arange(len(candidates)) // len(past)
    responses = spread_over(np.arange(len(features.values)), _MAX_RESPONSES)
    selection = ForwardSelection(features.values[np.ix_(responses, rows)], candidates)
    scores = [0.0]
    for lag in range(1, max_lags + 1):
        # More lags make more columns, which raises the penalty of the arcs so far too.
        cost = selection.n_selected * math.log((lag + 1) / lag)
        gain = selection.select(lags <= lag, arc_penalty(len(rows), len(past) * (lag + 1)))
        scores.append(scores[-1] + gain - cost)
    margins = (_MARGIN + math.log(len(responses))) * (np.arange(len(scores)) > 0)
    margins += _MARGIN * (np.arange(len(scores)) - 1).clip(0)
    return int(np.argmax(scores - margins))


def _sample(dataset: Dataset, max_variables: int) -> tuple[Features, slice]:
    """Return the features of a sample of the variables in the first rows, and those rows."""
    nodes = spread_over(np.flatnonzero(dataset.arity != 1), max_variables)
    rows = slice(min(_MAX_ROWS, _MAX_CELLS // max(len(nodes), 1)))
    return features_of(dataset.data, nodes, rows), rows


def _detrended(features: Features, sorting: Sorting) -> Features:
    """Return the features without what sorting explains, whether by a variable or by the time."""
    return without_sorting(features, sorting._replace(has_trend=True))


def choose_lags(dataset: Dataset, steps: Ints) -> int:
    """Return the best number of lags, perhaps 0, for a table whose rows are in order."""
    features, rows = _sample(dataset, _MAX_VARIABLES)
    return _best_number(features, steps[rows])


def has_memory(dataset: Dataset, steps: Ints) -> bool:
    """Return whether lags gain even without the slow trends, which any sorted table may have.

    Sorting can make one column rise throughout, but hardly most of them, as growth over time does.
    """
    features, rows = _sample(dataset, _MAX_VARIABLES)
    sorting = find_sorting(dataset, rows)
    n_rising = np.count_nonzero(dataset.arity[sorting.keys] == 0)
    if n_rising > max(len(dataset.variables) / 2, 1):
        return True
    return _best_number(_detrended(features, sorting), steps[rows]) > 0


def are_random_walks(dataset: Dataset) -> bool:
    """Return whether most columns are so close to random walks that the rows must be in order."""
    features, rows = _sample(dataset, _MAX_RESPONSES)
    features = features.first_of_each()
    threshold = np.clip(1 - _WALK_SHORTFALL / features.values.shape[1], *_WALK_CORRELATION)
    is_continuous = dataset.arity[features.owners] == 0
    walks = features.owners[is_continuous & (neighbour_correlations(features.values) > threshold)]
    if 2 * len(walks) <= len(features.owners):
        return False
    detrended = _detrended(features, find_sorting(dataset, rows))
    is_persistent = neighbour_correlations(detrended.values) > _MIN_CORRELATION_WITHOUT_TREND
    return bool(2 * np.isin(detrended.owners[is_persistent], walks).sum() > len(features.owners))

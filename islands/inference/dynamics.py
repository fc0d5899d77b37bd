"""Simulate a dynamic network step by step, for a sampled series or for a forecast.

Such a network is a `Model` with lags. With n variables, the copy of variable v at lag k is its
column k n + v. A copy's own family is the variable's marginal distribution, which stands in where
the past is unknown.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.schema.new_rows import NewRows
from islands.model.network import Model

N_PATHS = 4000  # that a forecast simulates
_BURN_IN = 100  # steps that a sampled series takes before its first row
_MAX_FILTERED_ROWS = 50  # before a forecast, in which missing values are inferred

Step = list[np.ndarray]  # for each variable, its code or value on every path


class _Paths:
    """Simulated paths of a series, of which only the last steps are kept."""

    def __init__(self, model: Model, n_paths: int, rng: np.random.Generator) -> None:
        self._model = model
        self._n_paths = n_paths
        self._rng = rng
        self._nodes = range(model.n_nodes)
        self._order = [node for node in model.order if node < model.n_nodes]
        self._order[:0] = model.factors  # they are drawn anew in every step
        oldest = model.families[model.factors.start - model.n_nodes : model.factors.start]
        start = [family.sample({}, n_paths, rng) for family in oldest]
        self._past = deque([start] * model.n_lags, model.n_lags)  # the latest step first

    def _repeated(self, values: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        return {node: np.full(self._n_paths, value) for node, value in values.items()}

    def take_as_past(self, observed: dict[int, np.ndarray]) -> None:
        """Add a step without simulating it. A variable that is not observed keeps its value."""
        known = self._repeated(observed)
        self._past.appendleft([known.get(node, self._past[0][node]) for node in self._nodes])

    def advance(self, observed: dict[int, np.ndarray]) -> Step:
        """Simulate one more step, given the observed values of some variables, and return it.

        The paths are then resampled by the likelihood of those values, as in a particle filter.
        """
        earlier = (values for step in self._past for values in step)
        columns = dict(enumerate(earlier, len(self._nodes))) | self._repeated(observed)
        log_weights = np.zeros(self._n_paths)
        for node in self._order:
            family = self._model.families[node]
            if node not in observed:
                columns[node] = family.sample(columns, self._n_paths, self._rng)
            elif not family.identity:
                log_weights += family.log_density(columns[node], columns)
        self._past.appendleft([columns[node] for node in self._nodes])
        if observed and np.isfinite(log_weights.max()):
            weights = np.exp(log_weights - log_weights.max())
            kept = self._rng.choice(self._n_paths, self._n_paths, p=weights / weights.sum())
            resampled = ([values[kept] for values in step] for step in self._past)
            self._past = deque(resampled, self._model.n_lags)
        return self._past[0]


def simulate_series(model: Model, n_rows: int, rng: np.random.Generator) -> Floats:
    """Return the codes and values of one series, with shape (variables, steps)."""
    paths = _Paths(model, 1, rng)
    for _ in range(_BURN_IN):
        paths.advance({})
    table = np.empty((model.n_nodes, n_rows))
    for row in range(n_rows):
        table[:, row] = np.concatenate(paths.advance({}))
    return table


def _first_row_needed(is_complete: Bools, n_lags: int) -> int:
    """Return where the last `n_lags` consecutive complete rows begin, unless that is long ago."""
    starts = range(len(is_complete) - n_lags, -1, -1)[: _MAX_FILTERED_ROWS + 1]
    found = (start for start in starts if is_complete[start : start + n_lags].all())
    return next(found, starts[-1] if starts else 0)


def forecast_paths(
    model: Model, rows: NewRows, recent: Ints, n_steps: int, rng: np.random.Generator
) -> Iterator[Step]:
    """Yield the paths at each of the steps that follow the consecutive rows `recent`."""
    paths = _Paths(model, N_PATHS, rng)
    first = _first_row_needed(np.array(rows.is_known[:, recent].all(axis=0)), model.n_lags)
    for place, row in enumerate(recent[first:].tolist()):
        known = np.flatnonzero(rows.is_known[:, row]).tolist()
        observed = {node: rows.columns[node][row] for node in known}
        if place < model.n_lags:
            paths.take_as_past(observed)
        else:
            paths.advance(observed)
    for _ in range(n_steps):
        yield paths.advance({})

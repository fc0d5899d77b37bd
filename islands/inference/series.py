"""Carry a network with lags forward step by step, for a forecast or for a sampled series."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.rows import Rows
from islands.data.time.timeline import Timeline
from islands.inference.drawing import Completions
from islands.inference.posterior import posterior
from islands.inference.windows import Window, Windows
from islands.model.families.family import Family
from islands.model.families.terms import ColumnDict
from islands.model.network import Network

_N_PATHS = 4000  # that a forecast simulates for each series
_N_STARTS = 1000  # draws of the missing values from which those paths start
_BURN_IN = 100  # steps that a sampled series takes before its first row


def _steps(
    network: Network, past: ColumnDict, draw: Callable[[Family, ColumnDict], np.ndarray]
) -> Iterator[list[np.ndarray]]:
    """Yield the nodes of each step after a `past`, which has a column for each lagged copy."""
    layout = network.layout
    order = [node for node in network.order if node not in layout.copies]
    one_later = {layout.moved(copy, layout, -1): copy for copy in layout.copies}
    while True:
        columns = dict(past)
        for node in order:
            columns[node] = draw(network.families[node], columns)
        yield [columns[node] for node in layout.nodes_at(0)]
        past = {copy: columns[column] for column, copy in one_later.items()}


def simulate_series(network: Network, n_rows: int, rng: np.random.Generator) -> Floats:
    """Return the codes and values of one series, with shape (variables, steps)."""
    layout = network.layout
    start = [network.families[copy].sample({}, 1, rng) for copy in layout.nodes_at(layout.n_lags)]
    past = {copy: start[layout.variable(copy)] for copy in layout.copies}
    steps = _steps(network, past, lambda family, columns: family.sample(columns, 1, rng))
    table = np.empty((layout.n_nodes, n_rows))
    for row, step in enumerate(islice(steps, _BURN_IN, _BURN_IN + n_rows)):
        table[:, row] = np.concatenate(step)
    return table


def _steps_that_matter(network: Network, rows: Rows, timeline: Timeline) -> Ints:
    """Return how many steps before each series' last one bear on its missing values.

    They go back until the lags of the earliest are all known, or as far as the network's memory.
    """
    positions = np.arange(len(timeline.rows))
    is_complete = rows.is_known[:, timeline.rows].all(axis=0)
    n_complete = positions - np.maximum.accumulate(np.where(is_complete, -1, positions))
    ends_a_past = np.maximum.accumulate(np.where(n_complete >= network.n_lags, positions, -1))
    last = timeline.last_positions
    return (last - ends_a_past[last] - 1).clip(0, network.memory)


def _summaries(n_states: int, paths: np.ndarray, levels: Sequence[float]) -> Floats:
    """Summarise draws of shape (series, paths) as `Posterior.summaries` does."""
    if n_states:
        cells = paths + n_states * np.arange(len(paths))[:, np.newaxis]
        counts = np.bincount(cells.ravel(), minlength=n_states * len(paths))
        return counts.reshape(-1, n_states) / paths.shape[1]
    paths = np.sort(paths)  # which is quicker than selecting each quantile
    return np.column_stack(
        (paths.mean(axis=1), paths.std(axis=1), *np.quantile(paths, levels, axis=1))
    )


def _starts(network: Network, window: Window, rng: np.random.Generator) -> Completions:
    """Draw the lagged copies of the step after each of a window's rows."""
    layout = window.network.layout
    latest = [network.layout.moved(copy, layout, -1) for copy in network.layout.copies]
    return posterior(window.network, window.rows.padded(layout.width), latest).draws(_N_STARTS, rng)


def _paths(
    network: Network, starts: Completions, rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """Yield the steps after some starts, with all the paths of each series in turn."""
    repeated = (column.repeat(_N_PATHS // _N_STARTS) for column in starts.columns)
    past = dict(zip(network.layout.copies, repeated, strict=True))
    shape = len(starts.is_possible), _N_PATHS
    return _steps(
        network, past, lambda family, columns: family.sample_cases(columns, shape, rng).ravel()
    )


def forecast(
    network: Network,
    rows: Rows,
    timeline: Timeline,
    n_steps: int,
    levels: Sequence[float],
    rng: np.random.Generator,
) -> tuple[list[Floats], Bools]:
    """Summarise each node in the steps after each series, with shape (series, steps, summary).

    The paths start from the posterior of the series' last steps, as a `query` about them would.
    The second result marks the rows that end a series whose last values are impossible.
    """
    arity = list(map(len, network.states[: network.n_nodes]))
    last = timeline.last_positions
    found = [np.empty((len(last), n_steps, size or 2 + len(levels))) for size in arity]
    number_of = np.zeros(rows.n_rows, np.intp)
    number_of[timeline.rows[last]] = np.arange(len(last))
    is_impossible = np.zeros(rows.n_rows, bool)
    n_behind = _steps_that_matter(network, rows, timeline)
    for window in Windows(network, timeline).of(rows, timeline.rows[last], n_behind, _N_PATHS):
        starts = _starts(network, window, rng)
        is_impossible[window.places] = ~starts.is_possible
        for ahead, step in enumerate(islice(_paths(network, starts, rng), n_steps)):
            for own, n_states, paths in zip(found, arity, step, strict=True):
                own[number_of[window.places], ahead] = _summaries(
                    n_states, paths.reshape(-1, _N_PATHS), levels
                )
    return found, is_impossible

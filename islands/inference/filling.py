"""Fill the missing cells of new rows, with best guesses or with draws.

In a time series each row is seen in a window of the steps before and after it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from islands.data.rows import MISSING, OBSERVED, Rows
from islands.data.tables.limits import MAX_LAGS
from islands.data.time.timeline import Timeline
from islands.data.time.unrolling import with_past
from islands.inference.drawing import restore_identities
from islands.inference.posterior import factor_means, posterior
from islands.inference.windows import Windows
from islands.model.network import Network

# Each draw of the parameters costs a pass over the table's patterns. So many show their spread.
_MAX_PARAMETER_DRAWS = 20


class Filled(NamedTuple):
    """A table's columns with their missing cells filled in. Several draws lie end to end."""

    columns: list[np.ndarray]
    impossible: Ints  # the rows that could not be filled, as their known cells have no probability


def _reach(network: Network) -> int:
    """Return how many steps of a series a window has on either side."""
    return max(network.memory // 2, network.n_lags) if network.n_lags else 0


def _own_copy(network: Network, rows: Rows, n_copies: int = 1) -> list[np.ndarray]:
    """Return columns that can be written to, for the nodes alone."""
    nodes = zip(rows.columns, network.states[: network.n_nodes], strict=False)
    return [np.tile(own, n_copies).astype(np.uint16 if states else float) for own, states in nodes]


def best_guesses(
    network: Network, rows: Rows, is_missing: Bools, timeline: Timeline | None
) -> Filled:
    """Fill each missing cell with its most probable state, or its mean, given the known cells.

    Hidden factors are first estimated once for each row, and count at their means.
    """
    table = rows
    if network.n_factors:
        means = factor_means(network, with_past(rows, timeline, network.layout))
        table = rows.with_columns(means, OBSERVED)
    windows = Windows(network, timeline, _reach(network))
    columns = _own_copy(network, rows)
    is_impossible = np.zeros(rows.n_rows, bool)
    for node, column in enumerate(columns):
        family = network.continuous.get(node)
        for window in windows.of(table, np.flatnonzero(is_missing[node]), _reach(network)):
            (found,) = posterior(window.network, window.rows, [window.nodes[node]]).summaries([0.5])
            guesses = family.recorded(found[:, 0], found[:, 2]) if family else found.argmax(axis=1)
            column[window.places] = guesses
            is_impossible[window.places] |= np.isnan(found).any(axis=1)
    # A formula with an unseen member is left alone, as that cell has no value to go by.
    is_whole = (rows.is_known | is_missing).all(axis=0)
    restore_identities(network, columns, is_missing & is_whole, rows.is_observed)
    return Filled(columns, np.flatnonzero(is_impossible))


def _independent_draws(
    network: Network, rows: Rows, is_missing: Bools, n_draws: int, rng: np.random.Generator
) -> Filled:
    """Draw each row's missing cells together, `n_draws` times."""
    columns = _own_copy(network, rows, n_draws)
    is_impossible = np.zeros(rows.n_rows, bool)
    incomplete = np.flatnonzero(is_missing.any(axis=0))
    for window in Windows(network, None).of(rows, incomplete, n_draws=n_draws):
        found = posterior(network, window.rows, window.nodes).draws(n_draws, rng)
        is_impossible[window.places] = ~found.is_possible
        for column, draws in zip(columns, found.columns, strict=True):
            column.reshape(n_draws, -1)[:, window.places] = draws.T
    return Filled(columns, np.flatnonzero(is_impossible))


def _turns(steps: Ints, n_lags: int) -> Ints:
    """Number the incomplete rows at these steps within each run that complete rows do not cut."""
    starts = np.flatnonzero(np.diff(steps, prepend=-np.inf) > n_lags)
    places = np.arange(len(steps))
    return places - starts[np.searchsorted(starts, places, side="right") - 1]


def _series_draws(
    network: Network,
    rows: Rows,
    is_missing: Bools,
    timeline: Timeline,
    n_draws: int,
    rng: np.random.Generator,
) -> Filled:
    """Draw the rows of time series in order, each given the earlier draws and the later rows.

    Each draw of the table is a copy of its series, so that all go through inference together. Its
    hidden factors are drawn first, row by row.
    """
    copies = np.arange(n_draws)[:, np.newaxis]
    copied = Timeline(
        (timeline.rows + copies * rows.n_rows).ravel(),
        (timeline.series + copies * (timeline.series[-1] + 1)).ravel(),
        (timeline.steps + copies * 2 * (timeline.steps[-1] + MAX_LAGS)).ravel(),
    )
    filled = _own_copy(network, rows, n_draws)
    table = Rows(filled, np.tile(rows.status, n_draws))
    if network.n_factors:
        factors = posterior(
            network, with_past(rows, timeline, network.layout), network.layout.factors
        )
        drawn = factors.draws(n_draws, rng).columns
        table = table.with_columns([own.T.ravel() for own in drawn], OBSERVED)
    columns = table.columns
    status = table.status
    is_missing = np.tile(is_missing, n_draws)
    is_impossible = np.zeros(table.n_rows, bool)

    windows = Windows(network, copied, _reach(network))
    is_incomplete = is_missing[:, copied.rows].any(axis=0)
    turns = _turns(copied.steps[is_incomplete], network.n_lags)
    incomplete = copied.rows[is_incomplete]
    for turn in range(turns.max(initial=-1) + 1):
        for window in windows.of(Rows(columns, status), incomplete[turns == turn], _reach(network)):
            found = posterior(window.network, window.rows, window.nodes).draws(1, rng)
            is_impossible[window.places] = ~found.is_possible
            for node, draws in enumerate(found.columns):
                filled[node][window.places] = draws[:, 0]
                status[node, window.places[is_missing[node, window.places]]] &= ~MISSING
    return Filled(filled, np.flatnonzero(is_impossible) % rows.n_rows)


def multiple_imputation(
    networks: Iterator[Network],
    rows: Rows,
    is_missing: Bools,
    timeline: Timeline | None,
    n_draws: int,
    rng: np.random.Generator,
) -> Filled:
    """Complete the rows `n_draws` times, each from a draw of the network (Rubin 1987)."""
    tables = []
    groups = np.array_split(np.arange(n_draws), min(n_draws, _MAX_PARAMETER_DRAWS))
    for group, network in zip(groups, networks, strict=False):
        if timeline:
            tables.append(_series_draws(network, rows, is_missing, timeline, len(group), rng))
        else:
            tables.append(_independent_draws(network, rows, is_missing, len(group), rng))
    columns = zip(*(table.columns for table in tables), strict=True)
    impossible = np.concatenate([table.impossible for table in tables])
    return Filled(list(map(np.concatenate, columns)), np.unique(impossible))

"""Fill the missing cells of new rows from a fitted model, with best guesses or with draws.

In a time series each row is seen in a *window* of the steps before and after it, as one row of a
network that is unrolled so far.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from islands.data.schema.new_rows import NewRows
from islands.data.tables.limits import MAX_LAGS
from islands.data.time.timeline import Timeline
from islands.data.time.unrolling import unrolled_new_rows
from islands.inference.drawing import complete, restore_identities
from islands.inference.evidence import Evidence
from islands.inference.factors import draw_factors, factor_values, with_known_factors
from islands.inference.prediction import predict
from islands.model.history import (
    memory_steps,
    with_fewer_lags,
    with_history,
    with_observed_factors,
)
from islands.model.network import Model

_CELLS_AT_ONCE = 1_000_000  # rows times variables times draws


class Filled(NamedTuple):
    """A table's columns with their missing cells filled in. Several draws lie end to end."""

    columns: list[np.ndarray]
    impossible: Ints  # the rows that could not be filled, as their known cells have no probability


class _View(NamedTuple):
    """Some rows of a table as rows of a model, in which `nodes` stand for the table's variables."""

    model: Model
    rows: NewRows
    nodes: range
    places: Ints  # the rows' numbers in the table


class _Windows:
    """Shows rows of a table to inference. Without lags, a row's window is the row itself."""

    def __init__(self, model: Model, timeline: Timeline | None) -> None:
        self._model = model
        self._timeline = timeline
        if timeline:
            self._reach = max(memory_steps(model) // 2, model.n_lags)  # in steps, either way
            self._longest = with_history(model, 2 * self._reach + model.n_lags)
            self._models: dict[int, Model] = {}
            self._positions = np.argsort(timeline.rows)

    def _views_in_time(self, timeline: Timeline, table: NewRows, places: Ints) -> Iterator[_View]:
        n_nodes = self._model.n_nodes
        shifts = np.arange(self._reach, -self._reach - self._model.n_lags - 1, -1)[:, np.newaxis]
        positions = self._positions[places]
        others = (positions + shifts).clip(0, len(timeline.rows) - 1)
        exists = timeline.steps[others] == timeline.steps[positions] + shifts
        # A window reaches no further before the start of its series than its first row's parents.
        n_lags = self._reach + exists[shifts[:, 0] < 0].sum(axis=0) + self._model.n_lags
        n_lags = n_lags.clip(max=self._longest.n_lags)
        for own_lags in np.unique(n_lags).tolist():
            if own_lags not in self._models:
                self._models[own_lags] = with_fewer_lags(self._longest, own_lags, self._model)
            is_own = n_lags == own_lags
            steps = [table.take(rows) for rows in timeline.rows[others[: own_lags + 1, is_own]]]
            is_there = exists[: own_lags + 1, is_own].repeat(n_nodes, axis=0)
            rows = NewRows(
                [column for step in steps for column in step.columns],
                np.vstack([step.is_known for step in steps]) & is_there,
                np.vstack([step.is_natural for step in steps]) & is_there,
                [unseen for step in steps for unseen in step.unseen],
            )
            nodes = range(self._reach * n_nodes, (self._reach + 1) * n_nodes)
            yield _View(self._models[own_lags], rows, nodes, places[is_own])

    def views(self, table: NewRows, places: Ints, n_draws: int = 1) -> Iterator[_View]:
        """Yield the rows at `places`, in batches."""
        width = len((self._longest if self._timeline else self._model).names)
        size = max(_CELLS_AT_ONCE // (width * n_draws), 1)
        for start in range(0, len(places), size):
            batch = places[start : start + size]
            if self._timeline:
                yield from self._views_in_time(self._timeline, table, batch)
            else:
                yield _View(self._model, table.take(batch), range(width), batch)


def _own_copy(model: Model, rows: NewRows, n_copies: int) -> list[np.ndarray]:
    return [
        np.tile(column, n_copies).astype(np.uint16 if states else float)
        for column, states in zip(rows.columns, model.states, strict=False)  # no lagged copies
    ]


def best_guesses(
    model: Model, rows: NewRows, is_missing: Bools, timeline: Timeline | None
) -> Filled:
    """Fill each missing cell with its most probable state, or its mean, given the known cells."""
    windows = _Windows(model, timeline)
    columns = _own_copy(model, rows, 1)
    is_impossible = np.zeros(rows.n_rows, bool)
    for node, column in enumerate(columns):
        for view in windows.views(rows, np.flatnonzero(is_missing[node])):
            if family := model.continuous.get(node):
                found = predict(view.model, view.rows, view.nodes[node], [0.5])
                column[view.places] = family.recorded(found[:, 0], found[:, 2])
            else:
                found = predict(view.model, view.rows, view.nodes[node])
                column[view.places] = found.argmax(axis=1)
            is_impossible[view.places] |= np.isnan(found).any(axis=1)
    # A formula with an unseen member is left alone, as that cell has no value to go by.
    is_whole = (rows.is_known | is_missing).all(axis=0)
    restore_identities(model, columns, is_missing & is_whole, rows.is_natural)
    return Filled(columns, np.flatnonzero(is_impossible))


def _draw_view(
    view: _View, n_draws: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], Bools]:
    """Return draws of shape (rows, draws) for each variable, and which rows are possible."""
    found = complete(view.model, Evidence.of(view.model, view.rows), view.nodes, n_draws, rng)
    if view.model.identities and not found.is_possible.all():
        # As in `predict`, a derived value that no sources could give is taken as missing.
        evidence = Evidence.of(view.model, view.rows, ~found.is_possible)
        found = complete(view.model, evidence, view.nodes, n_draws, rng)
    return found.columns, found.is_possible


def independent_draws(
    model: Model, rows: NewRows, is_missing: Bools, n_draws: int, rng: np.random.Generator
) -> Filled:
    """Draw each row's missing cells together, `n_draws` times."""
    columns = _own_copy(model, rows, n_draws)
    is_impossible = np.zeros(rows.n_rows, bool)
    for view in _Windows(model, None).views(rows, np.flatnonzero(is_missing.any(axis=0)), n_draws):
        drawn, is_possible = _draw_view(view, n_draws, rng)
        is_impossible[view.places] = ~is_possible
        for column, draws in zip(columns, drawn, strict=True):
            column.reshape(n_draws, -1)[:, view.places] = draws.T
    return Filled(columns, np.flatnonzero(is_impossible))


def _turns(steps: Ints, n_lags: int) -> Ints:
    """Number the incomplete rows at these steps within each run that complete rows do not cut."""
    starts = np.flatnonzero(np.diff(steps, prepend=-np.inf) > n_lags)
    places = np.arange(len(steps))
    return places - starts[np.searchsorted(starts, places, side="right") - 1]


def series_draws(
    model: Model,
    rows: NewRows,
    is_missing: Bools,
    timeline: Timeline,
    n_draws: int,
    rng: np.random.Generator,
) -> Filled:
    """Draw the rows of time series in order, each given the earlier draws and the later rows.

    Each draw of the table is a copy of its series, so that all go through inference together.
    """
    copies = np.arange(n_draws)[:, np.newaxis]
    copied = Timeline(
        (timeline.rows + copies * rows.n_rows).ravel(),
        (timeline.series + copies * (timeline.series[-1] + 1)).ravel(),
        (timeline.steps + copies * 2 * (timeline.steps[-1] + MAX_LAGS)).ravel(),
    )
    table = rows.take(np.tile(np.arange(rows.n_rows), n_draws))
    table = replace(table, columns=_own_copy(model, rows, n_draws))
    is_missing = np.tile(is_missing, n_draws)
    is_impossible = np.zeros(table.n_rows, bool)
    windows = _Windows(model, copied)
    is_incomplete = is_missing[:, copied.rows].any(axis=0)
    turns = _turns(copied.steps[is_incomplete], model.n_lags)
    incomplete = copied.rows[is_incomplete]
    for turn in range(turns.max(initial=-1) + 1):
        for view in windows.views(table, incomplete[turns == turn]):
            drawn, is_possible = _draw_view(view, 1, rng)
            is_impossible[view.places] = ~is_possible
            for column, draws in zip(table.columns, drawn, strict=True):
                column[view.places] = draws[:, 0]
            table.is_known[:, view.places] |= is_missing[:, view.places]
            table.is_natural[:, view.places] |= is_missing[:, view.places]
    return Filled(table.columns, np.flatnonzero(is_impossible) % rows.n_rows)


def _fill_given_factors(
    model: Model,
    rows: NewRows,
    is_missing: Bools,
    timeline: Timeline | None,
    n_draws: int | None,
    rng: np.random.Generator,
) -> Filled:
    """Estimate or draw each row's hidden factors, and then fill its cells as if they were known."""
    unrolled = unrolled_new_rows(rows, timeline, model.n_lags) if timeline else rows
    if n_draws:
        values = draw_factors(model, unrolled, n_draws, rng)
    else:
        values = factor_values(model, unrolled)[np.newaxis]
    is_missing = np.pad(is_missing, ((0, model.n_factors), (0, 0)))
    model = with_observed_factors(model)
    tables = [
        fill(model, with_known_factors(rows, own), is_missing, timeline, n_draws and 1, rng)
        for own in values
    ]
    columns = [np.concatenate(own) for own in zip(*(t.columns for t in tables), strict=True)]
    impossible = np.unique(np.concatenate([table.impossible for table in tables]))
    return Filled(columns[: len(rows.columns)], impossible)


def fill(
    model: Model,
    rows: NewRows,
    is_missing: Bools,
    timeline: Timeline | None,
    n_draws: int | None,
    rng: np.random.Generator,
) -> Filled:
    """Fill the missing cells with `n_draws` draws, or with best guesses if that is None."""
    if model.n_factors:
        return _fill_given_factors(model, rows, is_missing, timeline, n_draws, rng)
    if n_draws is None:
        return best_guesses(model, rows, is_missing, timeline)
    if timeline:
        return series_draws(model, rows, is_missing, timeline, n_draws, rng)
    return independent_draws(model, rows, is_missing, n_draws, rng)

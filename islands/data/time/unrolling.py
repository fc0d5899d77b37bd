"""Add lagged copies of the variables to a table, which *unrolls* it.

A training row is kept only if all of its past is in the table, so that every family is scored on
the same rows. A new row is always kept, and what the table lacks of its past is missing.
"""

from dataclasses import replace

import numpy as np

from bncore.arrays import Bools, Ints
from islands.data.layout import Layout
from islands.data.rows import MISSING, SET, Rows
from islands.data.schema.dataset import MISSING_CODE, DataMatrix, Dataset, Variable
from islands.data.schema.timing import lagged_name
from islands.data.time.timeline import Timeline, has_past


def nearest_rows(steps: Ints, is_source: Bools, rows: Ints) -> Ints:
    """Return, for each of `rows`, the nearest row in time among those that `is_source` marks."""
    sources = np.flatnonzero(is_source)
    places = np.searchsorted(sources, rows)
    before = sources[(places - 1).clip(0)]
    after = sources[places.clip(max=len(sources) - 1)]
    is_before = np.abs(steps[rows] - steps[before]) <= np.abs(steps[after] - steps[rows])
    return np.where(is_before, before, after)


def fill_from_nearest(data: DataMatrix, is_wanted: Bools | bool = True) -> DataMatrix:
    """Return a copy in which the wanted rows' missing values are those nearest in time.

    A column without any observed value gets zeros.
    """
    filled = data._replace(codes=data.codes.copy(), values=data.values.copy())
    for codes, column in zip(filled.codes, filled.columns(), strict=True):
        is_observed = codes != MISSING_CODE
        rows = np.flatnonzero(~is_observed & is_wanted)
        codes[rows] = 0
        if is_observed.any():
            column[rows] = column[nearest_rows(data.steps, is_observed, rows)]
        else:
            column[rows] = 0
    return filled


def variable_at(variable: Variable, lag: int) -> Variable:
    """Return a variable's lagged copy, or at lag 0 the variable itself."""
    if not lag:
        return variable
    return replace(variable, name=lagged_name(variable.name, lag), lag=lag, sources=[])


def variables_in(layout: Layout, nodes: list[Variable]) -> list[Variable]:
    """Return the variable of each of a layout's measured columns."""
    measured = range(layout.factors.start)
    return [variable_at(nodes[layout.variable(c)], layout.lag(c)) for c in measured]


def unrolled(dataset: Dataset) -> Dataset:
    """Return a table that is in time order with the lagged copies that its timing asks for."""
    layout = Layout(dataset.n_nodes, dataset.timing.n_lags)
    if not layout.n_lags:
        return dataset
    lags = layout.lags
    is_kept = has_past(dataset.steps, lags[-1])
    rows = np.flatnonzero(is_kept)
    # The first rows of a series serve only as a past. They have no families to be imputed from.
    data = fill_from_nearest(dataset.data, ~is_kept) if dataset.n_missing else dataset.data
    variables = variables_in(layout, dataset.variables)
    return replace(
        dataset.take_rows(rows),
        variables=variables,
        codes=np.vstack([data.codes.take(rows - lag, axis=1) for lag in lags]),
        values=np.vstack([data.values.take(rows - lag, axis=1) for lag in lags]),
    )


def unrolled_rows(
    rows: Rows, timeline: Timeline, layout: Layout, positions: Ints, steps_ahead: int = 0
) -> Rows:
    """Return a row of a layout for each of some positions in the timeline.

    `rows` has a column for each variable, or for each node. The layout's present is `steps_ahead`
    of the position. A cell is missing where the table does not reach, or has a gap, and the
    layout's `past` is given and not scored.
    """
    shifts = steps_ahead - np.array(layout.lags)[:, np.newaxis]
    others = (positions + shifts).clip(0, len(timeline.rows) - 1)
    is_absent = timeline.steps[others] != timeline.steps[positions] + shifts
    sources = timeline.rows[others]

    has_factors = len(rows.columns) > layout.n_nodes
    columns = []
    status = np.empty(
        (layout.width if has_factors else layout.factors.start, len(positions)), np.uint8
    )
    for column, own in enumerate(status):
        variable = layout.variable(column)
        lag = layout.lag(column)
        columns.append(rows.columns[variable][sources[lag]])
        own[:] = np.where(is_absent[lag], MISSING, rows.status[variable, sources[lag]])
    status[layout.past] |= SET
    return Rows(columns, status)


def with_past(rows: Rows, timeline: Timeline | None, layout: Layout) -> Rows:
    """Return all the rows in their own order, with any lagged copies that the layout has."""
    return unrolled_rows(rows, timeline, layout, timeline.positions) if timeline else rows

"""Add lagged copies of the variables to a table, which *unrolls* it.

With n variables, the copy of variable v at lag k is column k n + v. A row is kept only if all of
its past is in the table, so that every family is scored on the same rows.
"""

from dataclasses import replace

import numpy as np

from bncore.arrays import Bools, Ints
from islands.data.schema.dataset import MISSING, DataMatrix, Dataset, Variable
from islands.data.schema.new_rows import NO_UNSEEN, NewRows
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
        is_observed = codes != MISSING
        rows = np.flatnonzero(~is_observed & is_wanted)
        codes[rows] = 0
        if is_observed.any():
            column[rows] = column[nearest_rows(data.steps, is_observed, rows)]
        else:
            column[rows] = 0
    return filled


def _copy_of(variable: Variable, lag: int) -> Variable:
    return replace(variable, name=lagged_name(variable.name, lag), lag=lag, sources=[])


def unrolled(dataset: Dataset) -> Dataset:
    """Return a table that is in time order with the lagged copies that its timing asks for."""
    lags = range(dataset.timing.n_lags + 1)
    if len(lags) == 1:
        return dataset
    is_kept = has_past(dataset.steps, lags[-1])
    rows = np.flatnonzero(is_kept)
    # The first rows of a series serve only as a past. They have no families to be imputed from.
    data = fill_from_nearest(dataset.data, ~is_kept) if dataset.n_missing else dataset.data
    copies = [_copy_of(variable, lag) for lag in lags[1:] for variable in dataset.variables]
    return replace(
        dataset.take_rows(rows),
        variables=[*dataset.variables, *copies],
        codes=np.vstack([data.codes.take(rows - lag, axis=1) for lag in lags]),
        values=np.vstack([data.values.take(rows - lag, axis=1) for lag in lags]),
    )


def unrolled_new_rows(rows: NewRows, timeline: Timeline, n_lags: int) -> NewRows:
    """Return new rows, in their own order, with lagged copies that are given and not scored.

    A copy is missing where the table does not reach back so far, or has a gap.
    """
    columns = list(rows.columns)
    is_known = [rows.is_known]
    for lag in range(1, n_lags + 1):
        places = np.flatnonzero(has_past(timeline.steps, lag))
        earlier = np.full(rows.n_rows, -1)
        earlier[timeline.rows[places]] = timeline.rows[places - lag]
        columns += [column[earlier] for column in rows.columns]
        is_known.append(rows.is_known[:, earlier] & (earlier >= 0))
    n_copies = len(columns) - len(rows.columns)
    return replace(
        rows,
        columns=columns,
        is_known=np.vstack(is_known),
        is_natural=np.pad(rows.is_natural, ((0, n_copies), (0, 0))),
        unseen=rows.unseen + [NO_UNSEEN] * n_copies,
    )

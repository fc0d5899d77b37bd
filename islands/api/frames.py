"""Turn state codes and values into the data frames that users get.

pandas is imported only when a frame is made, because most ranks never need it.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from islands.api.sample_files import Draw
from islands.data.schema.dataset import Variable
from islands.data.schema.dtypes import restore
from islands.data.tables.limits import check_shape

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_MICROSECONDS_A_DAY = 86_400e6


def typed_labels(states: list[str]) -> list[Any]:
    """Convert labels to the type that pandas would read, so that they equal the user's values.

    They stay text unless all convert to distinct finite values that print as the labels do.
    """
    for kind in (int, float, {"False": False, "True": True}.__getitem__):
        with suppress(ValueError, KeyError):
            typed: list[Any] = list(map(kind, states))
            spellings = zip(map(str, typed), states, strict=True)
            is_faithful = all(text in (state, f"{state}.0") for text, state in spellings)
            if is_faithful and np.isfinite(np.array(typed, float)).all():
                return typed if len(set(typed)) == len(states) else states
    return states


def _in_dtype(values: np.ndarray, dtype: Any) -> "Series":
    """Convert continuous values to `dtype`. Dates and durations are modelled in days."""
    import pandas as pd

    column = pd.Series(values)
    if dtype.kind == "f":
        return column.astype(dtype)
    durations = pd.to_timedelta((column * _MICROSECONDS_A_DAY).round(), unit="us")
    if dtype.kind == "m":
        return durations.astype(dtype)
    instants = durations + pd.Timestamp("1970-01-01", tz="UTC")
    return instants.dt.tz_convert(getattr(dtype, "tz", None)).astype(dtype)


def own_column(variable: Variable, cells: np.ndarray) -> "Series":
    """Turn a variable's codes or values into a column like the one that it was learned from."""
    import pandas as pd

    if variable.dtype is None:
        if variable.states:
            return pd.Series(pd.Index(typed_labels(variable.states))[cells])
        return pd.Series(cells)
    own = restore(variable.dtype)
    if not variable.states:
        return _in_dtype(cells, own.dtype)
    # A state that stands for "missing" comes last and has no value, so it becomes missing again.
    return own.reindex(cells.astype(np.int64)).reset_index(drop=True)


def sampled_frame(
    draw: Draw, n_rows: int, rng: np.random.Generator, variables: Sequence[Variable]
) -> "DataFrame":
    """Draw rows as a frame. Columns get their original dtypes, where `variables` has them."""
    import pandas as pd

    check_shape("the sample", n_rows, len(variables))
    columns: dict[str, Any] = {}
    for variable, cells in zip(variables, draw(n_rows, rng).columns(), strict=True):
        if variable.dtype:
            columns[variable.name] = own_column(variable, cells)
        elif variable.states:
            labels = pd.Index(typed_labels(variable.states))
            columns[variable.name] = pd.Categorical.from_codes(cells, labels)
        else:
            columns[variable.name] = cells
    return pd.DataFrame(columns)

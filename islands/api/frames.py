"""Codes and values as the data frames that users get. pandas is imported only when one is made."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from islands.data.limits import check_shape
from islands.models.model import Model

if TYPE_CHECKING:
    from pandas import DataFrame


def typed_labels(states: list[str]) -> list[Any]:
    """As pandas would read them from a file, so that they compare equal to the user's cells."""
    for kind in (int, float, {"False": False, "True": True}.__getitem__):
        with suppress(ValueError, KeyError):
            typed: list[Any] = list(map(kind, states))
            spellings = zip(map(str, typed), states, strict=True)
            is_faithful = all(text in (state, f"{state}.0") for text, state in spellings)
            if is_faithful and np.isfinite(np.array(typed, float)).all():
                return typed if len(set(typed)) == len(states) else states
    return states


def sampled_frame(model: Model, n_rows: int, rng: np.random.Generator) -> "DataFrame":
    import pandas as pd

    check_shape("the sample", n_rows, len(model.names))
    columns = zip(model.names, model.states, model.sample(n_rows, rng).columns(), strict=True)
    return pd.DataFrame(
        {
            name: pd.Categorical.from_codes(cells, pd.Index(typed_labels(states)))
            if states
            else cells
            for name, states, cells in columns
        }
    )

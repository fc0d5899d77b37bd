"""A data frame's own values and dtypes, kept as plain data so that results can give them back.

The descriptions are JSON: a checkpoint holds no pickles, and only rank 0 imports pandas.
"""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from pandas import Series

Description = dict[str, Any]


def _parsers() -> dict[str, Callable[[str], Any]]:
    """Return, for each type that JSON lacks, the function that parses its `str` form."""
    import pandas as pd

    return {
        "date": datetime.date.fromisoformat,
        "time": datetime.time.fromisoformat,
        "datetime": datetime.datetime.fromisoformat,
        "Decimal": Decimal,
        "Timestamp": pd.Timestamp,
        "Timedelta": pd.Timedelta,
    }


def _describe_value(value: Any) -> Any:
    """Return a value in a form that JSON can hold."""
    import pandas as pd

    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if type(value) in (str, int, float, bool):
        return value
    if isinstance(value, pd.Interval):
        ends = [_describe_value(value.left), _describe_value(value.right)]
        return {"type": "Interval", "ends": ends, "closed": value.closed}
    return {"type": type(value).__name__, "text": str(value)}


def _restore_value(described: Any) -> Any:
    """Invert `_describe_value`. A value of an unknown type comes back as its text."""
    import pandas as pd

    if not isinstance(described, dict):
        return described
    if described["type"] == "Interval":
        left, right = map(_restore_value, described["ends"])
        return pd.Interval(left, right, described["closed"])
    return _parsers().get(described["type"], str)(described["text"])


def describe(values: list[Any], dtype: Any) -> Description:
    """Describe some values of a column, and its dtype."""
    description: Description = {"dtype": str(dtype), "values": list(map(_describe_value, values))}
    if description["dtype"] == "category":
        description["categories"] = describe(dtype.categories.tolist(), dtype.categories.dtype)
        description["ordered"] = bool(dtype.ordered)
    return description


def restore(description: Description) -> "Series":
    """Rebuild the values that `describe` was given, in their dtype."""
    import pandas as pd

    values = list(map(_restore_value, description["values"]))
    dtype = description["dtype"]
    if dtype == "category":
        categories = restore(description["categories"])
        dtype = pd.CategoricalDtype(pd.Index(categories), description["ordered"])
    try:
        return pd.Series(values, dtype=dtype)
    except (TypeError, NotImplementedError, ImportError):
        # pandas cannot rebuild every extension dtype from its name.
        return pd.Series(values)

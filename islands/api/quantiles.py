"""The quantiles that a prediction gives: their levels, and the names of their columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from islands.common.settings import name_list, parse_value

# A probability or several, as numbers or as text such as "0.1,0.9". None or "none" gives none.
Quantiles = float | str | Iterable[float] | None

DEFAULT_QUANTILES = (0.05, 0.5, 0.95)
_EXPECTED = "probabilities between 0 and 1, such as 0.1,0.9, or 'none'"


def _parse_levels(value: Any) -> list[float]:
    texts = name_list(value if isinstance(value, Iterable) else [value])
    if [text.lower() for text in texts] == ["none"]:
        return []
    try:
        levels = list(map(float, texts))
    except ValueError:
        raise ValueError(_EXPECTED) from None
    if not all(0 < level < 1 for level in levels):
        raise ValueError(_EXPECTED)
    return levels


def quantile_columns(quantiles: Quantiles, target: str) -> dict[str, float]:
    """Check the user's quantiles, and return each one's level under the name of its column.

    The name has the level as a percentage: `q05(y)` for 0.05, and `q97.5(y)` for 0.975.
    """
    columns = {}
    for level in parse_value("quantiles", quantiles, _parse_levels):
        percent = np.format_float_positional(
            100 * level, precision=12, fractional=False, trim="-", pad_left=2
        )
        columns[f"q{percent.replace(' ', '0')}({target})"] = level
    return columns

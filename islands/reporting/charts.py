"""The charts of a variable's model, as data for the page to draw.

A chart has a `title`, the axes `x` and `y`, and `layers`. An axis has a `title`, and perhaps a
`stretch` and values that it `reaches`. The `values` of `x` serve each layer that has no `x` of its
own. A layer has a `kind`, and a `name` if it is in the legend.

| Kind | Has |
| --- | --- |
| line | `y` and a `colour` |
| band | `low`, `high`, a `colour`, and what it is `of`: "rows" or "interval" |
| dots | `y`, and perhaps a `colour`, or whiskers from `low` to `high` |
| diagonal | `y`, where the rows would agree with the model |
| bars, steps | `y` between each `x` and the next |
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Floats

Fields = dict[str, Any]

_DIGITS = 4
_TAIL = 0.01  # the share of the rows that lies beyond each end of an axis
_HEAP = 0.25  # a value with this share of the rows does not count towards an axis's quantiles
# An axis is stretched if the middle half of the rows would have less than this share of it. Normal
# rows have 0.29, and exponential ones 0.24.
_MIN_MIDDLE = 0.2
_RARE = 0.3  # an axis of probabilities that are all this near 0 or 1 stops short of the other end
_ROWS_PER_LEVEL = 10  # for each distinct value, for a column to count as discrete
_SKEW = 4  # the ratio of the two tails' lengths, above which the axis is stretched at one end


class Stretch(NamedTuple):
    """A scale that is linear within a unit of its origin, and logarithmic beyond."""

    origin: float
    unit: float


class Span(NamedTuple):
    """The part of a continuous variable's range where its rows are, and the scale to draw it on."""

    low: float
    high: float
    stretch: Stretch | None

    def points(self, number: int) -> Floats:
        """Return values from end to end, which are evenly spaced on the scale."""
        ends = np.array([self.low, self.high])
        if not self.stretch:
            return np.linspace(self.low, self.high, number)
        origin, unit = self.stretch
        first, last = np.arcsinh((ends - origin) / unit)
        return (origin + unit * np.sinh(np.linspace(first, last, number))).clip(*ends)

    def axis(self, title: str) -> Fields:
        return {"title": title} | ({"stretch": self.stretch._asdict()} if self.stretch else {})


def without_heap(ordered: Floats) -> Floats:
    """Return sorted values without one that very many of them share, unless it is the only one."""
    distinct, counts = np.unique(ordered, return_counts=True)
    if len(distinct) == 1 or counts.max() < _HEAP * len(ordered):
        return ordered
    return ordered[ordered != distinct[counts.argmax()]]


def at_levels(ordered: Floats, levels: Floats | list[float]) -> Floats:
    """Return the quantiles of values that are sorted along their last axis."""
    places = np.round(np.multiply(levels, ordered.shape[-1] - 1)).astype(np.intp)
    return ordered[..., places]


def span_of(values: Floats) -> Span:
    """Return the span of some values, which takes in a heap and nearly all of the others."""
    ordered = np.sort(values)
    levels = [_TAIL, 0.25, 0.5, 0.75, 1 - _TAIL]
    low, lower, median, upper, high = at_levels(without_heap(ordered), levels).tolist()
    ends = at_levels(ordered, [_TAIL, 1 - _TAIL]).tolist()
    low = min(low, ends[0])
    high = max(high, ends[1])
    if not 0 < upper - lower < _MIN_MIDDLE * (high - low):
        return Span(low, high, None)
    if high - median > _SKEW * (median - low):
        return Span(low, high, Stretch(low, lower - low or (upper - lower) / 2))
    if median - low > _SKEW * (high - median):
        return Span(low, high, Stretch(high, high - upper or (upper - lower) / 2))
    return Span(low, high, Stretch(median, (upper - lower) / 2))


def levels_of(values: Floats) -> Floats | None:
    """Return the distinct values of a count or a rounded column, and None for any other."""
    distinct = np.unique(values)
    return distinct if 0 < _ROWS_PER_LEVEL * len(distinct) <= len(values) else None


def _heights(layers: list[Fields]) -> list[float]:
    drawn = (own.get(key, ()) for own in layers for key in ("y", "low", "high"))
    return [height for heights in drawn for height in heights if height is not None]


def height_axis(title: str, layers: list[Fields], middle: float, reaches: list[float]) -> Fields:
    """Return an axis for some layers, stretched if their `middle` would lie close to one end."""
    heights = [*_heights(layers), *reaches]
    low = min(heights)
    high = max(heights)
    stretch = None
    if high - middle > _SKEW * (middle - low) > 0:
        stretch = Stretch(low, middle - low)
    elif middle - low > _SKEW * (high - middle) > 0:
        stretch = Stretch(high, high - middle)
    return Span(low, high, stretch).axis(title) | {"reaches": reaches}


def share_axis(title: str, layers: list[Fields]) -> Fields:
    """Return an axis for layers of probabilities."""
    heights = _heights(layers)
    reaches = [0] if max(heights) < _RARE else [1] if min(heights) > 1 - _RARE else [0, 1]
    return {"title": title, "reaches": reaches}


def rounded(numbers: Floats, digits: int = _DIGITS) -> list[float | None]:
    """Round to so many digits. A slope between extreme units may overflow, and becomes None."""
    return [float(f"{n:.{digits}g}") if math.isfinite(n) else None for n in numbers.tolist()]


def coordinates(numbers: Floats) -> list[float | None]:
    """Round numbers to be drawn, with more digits if they differ little for their size."""
    low = float(numbers.min())
    high = float(numbers.max())
    is_varied = 0 < high - low < math.inf
    shared = math.log10(max(-low, high) / (high - low)) if is_varied else 0
    return rounded(numbers, _DIGITS + max(int(shared), 0))


def layer(kind: str, name: str = "", **fields: Any) -> Fields:
    """Return a layer, with its arrays rounded."""
    plain = {k: coordinates(v) if isinstance(v, np.ndarray) else v for k, v in fields.items()}
    return {"kind": kind} | ({"name": name} if name else {}) | plain


def chart(title: str, x: Fields, values: Floats, y: Fields, layers: list[Fields]) -> Fields:
    """Return a chart whose layers are drawn in order, at these `values` of x."""
    return {"title": title, "x": x | {"values": coordinates(values)}, "y": y, "layers": layers}

"""Recognise rating scales: columns of a few whole numbers whose order has a meaning.

One column cannot show that, but the items of a survey come on a shared scale, and go up and down
together. So the columns of each scale are judged as one, by how much of the dependence between
them is a trend: the likelihood that Goodman's (1979) linear-by-linear association gains, as a
share of what a free table gains.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned

_POINTS = range(4, 12)  # on a scale; with fewer, a table of counts has few parameters anyway
_MIN_ITEMS = 3
_MIN_SHARE_AT_AN_END = 0.01  # a count has a thin tail instead
_MIN_SHARE_OF_TREND = 0.6
# Items that tell this share of each other's entropy are copies, which go up together in any coding.
_MAX_SHARE_OF_ENTROPY = 0.5
_MAX_ITEMS = 24  # that are compared, in so many rows:
_MAX_ROWS = 5000
_ASSOCIATIONS = np.outer([-1, 1], np.geomspace(0.2, 60, 30)).ravel()
_SCALINGS = 30
_NO_ANSWER = -1


def _cross_table(first: Ints, second: Ints, n_points: int) -> Floats:
    """Return the counts of two items' answers, with a trace in each cell that has none."""
    has_both = (first != _NO_ANSWER) & (second != _NO_ANSWER)
    cells = first[has_both] * n_points + second[has_both]
    return np.bincount(cells, minlength=n_points**2).reshape(n_points, -1) + np.float64(1e-9)


def _gain(counts: Floats, fitted: Floats) -> float:
    """Return the log-likelihood of some fitted counts, less that of independence."""
    independent = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(np.sum(counts * np.log(fitted / independent + 1e-300)))


def _gain_of_trend(counts: Floats) -> float:
    """Return the gain of the linear-by-linear model, by the best of a grid of associations."""
    points = np.linspace(-1, 1, len(counts))
    fitted = np.exp(_ASSOCIATIONS[:, np.newaxis, np.newaxis] * np.outer(points, points))
    for _ in range(_SCALINGS):
        fitted *= counts.sum(axis=1, keepdims=True) / fitted.sum(axis=2, keepdims=True)
        fitted *= counts.sum(axis=0, keepdims=True) / fitted.sum(axis=1, keepdims=True)
    return max(_gain(counts, own) for own in fitted)


def share_of_trend(items: Ints, n_points: int) -> float:
    """Return the share that trends have of the items' strongest dependences, if those are clear."""
    # Twice the gain of independent items is χ², with this many degrees of freedom.
    freedom = (n_points - 1) ** 2
    strongest: dict[int, tuple[float, Floats]] = {}
    for pair in combinations(range(len(items)), 2):
        counts = _cross_table(items[pair[0]], items[pair[1]], n_points)
        gain = _gain(counts, counts) - freedom / 2
        for item in pair:
            if gain > strongest.get(item, (2 * np.sqrt(2 * freedom),))[0]:
                strongest[item] = gain, counts
    if len(strongest) < _MIN_ITEMS:
        return 0.0
    gains, tables = zip(*strongest.values(), strict=True)
    entropy = -sum(float(own.sum(0) @ np.log(own.sum(0) / own.sum())) for own in tables)
    if sum(gains) > _MAX_SHARE_OF_ENTROPY * entropy:
        return 0.0
    return sum(map(_gain_of_trend, tables)) / sum(gains)


def find_ratings(
    points: Sequence[Ints], codes: Sequence[Unsigned], counts: Ints | None
) -> list[int]:
    """Return which of some categorical columns are ratings.

    Each has the ascending whole numbers of its states, and the state of each row. `counts`
    gives the number of cases that each row stands for, or is None if that is one.
    """
    ends = [(int(own[0]), int(own[-1])) for own in points]
    left = set(range(len(points)))
    ratings = []
    for (low, high), n_whole in sorted(Counter(ends).items(), key=lambda pair: (-pair[1], pair[0])):
        n_points = high - low + 1
        if n_points not in _POINTS:
            continue
        # Nobody may have given an item the answer at one end of its scale.
        on_scale = {(low, high), (low + 1, high), (low, high - 1)}
        members = sorted(column for column in left if ends[column] in on_scale)
        if len(members) < _MIN_ITEMS or 2 * n_whole <= len(members):
            continue
        left -= set(members)
        rows = np.arange(len(codes[0])) if counts is None else np.arange(len(counts)).repeat(counts)
        rows = rows[:: 1 + len(rows) // _MAX_ROWS]
        compared = members[:: 1 + len(members) // _MAX_ITEMS]
        # The code of a missing value is beyond all states, and so finds the last entry.
        items = np.array(
            [
                np.append(points[c] - low, _NO_ANSWER).take(codes[c][rows], mode="clip")
                for c in compared
            ]
        )
        answers = np.bincount(items[items != _NO_ANSWER], minlength=n_points)
        has_ends = answers[[0, -1]].min() >= _MIN_SHARE_AT_AN_END * answers.sum()
        if has_ends and share_of_trend(items, n_points) > _MIN_SHARE_OF_TREND:
            ratings += members
    return ratings

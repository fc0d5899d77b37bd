"""Choose a column's transform: the simplest of Johnson's (1949) system that makes it near normal.

A transform is judged by how straight it makes the column's normal quantile plot. That leaves out
the ends of the column, so a few wild values have no say. Neither has the column's unit.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.transform import Transform
from islands.model.normal import normal_cdf, normal_quantile

_TRIMMED_SHARE = 0.02  # of the rows at each end, and one more
_POINTS = 33
_GRID = np.linspace(-1, 1, 9)
_ZOOMS = 3
# A transform replaces a simpler one only if it leaves less than this share of that one's misfit.
_CLEARLY_BETTER = 0.5
# With more rows than this, a slight skew would show. Its transform would then bend every straight
# effect of the column, so a longer column is judged as if it had this many.
_MAX_ROWS = 2000


@cache
def _ranks(n_rows: int) -> Ints:
    """Return the ranks of the points of the plot, which are evenly spaced in normal scores."""
    n_trimmed = 1 + int(_TRIMMED_SHARE * n_rows)
    end = normal_quantile(np.array((n_trimmed + 0.5) / n_rows))
    return (n_rows * normal_cdf(np.linspace(end, -end, _POINTS))).astype(np.intp)


class QuantilePlot:
    """Some quantiles of a column, against their normal scores. It needs at least four rows."""

    def __init__(self, ordered: Floats) -> None:
        self.values = ordered[_ranks(len(ordered))]
        ranks = np.searchsorted(ordered, self.values) + np.searchsorted(
            ordered, self.values, "right"
        )
        self._scores = normal_quantile(ranks / (2 * len(ordered)))
        self._n_rows = min(len(ordered), _MAX_ROWS)

    @property
    def is_flat(self) -> bool:
        """Whether nearly all the rows have one value."""
        return bool(self.values[0] == self.values[-1])

    def _misfit(self, shaped: Floats) -> Floats:
        """Return the share of the variance that a line leaves, for points along the last axis."""
        shaped = shaped - shaped.mean(axis=-1, keepdims=True)
        shaped /= shaped[..., -1:] - shaped[..., :1]
        scores = self._scores - self._scores.mean()
        return 1 - (shaped @ scores) ** 2 / ((shaped**2).sum(axis=-1) * (scores @ scores))

    def _best_curve(self) -> tuple[Transform, float]:
        """Return the best of Johnson's unbounded curves, by a grid search, and its misfit."""
        low, span = self.values[0], self.values[-1] - self.values[0]
        points = (self.values - low) / span
        distinct = np.unique(points)
        gaps = np.gradient(distinct)
        # The origin goes by its place among the points, and beyond them by a multiple of the span.
        places = [-1.5, -1.25, *np.linspace(-1, 1, len(distinct)), 1.25, 1.5]
        origins_there = [-1, -0.1, *distinct, 1.1, 2]
        place, log_width, reach = 0.0, -3.0, 1.0
        for _ in range(_ZOOMS):
            tried = place + 1.5 * reach * _GRID[:, np.newaxis]
            origins = np.interp(tried, places, origins_there)
            # A curve must not bend between two neighbouring points, of which the plot says nothing.
            widths = np.maximum(
                np.exp(log_width + 4 * reach * _GRID), np.interp(origins, distinct, gaps)
            )
            misfits = self._misfit(np.arcsinh((points - origins[..., None]) / widths[..., None]))
            row, column = np.unravel_index(misfits.argmin(), misfits.shape)
            place, log_width, reach = tried[row, 0], math.log(widths[row, column]), reach / 3
        curve = Transform(
            origin=float(low + span * origins[row, 0]), width=float(span * widths[row, column])
        )
        return curve, float(misfits[row, column])

    def best_transform(self, is_positive: bool) -> Transform:
        """Return the transform, with the centre and the scale of the plot's line."""
        best = Transform()
        misfit = float(self._misfit(self.values))
        # Half the rows times a fall in the misfit is about the gain in log-likelihood.
        least_fall = 2 * math.log(self._n_rows) / self._n_rows
        if is_positive and misfit > least_fall:
            of_logarithm = float(self._misfit(np.log(self.values)))
            if of_logarithm < misfit - least_fall:
                best, misfit = Transform(log_shift=0.0), of_logarithm
        if misfit > 2 * least_fall:
            curve, of_curve = self._best_curve()
            if of_curve < min(misfit - 2 * least_fall, _CLEARLY_BETTER * misfit):
                best = curve
        return self.along_line(best)

    def along_line(self, transform: Transform) -> Transform:
        """Return a transform with the centre and the scale of the plot's line."""
        shaped = transform.standardise(self.values)
        scale = (shaped[-1] - shaped[0]) / (self._scores[-1] - self._scores[0])
        return replace(
            transform, centre=float(np.mean(shaped - scale * self._scores)), scale=float(scale)
        )

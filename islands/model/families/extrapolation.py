"""Decide how a nonlinear effect goes on beyond the rows that it was fitted to.

Within its range a spline can imitate its parent's line almost exactly, so the fit determines only
their sum. The line's own slope may be anything, yet beyond the range it alone goes on.
"""

from dataclasses import replace

import numpy as np

from bncore.arrays import Floats
from islands.model.families.terms import Line, Spline

_TAIL_KNOTS = 8  # between each end of a spline's range and the most extreme row


def _knots_over(knots: Floats, standardised: Floats) -> Floats:
    """Return the knots within the range of the rows, and more wherever those reach further."""
    below = np.linspace(min(standardised.min(), knots[0]), knots[0], _TAIL_KNOTS)
    above = np.linspace(knots[-1], max(standardised.max(), knots[-1]), _TAIL_KNOTS)
    return np.unique(
        np.concatenate((below, knots, above)).clip(standardised.min(), standardised.max())
    )


def with_trend_as_line(
    line: Line, slopes: Floats, spline: Spline, values: Floats, column: Floats
) -> tuple[Floats, Spline, Floats]:
    """Split a parent's effect anew, so that the line has its least-squares slope over the rows.

    Return the new slopes, spline and values. The sum is as it was throughout the column's range.
    """
    (parent,) = line.parents

    def effect(at: Floats) -> Floats:
        return line.value({parent: at}, slopes) + spline.value({parent: at}, values)

    design = line.design({parent: column})
    design -= design.mean()
    trend = design @ effect(column).T / np.sum(design**2)
    knots = _knots_over(spline.knots, spline.transform.standardise(column))
    at_knots = spline.transform.invert(knots)
    rest = effect(at_knots) - line.value({parent: at_knots}, trend)
    return trend, replace(spline, knots=knots), rest.T

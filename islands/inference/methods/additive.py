"""Families with normal noise whose means are additive, as one system of equations.

In a row, the standardised residual of such a family is a + g1(z1) + g2(z2) + ..., where the z are
its unknown members after their transforms. Most of those terms are lines, and the others are
curves. The system is held as arrays, so that rows which lack different cells are solved together.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.schema.transform import Transform
from islands.model.families.family import Continuous, Family, LinearGaussian
from islands.model.families.terms import Predictor
from islands.model.normal import LOG_ROOT_TWO_PI

PADDING = -1  # in a list of families, stands for one that has no terms and a residual of zero
_SLOPE_GRID = np.linspace(-8, 8, 513)  # values of z, between which a curve's slopes are measured
# In standard deviations of the noise. Finer rounding changes its variance by under a thousandth.
_FINE_RESOLUTION = 0.1


class Curve(NamedTuple):
    """The part of a family's mean that depends on one parent, and on no other."""

    part: Predictor
    parent: int
    transform: Transform  # the parent's own
    deviation: float  # of the family's noise

    def __call__(self, standardised: Floats) -> Floats:
        """Return how much the residual is above its value at z = 0."""
        values = self.transform.invert(np.append(standardised, 0.0))
        means = self.part({self.parent: values})[:, 0]
        return ((means[-1] - means[:-1]) / self.deviation).reshape(standardised.shape)


class _Term(NamedTuple):
    """What an unknown adds to one residual. The slope is NaN if that is not additive."""

    lowest_slope: float
    highest_slope: float
    curve: Curve | None = None


def _term(family: Continuous, form: LinearGaussian, parent: int, transform: Transform) -> _Term:
    linear = family.linear_gaussian({parent})
    if linear and linear.slopes[parent].transform == transform:
        slope = -linear.slopes[parent].values.item() / form.deviation
        return _Term(slope, slope)
    equation = family.equation
    if not equation or (part := equation.location.part(parent)).parents != {parent}:
        return _Term(math.nan, math.nan)
    curve = Curve(part, parent, transform, form.deviation)
    slopes = np.diff(curve(_SLOPE_GRID)) / np.diff(_SLOPE_GRID)
    return _Term(slopes.min(), slopes.max(), curve)


def _is_coarse(family: Continuous, form: LinearGaussian) -> bool:
    """Tell whether the values are so rounded that a density cannot stand for their intervals."""
    fine = _FINE_RESOLUTION * form.deviation * form.transform.scale
    return family.resolution > (fine if form.transform.is_linear else 0.0)


class AdditiveSystem:
    """The residuals of some families in some rows, as functions of the unknown cells.

    A family that has no such form has residuals of NaN.
    """

    def __init__(
        self,
        families: Mapping[int, Family],
        columns: Sequence[np.ndarray],
        is_known: Bools,
        rows: Ints,
    ) -> None:
        """`families` must include those of the unknowns. The `rows` are ascending."""
        self._width = len(columns)
        self._rows = rows
        self._place = np.full(self._width + 1, PADDING)
        self._place[list(families)] = np.arange(len(families))
        forms = {
            node: (own, form)
            for node, family in families.items()
            if (own := family.continuous) and (form := own.linear_gaussian(()))
        }
        self.transforms = {node: form.transform for node, (_, form) in forms.items()}
        members = {member for node in forms for member in (node, *families[node].parents)}
        at_zero = {member: columns[member][rows] for member in members}
        is_unknown = {node: own for node in forms if (own := ~is_known[node, rows]).any()}
        for node, own in is_unknown.items():
            at_zero[node] = np.where(own, self.transforms[node].invert(np.zeros(1)), at_zero[node])

        self._residuals = np.full((len(families) + 1, len(rows)), np.nan)
        self._residuals[PADDING] = 0.0
        self._log_constants = np.zeros_like(self._residuals)
        self._is_coarse = np.zeros(len(families) + 1, bool)
        terms = {self._width**2: _Term(0.0, 0.0)}  # the last key stands for any that is absent
        for node, (family, form) in forms.items():
            place = self._place[node]
            standardised = form.transform.standardise(at_zero[node])
            self._residuals[place] = (standardised - form.mean(at_zero)) / form.deviation
            self._log_constants[place] = is_known[node, rows] * form.transform.log_slope(
                standardised
            )
            self._log_constants[place] -= math.log(form.deviation) + LOG_ROOT_TWO_PI
            self._is_coarse[place] = _is_coarse(family, form)
            terms[node * self._width + node] = _Term(1 / form.deviation, 1 / form.deviation)
            for parent in is_unknown.keys() & family.parents:
                own_term = _term(family, form, parent, self.transforms[parent])
                terms[node * self._width + parent] = own_term
        self._keys = np.array(sorted(terms))
        self._terms = [terms[key] for key in self._keys.tolist()]
        # These three are indexed by the numbers that `terms` gives.
        self.lowest_slopes, self.highest_slopes = np.array([own[:2] for own in self._terms]).T
        self.is_curved = np.array([own.curve is not None for own in self._terms])

    def terms(self, families: Ints, unknown: Ints) -> Ints:
        """Return the number of each term, with shape (cases, families, unknowns)."""
        keys = families[:, :, np.newaxis] * self._width + unknown[:, np.newaxis]
        found = np.searchsorted(self._keys, keys)
        return np.where(self._keys[found] == keys, found, len(self._keys) - 1)

    def at_zero(self, families: Ints, rows: Ints) -> tuple[Floats, Floats]:
        """Return each case's residuals where all z are 0, and its log normalising constant."""
        cells = self._place[families], np.searchsorted(self._rows, rows)[:, np.newaxis]
        return self._residuals[cells], self._log_constants[cells].sum(axis=1)

    def is_coarse(self, families: Ints) -> Bools:
        """Tell for each case whether the values of any of its families are coarsely rounded."""
        return np.asarray(self._is_coarse[self._place[families]].any(axis=1))

    def curves_at(self, terms: Ints, standardised: Floats) -> Floats:
        """Evaluate curved terms, each at its own row of `standardised`."""
        values = np.empty_like(standardised)
        for number in np.unique(terms).tolist():
            curve = self._terms[number].curve
            assert curve
            values[terms == number] = curve(standardised[terms == number])
        return values

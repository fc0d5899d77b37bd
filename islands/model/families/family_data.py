"""What a family is fitted to: a variable's rows, and the form that the score chose for them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.layout import Layout, Role
from islands.data.rows import Rows
from islands.data.schema.transform import Profile, Transform
from islands.model.families.extrapolation import with_trend_as_line
from islands.model.families.terms import ColumnDict, Effects, Line, Predictor, Spline

_WANDERING_CORRELATION = 0.9  # between consecutive steps


class Coefficients(NamedTuple):
    """An additive predictor. Each array has a last axis for its outputs.

    Parents go by their places in the family's list of them.
    """

    constant: Floats
    slopes: dict[int, Floats]  # on the standardised parent
    splines: dict[int, Floats]  # the value at each knot
    effects: dict[tuple[int, ...], Floats]  # for each combination of some parents' states


class FittedRegression(NamedTuple):
    """The fit of a continuous child, in the rows that are not at its point mass."""

    is_untransformed: bool  # whether the child and the lines are free of logarithms
    is_least_squares: bool  # whether it has just lines and effects, fitted with equal weights
    has_free_noise: bool
    mean: Coefficients
    log_spread: Coefficients | None


class FittedForms(NamedTuple):
    logistic: Coefficients | None  # of a categorical child's states, or of a point mass
    regression: FittedRegression | None


@dataclass(frozen=True)
class TrainingTable:
    """A complete table, with how its columns are modelled."""

    rows: Rows  # a missing cell holds an imputed value
    layout: Layout
    arity: Ints
    transforms: Mapping[int, Transform]  # of the continuous columns
    profiles: Mapping[int, Profile]
    equivalent_sample_size: float  # of the prior on probabilities
    is_flexible: bool  # whether noise may have a shape of its own

    def winsorised(self, columns: Iterable[int], rows: Bools) -> ColumnDict:
        """Return some rows of some columns as the coefficients see them: outliers moved in."""
        taken = {column: self.rows.columns[column][rows] for column in columns}
        profiles = self.profiles
        return {
            c: profiles[c].winsorised(own) if c in profiles else own for c, own in taken.items()
        }

    def transform(self, column: int, is_untransformed: bool) -> Transform:
        """Return a column's preferred scale or, if asked, its scale without a logarithm."""
        other = self.profiles[column].untransformed
        return other if other and is_untransformed else self.transforms[column]

    def may_wander(self, column: int) -> bool:
        """Return whether a column is a series that moves so slowly that it may go anywhere.

        Its range and its distribution so far then say little of what is to come.
        """
        profile = self.profiles[column]
        has_past = self.layout.n_lags and self.layout.role(column) is Role.NODE
        if not has_past or profile.point_mass is not None:
            return False
        now, before = (
            self.transforms[column].standardise(profile.winsorised(self.rows.columns[own]))
            for own in self.layout.columns_of(column)[:2]
        )
        return bool(np.var(now - before) < 2 * (1 - _WANDERING_CORRELATION) * np.var(now))


@dataclass(frozen=True)
class FamilyData:
    """One variable of a table, with its parents."""

    table: TrainingTable
    node: int
    parents: list[int]
    own_rows: Bools  # those that count in the family
    is_derived: bool  # whether it is known to be a function of just these parents
    # The regressions that the score fitted. Those take time, so each kind of family is first
    # offered the data without them.
    forms: FittedForms | None = None

    @property
    def members(self) -> list[int]:
        """The parents, and then the variable."""
        return [*self.parents, self.node]

    def predictor(self, found: Coefficients, is_untransformed: bool = False) -> Predictor:
        """Return the sum of terms that has some coefficients of the `forms`."""
        table = self.table
        predictor = Predictor(found.constant, [], [])
        for places, effects in found.effects.items():
            members = [self.parents[place] for place in places]
            predictor.add(Effects(members, tuple(table.arity[members].tolist())), effects)
        for place in sorted({*found.slopes, *found.splines}):
            parent = self.parents[place]
            line = Line([parent], table.transform(parent, is_untransformed))
            slopes = found.slopes[place][np.newaxis] if place in found.slopes else None
            if place in found.splines:
                self._add_spline(predictor, line, slopes, found.splines[place])
            elif slopes is not None:
                predictor.add(line, slopes)
        return predictor

    def _add_spline(
        self, predictor: Predictor, line: Line, slopes: Floats | None, values: Floats
    ) -> None:
        """Add a parent's spline to the predictor, and its line too unless `slopes` is None."""
        (parent,) = line.parents
        profile = self.table.profiles[parent]
        knots = np.linspace(profile.spline_low, profile.spline_high, len(values))
        spline = Spline([parent], self.table.transforms[parent], knots)
        if slopes is not None:
            column = profile.winsorised(self.table.rows.columns[parent][self.own_rows])
            slopes, spline, values = with_trend_as_line(line, slopes, spline, values, column)
            predictor.add(line, slopes)
        predictor.add(spline, values)

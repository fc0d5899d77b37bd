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
from islands.model.families.terms import (
    ColumnDict,
    Effects,
    Interaction,
    Line,
    Polynomials,
    Predictor,
    Spline,
    Term,
)
from islands.model.normal import normal_moments_between

SPLINE_KNOTS = 129  # evenly spaced over a spline's range, and joined by straight lines
_WANDERING_CORRELATION = 0.9  # between consecutive steps


class Coefficients(NamedTuple):
    """An additive predictor. Each array has a last axis for its outputs.

    Parents go by their places in the family's list of them.
    """

    constant: Floats
    slopes: dict[int, Floats]  # on the standardised parent
    splines: dict[int, Floats]  # the value at each knot
    effects: dict[tuple[int, ...], Floats]  # for each combination of some parents' states
    # Of each product of the first parent's states or basis with the second's basis.
    interactions: dict[tuple[int, int], Floats]


class Scale(NamedTuple):
    """How a family takes its continuous members. By default, each is after its transform."""

    is_untransformed: bool = False  # the child and the parents' lines are in their own units
    has_normal_scores: bool = False  # the child is mapped to those
    holds_parents: bool = True  # a parent's line stops at its fences


PREFERRED_SCALE = Scale()


class FittedRegression(NamedTuple):
    """The fit of a continuous child, in the rows that are not at its point mass."""

    scale: Scale
    is_least_squares: bool  # whether it has just lines and effects, fitted with equal weights to z
    has_free_noise: bool
    mean: Coefficients
    log_spread: Coefficients | None
    spread_floor: float  # the least value of `log_spread`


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

    def columns(self, members: Iterable[int], rows: Bools) -> ColumnDict:
        """Return some rows of some columns."""
        return {column: self.rows.columns[column][rows] for column in members}

    def has_far_value(self, members: Iterable[int]) -> Bools:
        """Return which rows have a value beyond its fences, in one of some columns."""
        found = np.zeros(self.rows.n_rows, bool)
        for column in members:
            if column in self.profiles and self.profiles[column].has_fences:
                found |= self.profiles[column].is_far(self.rows.columns[column])
        return found

    def transform(self, column: int, is_untransformed: bool) -> Transform:
        """Return a column's preferred scale or, if asked, its own."""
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
            self.transforms[column].standardise(profile.held(self.rows.columns[own]))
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

    def predictor(self, found: Coefficients, scale: Scale = PREFERRED_SCALE) -> Predictor:
        """Return the sum of terms that has some coefficients of the `forms`."""
        table = self.table
        predictor = Predictor(found.constant, [], [])
        for places, effects in found.effects.items():
            members = [self.parents[place] for place in places]
            predictor.add(Effects(members, tuple(table.arity[members].tolist())), effects)
        for place in sorted({*found.slopes, *found.splines}):
            slopes = found.slopes[place][np.newaxis] if place in found.slopes else None
            self._add_curve(predictor, self._line(place, scale), slopes, found.splines.get(place))
        for places, products in found.interactions.items():
            self._add_interaction(
                predictor,
                [
                    self._line(place, scale)
                    if table.profiles.get(self.parents[place])
                    else self.parents[place]
                    for place in places
                ],
                products,
            )
        return predictor

    def with_splines(self, predictor: Predictor) -> Predictor:
        """Return the same sum, with a spline of 0 beside each line that has none."""
        extended = Predictor(predictor.constant, [*predictor.terms], [*predictor.coefficients])
        curved = [term.parents for term in predictor.terms if isinstance(term, Spline)]
        for term in predictor.terms:
            if isinstance(term, Line) and term.parents not in curved:
                extended.add(self._spline(term.parents[0]), np.zeros((SPLINE_KNOTS, 1)))
        return extended

    def _spline(self, parent: int) -> Spline:
        profile = self.table.profiles[parent]
        knots = np.linspace(profile.spline_low, profile.spline_high, SPLINE_KNOTS)
        return Spline([parent], self.table.transforms[parent], knots)

    def _line(self, place: int, scale: Scale) -> Line:
        parent = self.parents[place]
        profile = self.table.profiles[parent]
        fences = (profile.low, profile.high) if scale.holds_parents else ()
        return Line([parent], self.table.transform(parent, scale.is_untransformed), *fences)

    def _level_scores(self, parent: int) -> ColumnDict:
        """Return the numbers that the regressions took for the states of an ordered category."""
        found = self.table.profiles[parent].normal_scores
        assert found
        return {parent: normal_moments_between(found.y[:-1], found.y[1:])[0]}

    def _add_curve(
        self, predictor: Predictor, line: Line, slopes: Floats | None, values: Floats | None
    ) -> None:
        """Add a parent's line and its spline, where it has `slopes` and `values` for them."""
        (parent,) = line.parents
        profile = self.table.profiles[parent]
        curve = Predictor(np.zeros_like(predictor.constant), [], [])
        spline = None
        if values is not None:
            spline = self._spline(parent)
            if slopes is not None and not profile.is_ordinal:
                column = self.table.rows.columns[parent][self.own_rows]
                column = (
                    np.clip(column, line.low, line.high)
                    if line.low is not None or line.high is not None
                    else column
                )
                slopes, spline, values = with_trend_as_line(line, slopes, spline, values, column)
        if slopes is not None:
            curve.add(line, slopes)
        if spline and values is not None:
            curve.add(spline, values)
        if profile.is_ordinal:
            by_state = curve(self._level_scores(parent))
            predictor.add(Effects([parent], (len(by_state),)), by_state)
            return
        for term, coefficients in zip(curve.terms, curve.coefficients, strict=True):
            predictor.add(term, coefficients)

    def _add_interaction(
        self, predictor: Predictor, members: list[Line | int], products: Floats
    ) -> None:
        """Add a term of two parents, each given by its line or, if it is nominal, its number."""
        bases: list[Term] = []
        for axis, member in enumerate(members):
            size = products.shape[axis]
            if isinstance(member, int):
                bases.append(Effects([member], (size,)))
                continue
            (parent,) = member.parents
            profile = self.table.profiles[parent]
            ends = profile.spline_low, profile.spline_high
            basis = Polynomials([parent], member, self.table.transforms[parent], ends, size)
            if profile.is_ordinal:
                by_state = basis.design(self._level_scores(parent))
                products = np.moveaxis(np.tensordot(by_state, products, (0, axis)), 0, axis)
            bases.append(
                Effects([parent], (products.shape[axis],)) if profile.is_ordinal else basis
            )
        if isinstance(bases[1], Effects) and not isinstance(bases[0], Effects):
            bases, products = bases[::-1], products.swapaxes(0, 1)
        parents = [basis.parents[0] for basis in bases]
        are_states = isinstance(bases[1], Effects)
        term = Effects(parents, products.shape[:2]) if are_states else Interaction(parents, *bases)
        predictor.add(term, products.reshape(-1, products.shape[-1]))

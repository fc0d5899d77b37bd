"""Fit a graph's families to a complete table, each in the form that the score chose for it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.scores.moments import EXACT_FIT, MAX_FEATURES
from islands.common.errors import InputError
from islands.data.schema.arcs import parents_of
from islands.data.schema.dataset import DataMatrix, Dataset, Variable
from islands.data.schema.transform import Transform
from islands.learning.scores.batches import GivenFamily
from islands.learning.scores.covariates import standardised
from islands.learning.scores.fitted_forms import (
    Coefficients,
    FittedForms,
    FittedRegression,
    fitted_forms,
)
from islands.learning.scores.score import Score
from islands.model.families.extrapolation import with_trend_as_line
from islands.model.families.family import Family, Logistic, Table
from islands.model.families.formulas import fit_identity
from islands.model.families.least_squares import least_squares
from islands.model.families.noise_fitting import with_shape
from islands.model.families.regression import Regression, TwoPart
from islands.model.families.smoothing import smoothed_probabilities
from islands.model.families.support import Support
from islands.model.families.terms import Effects, Line, Predictor, Spline, cell_of
from islands.model.network import Model

MAX_PROBABILITIES = 1_000_000  # in one node's table
_WANDERING_CORRELATION = 0.9  # between consecutive steps


def table_size(score: Score, node: int, parents: list[int]) -> int:
    """Return the number of probabilities in a family's table, or 0 if it is no table."""
    return math.prod(score.arity[[*parents, node]].tolist())


class Fitter:
    """Fits any families to one complete table.

    Given the `dataset` that the table completes, it fits each derived variable as an identity.
    """

    def __init__(self, score: Score, data: DataMatrix, dataset: Dataset | None = None) -> None:
        self.score = score
        self.columns = data.columns()  # views, so a change to one is a change to the table
        self.intervention_rows = data.intervention_rows()
        self._data = data
        self._dataset = dataset

    def families(self, nodes: Iterable[int], parents: Iterable[list[int]]) -> list[Family]:
        """Fit each node's family, to the rows in which that node was not set."""
        given = list(map(GivenFamily, nodes, parents))
        fitted = [self._without_regression(family.child, family.parents) for family in given]
        rest = [place for place, family in enumerate(fitted) if family is None]
        forms = fitted_forms(self.score, self._data, [given[place] for place in rest])
        for place, form in zip(rest, forms, strict=True):
            if not form:
                raise InputError("a variable has too many parents for a regression to be fitted")
            fitted[place] = self._from_forms(given[place].child, given[place].parents, form)
        return [family for family in fitted if family]

    def own_rows(self, node: int) -> Bools:
        """Return which rows count in a node's family: those in which it was not set."""
        rows = np.ones(self._data.n_rows, bool)
        rows[self.intervention_rows[node]] = False
        return rows

    def fitted_columns(self, nodes: Iterable[int], rows: Bools) -> dict[int, np.ndarray]:
        """Return some rows of some variables as the coefficients see them: outliers moved in."""
        profiles = self.score.profiles
        columns = {node: self.columns[node][rows] for node in nodes}
        return {n: profiles[n].tamed(c) if n in profiles else c for n, c in columns.items()}

    def _without_regression(self, node: int, parents: list[int]) -> Family | None:
        """Fit a table of probabilities or an identity, if the family is one."""
        if size := table_size(self.score, node, parents):
            shape = tuple(self.score.arity[[*parents, node]].tolist())
            cells = cell_of(self.columns, [*parents, node], shape)[self.own_rows(node)]
            counts = np.bincount(cells, minlength=size).reshape(shape)
            return Table(parents, smoothed_probabilities(counts, self.score.scoring.ess))
        if self._dataset:
            return fit_identity(self._dataset, node, parents, self.intervention_rows[node])
        return None

    def _transform(self, node: int, is_untransformed: bool) -> Transform:
        other = self.score.profiles[node].untransformed
        return other if other and is_untransformed else self.score.transforms[node]

    def _predictor(
        self, found: Coefficients, parents: list[int], is_untransformed: bool = False
    ) -> Predictor:
        predictor = Predictor(found.constant, [], [])
        for places, effects in found.effects.items():
            members = [parents[place] for place in places]
            predictor.add(Effects(members, tuple(self.score.arity[members].tolist())), effects)
        for place in sorted({*found.slopes, *found.splines}):
            parent = parents[place]
            line = Line([parent], self._transform(parent, is_untransformed))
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
        profile = self.score.profiles[parent]
        knots = np.linspace(profile.spline_low, profile.spline_high, len(values))
        spline = Spline([parent], self.score.transforms[parent], knots)
        if slopes is not None:
            column = profile.tamed(self.columns[parent])
            slopes, spline, values = with_trend_as_line(line, slopes, spline, values, column)
            predictor.add(line, slopes)
        predictor.add(spline, values)

    def _regression(
        self, node: int, parents: list[int], form: FittedRegression, rows: Bools
    ) -> Regression:
        """Complete the kernel's fit to some rows with its deviation and the shape of its noise."""
        profiles = self.score.profiles
        columns = {member: self.columns[member][rows] for member in (*parents, node)}
        transform = self._transform(node, form.is_untransformed)
        predictor = self._predictor(form.mean, parents, form.is_untransformed)
        tame = self.fitted_columns(columns, rows)
        own = transform.standardise(tame[node])
        log_spread = form.log_spread and self._predictor(form.log_spread, parents)
        family = Regression(parents, predictor, transform, 1.0, log_spread)
        terms = [term for term in predictor.terms if isinstance(term, Effects | Line)]
        if form.is_least_squares and sum(t.n_coefficients for t in terms) <= 2 * MAX_FEATURES:
            # The kernel's single precision cannot resolve parents that are nearly collinear.
            whole_variance = max(float(transform.standardise(self.columns[node]).var()), 1.0)
            family.predictor, family.deviation = least_squares(own, terms, tame, whole_variance)
        else:
            noise = (own - family.location(tame)) / family.spread(tame)
            # A weighted fit need not leave normal noise with a mean of 0.
            predictor.constant = predictor.constant + np.average(
                own - family.location(tame),
                weights=np.broadcast_to(family.spread(tame) ** -2.0, len(own)),
            )
            family.deviation = math.sqrt(max(float(noise.var()), EXACT_FIT))
        if not (self.score.is_flexible and len(own)):
            return family
        # Imputed values count. The observed ones alone are no fair sample of the column, if the
        # chance of being missing depends on the variable's effects.
        is_plain = form.is_least_squares and not profiles[node].rounding
        family = with_shape(family, columns[node], columns, form.has_free_noise, is_plain)
        if self._may_wander(node):
            return replace(family, calibration=None, support=Support.widened(columns[node]))
        return family

    def _may_wander(self, node: int) -> bool:
        """Return whether a variable is a series that moves so slowly that it may go anywhere.

        Its range and its distribution so far then say little of what is to come.
        """
        n_nodes = self.score.n_nodes
        has_past = node < n_nodes and len(self._data.steps) > 0
        if not has_past or self.score.profiles[node].point_mass is not None:
            return False
        now, before = (
            standardised(self.score, node, self.columns[c]) for c in (node, node + n_nodes)
        )
        return bool(np.var(now - before) < 2 * (1 - _WANDERING_CORRELATION) * np.var(now))

    def _from_forms(self, node: int, parents: list[int], forms: FittedForms) -> Family:
        if not forms.regression:
            assert forms.logistic
            return Logistic(parents, self._predictor(forms.logistic, parents))
        rows = self.own_rows(node)
        point_mass = self.score.profiles[node].point_mass
        rest_rows = rows & (self.columns[node] != point_mass)
        if point_mass is None or not forms.logistic or not rest_rows.any():
            return self._regression(node, parents, forms.regression, rows)
        rest = self._regression(node, parents, forms.regression, rest_rows)
        log_odds = self._predictor(forms.logistic, parents).last_output()
        return TwoPart(parents, point_mass, _resolution(self.columns[node], rest), log_odds, rest)


def _resolution(values: Floats, rest: Regression) -> float:
    """Return the width that a point mass stands for: the column's typical gap."""
    if rest.support and rest.support.is_whole:
        return 1.0
    gaps = np.diff(np.unique(values))
    return float(np.median(gaps)) if len(gaps) else rest.transform.scale


def refuse_large_tables(variables: list[Variable], score: Score, parents: list[list[int]]) -> None:
    """Raise InputError if some family's table of probabilities would be too large to hold."""
    for node, variable in enumerate(variables):
        if (size := table_size(score, node, parents[node])) > MAX_PROBABILITIES:
            raise InputError(
                f"the probability table of {variable.name!r} would have {size:,} entries, and the "
                f"limit is {MAX_PROBABILITIES:,}. Learn again with a lower --max-parents, or "
                "export the graph alone"
            )


def model_of(variables: Sequence[Variable], families: list[Family]) -> Model:
    """Join some variables and their fitted families into a model."""
    names = [variable.name for variable in variables]
    states = [variable.states for variable in variables]
    n_lags = max(variable.lag for variable in variables)
    return Model(names, states, families, n_lags, sum(own.is_hidden for own in variables))


def fit_model(variables: list[Variable], score: Score, data: DataMatrix, arcs: Ints) -> Model:
    """Fit all the families of a graph."""
    parents = parents_of(arcs, len(variables))
    refuse_large_tables(variables, score, parents)
    return model_of(variables, Fitter(score, data).families(range(len(parents)), parents))

"""Summarise the effect of one parent on its child, for `effects.csv`.

The child's other parents stay as they are in each row, and the change is averaged over the rows.
"""

import math
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.causal import wording
from islands.causal.levels import quantile_values, usual_levels
from islands.data.schema.dataset import Variable
from islands.learning.fitting import Fitter
from islands.model.families.family import Continuous, Family, WeightedPredictor
from islands.model.families.terms import ColumnDict, Columns, Slope
from islands.model.families.uncertainty import Measure, Uncertainty, thinned
from islands.model.normal import normal_quantile

# An effect has one sign if the absolute value of its mean over the rows exceeds this share of its
# mean absolute value. Otherwise it is reported as mixed.
_MIN_AGREEMENT = 0.5
# The smallest and largest spread are sought at these quantiles, so that a few rows cannot decide.
_SPREAD_QUANTILES = tuple(np.linspace(0.01, 0.99, 50))
_CURVE_QUANTILES = (0.05, 0.5, 0.95)  # a curve is measured between two of these or the quartiles
_MAX_STATES = 8  # the commonest, among which a contrast is chosen
_MAX_ROWS_FOR_A_MEAN = 4000
_QUANTILES_FOR_A_MEAN = 8
_Z = 1.96
_SCALES = {"identity": wording.DIFFERENCE, "log": wording.PERCENTAGE, "logit": wording.ODDS_RATIO}


class Effect(NamedTuple):
    """The columns of `effects.csv` that describe what an arc does."""

    # "+" or "-"; "mixed" if the other parents can reverse it; "curved" if it is nonlinear; or
    # "spread" if only the child's standard deviation clearly changes.
    sign: str = ""
    size: float | None = None
    meaning: str = ""  # the unit of the size, in words
    low: float | None = None
    high: float | None = None
    in_words: str = ""


class _Response(NamedTuple):
    """A quantity of the child in which effects are measured."""

    measure: Measure
    name: str  # as in `meaning`
    scale: wording.Scale
    subject: str  # of the sentence in `in_words`
    is_familys_own: bool = True  # whether it is the family's `response`, which has a `slope`


def is_ordered(variable: Variable) -> bool:
    """Return whether a variable is continuous, binary, ordinal, or binned and never missing."""
    is_binned = variable.kind == "binned" and not variable.n_missing
    return len(variable.states) in (0, 2) or variable.is_ordinal or is_binned


def _own_response(family: Family, columns: Columns) -> Floats:
    return family.response(columns)


def _probabilities(family: Family, columns: Columns) -> Floats:
    return family.probabilities(columns)


def _probability(state: int, family: Family, columns: Columns) -> Floats:
    return family.probability(state, columns)


def _mean(family: Continuous, columns: ColumnDict) -> Floats:
    """Return each row's mean, from evenly spaced quantiles that differ between the rows.

    So their average has no bias, even where the few largest values hold most of the mean.
    """
    offsets = (0.5 + np.arange(len(columns[family.parents[0]])) * math.sqrt(2)) % 1
    levels = (np.arange(_QUANTILES_FOR_A_MEAN)[:, np.newaxis] + offsets) / _QUANTILES_FOR_A_MEAN
    return family.mean(columns, normal_quantile(levels))


def _log_spread(family: Family, columns: Columns) -> Floats:
    return np.asarray(family.relative_log_spread(columns))


def _response(family: Family, child: Variable, state: int) -> _Response:
    """Return the family's own response, unless a reader could make nothing of that."""
    name = family.response_name(child.name, child.states)
    if child.states:
        event = f"{child.name} = {child.states[state]}"
        if family.response_scale and is_ordered(child):
            return _Response(_own_response, name, _SCALES[family.response_scale], event)
        return _Response(partial(_probability, state), f"P({event})", wording.POINTS, event, False)
    if family.response_scale:
        return _Response(_own_response, name, _SCALES[family.response_scale], child.name)
    return _Response(_mean, f"the mean of {child.name}", wording.DIFFERENCE, child.name, False)


def _sign(changes: Floats) -> str:
    total = float(changes.sum())
    is_comparable = math.isfinite(total) and changes.any()
    if is_comparable and abs(total) <= _MIN_AGREEMENT * np.abs(changes).sum():
        return "mixed"
    return "-" if np.signbit(total) else "+"


class _Arc:
    """One parent of a fitted family."""

    def __init__(
        self,
        family: Family,
        uncertainty: Uncertainty,
        columns: ColumnDict,
        parent: int,
        cause: Variable,
    ) -> None:
        self._family = family
        self._uncertainty = uncertainty
        self._columns = columns
        self._parent = parent
        self._cause = cause

    def _held(self, columns: ColumnDict, level: float) -> ColumnDict:
        return columns | {self._parent: np.full_like(columns[self._parent], level)}

    def _clearest_contrast(self, child: Variable, is_curved: bool) -> tuple[float, float, int]:
        """Return two levels of the parent, and a state of the child, that show the effect best."""
        column = self._columns[self._parent]
        n_rows = None  # at each level
        if not self._cause.states:
            levels = np.array(usual_levels(column))
            if is_curved:
                levels = np.append(levels, quantile_values(column, _CURVE_QUANTILES))
                levels.sort()
        elif is_ordered(self._cause):
            levels = np.array([0, len(self._cause.states) - 1])
        else:
            counts = np.bincount(column, minlength=2)
            levels = np.argsort(-counts, kind="stable")[:_MAX_STATES]
            n_rows = counts[levels].clip(1)
        if len(levels) == 2 and is_ordered(child):
            return levels[0].item(), levels[1].item(), -1
        measure = _response(self._family, child, -1).measure
        measure = measure if is_ordered(child) else _probabilities
        few = thinned(self._columns)
        means = [np.atleast_2d(measure(self._family, self._held(few, at))).mean(1) for at in levels]

        def clarity(pair: tuple[int, int]) -> float:
            change = np.abs(means[pair[1]] - means[pair[0]]).max()
            return change if n_rows is None else change / np.sqrt(np.sum(1 / n_rows[[*pair]]))

        first, second = max(combinations(range(len(levels)), 2), key=clarity)
        changes = np.abs(means[second] - means[first])
        state = -1 if is_ordered(child) else int(changes.argmax())
        return levels[first].item(), levels[second].item(), state

    def _contrast(self, response: _Response, first: float, second: float) -> Effect:
        """Return the change in a response as the parent goes from one level to another."""
        columns = self._columns
        if response.measure is _mean:
            columns = thinned(columns, _MAX_ROWS_FOR_A_MEAN)
        before = self._held(columns, first)
        after = self._held(columns, second)
        changes = response.measure(self._family, after) - response.measure(self._family, before)
        variance = self._uncertainty.variance(response.measure, before, after)
        start, end = (wording.level_text(self._cause, level) for level in (first, second))
        step = f"from {self._cause.name} = {start} to {end}"
        return _summary(response, changes, variance, step, 1.0, step)

    def _per_unit(self, response: _Response, slope: Slope) -> Effect:
        """Return the change in a response for a unit of the parent, or of its logarithm."""
        transform = slope.transform
        column = self._columns[self._parent]
        variance = self._uncertainty.slope_variance(self._parent)
        if variance is None:
            before, after = (
                self._columns | {self._parent: transform.invert(transform.standardise(column) + z)}
                for z in (-0.5, 0.5)
            )
            variance = self._uncertainty.variance(response.measure, before, after)
        step = f"for a unit of {transform.quantity(self._cause.name)}"
        rise = wording.usual_rise(self._cause.name, column, transform.log_shift is not None)
        return _summary(response, slope.values, variance, step, *rise, unit=transform.scale)

    def on_location(self, child: Variable) -> Effect:
        """Return the effect on the child's mean, or on the chance of one of its states."""
        slope = None if self._cause.states else self._family.slope(self._parent, self._columns)
        response = _response(self._family, child, -1)
        if slope and response.is_familys_own and not slope.transform.log_shift:
            return self._per_unit(response, slope)
        is_curved = not (self._cause.states or slope)
        first, second, state = self._clearest_contrast(child, is_curved)
        effect = self._contrast(_response(self._family, child, state), first, second)
        return effect._replace(sign="curved") if is_curved else effect

    def on_spread(self, child: Variable) -> Effect:
        """Return the ratio of the largest standard deviation that the parent gives to the least."""
        levels = quantile_values(self._columns[self._parent], _SPREAD_QUANTILES)
        few = thinned(self._columns)
        spreads = [_log_spread(self._family, self._held(few, level)).mean() for level in levels]
        response = _Response(_log_spread, "", wording.SPREAD_RATIO, child.name)
        found = self._contrast(response, levels[np.argmin(spreads)], levels[np.argmax(spreads)])
        size, low, high = np.exp(np.array([found.size, found.low, found.high], float)).tolist()
        meaning = f"the spread of {child.name} varies {size:.1f}-fold with {self._cause.name}"
        return Effect("spread", size, meaning, low, high, found.in_words)


def _summary(
    response: _Response,
    changes: Floats,
    variance: float,
    step: str,
    rise: float,
    rise_text: str,
    unit: float = 1.0,
) -> Effect:
    """Describe the rows' changes, whose mean has this `variance` once it is multiplied by `unit`.

    The sentence gives the effect of `rise` steps.
    """
    size = float(changes.mean())
    # The rows are a sample too, where the change depends on the other parents.
    error = math.hypot(math.sqrt(variance) / unit, float(changes.std()) / math.sqrt(len(changes)))
    if not math.isfinite(size + error):  # it overflows if the columns' units are far enough apart
        return Effect(_sign(changes))
    limit = 1.0 if response.scale is wording.POINTS else math.inf
    low = max(size - _Z * error, -limit)
    high = min(size + _Z * error, limit)
    amount = response.scale.amount(rise * size, rise * low, rise * high, ", given the graph")
    sentence = f"{response.scale.opening.format(response.subject)} {amount} {rise_text}"
    meaning = f"change in {response.name} {step}"
    return Effect(_sign(changes), size, meaning, low, high, sentence)


def _wald_statistic(part: WeightedPredictor, parent: int, columns: dict[int, np.ndarray]) -> float:
    """Return the approximate Wald χ² statistic for a parent's terms in a weighted regression.

    It is the weighted sum of squares of what the parent adds to the predictor, after what the
    other parents add has been projected out.
    """
    predictor = part.predictor
    n_rows = len(columns[parent])
    # With the parent held at one value, the predictor has only the other parents' effects.
    held = columns | {parent: np.full_like(columns[parent], columns[parent][0])}
    added = np.broadcast_to((predictor(columns) - predictor(held))[:, 0], n_rows)
    others = [predictor.part(other)(held)[:, 0] for other in predictor.parents - {parent}]
    root_weights = np.sqrt(part.weights)
    design = (np.array([np.ones(n_rows), *others]) * root_weights).T
    weighted = added * root_weights
    coefficients = np.linalg.lstsq(design, weighted, rcond=None)[0]
    residuals = weighted - design @ coefficients
    return float(residuals @ residuals)


def _moves_location(
    family: Family, parent: int, variable: Variable, columns: dict[int, np.ndarray]
) -> bool:
    """Return whether a parent's effect on the location exceeds BIC's penalty by itself.

    Every parent has such an effect in the fitted family, even if it is there for the spread alone.
    """
    parts = family.location_predictors(columns)
    if any(part.predictor.is_flexible_in(parent) for part in parts):
        return True  # the score keeps a spline only if it gains more than its penalty
    penalty = max(len(variable.states) - 1, 1) * math.log(len(columns[parent]))
    return any(_wald_statistic(part, parent, columns) > penalty for part in parts)


def effect_of(
    fitter: Fitter,
    variables: list[Variable],
    family: Family,
    uncertainty: Uncertainty,
    parent: int,
    child: int,
) -> Effect:
    """Describe the effect of a parent on the location of its child, and on any spread."""
    if 1 in (len(variables[parent].states), len(variables[child].states)):
        return Effect()  # a constant has no effect, and none acts on it
    columns = {member: fitter.columns[member] for member in family.parents}
    arc = _Arc(family, uncertainty, columns, parent, variables[parent])
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        effect = arc.on_location(variables[child])
        if not family.changes_spread(parent):
            return effect
        rows = fitter.own_rows(child)
        # The spread is that of the values other than a point mass.
        is_rest = fitter.columns[child] != variables[child].profile.point_mass
        rest = fitter.table.columns(family.parents, rows & is_rest)
        arc = _Arc(family, uncertainty, rest, parent, variables[parent])
        spread = arc.on_spread(variables[child])
    columns = fitter.table.columns(family.parents, rows)
    if not _moves_location(family, parent, variables[parent], columns):
        return spread
    return effect._replace(
        meaning="; ".join(filter(None, (effect.meaning, spread.meaning))),
        in_words="; ".join(filter(None, (effect.in_words, spread.in_words))),
    )

"""What one parent does to its child, as a sign and a size, where those have a meaning."""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.models.families import Family, WeightedPredictor
from islands.models.fitting import Fitter
from islands.models.terms import Spline
from islands.schema.dataset import Variable

# An effect has a sign if its mean over the rows keeps this share of its mean size.
_AGREEMENT = 0.5
_SPREAD_RANGE = (0.01, 0.99)  # quantiles over the rows, between which spreads are compared


class Effect(NamedTuple):
    """The columns of `effects.csv` that describe what an arc does."""

    # "+" or "-"; "mixed" if the other parents can reverse it; "curved" if it is nonlinear; or
    # "spread" if only the child's standard deviation clearly changes.
    sign: str = ""
    size: float | None = None
    meaning: str = ""  # of the size, in words


def _has_an_order(variable: Variable) -> bool:
    return len(variable.states) in (0, 2) or (variable.kind == "binned" and not variable.n_missing)


def _changes(
    fitter: Fitter, family: Family, parent: int, variable: Variable
) -> tuple[Floats | None, str]:
    """Return the change in each row's response, or None if nonlinear, and the parent's step."""
    columns = {member: fitter.columns[member] for member in family.parents}
    if not variable.states:
        slope = family.slope(parent, columns)
        if slope is None:
            return None, ""
        return slope.values, f"for a unit of {slope.transform.quantity(variable.name)}"
    first, last = (
        family.response(columns | {parent: np.full_like(columns[parent], state)})
        for state in (0, len(variable.states) - 1)
    )
    return last - first, f"from {variable.name} = {variable.states[0]} to {variable.states[-1]}"


def _location_effect(
    fitter: Fitter, variables: list[Variable], family: Family, parent: int, child: int
) -> Effect:
    """Return the mean change in the response, with the other parents as they are in each row."""
    cause = variables[parent]
    outcome = variables[child]
    if not (_has_an_order(cause) and _has_an_order(outcome)):
        return Effect()
    with np.errstate(over="ignore", divide="ignore"):
        changes, step = _changes(fitter, family, parent, cause)
    if changes is None:
        return Effect("curved")
    total = float(changes.sum())
    sign = "-" if np.signbit(total) else "+"
    if math.isfinite(total) and changes.any() and abs(total) <= _AGREEMENT * np.abs(changes).sum():
        sign = "mixed"
    size = total / len(changes)
    if not math.isfinite(size):  # between extreme units
        return Effect(sign)
    return Effect(
        sign, size, f"change in {family.response_name(outcome.name, outcome.states)} {step}"
    )


def _wald_statistic(part: WeightedPredictor, parent: int, columns: dict[int, np.ndarray]) -> float:
    """Return about the χ² statistic for a parent's terms in a weighted regression.

    It is the weighted sum of squares of what the parent adds to the predictor, after what the
    other parents add has been projected out.
    """
    predictor = part.predictor
    n_rows = len(columns[parent])
    held = columns | {parent: np.full_like(columns[parent], columns[parent][0])}
    added = np.broadcast_to((predictor(columns) - predictor(held))[:, 0], n_rows)
    others = [predictor.part(other)(held)[:, 0] for other in predictor.parents - {parent}]
    roots = np.sqrt(part.weights)
    design = (np.array([np.ones(n_rows), *others]) * roots).T
    residuals = added * roots - design @ np.linalg.lstsq(design, added * roots, rcond=None)[0]
    return float(residuals @ residuals)


def _moves_location(
    family: Family, parent: int, variable: Variable, columns: dict[int, np.ndarray]
) -> bool:
    """Return whether a parent's effect on the location would pay BIC's penalty by itself.

    Every parent has such an effect in the fitted family, even if it is there for the spread alone.
    """
    parts = family.location_predictors(columns)
    terms = [term for part in parts for term in part.predictor.part(parent).terms]
    if any(isinstance(term, Spline) for term in terms):
        return True  # a spline is there only if it has paid
    penalty = max(len(variable.states) - 1, 1) * math.log(len(columns[parent]))
    return any(_wald_statistic(part, parent, columns) > penalty for part in parts)


def _spread_factor(family: Family, parent: int, columns: dict[int, np.ndarray]) -> float:
    """Return the ratio of the largest standard deviation that a parent gives to the smallest."""
    assert family.spread_predictor
    low, high = np.quantile(family.spread_predictor.part(parent)(columns), _SPREAD_RANGE)
    return math.exp(high - low)


def effect_of(
    fitter: Fitter, variables: list[Variable], family: Family, parent: int, child: int
) -> Effect:
    """Describe the effect of a parent on the location of its child, and on any spread."""
    effect = _location_effect(fitter, variables, family, parent, child)
    if not family.changes_spread(parent):
        return effect
    columns = fitter.fitted_columns(family.parents, fitter.own_rows(child))
    factor = f"varies {_spread_factor(family, parent, columns):.1f}-fold"
    spread = f"the spread of {variables[child].name} {factor} with {variables[parent].name}"
    if not _moves_location(family, parent, variables[parent], columns):
        return Effect("spread", None, spread)
    return effect._replace(meaning="; ".join(filter(None, (effect.meaning, spread))))

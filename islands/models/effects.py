"""Summarise the effect of one parent on its child as a sign and a size, for `effects.csv`.

Effects are measured in the family's *response*: the child's mean, or the probability or log odds of
its last state.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.models.families import Family, WeightedPredictor
from islands.models.fitting import Fitter
from islands.models.terms import Spline
from islands.schema.dataset import Variable

# An effect has one sign if the absolute value of its mean over the rows exceeds this share of its
# mean absolute value. Otherwise it is reported as mixed.
_MIN_AGREEMENT = 0.5
# The smallest and largest spread are taken at these quantiles, so that a few rows cannot decide.
_SPREAD_QUANTILES = (0.01, 0.99)


class Effect(NamedTuple):
    """The columns of `effects.csv` that describe what an arc does."""

    # "+" or "-"; "mixed" if the other parents can reverse it; "curved" if it is nonlinear; or
    # "spread" if only the child's standard deviation clearly changes.
    sign: str = ""
    size: float | None = None
    meaning: str = ""  # of the size, in words


def _is_ordered(variable: Variable) -> bool:
    """Return whether a variable is continuous, binary, or binned with no missing values."""
    return len(variable.states) in (0, 2) or (variable.kind == "binned" and not variable.n_missing)


def _changes(
    fitter: Fitter, family: Family, parent: int, variable: Variable
) -> tuple[Floats | None, str]:
    """Return how each row's response changes with a parent, and the parent's change in words.

    A continuous parent rises by one unit, and a categorical one goes from its first state to its
    last. The changes are None if the effect is nonlinear.
    """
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
    if not (_is_ordered(cause) and _is_ordered(outcome)):
        return Effect()
    with np.errstate(over="ignore", divide="ignore"):
        changes, step = _changes(fitter, family, parent, cause)
    if changes is None:
        return Effect("curved")
    total = float(changes.sum())
    sign = "-" if np.signbit(total) else "+"
    is_comparable = math.isfinite(total) and changes.any()
    if is_comparable and abs(total) <= _MIN_AGREEMENT * np.abs(changes).sum():
        sign = "mixed"
    size = total / len(changes)
    if not math.isfinite(size):  # it overflows if the two columns' units are far enough apart
        return Effect(sign)
    response = family.response_name(outcome.name, outcome.states)
    return Effect(sign, size, f"change in {response} {step}")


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
    terms = [term for part in parts for term in part.predictor.part(parent).terms]
    if any(isinstance(term, Spline) for term in terms):
        return True  # the score keeps a spline only if it gains more than its penalty
    penalty = max(len(variable.states) - 1, 1) * math.log(len(columns[parent]))
    return any(_wald_statistic(part, parent, columns) > penalty for part in parts)


def _spread_factor(family: Family, parent: int, columns: dict[int, np.ndarray]) -> float:
    """Return the ratio of the largest standard deviation that a parent gives to the smallest."""
    assert family.spread_predictor
    low, high = np.quantile(family.spread_predictor.part(parent)(columns), _SPREAD_QUANTILES)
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
    meaning = f"{effect.meaning}; {spread}" if effect.meaning else spread
    return effect._replace(meaning=meaning)

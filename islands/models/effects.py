"""What one parent does to its child, as a sign and a size, where those have a meaning."""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.data.dataset import Variable
from islands.models.families import Additive, Family, Table
from islands.models.fitting import Fitter
from islands.models.terms import Columns, Curve, Line

# An effect has a sign if its mean over the rows keeps this share of its mean size.
_AGREEMENT = 0.5


class Effect(NamedTuple):
    sign: str = ""  # +, -, mixed if the other parents turn it round, or curved
    size: float | None = None
    meaning: str = ""  # of the size, in words


def quantity(variable: Variable) -> str:
    """A measurement as its regression sees it, but for the centre and the scale."""
    shift = variable.transform and variable.transform.log_shift
    if shift is None:
        return variable.name
    return f"ln({variable.name} + {shift:g})" if shift else f"ln({variable.name})"


def _has_an_order(variable: Variable) -> bool:
    return len(variable.states) in (0, 2) or (variable.kind == "binned" and not variable.n_missing)


def _response(family: Family, columns: Columns) -> Floats:
    """A modelled mean, or else the log odds or the probability of the last state."""
    if isinstance(family, Table):
        return family.probabilities[(*(columns[parent] for parent in family.parents), -1)]
    assert isinstance(family, Additive)
    return family.predictor(columns)[:, -1]  # the first state's log odds are zero


def _outcome(family: Family, child: Variable) -> str:
    if child.transform:
        return quantity(child)
    event = f"{child.name} = {child.states[-1]}"
    return f"P({event})" if isinstance(family, Table) else f"the log odds of {event}"


def _changes(
    fitter: Fitter, family: Family, parent: int, variable: Variable
) -> tuple[Floats | None, str]:
    """In the response, by row, and for what step of the parent. None for a curve."""
    if variable.transform:
        assert isinstance(family, Additive)
        terms = zip(family.predictor.terms, family.predictor.coefficients, strict=True)
        own = {type(term): found for term, found in terms if term.parents == [parent]}
        slope = None if Curve in own else own[Line][:, -1] / variable.transform.scale
        return slope, f"for a unit of {quantity(variable)}"
    columns = {member: fitter.columns[member] for member in family.parents}
    first, last = (
        _response(family, columns | {parent: np.full_like(columns[parent], state)})
        for state in (0, len(variable.states) - 1)
    )
    return last - first, f"from {variable.name} = {variable.states[0]} to {variable.states[-1]}"


def effect_of(
    fitter: Fitter, variables: list[Variable], family: Family, parent: int, child: int
) -> Effect:
    """The mean over the table's rows, with the other parents held as they are in each."""
    cause, outcome = variables[parent], variables[child]
    if not (_has_an_order(cause) and _has_an_order(outcome)):
        return Effect()
    changes, step = _changes(fitter, family, parent, cause)
    if changes is None:
        return Effect("curved")
    total = float(changes.sum())
    sign = "+-"[total < 0] if abs(total) > _AGREEMENT * np.abs(changes).sum() else "mixed"
    size = total / len(changes) * (outcome.transform.scale if outcome.transform else 1.0)
    if not math.isfinite(size):  # between extreme units
        return Effect(sign)
    return Effect(sign, size, f"change in {_outcome(family, outcome)} {step}")

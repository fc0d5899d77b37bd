"""What one parent does to its child, as a sign and a size, where those have a meaning."""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.models.families import Family
from islands.models.fitting import Fitter
from islands.schema.dataset import Variable

# An effect has a sign if its mean over the rows keeps this share of its mean size.
_AGREEMENT = 0.5


class Effect(NamedTuple):
    sign: str = ""  # +, -, mixed if the other parents turn it round, or curved
    size: float | None = None
    meaning: str = ""  # of the size, in words


def _has_an_order(variable: Variable) -> bool:
    return len(variable.states) in (0, 2) or (variable.kind == "binned" and not variable.n_missing)


def _changes(
    fitter: Fitter, family: Family, parent: int, variable: Variable
) -> tuple[Floats | None, str]:
    """Return the change in each row's response, or None for a curve, and the parent's step."""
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


def effect_of(
    fitter: Fitter, variables: list[Variable], family: Family, parent: int, child: int
) -> Effect:
    """The mean over the table's rows, with the other parents held as they are in each."""
    cause, outcome = variables[parent], variables[child]
    if not (_has_an_order(cause) and _has_an_order(outcome)):
        return Effect()
    with np.errstate(over="ignore", divide="ignore"):
        changes, step = _changes(fitter, family, parent, cause)
    if changes is None:
        return Effect("curved")
    total = float(changes.sum())
    is_mixed = math.isfinite(total) and abs(total) <= _AGREEMENT * np.abs(changes).sum()
    sign = "mixed" if is_mixed and changes.any() else "+-"[bool(np.signbit(changes.mean()))]
    size = total / len(changes)
    if not math.isfinite(size):  # between extreme units
        return Effect(sign)
    return Effect(
        sign, size, f"change in {family.response_name(outcome.name, outcome.states)} {step}"
    )

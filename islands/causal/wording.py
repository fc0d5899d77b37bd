"""Put the size of an effect into words, as a paper would."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.common.units import some
from islands.data.schema.dataset import Variable

_MAX_DIGITS = 6


def figure(number: float, sign: str = "", digits: int = 3) -> str:
    """Return a number to so many significant digits, or to the nearest whole one if it has more."""
    is_whole = 10 ** (digits - 1) <= abs(number) < 1e9
    return format(number + 0.0, sign + (",.0f" if is_whole else f".{digits}g"))


def level_text(variable: Variable, level: float) -> str:
    """Return a state's label, or a continuous variable's value."""
    if variable.states:
        return variable.states[int(level)]
    return format(level, ".0f" if 1e4 <= abs(level) < 1e15 else ".5g")


def extrapolation_notes(names: list[str]) -> list[str]:
    """Return a line that names the variables whose stated values the table never reached."""
    if not names:
        return []
    return [f"This extrapolates beyond the training rows' range of {some(names)}."]


class Scale(NamedTuple):
    """How a change in some quantity is shown."""

    opening: str  # takes the name of the quantity
    convert: Callable[[Floats], Floats]
    unit: str = ""
    sign: str = "+"

    def amount(self, size: float, low: float, high: float, caveat: str = "") -> str:
        """Return a change and its interval, with enough digits to tell the three apart."""
        shown = self.convert(np.array([size, low, high])).tolist()
        for digits in range(3, _MAX_DIGITS + 1):
            amount, start, end = texts = [figure(own, self.sign, digits) for own in shown]
            if len(set(texts)) == len(texts):
                break
        return f"{amount}{self.unit} (95% CI {start} to {end}{caveat})"


DIFFERENCE = Scale("{} changes by", lambda changes: changes)
PERCENTAGE = Scale("{} changes by", lambda logs: 100 * np.expm1(logs), "%")
POINTS = Scale("P({}) changes by", lambda changes: 100 * changes, " percentage points")
ODDS_RATIO = Scale("{} has an odds ratio of", np.exp, sign="")
SPREAD_RATIO = Scale("the spread of {} is multiplied by", np.exp, sign="")


def usual_rise(name: str, values: np.ndarray, is_logarithm: bool) -> tuple[float, str]:
    """Return a round rise in a continuous variable or its logarithm, and that rise in words."""
    if is_logarithm:
        return math.log(1.1), f"per 10% more {name}"
    # The range, unlike the variance, neither overflows nor underflows.
    rise = 10.0 ** math.floor(math.log10(np.ptp(values) / 3 or 1))
    return rise, f"per unit of {name}" if rise == 1 else f"per {figure(rise)} units of {name}"

"""The families of derived columns: a weighted sum of the sources, or a product of their powers."""

import math
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np

from bncore.arrays import Floats
from islands.data.rows import MISSING
from islands.data.schema.transform import Transform
from islands.model.families.family import Identity
from islands.model.families.family_data import FamilyData
from islands.model.families.formulas import (
    FLOAT_ERROR,
    ROUNDING_LOSS,
    linear_fit,
    standard_deviation,
)
from islands.model.families.terms import (
    Columns,
    Fields,
    JsonVariables,
    Slope,
    read_numbers,
    read_transform,
)

_IDENTITY_TOLERANCE = 1e-3  # in standard deviations of the derived column
_MAX_ERROR = 0.05  # of a formula, in the same unit; it leaves room for rounding


@dataclass
class _Formula(Identity):
    """A derived variable whose formula has a constant, and a weight for each parent."""

    constant: float
    weights: Floats
    # It gives the column's spread, and is the one that its children's terms use.
    transform: Transform = field()

    def _others(self, parent: int | None) -> list[tuple[int, float]]:
        """Return each parent with its weight, leaving out `parent` unless that is None."""
        pairs = zip(self.parents, self.weights.tolist(), strict=True)
        return [(other, weight) for other, weight in pairs if other != parent]

    def _weight(self, parent: int) -> float:
        return float(self.weights[self.parents.index(parent)])

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        return self.response(columns) + np.zeros_like(normal_scores)

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        """Return a narrow Student's t density, with 4 degrees of freedom, about the exact value.

        An identity has no density. Inference solves it for one parent, and uses this only where
        several identities must be solved together.
        """
        # These lie one standard deviation apart, about the column's centre.
        low, high = self.transform.invert(np.array([-0.5, 0.5]))
        width = _IDENTITY_TOLERANCE * float(high - low)
        errors = (own - self.response(columns)) / width
        return math.log(3 / 8 / width) - 2.5 * np.log1p(errors * errors / 4)

    def response_name(self, name: str, states: list[str]) -> str:
        return name

    def slope(self, parent: int, columns: Columns) -> Slope:
        return Slope(Transform(), self.derivative(parent, columns))

    def to_json(self, names: list[str]) -> Fields:
        return {
            "transform": asdict(self.transform),
            "constant": self.constant,
            "weights": self.weights.tolist(),
        }

    @classmethod
    def from_json(cls, fields: Fields, node: int, variables: JsonVariables) -> Self:
        parents = list(variables.number_of.values())
        weights = read_numbers(fields["weights"], len(parents))
        if not parents or not weights.all() or any(variables.arity[parent] for parent in parents):
            raise ValueError("it needs continuous parents, with weights that are not zero")
        constant = read_numbers(fields["constant"]).item()
        return cls(parents, constant, weights, read_transform(fields["transform"]))

    @classmethod
    def fit(cls, data: FamilyData) -> Self | None:
        best = _best_formula(data) if data.is_derived else None
        return best if isinstance(best, cls) else None


class Sum(_Formula):
    """A derived variable that equals the constant plus each parent times its weight."""

    kind = "sum"

    def _without(self, parent: int | None, columns: Columns) -> Floats:
        """Return the sum without one parent's term, or the whole sum if `parent` is None."""
        terms = (weight * columns[other] for other, weight in self._others(parent))
        return sum(terms, np.full(1, self.constant))

    def response(self, columns: Columns) -> Floats:
        return self._without(None, columns)

    def solve(self, parent: int, own: Floats, columns: Columns) -> Floats:
        return (own - self._without(parent, columns)) / self._weight(parent)

    def derivative(self, parent: int, columns: Columns) -> Floats:
        return np.full(len(columns[parent]), self._weight(parent))

    def formula(self, names: list[str]) -> str:
        terms = [f"{weight:.6g} × {names[parent]}" for parent, weight in self._others(None)]
        if self.constant:
            terms.append(f"{self.constant:.6g}")
        return " + ".join(terms).replace("+ -", "- ")


def _power(values: Floats, exponent: float, keeps_sign: bool) -> Floats:
    """Raise absolute values to a power, so that a fractional power of a negative draw exists."""
    magnitudes = np.abs(values) ** exponent
    return np.copysign(magnitudes, values) if keeps_sign else magnitudes


class Product(_Formula):
    """A derived variable that equals the constant times each parent to the power of its weight."""

    kind = "product"

    def _without(self, parent: int | None, columns: Columns) -> Floats:
        """Return the product without one parent's factor, or all of it if `parent` is None."""
        product = np.full(1, self.constant)
        for other, weight in self._others(parent):
            product = product * _power(columns[other], weight, weight % 2 == 1)
        return product

    def response(self, columns: Columns) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._without(None, columns)

    def solve(self, parent: int, own: Floats, columns: Columns) -> Floats:
        """Return the value of one parent that gives `own`: the positive root of an even power."""
        weight = self._weight(parent)
        with np.errstate(divide="ignore", invalid="ignore"):
            power = own / self._without(parent, columns)
            root = _power(power, 1 / weight, keeps_sign=True)
        return root if weight % 2 == 1 else np.where(power >= 0, root, np.nan)

    def derivative(self, parent: int, columns: Columns) -> Floats:
        weight = self._weight(parent)
        with np.errstate(divide="ignore", invalid="ignore"):
            own_part = weight * _power(columns[parent], weight - 1, weight % 2 != 1)
            return own_part * self._without(parent, columns)

    def formula(self, names: list[str]) -> str:
        factors = [f"{names[parent]}^{weight:.6g}" for parent, weight in self._others(None)]
        return " × ".join([f"{self.constant:.6g}", *factors])


def _candidates(
    own: Floats, sources: Floats, parents: list[int], transform: Transform
) -> list[_Formula]:
    """Fit a sum and, by regression on logarithms, a product. Keep those that use every source."""
    candidates: list[_Formula] = [Sum(parents, *linear_fit(own, sources), transform)]
    has_logs = (own != 0) & sources.all(axis=0)
    if has_logs.sum() > len(parents) + 1:
        own = own[has_logs]
        sources = sources[:, has_logs]
        log_constant, powers = linear_fit(np.log(np.abs(own)), np.log(np.abs(sources)))
        product = Product(parents, float(np.exp(log_constant)), powers, transform)
        signs = np.sign(product.response(dict(zip(parents, sources, strict=True))))
        if signs @ np.sign(own) < 0:
            product.constant *= -1
        candidates.append(product)
    return [candidate for candidate in candidates if candidate.weights.all()]


def _best_formula(data: FamilyData) -> _Formula | None:
    """Fit a formula to the rows as they were observed, since imputed cells need not obey it."""
    table = data.table
    if table.arity[data.members].any():
        return None
    is_usable = data.own_rows & ~table.has_far_value(data.members)
    for member in data.members:
        is_usable &= table.rows.status[member] & MISSING == 0
    if is_usable.sum() <= len(data.members):
        return None

    own = table.rows.columns[data.node][is_usable]
    sources = np.array([table.rows.columns[parent][is_usable] for parent in data.parents])
    columns = dict(zip(data.parents, sources, strict=True))
    best = None
    error_to_beat = _MAX_ERROR * standard_deviation(own)
    with np.errstate(all="ignore"):  # the wrong form may overflow, and is then not chosen
        for candidate in _candidates(own, sources, data.parents, table.transforms[data.node]):
            error = standard_deviation(own - candidate.response(columns))
            if error < error_to_beat:
                best = candidate
                # The sum comes first, and a product replaces it only by fitting clearly better.
                error_to_beat = error / ROUNDING_LOSS - FLOAT_ERROR * standard_deviation(own)
    return best

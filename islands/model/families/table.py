"""The family of a categorical variable whose parents are all categorical."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bncore.arrays import Floats, Unsigned
from islands.model.families.coefficients import DRAW
from islands.model.families.family import Family
from islands.model.families.family_data import FamilyData
from islands.model.families.smoothing import smoothed_probabilities
from islands.model.families.terms import (
    ColumnDict,
    Columns,
    Effects,
    Fields,
    JsonVariables,
    Predictor,
    cell_of,
    read_numbers,
)
from islands.model.families.uncertainty import Measure, Uncertainty

_MAX_TABULATED = 300_000  # probabilities


def tabulated(family: Family, predictor: Predictor, n_states: int) -> Floats | None:
    """Return a regression's table of probabilities, if its parents have few enough states."""
    sizes: dict[int, int] = {}
    for term in predictor.terms:
        if not isinstance(term, Effects):
            return None
        sizes |= dict(zip(term.parents, term.shape, strict=True))
    if set(sizes) != set(family.parents) or n_states * math.prod(sizes.values()) > _MAX_TABULATED:
        return None
    shape = [sizes[parent] for parent in family.parents]
    cells = np.indices(shape).reshape(len(shape), math.prod(shape))
    probabilities = family.probabilities(dict(zip(family.parents, cells, strict=True)))
    return probabilities.T.reshape(*shape, n_states)


@dataclass
class ProbabilityTable(Family):
    """The conditional probability table of a categorical variable with categorical parents."""

    kind = "table"
    entries: Floats  # one axis for each parent, and the variable's own last

    @property
    def table(self) -> Floats:
        return self.entries

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.entries[(*(columns[p] for p in self.parents), own)])

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> Unsigned:
        thresholds = self.entries.cumsum(axis=-1)
        thresholds /= thresholds[..., -1:]
        configuration = tuple(columns[p] for p in self.parents)
        draws = rng.random(n_rows)
        last = thresholds.shape[-1] - 1
        codes = np.zeros(n_rows, np.uint16)
        for bit in reversed(range(last.bit_length())):  # a binary search in every row at once
            below = np.minimum(codes + ((1 << bit) - 1), last)
            codes += (draws >= thresholds[(*configuration, below)]) * np.uint16(1 << bit)
        return codes

    def probabilities(self, columns: Columns) -> Floats:
        return np.atleast_2d(self.entries[tuple(columns[parent] for parent in self.parents)]).T

    def probability(self, state: int, columns: Columns) -> Floats:
        # There may be thousands of states, too many to list for each row.
        return self.entries[(*(columns[parent] for parent in self.parents), state)]

    def response(self, columns: Columns) -> Floats:
        return self.probability(-1, columns)

    def response_name(self, name: str, states: list[str]) -> str:
        return f"P({name} = {states[-1]})"

    def to_json(self, names: list[str]) -> Fields:
        return {"probabilities": self.entries.tolist()}

    @classmethod
    def from_json(cls, fields: Fields, node: int, variables: JsonVariables) -> Self:
        parents = list(variables.number_of.values())
        table = read_numbers(
            fields["probabilities"], *(variables.arity[n] for n in (*parents, node))
        )
        if (table < 0).any() or not np.allclose(table.sum(axis=-1), 1):
            raise ValueError("its probabilities do not sum to one")
        return cls(parents, table)

    @classmethod
    def fit(cls, data: FamilyData) -> Self | None:
        shape = tuple(data.table.arity[data.members].tolist())
        # The score takes an ordered category through a regression, unless it stands alone.
        has_order = data.parents and any(member in data.table.profiles for member in data.members)
        if has_order or not all(shape):
            return None
        cells = cell_of(data.table.rows.columns, data.members, shape)[data.own_rows]
        counts = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
        return cls(data.parents, smoothed_probabilities(counts, data.table.equivalent_sample_size))

    def uncertainty(self, own: np.ndarray, columns: ColumnDict, inflation: float) -> Uncertainty:
        return _Dirichlet(self, own, columns, inflation)


class _Dirichlet(Uncertainty):
    """A Dirichlet distribution for each combination of the parents' states, about its fit."""

    family: ProbabilityTable

    def _counts(self, columns: ColumnDict) -> np.ndarray:
        shape = self.family.table.shape[:-1]
        cells = cell_of(columns, self.family.parents, shape)
        return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)

    @cached_property
    def _weights(self) -> Floats:
        counts = self._counts(self.columns) if self.family.parents else np.array(len(self.own))
        return np.asarray(counts / self.inflation + 1)

    def drawn(self, n_draws: int, rng: np.random.Generator) -> ProbabilityTable:
        table = self.family.table
        shapes = (table * self._weights[..., np.newaxis]).astype(np.float32)
        draws = rng.standard_gamma(shapes, (n_draws, *table.shape), np.float32) + np.float32(1e-30)
        tables = draws / draws.sum(axis=-1, keepdims=True, dtype=np.float64)
        tables[0] = table
        return ProbabilityTable([DRAW, *self.family.parents], tables)

    def one_draw(self, rng: np.random.Generator) -> ProbabilityTable:
        return ProbabilityTable(self.family.parents, self.drawn(2, rng).table[1])

    def variance(self, measure: Measure, before: ColumnDict, after: ColumnDict) -> float:
        # The measure is a probability, and the rows differ in a parent, so they share no cell.
        total = 0.0
        for columns in (before, after):
            cells = tuple(columns[parent] for parent in self.family.parents)
            shares = self._counts(columns)[cells] / len(cells[0])
            probabilities = measure(self.family, columns)
            variances = probabilities * (1 - probabilities) / (self._weights[cells] + 1)
            total += float(np.mean(shares * variances))
        return total

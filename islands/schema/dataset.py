"""A table as the search sees it: a schema of named variables, and their codes and values."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.schema.dtypes import Description
from islands.schema.transform import Transform

MISSING = 65535
_NO_EXPERIMENTS, _NO_TARGETS = np.zeros(0, np.int32), np.zeros((0, 2), np.int64)


@dataclass
class Variable:
    name: str
    kind: str  # category, measurement, binned, constant or empty
    states: list[str]  # none for a measurement
    cut_points: list[float] = field(default_factory=list)  # a bin includes its upper cut point
    n_missing: int = 0
    missing_tokens: list[str] = field(default_factory=list)
    place: int = 0  # among the file's columns
    transform: Transform | None = None  # a measurement's, once a score has been chosen
    curved_parents: list[str] = field(default_factory=list)  # those whose effect may be a curve
    sources: list[str] = field(default_factory=list)  # those that determine it exactly
    # A frame's own dtype, with the value that each state had. It does not affect what is learned.
    dtype: Description | None = field(default=None, compare=False)
    date_format: str | None = None  # the order of its dates' fields; "" if they need none


class DataMatrix(NamedTuple):
    """A table's contents, without its names."""

    codes: Unsigned  # (variables, rows) uint16; a measurement's are 0 wherever it has a value
    values: Floats  # (measurements, rows), in the variables' order; NaN where the code is MISSING
    arity: Ints  # (variables,) number of states; 0 for a measurement
    experiments: Ints = (
        _NO_EXPERIMENTS  # (rows,) the one that each row is from, if any set anything
    )
    targets: Ints = _NO_TARGETS  # rows of (experiment, a variable that it set)

    @property
    def continuous(self) -> Ints:
        """The variable that each row of `values` belongs to."""
        return np.flatnonzero(self.arity == 0)

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1]

    def columns(self) -> list[np.ndarray]:
        """Each variable's codes, or its values."""
        values = iter(self.values)
        return [
            codes if arity else next(values)
            for codes, arity in zip(self.codes, self.arity, strict=True)
        ]

    def take_variables(self, nodes: Ints) -> "DataMatrix":
        """`nodes` ascend."""
        targets = self.targets[np.isin(self.targets[:, 1], nodes)]
        targets[:, 1] = np.searchsorted(nodes, targets[:, 1])
        values = self.values[np.isin(self.continuous, nodes)]
        return DataMatrix(self.codes[nodes], values, self.arity[nodes], self.experiments, targets)

    def take_rows(self, rows: Ints) -> "DataMatrix":
        return self._replace(
            codes=self.codes.take(rows, axis=1),
            values=self.values.take(rows, axis=1),
            experiments=self.experiments[rows] if len(self.targets) else self.experiments,
        )

    def intervention_rows(self) -> list[Ints]:
        """For each variable, the rows in which an experimenter set it."""
        by_experiment = np.argsort(self.experiments, kind="stable")
        bounds = np.searchsorted(self.experiments[by_experiment], self.targets[:, :1] + [0, 1])
        starts, lengths = bounds[:, 0], bounds[:, 1] - bounds[:, 0]
        places = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
        keys = np.repeat(self.targets[:, 1] * self.n_rows, lengths) + by_experiment[places]
        keys.sort()
        nodes, rows = np.divmod(keys[np.diff(keys, prepend=-1) > 0], self.n_rows)
        ends = np.searchsorted(nodes, np.arange(len(self.arity) + 1)).tolist()
        return [rows[start:end] for start, end in pairwise(ends)]


@dataclass
class Dataset:
    """Variables are sorted by name, so the order of the file's columns cannot steer the search."""

    source: str
    variables: list[Variable]
    codes: Unsigned  # these two are as in Cells
    values: Floats
    left_out: dict[str, str] = field(default_factory=dict)  # column: reason
    notes: list[str] = field(default_factory=list)
    experiments: Ints = field(default_factory=_NO_EXPERIMENTS.copy)
    targets: Ints = field(default_factory=_NO_TARGETS.copy)
    warnings: list[str] = field(default_factory=list)  # notes on what changes the result unasked

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def in_file_order(self) -> list[Variable]:
        return sorted(self.variables, key=lambda variable: variable.place)

    @property
    def arity(self) -> Ints:
        return np.array([len(variable.states) for variable in self.variables])

    @property
    def curves(self) -> Ints:
        """The (parent, child) arcs whose effect may be a curve."""
        number_of = {name: number for number, name in enumerate(self.names)}
        arcs = [(number_of[p], number_of[v.name]) for v in self.variables for p in v.curved_parents]
        return np.array(arcs, np.int64).reshape(-1, 2)

    @property
    def data(self) -> DataMatrix:
        return DataMatrix(self.codes, self.values, self.arity, self.experiments, self.targets)

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1]

    @property
    def always_set(self) -> Ints:
        """The variables that an experimenter set in every row."""
        n_experiments = int(self.experiments.max(initial=0)) + 1
        return np.flatnonzero(np.bincount(self.targets[:, 1]) == n_experiments)

    @cached_property
    def n_missing(self) -> int:
        """The cells that are left to impute."""
        return sum(int(np.count_nonzero(column == MISSING)) for column in self.codes)

    @cached_property
    def digest(self) -> str:
        labels = [(variable.name, variable.states) for variable in self.variables]
        digest = hashlib.sha256(json.dumps(labels).encode())
        digest.update(np.ascontiguousarray(self.codes, "<u2").data)
        digest.update(np.ascontiguousarray(self.values, "<f8").data)
        for array in (self.experiments, self.targets):
            digest.update(array.astype("<i8").tobytes())
        return digest.hexdigest()

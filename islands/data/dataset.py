"""A table as the search sees it: named variables with states, and a code for each cell."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bncore.arrays import Ints, Unsigned

MISSING = 65535


@dataclass
class Variable:
    name: str
    kind: str  # category, measurement, constant or empty
    states: list[str]
    cut_points: list[float] = field(default_factory=list)  # a bin includes its upper cut point
    n_missing: int = 0
    missing_tokens: list[str] = field(default_factory=list)
    place: int = 0  # among the file's columns


@dataclass
class Dataset:
    """Variables are sorted by name, so the order of the file's columns cannot steer the search."""

    source: str
    variables: list[Variable]
    codes: Unsigned  # (variables, rows) uint16
    left_out: dict[str, str] = field(default_factory=dict)  # column: reason
    notes: list[str] = field(default_factory=list)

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
    def n_rows(self) -> int:
        return self.codes.shape[1]

    @cached_property
    def n_blank(self) -> int:
        """The cells that are left to impute."""
        return sum(int(np.count_nonzero(column == MISSING)) for column in self.codes)

    @cached_property
    def digest(self) -> str:
        labels = [(variable.name, variable.states) for variable in self.variables]
        digest = hashlib.sha256(json.dumps(labels).encode())
        digest.update(np.ascontiguousarray(self.codes, "<u2").data)
        return digest.hexdigest()

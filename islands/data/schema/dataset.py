"""A table as the search sees it: named variables, with their state codes and numeric values."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.data.layout import Layout
from islands.data.rows import MISSING, SET, Rows
from islands.data.schema.dtypes import Description
from islands.data.schema.timing import Timing
from islands.data.schema.transform import Profile, Transform

MISSING_CODE = 65535  # the code of a missing value
_NO_EXPERIMENTS = np.zeros(0, np.int32)
_NO_ORDER = np.zeros(0, np.int64)
_NO_TARGETS = np.zeros((0, 2), np.int64)


@dataclass
class Variable:
    """A variable describes one column of the table: its name, kind and states."""

    name: str
    # "category" (categorical), "measurement" (continuous), "binned", "constant" or "empty".
    # Checkpoints and summary.json store these spellings.
    kind: str
    states: list[str]  # empty for a continuous variable
    cut_points: list[float] = field(default_factory=list)  # a bin includes its upper cut point
    n_missing: int = 0  # the number of missing values
    missing_tokens: list[str] = field(default_factory=list)  # how the table wrote them, such as NA
    place: int = 0  # the position among the table's columns, from 0
    transform: Transform | None = None  # a continuous variable's, once a score has been chosen
    profile: Profile = field(default_factory=Profile)  # likewise
    sources: list[str] = field(default_factory=list)  # the variables that determine it exactly
    # The column's dtype in a data frame, and each state's original value, so that results can be
    # given back in the same form. It does not affect what is learned.
    dtype: Description | None = field(default=None, compare=False)
    # For a column of dates, the order of the fields, such as "%d %m %Y". It is "" if the dates can
    # be read in only one way, and None if the column does not hold dates.
    date_format: str | None = None
    lag: int = 0  # above 0 for a lagged copy, which can be a parent but is not a node
    is_hidden: bool = False  # a factor, which is no node either, and has only estimated values
    is_ordinal: bool = False  # whether it has three or more states, whose order has a meaning


def layout_of(variables: Sequence[Variable]) -> Layout:
    """Return the layout of a table that has these columns."""
    n_lags = max((variable.lag for variable in variables), default=0)
    return Layout.of_width(len(variables), n_lags, sum(own.is_hidden for own in variables))


class DataMatrix(NamedTuple):
    """A data matrix holds a table's contents as arrays, without any names."""

    # (variables, rows), uint16: the index of each value's state, or MISSING_CODE. A continuous
    # variable has the code 0 wherever it has a value.
    codes: Unsigned
    # (continuous variables, rows), in the order of the variables: NaN where one is missing.
    values: Floats
    # (variables,): the number of states, which is 0 for a continuous variable.
    arity: Ints
    # (rows,): the experiment that each row comes from. It is empty if there are no interventions.
    experiments: Ints = _NO_EXPERIMENTS
    # (pairs, 2): an experiment, and a variable that it intervened on.
    targets: Ints = _NO_TARGETS
    # (rows,): each row's step in time, as in `time/timeline.py`. It is empty without lags.
    steps: Ints = _NO_ORDER
    # (rows,): the block of dependent rows that each row is in. It is empty for independent rows.
    blocks: Ints = _NO_ORDER

    @property
    def continuous(self) -> Ints:
        """Return the index of the variable that each row of `values` belongs to."""
        return np.flatnonzero(self.arity == 0)

    @property
    def n_rows(self) -> int:
        """Return the number of cases."""
        return self.codes.shape[1]

    def columns(self) -> list[np.ndarray]:
        """Return one array for each variable: codes if it is categorical, else values."""
        values = iter(self.values)
        return [
            codes if arity else next(values)
            for codes, arity in zip(self.codes, self.arity, strict=True)
        ]

    def with_arity(self, arity: Ints) -> "DataMatrix":
        """Return the data with a variable's codes as its values, wherever `arity` has 0."""
        if np.array_equal(arity, self.arity):
            return self
        columns = self.columns()
        values = np.array([columns[node] for node in np.flatnonzero(arity == 0)], float)
        is_missing = self.codes == MISSING_CODE
        values[is_missing[arity == 0]] = np.nan
        codes = np.where(is_missing | (arity > 0)[:, np.newaxis], self.codes, np.uint16(0))
        return self._replace(codes=codes, values=values, arity=arity)

    def take_variables(self, nodes: Ints) -> "DataMatrix":
        """Return the data of the variables `nodes`, which must be in ascending order."""
        targets = self.targets[np.isin(self.targets[:, 1], nodes)]
        targets[:, 1] = np.searchsorted(nodes, targets[:, 1])
        values = self.values[np.isin(self.continuous, nodes)]
        return DataMatrix(self.codes[nodes], values, self.arity[nodes], self.experiments, targets)

    def take_rows(self, rows: Ints) -> "DataMatrix":
        """Return the data of the given rows, which may repeat, as in a bootstrap sample."""
        return self._replace(
            codes=self.codes.take(rows, axis=1),
            values=self.values.take(rows, axis=1),
            experiments=self.experiments[rows] if len(self.targets) else self.experiments,
            steps=self.steps[rows] if len(self.steps) else self.steps,
            blocks=self.blocks[rows] if len(self.blocks) else self.blocks,
        )

    def as_rows(self, completed: "DataMatrix") -> Rows:
        """Return each cell's status, with the values of a copy whose missing cells are imputed."""
        status = (self.codes == MISSING_CODE) * MISSING
        for node, rows in enumerate(self.intervention_rows() if len(self.targets) else ()):
            status[node, rows] |= SET
        return Rows(completed.columns(), status)

    def intervention_rows(self) -> list[Ints]:
        """Return, for each variable, the sorted rows in which it was set by an intervention."""
        by_experiment = np.argsort(self.experiments, kind="stable")
        bounds = np.searchsorted(self.experiments[by_experiment], self.targets[:, :1] + [0, 1])
        starts = bounds[:, 0]
        lengths = bounds[:, 1] - starts
        # Concatenate range(start, start + length) over the (experiment, variable) pairs.
        places = np.repeat(starts - lengths.cumsum() + lengths, lengths) + np.arange(lengths.sum())
        # Encode each (variable, row) as one integer, so that one sort groups them by variable.
        keys = np.repeat(self.targets[:, 1] * self.n_rows, lengths) + by_experiment[places]
        keys.sort()
        nodes, rows = np.divmod(keys[np.diff(keys, prepend=-1) > 0], self.n_rows)
        ends = np.searchsorted(nodes, np.arange(len(self.arity) + 1)).tolist()
        return [rows[start:end] for start, end in pairwise(ends)]


@dataclass
class Dataset:
    """A dataset is a table that has been read: its variables, their data, and any warnings.

    The variables are sorted by name, so the order of the file's columns cannot affect the search. A
    variable's index in that order is its node number in every graph. Lagged copies of the
    variables and hidden factors follow them, as `Layout` describes.
    """

    source: str  # the name of the file or object, for messages
    variables: list[Variable]
    codes: Unsigned  # codes, values, experiments and targets are described in DataMatrix
    values: Floats
    left_out: dict[str, str] = field(default_factory=dict)  # why each unused column is left out
    notes: list[str] = field(default_factory=list)  # remarks on how the table was read
    experiments: Ints = field(default_factory=_NO_EXPERIMENTS.copy)
    targets: Ints = field(default_factory=_NO_TARGETS.copy)
    # Decisions that change the result although the user did not ask for them.
    warnings: list[str] = field(default_factory=list)
    timing: Timing = field(default_factory=Timing)
    steps: Ints = field(default_factory=_NO_ORDER.copy)
    blocks: Ints = field(default_factory=_NO_ORDER.copy)
    # Each row's position in the user's table. It is empty if no row was moved or left out.
    positions: Ints = field(default_factory=_NO_ORDER.copy)

    @property
    def n_nodes(self) -> int:
        """Return the number of variables that are neither lagged copies nor hidden factors."""
        return sum(not (variable.lag or variable.is_hidden) for variable in self.variables)

    @property
    def layout(self) -> Layout:
        """Return which column is which."""
        return layout_of(self.variables)

    def without_copies(self) -> "Dataset":
        """Return the dataset without its lagged copies and factors. The data are not copied."""
        n_nodes = self.n_nodes
        n_continuous = np.count_nonzero(self.arity[:n_nodes] == 0)
        return replace(
            self,
            variables=self.variables[:n_nodes],
            codes=self.codes[:n_nodes],
            values=self.values[:n_continuous],
        )

    def without(self, name: str, reason: str) -> "Dataset":
        """Return the dataset with the column `name` left out, whether or not it was a variable."""
        left_out = self.left_out | {name: reason} if name else self.left_out
        if name not in self.names:
            return replace(self, left_out=left_out)
        kept = self.data.take_variables(np.flatnonzero([own != name for own in self.names]))
        return replace(
            self,
            variables=[variable for variable in self.variables if variable.name != name],
            codes=kept.codes,
            values=kept.values,
            targets=kept.targets,
            left_out=left_out,
        )

    def take_rows(self, rows: Ints) -> "Dataset":
        """Return the dataset of the given rows, in their order."""
        taken = self.with_data(self.data.take_rows(rows))
        return replace(taken, positions=self.row_positions[rows])

    @property
    def row_positions(self) -> Ints:
        """Return each row's position in the user's table."""
        return self.positions if len(self.positions) else np.arange(self.n_rows)

    def with_data(self, data: DataMatrix) -> "Dataset":
        """Return the dataset with other rows of the same variables."""
        arrays = data._asdict()
        del arrays["arity"]
        return replace(self, **arrays)

    @property
    def names(self) -> list[str]:
        """Return the names of the variables, in node order."""
        return [variable.name for variable in self.variables]

    @property
    def file_order(self) -> list[int]:
        """Return the nodes in the order of the table's columns."""
        return sorted(range(self.n_nodes), key=lambda node: self.variables[node].place)

    @property
    def in_file_order(self) -> list[Variable]:
        """Return the variables in the order of the table's columns, without lagged copies."""
        return [self.variables[node] for node in self.file_order]

    @property
    def arity(self) -> Ints:
        """Return each variable's number of states, which is 0 if it is continuous."""
        return np.array([len(variable.states) for variable in self.variables])

    @property
    def data(self) -> DataMatrix:
        """Return the arrays without the names. The data are not copied."""
        return DataMatrix(
            self.codes,
            self.values,
            self.arity,
            self.experiments,
            self.targets,
            self.steps,
            self.blocks,
        )

    @property
    def n_rows(self) -> int:
        """Return the number of cases."""
        return self.codes.shape[1]

    @property
    def always_set(self) -> Ints:
        """Return the indices of the variables that are set by an intervention in every row."""
        n_experiments = int(self.experiments.max(initial=0)) + 1
        return np.flatnonzero(np.bincount(self.targets[:, 1]) == n_experiments)

    @cached_property
    def n_missing(self) -> int:
        """Return the number of missing values that remain to be imputed."""
        columns = self.codes[: self.n_nodes]
        return sum(int(np.count_nonzero(column == MISSING_CODE)) for column in columns)

    @cached_property
    def digest(self) -> str:
        """Return a hash of the names, states and data, by which a run recognises its table."""
        labels = [(own.name, own.states) for own in self.variables if not own.is_hidden]
        n_continuous = sum(not states for _, states in labels)
        digest = hashlib.sha256(json.dumps(labels).encode())
        digest.update(np.ascontiguousarray(self.codes[: len(labels)], "<u2").data)
        digest.update(np.ascontiguousarray(self.values[:n_continuous], "<f8").data)
        for array in (self.experiments, self.targets):
            digest.update(array.astype("<i8").tobytes())
        return digest.hexdigest()

"""A variable as the report describes it: its family, its rows, and how much detail it gets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.rows import OBSERVED, Rows
from islands.data.schema.dataset import Variable
from islands.model.families.family import Continuous, Family
from islands.model.families.terms import ColumnDict
from islands.model.families.uncertainty import Uncertainty
from islands.model.normal import scores_between
from islands.reporting.labels import label_of

MIN_GROUP = 20  # the fewest rows that a dot stands for, so that no row can be read from the page
LINES = 8  # the commonest states, which a chart has a line for
_MAX_DETAILED_VARIABLES = 500
_CELLS_IN_CHARTS = 10_000_000
_ROWS_IN_CHARTS = (1000, 50_000)


class Detail(NamedTuple):
    """How much is said of each variable. A wide network gets less, to keep its page small."""

    n_combinations: int  # of the parents' states, in a table
    n_states: int
    n_points: int  # on a curve
    n_groups: int  # of rows, in a chart
    n_simulated: int  # values, for the model's own distribution
    charts_lines: bool  # whether a straight effect has a chart


def detail_for(n_variables: int) -> Detail:
    if n_variables <= _MAX_DETAILED_VARIABLES:
        return Detail(256, 64, 41, 12, 40_000, True)
    return Detail(32, LINES, 11, 6, 2000, False)


def chart_rows(n_variables: int, n_rows: int) -> Ints:
    """Return the rows that the charts show, in random order: all, or a large table's sample."""
    limit = np.clip(_CELLS_IN_CHARTS // n_variables, *_ROWS_IN_CHARTS)
    return np.random.default_rng(0).permutation(n_rows)[:limit]


def commonest(counts: Ints, limit: int, n_in_order: int) -> Ints:
    """Return the places of the largest counts that are not zero, from the largest down.

    If there are no more than `n_in_order`, they stay in their own order.
    """
    found = np.flatnonzero(counts)
    if len(found) <= n_in_order:
        return found
    return found[np.argsort(-counts[found], kind="stable")[:limit]]


class FittedRows(NamedTuple):
    """What a run knows of a family's rows, and a model file does not."""

    rows: Rows
    chart_rows: Ints
    uncertainty: Callable[[], Uncertainty]


class Sample(NamedTuple):
    """Some rows of a variable and of its parents."""

    rows: Ints
    own: np.ndarray
    parents: ColumnDict

    def where(self, is_kept: Bools) -> "Sample":
        parents = {parent: column[is_kept] for parent, column in self.parents.items()}
        return Sample(self.rows[is_kept], self.own[is_kept], parents)


@dataclass
class Subject:
    """One variable with its family. Without `training`, the `columns` are simulated."""

    variables: list[Variable]
    node: int
    family: Family
    columns: list[np.ndarray]
    detail: Detail
    training: FittedRows | None

    @property
    def variable(self) -> Variable:
        return self.variables[self.node]

    @property
    def has_factors(self) -> bool:
        """Whether hidden factors are among the parents."""
        return any(self.variables[parent].is_hidden for parent in self.family.parents)

    def label(self, node: int | None = None) -> str:
        """Return a short name for a chart: the variable's own, or that of another node."""
        return label_of(self.variables[self.node if node is None else node].name)

    @cached_property
    def states(self) -> Ints:
        """The states to show. If there are many, they begin with the commonest."""
        n_states = len(self.variable.states)
        if n_states <= LINES:
            return np.arange(n_states)
        counts = np.bincount(self.columns[self.node], minlength=n_states)
        return commonest(counts + 1, self.detail.n_states, 0)

    @property
    def charted_states(self) -> Ints:
        """The states that have a line in a chart. Of two, the first would only mirror the last."""
        return self.states[1:] if len(self.states) == 2 else self.states[:LINES]

    @property
    def continuous(self) -> Continuous:
        """The family of a continuous variable."""
        assert self.family.continuous
        return self.family.continuous

    @property
    def rest_family(self) -> Continuous:
        """The family of its values other than any point mass."""
        return self.continuous.without_point_mass

    @cached_property
    def sample(self) -> Sample:
        """The rows for charts, in which the variable was observed and not set."""
        rows = np.arange(len(self.columns[self.node]))
        if self.training:
            rows = self.training.chart_rows
            rows = rows[self.training.rows.status[self.node, rows] == OBSERVED]
        parents = {parent: self.columns[parent][rows] for parent in self.family.parents}
        return Sample(rows, self.columns[self.node][rows], parents)

    @cached_property
    def rest(self) -> Sample:
        """The part of the `sample` that the `rest_family` describes."""
        if (family := self.family.continuous) and family.point_mass is not None:
            return self.sample.where(self.sample.own != family.point_mass)
        return self.sample

    @cached_property
    def scores(self) -> Floats:
        """The normal score of each row of the `rest`, given its parents.

        A rounded value stands for an interval of scores, and one of those is drawn. Otherwise even
        a true model's scores would not be normal.
        """
        family = self.rest_family
        _, values, parents = self.rest
        if not family.resolution:
            return family.score_below(values, parents)
        low, high = (family.score_below(end, parents) for end in family.interval(values))
        return scores_between(np.random.default_rng(self.node).normal(size=len(values)), low, high)

    def quantiles(
        self, scores: Floats, columns: ColumnDict, fit: Continuous | None = None
    ) -> Floats:
        """Return the quantiles of the `rest_family` or of another `fit`, in the column's range."""
        values = (fit or self.rest_family).quantile(scores, columns)
        support = self.rest_family.support
        return values.clip(support.low, support.high) if support else values

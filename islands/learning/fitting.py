"""Fit a graph's families to a complete table, each in the form that the score chose for it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bncore.arrays import Bools, Ints
from islands.common.errors import InputError
from islands.data.rows import MISSING
from islands.data.schema.arcs import parents_of
from islands.data.schema.dataset import DataMatrix, Variable, layout_of
from islands.learning.scores.batches import GivenFamily
from islands.learning.scores.fitted_forms import fitted_forms
from islands.learning.scores.score import Score
from islands.model.families.family import Family
from islands.model.families.family_data import (
    FamilyData,
    TrainingTable,
)
from islands.model.families.kinds import FAMILIES
from islands.model.families.uncertainty import Uncertainty
from islands.model.network import Network
from islands.model.parameter_draws import imputation_inflation

MAX_PROBABILITIES = 1_000_000  # in one node's table
_FACTOR_STEP = 0.5  # penalty factors are rounded to it, so that many families are fitted together


def table_size(score: Score, node: int, parents: list[int]) -> int:
    """Return the number of probabilities in a family's table, or 0 if it is no table."""
    return math.prod(score.arity[[*parents, node]].tolist())


def _first_fit(data: FamilyData) -> Family | None:
    return next(filter(None, (kind.fit(data) for kind in FAMILIES)), None)


class Fitter:
    """Fits any families to one complete table.

    Given the `observed` table that it completes, it knows which cells were imputed.
    """

    def __init__(self, score: Score, data: DataMatrix, observed: DataMatrix | None = None) -> None:
        self.score = score
        self.rows = (observed or data).as_rows(data)
        self.columns = self.rows.columns  # views, so a change to one is a change to the table
        self.table = TrainingTable(
            self.rows,
            score.layout,
            data.arity,
            score.transforms,
            score.profiles,
            score.scoring.ess,
            score.is_flexible,
        )
        self._data = data

    def _family_data(self, node: int, parents: list[int], rows: Bools) -> FamilyData:
        is_derived = node in self.score.sources and set(parents) == set(self.score.sources[node])
        return FamilyData(self.table, node, parents, rows, is_derived)

    def families(
        self, nodes: Iterable[int], parents: Iterable[list[int]], rows: Iterable[Bools] = ()
    ) -> list[Family]:
        """Fit each node's family to its `rows`, by default those in which that node was not set."""
        nodes = list(nodes)
        offered = list(map(self._family_data, nodes, parents, rows or map(self.own_rows, nodes)))
        fitted = list(map(_first_fit, offered))
        # A regression's form is chosen by the evidence of the observed cells. Else imputed values,
        # which follow the last fit, would confirm its every accident.
        by_factor: dict[float, list[int]] = defaultdict(list)
        for place, data in enumerate(offered):
            if not fitted[place]:
                inflation = self._inflation(data.members, data.own_rows)
                by_factor[round(inflation / _FACTOR_STEP) * _FACTOR_STEP].append(place)
        for factor, places in by_factor.items():
            regressions = self._regressions([offered[place] for place in places], factor)
            for place, family in zip(places, regressions, strict=True):
                fitted[place] = family
        return [family for family in fitted if family]

    def _regressions(self, offered: list[FamilyData], factor: float) -> Iterator[Family]:
        """Fit families in the forms that the score chooses with its penalties times `factor`."""
        scoring = replace(self.score.scoring, penalty_factor=factor * self.score.penalties.factor)
        given = []
        for data in offered:
            is_usual = np.array_equal(data.own_rows, self.own_rows(data.node))
            left_out = None if is_usual else np.flatnonzero(~data.own_rows)
            given.append(GivenFamily(data.node, data.parents, left_out))
        found = fitted_forms(replace(self.score, scoring=scoring), self._data, given)
        for data, forms in zip(offered, found, strict=True):
            if not (family := _first_fit(replace(data, forms=forms))):
                raise InputError("a variable has too many parents for a regression to be fitted")
            yield family

    def own_rows(self, node: int) -> Bools:
        """Return which rows count in a node's family: those in which it was not set."""
        return ~self.rows.is_set(node)

    def _inflation(self, members: list[int], rows: Bools) -> float:
        """Return by how much imputed cells multiply the variances of a family, whose child is last.

        Only the rows that have the child and a parent bear on that parent's effect.
        """
        is_missing = self.rows.status[members] & MISSING > 0
        n_missing = int(((is_missing | is_missing[-1]) & rows).sum(axis=1).max())
        n_rows = max(int(rows.sum()), 1)
        return imputation_inflation(min(n_missing, n_rows - 1) / n_rows)

    def uncertainty(self, node: int, family: Family) -> Uncertainty:
        """Return the sampling distribution of the parameters of a family that was fitted here."""
        rows = self.own_rows(node)
        if not rows.any():  # the variable is set in every row, and its family is a stand-in
            rows = ~rows
        members = [*family.parents, node]
        columns = self.table.columns(members, rows)
        inflation = self.score.penalties.factor * self._inflation(members, rows)
        return family.uncertainty(columns.pop(node), columns, inflation)


def refuse_large_tables(variables: list[Variable], score: Score, parents: list[list[int]]) -> None:
    """Raise InputError if some family's table of probabilities would be too large to hold."""
    for node, variable in enumerate(variables):
        if (size := table_size(score, node, parents[node])) > MAX_PROBABILITIES:
            raise InputError(
                f"the probability table of {variable.name!r} would have {size:,} entries, and the "
                f"limit is {MAX_PROBABILITIES:,}. Learn again with a lower --max-parents, or "
                "export the graph alone"
            )


def network_of(variables: Sequence[Variable], families: list[Family]) -> Network:
    """Join some variables and their fitted families into a model."""
    names = [variable.name for variable in variables]
    states = [variable.states for variable in variables]
    layout = layout_of(variables)
    return Network(names, states, families, layout.n_lags, layout.n_factors)


def fit_network(variables: list[Variable], score: Score, data: DataMatrix, arcs: Ints) -> Network:
    """Fit all the families of a graph."""
    parents = parents_of(arcs, len(variables))
    refuse_large_tables(variables, score, parents)
    return network_of(variables, Fitter(score, data).families(range(len(parents)), parents))

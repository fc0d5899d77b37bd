"""Fit a graph's families to a complete table, each in the form that the score chose for it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from bncore.arrays import Bools, Ints
from islands.common.errors import InputError
from islands.data.rows import MISSING
from islands.data.schema.arcs import parents_of
from islands.data.schema.dataset import DataMatrix, Dataset, Variable, layout_of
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

MAX_PROBABILITIES = 1_000_000  # in one node's table


def table_size(score: Score, node: int, parents: list[int]) -> int:
    """Return the number of probabilities in a family's table, or 0 if it is no table."""
    return math.prod(score.arity[[*parents, node]].tolist())


def _first_fit(data: FamilyData) -> Family | None:
    return next(filter(None, (kind.fit(data) for kind in FAMILIES)), None)


class Fitter:
    """Fits any families to one complete table.

    Given the `dataset` that the table completes, it knows which cells were imputed, and fits each
    derived variable as an identity.
    """

    def __init__(self, score: Score, data: DataMatrix, dataset: Dataset | None = None) -> None:
        self.score = score
        self.rows = (dataset.data if dataset else data).as_rows(data)
        self.columns = self.rows.columns  # views, so a change to one is a change to the table
        self.table = TrainingTable(
            self.rows,
            score.layout,
            score.arity,
            score.transforms,
            score.profiles,
            score.scoring.ess,
            score.is_flexible,
        )
        self._data = data
        self._variables = dataset.variables if dataset else []

    def _family_data(self, node: int, parents: list[int]) -> FamilyData:
        sources = self._variables[node].sources if self._variables else []
        is_derived = bool(sources) and {self._variables[p].name for p in parents} == set(sources)
        return FamilyData(self.table, node, parents, is_derived)

    def families(self, nodes: Iterable[int], parents: Iterable[list[int]]) -> list[Family]:
        """Fit each node's family, to the rows in which that node was not set."""
        offered = list(map(self._family_data, nodes, parents))
        fitted = list(map(_first_fit, offered))
        rest = {place: data for place, data in enumerate(offered) if fitted[place] is None}
        given = [GivenFamily(data.node, data.parents) for data in rest.values()]
        for place, forms in zip(rest, fitted_forms(self.score, self._data, given), strict=True):
            fitted[place] = _first_fit(replace(rest[place], forms=forms))
            if not fitted[place]:
                raise InputError("a variable has too many parents for a regression to be fitted")
        return [family for family in fitted if family]

    def own_rows(self, node: int) -> Bools:
        """Return which rows count in a node's family: those in which it was not set."""
        return ~self.rows.is_set(node)

    def _inflation(self, node: int, parents: list[int]) -> float:
        """Return by how much dependent rows and imputed cells multiply a family's variances.

        Only the rows that have the child and a parent bear on that parent's effect. A single random
        imputation of the others adds a variance of its own. With a share m missing, the first gives
        1 / (1 - m). Each round of stochastic EM keeps the share m of the last one's error and
        adds a variance of m (1 - m), which settles at m / (1 + m).
        """
        is_missing = self.rows.status[[node, *parents]] & MISSING > 0
        share = (is_missing | is_missing[0]).mean(axis=1).max()
        share = min(float(share), 1 - 1 / self.rows.n_rows)
        return self.score.penalties.factor * (1 / (1 - share) + share / (1 + share))

    def uncertainty(self, node: int, family: Family) -> Uncertainty:
        """Return the sampling distribution of the parameters of a family that was fitted here."""
        rows = self.own_rows(node)
        if not rows.any():  # the variable is set in every row, and its family is a stand-in
            rows = ~rows
        columns = self.table.winsorised([node, *family.parents], rows)
        return family.uncertainty(columns.pop(node), columns, self._inflation(node, family.parents))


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

"""Add the factors to a table, its score and its constraints.

To the search, a factor is an exogenous column that every child is required to have as a parent.
The factors are the last columns, after any lagged copies.
"""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.knowledge.knowledge import Knowledge, forbid_parents, nothing_forbidden
from islands.data.schema.dataset import DataMatrix, Dataset, Variable
from islands.data.schema.transform import Profile, Transform
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.factors.causes import NO_CAUSES
from islands.learning.scores.score import Score

_PROFILE = Profile(spline_low=-2.5, spline_high=2.5)  # of a standard normal


class FactorValues(NamedTuple):
    """Values of the factors that stand in for measured ones."""

    values: Floats  # (factors, rows)
    divergence: float  # of the posterior that they were drawn from, plus the causes' penalty
    causes: Ints


class Factors(NamedTuple):
    """Where the factors are in a table, and what they act on."""

    number: int
    children: Ints
    first_column: int
    upstream: Ints  # the nodes that come before the factors
    causes: Ints = NO_CAUSES  # those of them that are parents of every factor

    @property
    def columns(self) -> range:
        """The factors' numbers among the table's columns."""
        return range(self.first_column, self.first_column + self.number)

    def added_to_arcs(self, arcs: Ints) -> Ints:
        """Return some (parent, child) rows, followed by the factors' own."""
        parents = np.tile(np.array(self.columns, np.int64), len(self.children))
        return np.vstack((arcs, np.column_stack((parents, self.children.repeat(self.number)))))

    @property
    def arcs_from_causes(self) -> Ints:
        """The (parent, child) rows that end at a factor. The network has them, but no search."""
        return np.array([*product(self.causes, self.columns)], np.int64).reshape(-1, 2)

    def removed_from(self, arcs: Ints) -> Ints:
        """Return the (parent, child) rows that do not begin at a factor."""
        return arcs[arcs[:, 0] < self.first_column]

    def added_to_score(self, score: Score, divergence: float) -> Score:
        """Return the score with these further columns, and with the same penalty for an arc.

        Its constant makes a graph's score that of the observed columns, as it is without factors.
        It takes off the `divergence` of their posterior, and refunds the arcs that are no choice.
        """
        n_arcs = self.number * len(self.children)
        return replace(
            score,
            scoring=replace(score.scoring, arc_price=score.scoring.arc_penalty(len(score.arity))),
            arity=np.pad(score.arity, (0, self.number)),
            transforms=score.transforms | dict.fromkeys(self.columns, Transform()),
            profiles=score.profiles | dict.fromkeys(self.columns, _PROFILE),
            n_exogenous=score.n_exogenous + self.number,
            constant=n_arcs * score.penalties.per_arc - divergence,
        )

    def added_to_knowledge(self, knowledge: Knowledge) -> Knowledge:
        """Return the constraints under which the factors have these children and no others.

        The search does not see the arcs into the factors. So that none of them closes a cycle, the
        upstream nodes may have parents only among themselves.
        """
        forbidden = knowledge.forbidden
        others = np.setdiff1d(np.arange(knowledge.n_nodes), self.children)
        if self.number and (len(forbidden) or len(others)):
            forbidden = nothing_forbidden(self.columns.stop)
            height, width = knowledge.forbidden.shape
            forbidden[:height, :width] = knowledge.forbidden
            forbid_parents(forbidden, others, np.arange(self.columns.stop) >= self.first_column)
            is_later = np.arange(self.columns.stop) < knowledge.n_nodes
            is_later[self.upstream] = False
            forbid_parents(forbidden, self.upstream, is_later)
        return replace(
            knowledge,
            max_parents=min(knowledge.max_parents + self.number, MAX_PARENTS),
            required=self.added_to_arcs(knowledge.required),
            forbidden=forbidden,
            start=self.added_to_arcs(knowledge.start),
            n_exogenous=knowledge.n_exogenous + self.number,
        )


def with_values(data: DataMatrix, values: Floats) -> DataMatrix:
    """Return a table with the factors' values, of shape (factors, rows), as further columns."""
    return data._replace(
        codes=np.pad(data.codes, ((0, len(values)), (0, 0))),
        values=np.vstack((data.values, values)),
        arity=np.pad(data.arity, (0, len(values))),
    )


def hidden_variable(name: str) -> Variable:
    """Return the variable that stands for a factor."""
    return Variable(
        name, "measurement", [], transform=Transform(), profile=_PROFILE, is_hidden=True
    )


def with_variables(dataset: Dataset, values: Floats) -> Dataset:
    """Return a dataset with the factors as hidden variables, named unlike any of its columns."""
    prefix = "factor"
    taken = {*dataset.names, *dataset.left_out}
    numbers = range(1, len(values) + 1)
    while any(f"{prefix}{number}" in taken for number in numbers):
        prefix = f"hidden_{prefix}"
    hidden = [hidden_variable(f"{prefix}{number}") for number in numbers]
    data = with_values(dataset.data, values)
    return replace(
        dataset, variables=[*dataset.variables, *hidden], codes=data.codes, values=data.values
    )

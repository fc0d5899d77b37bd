"""The families that a total effect depends on, unrolled over time if the network has lags.

With n variables, variable v is node k n + v when it is k steps before the outcome. Hidden
factors are new at every step, and have negative numbers.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

from islands.model.graphs.adjustment import Parents, adjustment_set, causal_nodes, reached

_COMMON_PAST = -1  # stands for all that makes the values before the cause's step dependent
_FIRST_FACTOR = -2


class Layout(NamedTuple):
    """What all the graphs of one run have in common."""

    n_nodes: int
    factors: range  # their columns in the table
    factor_children: Collection[int]

    def factor_of(self, node: int) -> tuple[int, int]:
        """Return the lag and the column of a hidden factor's node."""
        lag, place = divmod(_FIRST_FACTOR - node, len(self.factors))
        return lag, self.factors[place]

    def node_of(self, column: int, lag: int) -> int:
        """Return the node that a column stands for, in a family so many steps back."""
        if column in self.factors:
            return _FIRST_FACTOR - lag * len(self.factors) - self.factors.index(column)
        return lag * self.n_nodes + column


class Question(NamedTuple):
    """What is the effect of one variable on another, some steps later?"""

    cause: int
    outcome: int
    lag: int
    levels: tuple[float, ...]  # the cause's values or states; the first is the baseline


class Step(NamedTuple):
    """A node that has to be simulated."""

    node: int
    variable: int
    parents: tuple[int, ...]  # as columns of the table
    sources: tuple[int, ...]  # the same, as nodes
    is_causal: bool  # whether the cause acts on it


@dataclass
class Pathway:
    """The ancestors of an outcome in one DAG, back to the step at which the cause is set."""

    dag: Parents
    layout: Layout
    question: Question

    @property
    def start(self) -> int:
        """What is added to a variable's number at the cause's step."""
        return self.question.lag * self.layout.n_nodes

    @property
    def cause(self) -> int:
        return self.start + self.question.cause

    def _is_past(self, node: int) -> bool:
        return node >= self.start + self.layout.n_nodes

    def _columns(self, variable: int) -> tuple[int, ...]:
        """Return a variable's parents as columns, with any hidden factors."""
        hidden = self.layout.factors if variable in self.layout.factor_children else ()
        return (*sorted(self.dag[variable]), *hidden)

    def _parents(self, node: int) -> list[int]:
        if node < 0:
            return []
        if self._is_past(node):
            return [_COMMON_PAST]
        lag, variable = divmod(node, self.layout.n_nodes)
        return [self.layout.node_of(column, lag) for column in self._columns(variable)]

    @cached_property
    def _unrolled(self) -> dict[int, list[int]]:
        ancestors = reached([self.question.outcome, self.cause], self._parents)
        return {node: self._parents(node) for node in ancestors}

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The nodes to simulate, which end with the outcome. There are none if it is no effect."""
        causal = causal_nodes(self._unrolled, self.cause, self.question.outcome)
        if not causal:
            return ()
        cut: dict[int, list[int]] = self._unrolled | {self.cause: []}
        needed = {node: cut[node] for node in reached([self.question.outcome], cut.__getitem__)}
        steps = []
        for node in TopologicalSorter(needed).static_order():
            if node >= 0 and node != self.cause and not self._is_past(node):
                variable = node % self.layout.n_nodes
                parents = self._columns(variable), tuple(needed[node])
                steps.append(Step(node, variable, *parents, node in causal))
        return tuple(steps)

    @property
    def past(self) -> dict[int, int]:
        """The earlier nodes that the steps depend on, each with its column in the table."""
        nodes = (node for step in self.steps for node in step.sources)
        return {node: node - self.start for node in nodes if self._is_past(node)}

    @property
    def factors(self) -> dict[int, int]:
        """The hidden factors that the steps depend on, each with its column in the table."""
        nodes = (node for step in self.steps for node in step.sources)
        return {node: self.layout.factor_of(node)[1] for node in nodes if node < 0}

    @property
    def adjustment(self) -> set[int] | None:
        """A valid adjustment set, or None if the outcome is a parent of the cause."""
        return adjustment_set(self._unrolled, self.cause, self.question.outcome)

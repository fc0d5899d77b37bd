"""The families that a total effect depends on, unrolled over time if the network has lags.

A *node* here is a column of the layout that is unrolled from the outcome's step to the cause's.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

from islands.data.layout import Layout
from islands.model.graphs.adjustment import Parents, adjustment_set, causal_nodes, reached

_COMMON_PAST = -1  # stands for all that makes the values before the cause's step dependent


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
    layout: Layout  # of the table
    factor_children: Collection[int]
    question: Question

    @cached_property
    def unrolled(self) -> Layout:
        return self.layout.unrolled(1 + self.question.lag)

    @property
    def cause(self) -> int:
        return self.unrolled.column(self.question.cause, self.question.lag)

    def _is_simulated(self, node: int) -> bool:
        return 0 <= node < self.unrolled.past.start

    def _columns(self, variable: int) -> tuple[int, ...]:
        """Return a variable's parents as columns, with any hidden factors."""
        hidden = self.layout.factors if variable in self.factor_children else ()
        return (*sorted(self.dag[variable]), *hidden)

    def _parents(self, node: int) -> list[int]:
        if not self._is_simulated(node):
            return [_COMMON_PAST] if node in self.unrolled.past else []
        columns = self._columns(self.unrolled.variable(node))
        return [self.layout.moved(own, self.unrolled, self.unrolled.lag(node)) for own in columns]

    @cached_property
    def _ancestors(self) -> dict[int, list[int]]:
        ancestors = reached([self.question.outcome, self.cause], self._parents)
        return {node: self._parents(node) for node in ancestors}

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """The nodes to simulate, which end with the outcome. There are none if it is no effect."""
        causal = causal_nodes(self._ancestors, self.cause, self.question.outcome)
        if not causal:
            return ()
        cut: dict[int, list[int]] = self._ancestors | {self.cause: []}
        needed = {node: cut[node] for node in reached([self.question.outcome], cut.__getitem__)}
        steps = []
        for node in TopologicalSorter(needed).static_order():
            if node != self.cause and self._is_simulated(node):
                variable = self.unrolled.variable(node)
                parents = self._columns(variable), tuple(needed[node])
                steps.append(Step(node, variable, *parents, node in causal))
        return tuple(steps)

    @property
    def past(self) -> dict[int, int]:
        """The earlier nodes that the steps depend on, each with its column in the table."""
        nodes = (node for step in self.steps for node in step.sources)
        return {
            node: self.unrolled.moved(node, self.layout, -self.question.lag)
            for node in nodes
            if node in self.unrolled.past
        }

    @property
    def factors(self) -> dict[int, int]:
        """The hidden factors that the steps depend on, each with its column in the table."""
        nodes = (node for step in self.steps for node in step.sources)
        return {
            node: self.layout.column(self.unrolled.variable(node))
            for node in nodes
            if node in self.unrolled.factors
        }

    @property
    def adjustment(self) -> set[int] | None:
        """A valid adjustment set, or None if the outcome is a parent of the cause."""
        return adjustment_set(self._ancestors, self.cause, self.question.outcome)

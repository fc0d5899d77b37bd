"""A fitted Bayesian network: a graph, with the distribution of each variable given its parents."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from graphlib import TopologicalSorter

import numpy as np

from bncore.arrays import Floats
from islands.data.layout import Layout
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import DataMatrix
from islands.data.schema.timing import lagged_name
from islands.model.families.constant import Constant
from islands.model.families.family import Continuous, Family, Identity
from islands.model.families.table import ProbabilityTable
from islands.model.families.terms import ColumnDict

_MAX_UNROLLED_CELLS = 600  # in the steps of its memory, unless the network's own lags need more
_MAX_UNROLLED_STEPS = 24


@dataclass(eq=False)
class Network:
    """A Bayesian network: the name, the states and the fitted family of each variable.

    The variables are the columns of its `layout`. A hidden factor is never observed, and its only
    parents are its measured causes. A copy in the layout's past is a root. Its family is its
    variable's overall distribution, which stands in where the past is unknown.
    """

    names: list[str]
    states: list[list[str]]  # none for a continuous variable
    families: list[Family]
    n_lags: int = 0
    n_factors: int = 0
    n_steps: int = 1

    @classmethod
    def of_tables(
        cls,
        names: list[str],
        states: list[list[str]],
        parents: list[list[int]],
        tables: list[Floats],
    ) -> "Network":
        """Make a network of categorical variables from their tables of probabilities."""
        return cls(names, states, list(map(ProbabilityTable, parents, tables)))

    @cached_property
    def layout(self) -> Layout:
        """Which column is which."""
        return Layout.of_width(len(self.names), self.n_lags, self.n_factors, self.n_steps)

    @property
    def n_nodes(self) -> int:
        """The number of variables, without their lagged copies and the hidden factors."""
        return self.layout.n_nodes

    @property
    def parents(self) -> list[list[int]]:
        """The parents of each variable."""
        return [family.parents for family in self.families]

    @cached_property
    def children(self) -> list[list[int]]:
        """The children of each variable."""
        children: list[list[int]] = [[] for _ in self.names]
        for child, parents in enumerate(self.parents):
            for parent in parents:
                children[parent].append(child)
        return children

    @cached_property
    def order(self) -> list[int]:
        """A node ordering, in which parents come before their children."""
        return list(TopologicalSorter(dict(enumerate(self.parents))).static_order())

    @cached_property
    def continuous(self) -> dict[int, Continuous]:
        """The families of the continuous variables, by node in ascending order."""
        families = (family.continuous for family in self.families)
        return {node: family for node, family in enumerate(families) if family}

    @cached_property
    def identities(self) -> dict[int, Identity]:
        """The families of the derived variables, with parents before their children."""
        identities = {node: self.families[node].identity for node in self.order}
        return {node: identity for node, identity in identities.items() if identity}

    @property
    def tables(self) -> list[Floats]:
        """The probability tables of a network that has only categorical variables."""
        assert not self.continuous
        return [table for family in self.families if (table := family.table) is not None]

    @property
    def arcs(self) -> list[Arc]:
        """The arcs, as (parent, child) pairs of names."""
        return [
            (self.names[parent], name)
            for name, parents in zip(self.names, self.parents, strict=True)
            for parent in parents
        ]

    @property
    def observed_arcs(self) -> list[Arc]:
        """The arcs without those of the hidden factors."""
        hidden = set(self.names[self.layout.factors.start :])
        return [arc for arc in self.arcs if not hidden.intersection(arc)]

    def with_two_states(self) -> "Network":
        """Return a copy in which each constant variable has a second state, of probability zero.

        Other tools require two states. The network must have only categorical variables.
        """
        states = list(self.states)
        tables = self.tables
        for node, labels in enumerate(states):
            if len(labels) == 1:
                states[node] = [labels[0], f"not {labels[0]}"]
                tables[node] = np.concatenate((tables[node], 0 * tables[node]), axis=-1)
        # A child has the same distribution for its parent's new state as for the old one.
        for node, parents in enumerate(self.parents):
            shape = [len(states[member]) for member in (*parents, node)]
            tables[node] = np.broadcast_to(tables[node], shape)
        return Network.of_tables(self.names, states, self.parents, tables)

    def as_data(self, table: Floats) -> DataMatrix:
        """Return codes and values of shape (variables without copies, rows) as a data matrix."""
        arity = np.array([len(states) for states in self.states[: self.n_nodes]])
        codes = np.where(arity[:, np.newaxis] > 0, table, 0).astype(np.uint16)
        return DataMatrix(codes, table[arity == 0], arity)

    def do(self, values: Mapping[int, float]) -> "Network":
        """Return the network in which some variables have no parents, and are held at `values`.

        This is Pearl's do operator. A categorical variable's value is the code of its state.
        """
        families = list(self.families)
        for node, value in values.items():
            if n_states := len(self.states[node]):
                families[node] = ProbabilityTable([], 1.0 * (np.arange(n_states) == value))
            else:
                families[node] = Constant([], float(value))
        return replace(self, families=families)

    @property
    def memory(self) -> int:
        """The number of steps that are unrolled beyond those in question. Further ones are lost."""
        return max(min(_MAX_UNROLLED_CELLS // self.n_nodes, _MAX_UNROLLED_STEPS), self.n_lags)

    @cached_property
    def _unrolled(self) -> dict[int, "Network"]:
        return {}

    def unroll(self, n_steps: int) -> "Network":
        """Return the network of the last `n_steps`, each with its arcs and its own factors.

        In a single step the lagged copies have no parents, so neither evidence nor an intervention
        could pass from one of them to the next.
        """
        if n_steps == self.n_steps:
            return self
        if n_steps not in self._unrolled:
            self._unrolled[n_steps] = self._in_layout(self.layout.unrolled(n_steps))
        return self._unrolled[n_steps]

    def _in_layout(self, layout: Layout) -> "Network":
        names = []
        states = []
        families = []
        for column in range(layout.width):
            variable = layout.variable(column)
            lag = layout.lag(column)
            present = self.layout.column(variable)
            names.append(lagged_name(self.names[present], lag))
            states.append(self.states[present])
            if column in layout.past:
                copy = self.layout.column(variable, lag - layout.n_steps + self.n_steps)
                families.append(self.families[copy])
            else:
                earlier = partial(self.layout.moved, into=layout, steps_back=lag)
                families.append(self.families[present].renumbered(earlier))
        return Network(names, states, families, layout.n_lags, layout.n_factors, layout.n_steps)

    def sample(self, n_rows: int, rng: np.random.Generator) -> DataMatrix:
        """Draw independent rows, each variable after its parents."""
        codes = np.zeros((len(self.names), n_rows), np.uint16)
        columns: ColumnDict = {}
        for node in self.order:
            columns[node] = self.families[node].sample(columns, n_rows, rng)
            if self.states[node]:
                codes[node] = columns[node]
        values = [columns[node] for node in self.continuous]
        arity = np.array([len(labels) for labels in self.states])
        return DataMatrix(codes, np.reshape(values, (-1, n_rows)), arity)


def random_network(n_nodes: int, rng: np.random.Generator) -> Network:
    """Draw a network whose variables have two or three states, and up to three parents."""
    arity = rng.integers(2, 4, n_nodes)
    order = rng.permutation(n_nodes)
    parents: list[list[int]] = [[] for _ in range(n_nodes)]
    for position, node in enumerate(order):
        n_parents = min(position, rng.choice(4, p=[0.1, 0.4, 0.35, 0.15]))
        parents[node] = sorted(order[rng.choice(position, n_parents, replace=False)].tolist())
    return Network.of_tables(
        [f"X{node + 1:0{len(str(n_nodes))}}" for node in range(n_nodes)],
        [[f"s{state}" for state in range(n_states)] for n_states in arity],
        parents,
        [rng.dirichlet([0.5] * arity[node], arity[parents[node]]) for node in range(n_nodes)],
    )

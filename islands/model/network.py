"""A fitted Bayesian network: a graph, with the distribution of each variable given its parents."""

from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np

from bncore.arrays import Floats
from islands.data.schema.arcs import Arc
from islands.data.schema.dataset import DataMatrix
from islands.model.families.family import Continuous, Family, Identity, Table


@dataclass
class Model:
    """A Bayesian network: the name, the states and the fitted family of each variable.

    A dynamic network is held unrolled, as `dynamics.py` describes. Hidden factors are the last
    variables. They are roots, and no table has a column for them.
    """

    names: list[str]
    states: list[list[str]]  # none for a continuous variable
    families: list[Family]
    n_lags: int = 0
    n_factors: int = 0

    @classmethod
    def of_tables(
        cls,
        names: list[str],
        states: list[list[str]],
        parents: list[list[int]],
        tables: list[Floats],
    ) -> "Model":
        """Make a model of categorical variables from their tables of probabilities."""
        return cls(names, states, list(map(Table, parents, tables)))

    @property
    def n_nodes(self) -> int:
        """The number of variables, without their lagged copies and the hidden factors."""
        return self.factors.start // (1 + self.n_lags)

    @property
    def factors(self) -> range:
        """The numbers of the hidden factors."""
        return range(len(self.names) - self.n_factors, len(self.names))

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
        """The probability tables of a model that has only categorical variables."""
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
        hidden = self.names[self.factors.start :]
        return [arc for arc in self.arcs if arc[0] not in hidden]

    def with_two_states(self) -> "Model":
        """Return a copy in which each constant variable has a second state, of probability zero.

        Other tools require two states. The model must have only categorical variables.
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
        return Model.of_tables(self.names, states, self.parents, tables)

    def as_data(self, table: Floats) -> DataMatrix:
        """Return codes and values of shape (variables without copies, rows) as a data matrix."""
        arity = np.array([len(states) for states in self.states[: self.n_nodes]])
        codes = np.where(arity[:, np.newaxis] > 0, table, 0).astype(np.uint16)
        return DataMatrix(codes, table[arity == 0], arity)

    def sample(self, n_rows: int, rng: np.random.Generator) -> DataMatrix:
        """Draw independent rows, each variable after its parents."""
        codes = np.zeros((len(self.names), n_rows), np.uint16)
        columns: dict[int, np.ndarray] = {}
        for node in self.order:
            columns[node] = self.families[node].sample(columns, n_rows, rng)
            if self.states[node]:
                codes[node] = columns[node]
        values = [columns[node] for node in self.continuous]
        arity = np.array([len(labels) for labels in self.states])
        return DataMatrix(codes, np.reshape(values, (-1, n_rows)), arity)


def random_model(n_nodes: int, rng: np.random.Generator) -> Model:
    """Draw a network whose variables have two or three states, and up to three parents."""
    arity = rng.integers(2, 4, n_nodes)
    order = rng.permutation(n_nodes)
    parents: list[list[int]] = [[] for _ in range(n_nodes)]
    for position, node in enumerate(order):
        n_parents = min(position, rng.choice(4, p=[0.1, 0.4, 0.35, 0.15]))
        parents[node] = sorted(order[rng.choice(position, n_parents, replace=False)].tolist())
    return Model.of_tables(
        [f"X{node + 1:0{len(str(n_nodes))}}" for node in range(n_nodes)],
        [[f"s{state}" for state in range(n_states)] for n_states in arity],
        parents,
        [rng.dirichlet([0.5] * arity[node], arity[parents[node]]) for node in range(n_nodes)],
    )

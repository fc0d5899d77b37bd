"""A Bayesian network with its probabilities: fitted to a table, drawn at random, or sampled."""

import math
from dataclasses import dataclass
from graphlib import TopologicalSorter

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.data.dataset import Cells, Variable
from islands.errors import InputError
from islands.graphs.structure import Arc

MOST_PROBABILITIES = 1_000_000  # in one node's table


@dataclass
class Model:
    names: list[str]
    states: list[list[str]]
    parents: list[list[int]]
    tables: list[Floats]  # one axis for each parent, and the node's own last

    @property
    def arcs(self) -> list[Arc]:
        return [
            (self.names[parent], name)
            for name, parents in zip(self.names, self.parents, strict=True)
            for parent in parents
        ]

    def with_two_states(self) -> "Model":
        """Other tools refuse a single state, so a constant gets a second that never occurs."""
        states, tables = list(self.states), list(self.tables)
        for node, labels in enumerate(states):
            if len(labels) == 1:
                states[node] = [labels[0], f"not {labels[0]}"]
                tables[node] = np.concatenate((tables[node], 0 * tables[node]), axis=-1)
        for node, parents in enumerate(self.parents):
            shape = [len(states[member]) for member in (*parents, node)]
            tables[node] = np.broadcast_to(tables[node], shape)
        return Model(self.names, states, self.parents, tables)

    def sample(self, n_rows: int, rng: np.random.Generator) -> Unsigned:
        """State codes, of shape (nodes, rows)."""
        codes = np.zeros((len(self.names), n_rows), np.uint16)
        for node in TopologicalSorter(dict(enumerate(self.parents))).static_order():
            thresholds = self.tables[node].cumsum(axis=-1)
            thresholds /= thresholds[..., -1:]
            configuration, draws = tuple(codes[self.parents[node]]), rng.random(n_rows)
            for state in range(len(self.states[node]) - 1):
                codes[node] += draws >= thresholds[(*configuration, state)]
        return codes


def fit_model(variables: list[Variable], cells: Cells, arcs: Ints, ess: float) -> Model:
    """Posterior means under a BDeu prior, so that no query meets a probability of zero."""
    names, states = [v.name for v in variables], [v.states for v in variables]
    parents: list[list[int]] = [[] for _ in names]
    for parent, child in arcs.tolist():
        parents[child].append(parent)
    tables = []
    for node, name in enumerate(names):
        family = [*parents[node], node]
        shape = [len(states[member]) for member in family]
        if (size := math.prod(shape)) > MOST_PROBABILITIES:
            raise InputError(
                f"the probability table of {name!r} would have {size:,} entries, and the limit is "
                f"{MOST_PROBABILITIES:,}. Learn again with a lower --max-parents, or export the "
                "graph alone"
            )
        places = np.ravel_multi_index(tuple(cells.codes[family]), shape)
        counts = np.bincount(places, minlength=size).reshape(shape) + ess / size
        tables.append(counts / counts.sum(axis=-1, keepdims=True))
    return Model(names, states, parents, tables)


def random_model(n_nodes: int, rng: np.random.Generator) -> Model:
    """Two or three states a node, and up to three parents, most often one or two."""
    arity, order = rng.integers(2, 4, n_nodes), rng.permutation(n_nodes)
    parents: list[list[int]] = [[] for _ in range(n_nodes)]
    for rank, node in enumerate(order):
        n_parents = min(rank, rng.choice(4, p=[0.1, 0.4, 0.35, 0.15]))
        parents[node] = sorted(order[rng.choice(rank, n_parents, replace=False)].tolist())
    return Model(
        [f"X{node + 1:0{len(str(n_nodes))}}" for node in range(n_nodes)],
        [[f"s{state}" for state in range(n_states)] for n_states in arity],
        parents,
        [rng.dirichlet([0.5] * arity[node], arity[parents[node]]) for node in range(n_nodes)],
    )

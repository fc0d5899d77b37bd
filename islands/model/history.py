"""Unroll a dynamic network further into the past, so that its earlier steps have their own arcs.

In the network itself a lagged copy has no parents. Inference would take the copies for
independent, and neither evidence nor an intervention could pass from one past step to the next.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from islands.data.schema.timing import lagged_name
from islands.model.families.family import Family
from islands.model.families.terms import Fields, Schema
from islands.model.network import Model

_MAX_CELLS = 600  # in the extra steps, unless the network's own lags need more
_MAX_STEPS = 24


def memory_steps(model: Model) -> int:
    """Return how many steps beyond those in question are unrolled. Further ones count as lost."""
    return max(min(_MAX_CELLS // model.n_nodes, _MAX_STEPS), model.n_lags)


def _renumbered(
    model: Model, node: int, fields: Fields, numbers: Sequence[int], arity: list[int]
) -> Family:
    """Return a variable's family in a model of other `numbers`, by reading its JSON with those."""
    family = model.families[node]
    parents = {model.names[parent]: numbers[parent] for parent in family.parents}
    return family.from_json(fields, numbers[node], Schema(parents, arity))


def with_history(model: Model, n_lags: int) -> Model:
    """Return a dynamic network with more lags. Only its earliest steps have no parents.

    Each of the other steps has hidden factors of its own, and they all come last.
    """
    n_nodes = model.n_nodes
    lags = range(n_lags + 1)
    steps = range(n_lags - model.n_lags + 1)
    hidden = slice(model.factors.start, None)
    names = [lagged_name(name, lag) for lag in lags for name in model.names[:n_nodes]]
    names += [lagged_name(name, lag) for lag in steps for name in model.names[hidden]]
    states = model.states[:n_nodes] * len(lags) + model.states[hidden] * len(steps)
    arity = list(map(len, states))
    described = [family.to_json(model.names) for family in model.families[:n_nodes]]
    families = []
    for lag in steps:
        first_factor = n_nodes * len(lags) + model.n_factors * lag
        numbers = [
            *range(lag * n_nodes, lag * n_nodes + hidden.start),
            *range(first_factor, first_factor + model.n_factors),
        ]
        families += [_renumbered(model, *own, numbers, arity) for own in enumerate(described)]
    families += model.families[n_nodes : hidden.start] + model.families[hidden] * len(steps)
    return Model(names, states, families, n_lags, model.n_factors * len(steps))


def with_observed_factors(model: Model) -> Model:
    """Return the same network with its factors as ordinary variables, after the others."""
    if not model.n_lags:
        return replace(model, n_factors=0)
    n_nodes = model.n_nodes
    lags = range(model.n_lags + 1)
    steps = [[*range(lag * n_nodes, (lag + 1) * n_nodes), *model.factors] for lag in lags]
    sources = [node for step in steps for node in step]
    numbers = np.unique(sources, return_index=True)[1].tolist()
    names = [lagged_name(model.names[node], lag) for lag in lags for node in steps[0]]
    states = [model.states[node] for node in sources]
    arity = list(map(len, states))
    families = [
        _renumbered(model, node, model.families[node].to_json(model.names), numbers, arity)
        for node in sources
    ]
    return Model(names, states, families, model.n_lags)


def with_fewer_lags(unrolled: Model, n_lags: int, model: Model) -> Model:
    """Return `with_history(model, n_lags)` from a longer one, whose families it shares."""
    width = (1 + n_lags) * model.n_nodes
    copies = model.families[model.n_nodes :]
    families = unrolled.families[: width - len(copies)] + copies
    return Model(unrolled.names[:width], unrolled.states[:width], families, n_lags)

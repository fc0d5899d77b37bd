"""Unroll a dynamic network further into the past, so that its earlier steps have their own arcs.

In the network itself a lagged copy has no parents. Inference would take the copies for
independent, and neither evidence nor an intervention could pass from one past step to the next.
"""

from islands.models.families import Family
from islands.models.model import Model
from islands.models.terms import Fields, Schema
from islands.schema.timing import lagged_name

_MAX_CELLS = 600  # in the extra steps, unless the network's own lags need more
_MAX_STEPS = 24


def memory_steps(model: Model) -> int:
    """Return how many steps beyond those in question are unrolled. Further ones count as lost."""
    return max(min(_MAX_CELLS // model.n_nodes, _MAX_STEPS), model.n_lags)


def _shifted(model: Model, node: int, fields: Fields, offset: int, arity: list[int]) -> Family:
    """Return a variable's family at an earlier step, by reading its JSON with other numbers."""
    family = model.families[node]
    parents = {model.names[parent]: parent + offset for parent in family.parents}
    return family.from_json(fields, node + offset, Schema(parents, arity))


def with_history(model: Model, n_lags: int) -> Model:
    """Return a dynamic network with more lags. Only its earliest steps have no parents."""
    n_nodes = model.n_nodes
    lags = range(n_lags + 1)
    names = [lagged_name(name, lag) for lag in lags for name in model.names[:n_nodes]]
    states = model.states[:n_nodes] * len(lags)
    arity = list(map(len, states))
    described = [family.to_json(model.names) for family in model.families[:n_nodes]]
    families = model.families[:n_nodes]
    for lag in range(1, n_lags - model.n_lags + 1):
        families += (
            _shifted(model, node, fields, lag * n_nodes, arity)
            for node, fields in enumerate(described)
        )
    return Model(names, states, families + model.families[n_nodes:], n_lags)


def with_fewer_lags(unrolled: Model, n_lags: int, model: Model) -> Model:
    """Return `with_history(model, n_lags)` from a longer one, whose families it shares."""
    width = (1 + n_lags) * model.n_nodes
    copies = model.families[model.n_nodes :]
    families = unrolled.families[: width - len(copies)] + copies
    return Model(unrolled.names[:width], unrolled.states[:width], families, n_lags)

"""Convert networks to the objects of networkx, pgmpy and pyAgrum, and from those of pyAgrum."""

from typing import Any

import numpy as np

from islands.common.errors import import_extra
from islands.model.graphs.structure import Structure
from islands.model.network import Network


def to_networkx(structure: Structure) -> Any:
    """Return a networkx DiGraph, whose edge attribute `compelled` marks the CPDAG's arcs."""
    graph = import_extra("networkx", "networks").DiGraph()
    graph.add_nodes_from(structure.names)
    for arc in structure.arcs:
        facts = {k: v for k, v in structure.facts.get(arc, {}).items() if v not in (None, "")}
        graph.add_edge(*arc, compelled=arc not in structure.undirected, **facts)
    return graph


def to_pgmpy(network: Network) -> Any:
    """Return a categorical network as a pgmpy DiscreteBayesianNetwork."""
    import_extra("pgmpy", "pgmpy")
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork()
    model.add_nodes_from(network.names)
    model.add_edges_from(network.arcs)
    for node, (parents, table) in enumerate(zip(network.parents, network.tables, strict=True)):
        model.add_cpds(
            TabularCPD(
                network.names[node],
                table.shape[-1],
                table.reshape(-1, table.shape[-1]).T,
                [network.names[parent] for parent in parents],
                table.shape[:-1],
                {network.names[member]: network.states[member] for member in (node, *parents)},
            )
        )
    return model


def to_pyagrum(network: Network) -> Any:
    """Return a categorical network as a pyAgrum BayesNet."""
    pyagrum = import_extra("pyagrum", "networks")
    network = network.with_two_states()
    model = pyagrum.BayesNet()
    for name, states in zip(network.names, network.states, strict=True):
        model.add(pyagrum.LabelizedVariable(name, name, states))
    for node, (parents, table) in enumerate(zip(network.parents, network.tables, strict=True)):
        for parent in reversed(parents):  # pyAgrum's first parent varies fastest
            model.addArc(parent, node)
        model.cpt(node).fillWith(table.ravel().tolist())
    return model


def from_pyagrum(model: Any) -> Network:
    """Return a pyAgrum BayesNet as a `Network`."""
    nodes = sorted(model.nodes())
    names = [model.variable(node).name() for node in nodes]
    number_of = {name: number for number, name in enumerate(names)}
    tables = [model.cpt(node) for node in nodes]
    return Network.of_tables(
        names,
        [list(model.variable(node).labels()) for node in nodes],
        [[number_of[name] for name in table.names[:0:-1]] for table in tables],
        [np.array(table.toarray()) for table in tables],
    )

"""The built-in example: rows drawn from a known random network."""

import numpy as np

from islands.data.schema.arcs import numbered_arcs
from islands.data.tables.sheet import Sheet
from islands.model.graphs.comparison import compare
from islands.model.network import Network, random_network
from islands.running.tasks.record import Record

SOURCE = "the built-in example"
_NODES = 40
_ROWS = 5000


def _network() -> Network:
    return random_network(_NODES, np.random.default_rng(0))


def sheet() -> Sheet:
    """Draw the example's table."""
    import pandas as pd  # only the rank that reads the table loads it

    network = _network()
    codes = network.sample(_ROWS, np.random.default_rng(1)).codes
    labels = np.array(max(network.states, key=len))
    return Sheet(SOURCE, pd.DataFrame(labels[codes.T], columns=network.names))


def verdict(record: Record) -> str:
    """Say how close the run came to the network that the rows were drawn from."""
    dataset = record.problem.dataset
    names = dataset.names
    true_arcs = [arc for arc in _network().arcs if set(arc) <= set(names)]
    numbered = numbered_arcs(true_arcs, dataset, SOURCE)
    true_score = record.problem.score.of_graph(record.data, numbered)
    found = compare([(names[parent], names[child]) for parent, child in record.arcs], true_arcs)
    return (
        f"The true network scores {true_score:.2f}. The result joins {found.skeleton.recall:.0%} "
        f"of its {len(true_arcs)} pairs, and is at a distance of {found.shd} from its CPDAG."
    )

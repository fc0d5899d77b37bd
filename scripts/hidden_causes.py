"""Draw linear Gaussian tables in which some causes are hidden, with their true PAGs."""

from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd

from islands.model.graphs.pag import Separators, orient, skeleton


def true_pag(dag: nx.DiGraph, observed: list[str]) -> pd.DataFrame:
    """Return the PAG of a DAG's observed nodes, as in pag.csv.

    Two of them are adjacent unless their observed ancestors d-separate them.
    """
    ancestors = {node: nx.ancestors(dag, node).intersection(observed) for node in observed}
    separators: Separators[str] = Separators([])
    adjacent = []
    for one, other in combinations(observed, 2):
        given = (ancestors[one] | ancestors[other]) - {one, other}
        separators.found[frozenset((one, other))] = given
        if not nx.is_d_separator(dag, one, other, given):
            adjacent.append((one, other))
    pag = skeleton(adjacent)
    orient(pag, separators)
    rows = [(a, b, pag.mark(b, a), pag.mark(a, b)) for a, b in combinations(observed, 2)]
    return pd.DataFrame(rows, columns=["from", "to", "from_mark", "to_mark"]).dropna()


def hidden_table(n_nodes: int, n_rows: int, seed: int) -> tuple[pd.DataFrame, nx.DiGraph]:
    """Return a table of mean degree 3, and its DAG.

    There is one hidden cause for every five variables, and it acts on two or three of them. Slopes
    are from 0.4 to 0.9 in size, and each variable is standardised as soon as it is drawn.
    """
    rng = np.random.default_rng(seed)
    observed = [f"v{number}" for number in rng.permutation(n_nodes)]
    hidden = [f"hidden{number}" for number in range(n_nodes // 5)]
    dag = nx.DiGraph()
    dag.add_nodes_from([*hidden, *observed])
    for place, child in enumerate(observed):
        parents = np.flatnonzero(rng.random(place) < 3 / (n_nodes - 1))
        dag.add_edges_from((observed[parent], child) for parent in parents)
    for cause in hidden:
        children = rng.choice(n_nodes, rng.integers(2, 4), replace=False)
        dag.add_edges_from((cause, observed[child]) for child in children)
    columns: dict[str, np.ndarray] = {}
    for node in dag:
        values = rng.normal(size=n_rows)
        for parent in dag.predecessors(node):
            values += rng.uniform(0.4, 0.9) * rng.choice((-1, 1)) * columns[parent]
        columns[node] = values / values.std()
    return pd.DataFrame(columns)[sorted(observed)], dag

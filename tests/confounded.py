"""Tables with hidden factors, whose graphs and factors are known."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Confounded(NamedTuple):
    frame: pd.DataFrame
    arcs: list[tuple[str, str]]
    factors: np.ndarray  # (rows, factors)
    loadings: np.ndarray  # (variables, factors)


def confounded(n_nodes=30, n_rows=600, n_factors=2, seed=0, set_in=None, memory=0.0, strength=0.8):
    """Sample chains of three variables, on each of which all the factors act.

    `set_in` holds the variable that is set in each row, or -1. With `memory`, each variable also
    follows its own last value.
    """
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_rows, n_factors))
    loadings = rng.normal(0, strength, (n_nodes, n_factors))
    values = rng.normal(size=(n_rows, n_nodes)) + factors @ loadings.T
    arcs = []
    for node in range(n_nodes):
        if node % 3:
            values[:, node] += 0.7 * values[:, node - 1]
            arcs.append((f"v{node - 1:02}", f"v{node:02}"))
        for row in range(1, n_rows if memory else 0):
            values[row, node] += memory * values[row - 1, node]
        if set_in is not None:
            values[set_in == node, node] = rng.normal(-4, 1, np.sum(set_in == node))
    frame = pd.DataFrame(values, columns=[f"v{node:02}" for node in range(n_nodes)])
    return Confounded(frame, arcs, factors, loadings)


def wrong_pairs(found, true):
    """Count the pairs of different variables that just one of two lists of arcs joins."""
    found, true = (
        {frozenset(arc[:2]) for arc in arcs if arc[0] != arc[1]} for arcs in (found, true)
    )
    return len(found ^ true)


def explained(values, by):
    """Return the least share of a column of `values` that the columns of `by` explain."""
    values, by = (np.asarray(own) - np.mean(np.asarray(own), axis=0) for own in (values, by))
    return 1 - (np.linalg.lstsq(by, values)[1] / np.square(values).sum(axis=0)).max()

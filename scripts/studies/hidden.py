"""Measure the PAG on tables with hidden causes: how true it is, and how long it takes."""

import time
from argparse import Namespace

import numpy as np

import islands
from islands.model.graphs.pag_comparison import PagComparison
from scripts.hidden_causes import hidden_table, true_pag
from scripts.measuring import markdown

_SEEDS = range(100, 130)  # the method's constants were chosen on others


def accuracy(_: Namespace) -> str:
    """Compare the PAG with the true one, on tables of 40 variables and 1,000 rows."""
    found: dict[str, list[list[float]]] = {"the DAG's own PAG": [], "pag.csv": []}
    for seed in _SEEDS:
        frame, dag = hidden_table(40, 1000, seed)
        truth = true_pag(dag, sorted(frame.columns))
        result = islands.learn(frame)
        for figures, graph in zip(found.values(), (result.arcs, result), strict=True):
            own = islands.compare(graph, truth)
            assert isinstance(own, PagComparison)
            levels = (own.skeleton, own.arrowheads, own.tails)
            figures.append([n for level in levels for n in (level.precision, level.recall)])
    rows = [
        [name, *(f"{p:.3f}, {r:.3f}" for p, r in np.mean(figures, axis=0).reshape(-1, 2))]
        for name, figures in found.items()
    ]
    return markdown(["mean precision, recall", "adjacencies", "arrowheads", "tails"], rows)


def speed(_: Namespace) -> str:
    """Time the PAG of a learned graph with 1,000 variables."""
    rows = []
    for name, table in {
        "continuous, 200 hidden causes": hidden_table(1000, 1000, 0)[0],
        "categorical": islands.sample(1000, 5000),
    }.items():
        result = islands.learn(table, epochs=60)
        started = time.process_time()
        n_edges = len(result.pag)
        rows.append([name, len(table), n_edges, f"{time.process_time() - started:.1f}"])
    return markdown(["table", "rows", "edges", "processor seconds"], rows)

"""Score whole graphs."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph, count_parents, fingerprint
from bncore.jit import frugal_kernel
from bncore.scores.interface import Scorer, score_family


class Memo(NamedTuple):
    """Recent local scores by a 64-bit hash of the family. It saves time and changes no result."""

    keys: Ints
    scores: Floats


def new_memo(n_entries: int) -> Memo:
    return Memo(np.zeros(n_entries, np.int64), np.zeros(n_entries))


@frugal_kernel
def score_graphs(scorer: Scorer, graphs: Ints, scores: Floats, memo: Memo) -> None:
    """Fill the NaN among `scores`, of shape (graphs, nodes), for a stack of parent lists."""
    for index in range(len(graphs)):
        for child in range(graphs.shape[1]):
            if np.isnan(scores[index, child]):
                parents = graphs[index, child, : count_parents(graphs[index, child])]
                key = fingerprint(child, parents) | 1
                place = (key >> 1) % len(memo.keys)
                if memo.keys[place] != key:
                    memo.keys[place], memo.scores[place] = key, score_family(scorer, child, parents)
                scores[index, child] = memo.scores[place]


def _fill_in(scorer: Scorer, parents: Ints, scores: Floats) -> Floats:
    score_graphs(scorer, np.ascontiguousarray(parents[np.newaxis]), scores[np.newaxis], new_memo(1))
    return scores


def local_scores(scorer: Scorer, parents: Ints) -> Floats:
    return _fill_in(scorer, parents, np.full(len(parents), np.nan))


def scored(scorer: Scorer, graph: Graph, nodes: Ints) -> Graph:
    """The graph with a score for each of `nodes`, and for no others."""
    scores = np.full(len(graph.scores), np.nan)
    scores[nodes] = graph.scores[nodes]
    if np.isnan(scores[nodes].sum()):
        wanted = np.zeros_like(scores)  # only a NaN is filled in
        wanted[nodes] = scores[nodes]
        scores[nodes] = _fill_in(scorer, graph.parents, wanted)[nodes]
    return Graph(graph.parents, scores)

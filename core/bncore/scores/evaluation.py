"""Score whole graphs."""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph, count_parents
from bncore.jit import frugal_kernel, wide
from bncore.scores.interface import Scorer, score_family
from bncore.scores.memo import Memo, family_key, new_memo, reading, recall, remember


@frugal_kernel
def score_families(
    scorer: Scorer, children: Ints, parents: Ints, scores: Floats, memo: Memo
) -> None:
    """Fill in each NaN among `scores`, for the child and the parent list at the same place."""
    meter = scorer.meter
    for place in range(len(children)):
        if np.isnan(scores[place]):
            child = wide(children[place])
            own = parents[place, : count_parents(parents[place])]
            key = family_key(child, own)
            scores[place] = recall(memo, key, meter)
            if np.isnan(scores[place]):
                started = reading(meter)
                scores[place] = score_family(scorer, child, own)
                remember(memo, key, scores[place], meter, started)


def score_graphs(scorer: Scorer, graphs: Ints, scores: Floats, memo: Memo) -> None:
    """Fill in each NaN among `scores`, of shape (graphs, nodes), for a stack of parent lists."""
    n_graphs, n_nodes, width = graphs.shape
    children = np.tile(np.arange(n_nodes), n_graphs)
    parents = np.ascontiguousarray(graphs).reshape(len(children), width)
    flat = scores.flatten()
    score_families(scorer, children, parents, flat, memo)
    scores[:] = flat.reshape(scores.shape)


def family_scores(scorer: Scorer, children: Ints, parents: Ints) -> Floats:
    """Return the local score of each child, given the parent list at the same place."""
    scores = np.full(len(children), np.nan)
    children = children.astype(np.int64)
    score_families(scorer, children, np.ascontiguousarray(parents), scores, new_memo(0))
    return scores


def local_scores(scorer: Scorer, parents: Ints) -> Floats:
    """Return each node's local score in a graph."""
    return family_scores(scorer, np.arange(len(parents)), parents)


def scored(scorer: Scorer, graph: Graph, nodes: Ints) -> Graph:
    """Return the graph with a score for each of `nodes`, and for no others."""
    scores = np.full(len(graph.scores), np.nan)
    scores[nodes] = graph.scores[nodes]
    unscored = nodes[np.isnan(scores[nodes])]
    if len(unscored):
        scores[unscored] = family_scores(scorer, unscored, graph.parents[unscored])
    return Graph(graph.parents, scores)

"""Choose each node's candidate parents: its strongest pairs, and then its nearest misses."""

from dataclasses import replace

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE
from bncore.pairs.families import score_all_extensions
from bncore.scores.penalties import parameter_penalty
from islands.data.knowledge.knowledge import Knowledge
from islands.learning.ranking.weighted_arcs import WeightedArcs
from islands.learning.scores.score import Prepared, Score

N_CANDIDATES = 15  # for each node; with its required parents they must fit in a mask of 63 bits
_WEIGHT_OF_MISS = 0.25  # of the very nearest, beside a pair's strength
_SOFTNESS = 4.0  # nats; the scale on which a miss turns from near to far


def _open_parents(score: Score, knowledge: Knowledge, child: int, taken: Ints) -> Bools:
    """Return which columns a child could have as further parents, beside those in `taken`."""
    is_open = (score.arity != 1) & (score.arity[child] != 1)  # a constant has no arcs
    if len(knowledge.forbidden):
        bits = knowledge.forbidden[child]
        is_open &= np.unpackbits(bits, count=len(is_open), bitorder="little") == 0
    is_open[[child, *taken[taken != NONE]]] = False
    return is_open


def _near_misses(score: Score, table: Prepared, knowledge: Knowledge, graph: Ints) -> WeightedArcs:
    """Return the arcs into each node that come closest to joining a graph, with their closeness."""
    penalties = score.penalties
    # A scorer skips the parents that fail to pay, so this one gives each arc a parameter for free.
    rebate = parameter_penalty(penalties, score.n_rows)
    lenient = replace(score, scoring=replace(score.scoring, arc_price=-rebate / penalties.factor))
    scorer = lenient.plain_scorer(table)
    scores = np.zeros(len(score.arity))
    arcs, gains = [], []
    for child, row in enumerate(graph):
        base = score_all_extensions(scorer, child, row[row != NONE], scores)
        is_scored = np.isfinite(scores) & np.isfinite(base)
        best = np.flatnonzero(_open_parents(score, knowledge, child, row) & is_scored)
        if len(best) > N_CANDIDATES:
            best = best[np.argpartition(-scores[best], N_CANDIDATES)[:N_CANDIDATES]]
        arcs.append(np.column_stack((best, np.full(len(best), child))))
        gains.append((scores[best] - base - rebate) / penalties.factor)
    return WeightedArcs(np.concatenate(arcs), (1 + np.tanh(np.concatenate(gains) / _SOFTNESS)) / 2)


def choose_candidates(
    score: Score, table: Prepared, knowledge: Knowledge, consensus: Ints, votes: WeightedArcs
) -> Ints:
    """Return a row of candidate parents for each node, the likeliest first and padded with NONE.

    `consensus` is a graph's parent lists. A node's required parents are not among its candidates.
    """
    misses, closeness = _near_misses(score, table, knowledge, consensus)
    parts = [votes, (misses, _WEIGHT_OF_MISS * closeness)]
    # An edge's two directions can be weighed only if each end is a candidate of the other.
    arcs, weights = WeightedArcs.summed([*parts, *((own[:, ::-1], w) for own, w in parts)])
    arcs = arcs[np.lexsort((-weights, arcs[:, 1]))]
    start = np.searchsorted(arcs[:, 1], np.arange(knowledge.n_nodes + 1))
    candidates = np.full((knowledge.n_nodes, N_CANDIDATES), NONE, np.int32)
    for child, required in enumerate(knowledge.constraints.required):
        own = arcs[start[child] : start[child + 1], 0]
        own = own[_open_parents(score, knowledge, child, required)[own]][:N_CANDIDATES]
        candidates[child, : len(own)] = own
    return candidates

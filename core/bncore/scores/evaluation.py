"""Score whole graphs."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import count_parents, fingerprint
from bncore.jit import kernel
from bncore.scores.interface import Scorer, score_family


class Memo(NamedTuple):
    """Recent local scores by a 64-bit hash of the family. It saves time and changes no result."""

    keys: Ints
    scores: Floats


def new_memo(n_entries: int) -> Memo:
    return Memo(np.zeros(n_entries, np.int64), np.zeros(n_entries))


@kernel
def score_graphs(scorer: Scorer, graphs: Ints, memo: Memo) -> Floats:
    """The local scores, of shape (graphs, nodes), of a stack of parent lists."""
    scores = np.empty(graphs.shape[:2])
    for index in range(len(graphs)):
        for child in range(graphs.shape[1]):
            parents = graphs[index, child, : count_parents(graphs[index, child])]
            key = fingerprint(child, parents) | 1
            place = (key >> 1) % len(memo.keys)
            if memo.keys[place] != key:
                memo.keys[place], memo.scores[place] = key, score_family(scorer, child, parents)
            scores[index, child] = memo.scores[place]
    return scores


def local_scores(scorer: Scorer, parents: Ints) -> Floats:
    return score_graphs(scorer, np.ascontiguousarray(parents[np.newaxis]), new_memo(1))[0]

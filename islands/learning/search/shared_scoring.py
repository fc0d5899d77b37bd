"""Score given families, with the work divided among the ranks."""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph
from bncore.scores.evaluation import family_scores
from bncore.scores.interface import Scorer
from islands.common.team import Team


def shared_scores(scorer: Scorer, children: Ints, parents: Ints, team: Team) -> Floats:
    """Return, on every rank, each child's score with the parent list at the same place."""
    own = slice(team.rank, None, team.size)
    scores = np.empty(len(children))
    for rank, found in enumerate(
        team.gather_all(family_scores(scorer, children[own], parents[own]))
    ):
        scores[rank :: team.size] = found
    return scores


def scored_together(scorer: Scorer, parents: Ints, team: Team) -> Graph:
    """Return a graph with its scores, on every rank."""
    return Graph(parents, shared_scores(scorer, np.arange(len(parents)), parents, team))

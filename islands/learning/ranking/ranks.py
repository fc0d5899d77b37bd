"""Combine a bootstrap's votes with posterior probabilities on the whole table.

The votes leave most arcs tied at 0, since each resample is judged by its one best graph. The
posterior tells the weak arcs apart, but can afford only the plain forms of a regression. Their sum
ranks better than either.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE, arc_list
from bncore.scores.evaluation import local_scores
from bncore.scores.interface import Scorer
from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.dataset import DataMatrix
from islands.learning.ranking.candidates import choose_candidates
from islands.learning.ranking.posterior import arc_probabilities
from islands.learning.ranking.weighted_arcs import WeightedArcs
from islands.learning.scores.score import Score
from islands.model.graphs.consensus import Strength

# The penalty for an arc is meant to keep false arcs out of one graph. A ranking has to weigh the
# doubtful ones too, so this share of it is waived.
_WAIVED = 0.5
_PSEUDO_CHILDREN = 0.75  # added to each node's count of children


def _rebates(score: Score, candidates: Ints, votes: WeightedArcs) -> Floats:
    """Return what each candidate's arc pays less than in the search.

    Real networks have hubs. So an arc's prior odds are in proportion to the number of other
    children that the votes give its parent, as under a Dirichlet prior on who the parents are.
    """
    arcs = arc_list(candidates)
    n_children = np.bincount(votes.arcs[:, 0], votes.weights, len(score.arity)) + _PSEUDO_CHILDREN
    odds = (n_children[arcs[:, 0]] - votes.weights_of(arcs)) / n_children.mean()
    rebates = np.zeros(candidates.shape)
    rebates[candidates != NONE] = _WAIVED * score.penalties.per_arc + np.log(odds)
    return rebates


def _plain_share(plain: Scorer, exact: Scorer, graph: Ints, required: Ints) -> float:
    """Return the share of what a graph's arcs gain that they gain in the plain forms too."""
    with np.errstate(invalid="ignore"):  # a family may be too large to be scored
        gains = np.array(
            [local_scores(s, graph) - local_scores(s, required) for s in (plain, exact)]
        )
    gains = gains[:, np.isfinite(gains).all(axis=0)].clip(0)
    # The added nat makes it 1 for a graph with no arcs.
    return float((gains.min(axis=0).sum() + 1) / (gains[1].sum() + 1))


def arc_merits(
    score: Score,
    data: DataMatrix,
    knowledge: Knowledge,
    consensus: Ints,
    votes: WeightedArcs,
    rng: np.random.Generator,
) -> WeightedArcs:
    """Return the arcs that are worth ranking, each with a merit that is higher for a likelier arc.

    `votes` gives the share of the replicates that have each arc, and `consensus` is their graph.
    """
    table = tuple(score.prepare(data))
    constraints = knowledge.constraints
    graph = knowledge.parent_lists(consensus)
    candidates = choose_candidates(score, table, knowledge, graph, votes)
    plain = score.plain_scorer(table)
    rebates = _rebates(score, candidates, votes)
    arcs, probabilities = arc_probabilities(plain, constraints, candidates, rebates, graph, rng)
    # Where curves matter, a posterior that sees only lines is not to outweigh the votes.
    trust = _plain_share(plain, score.small_scorer(table), graph, constraints.required)
    return WeightedArcs.summed([votes, (arcs, trust * probabilities)])


def in_rank_order(joined: list[Strength], merits: WeightedArcs) -> list[Strength]:
    """Sort the arcs by merit. Those that are not among `joined` get a strength and direction of 0.

    Ties keep the order of `joined`, and come before the other arcs.
    """
    merit_of = dict(zip(map(tuple, merits.arcs.tolist()), merits.weights.tolist(), strict=True))
    known = {row[:2] for row in joined}
    weak = [Strength(parent, child, 0.0, 0.0) for parent, child in merit_of.keys() - known]
    return sorted([*joined, *sorted(weak)], key=lambda row: -merit_of.get(row[:2], 0.0))

"""The scores: one module for each kind."""

from bncore.arrays import Ints
from islands.scores.discrete import DiscreteScore
from islands.scores.score import Score
from islands.scores.settings import Scoring


def choose_score(scoring: Scoring, arity: Ints, n_rows: int) -> Score:
    return DiscreteScore(scoring, arity, n_rows)

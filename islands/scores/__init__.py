"""The scores: one module for each kind of table."""

from islands.schema.dataset import Dataset
from islands.scores.discrete import DiscreteScore
from islands.scores.gaussian import GaussianScore
from islands.scores.mixed import MixedScore
from islands.scores.score import Score
from islands.scores.settings import Scoring


def choose_score(scoring: Scoring, dataset: Dataset) -> Score:
    """The dataset's measurements must have their transforms."""
    arity = dataset.arity
    if arity.all():
        return DiscreteScore(scoring, arity, dataset.n_rows)
    return (MixedScore if arity.max() > 1 else GaussianScore).of(scoring, dataset)

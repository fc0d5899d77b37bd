"""The scores: one class for each kind of table."""

from dataclasses import replace

from islands.data.knowledge.identities import source_numbers
from islands.data.schema.dataset import Dataset
from islands.learning.scores.continuous import ContinuousScore, scored_arity
from islands.learning.scores.discrete import DiscreteScore
from islands.learning.scores.mixed import MixedScore
from islands.learning.scores.score import Score
from islands.learning.scores.settings import Scoring


def choose_score(scoring: Scoring, dataset: Dataset) -> Score:
    """Return the score for a dataset. It can prepare the table once the columns are profiled."""
    arity = scored_arity(scoring, dataset)
    scoring = replace(scoring, penalty_factor=dataset.timing.penalty_factor)
    layout = dataset.layout
    n_exogenous = layout.width - layout.n_nodes
    if arity.all():
        return DiscreteScore(
            scoring, arity, dataset.n_rows, n_exogenous=n_exogenous, n_lags=layout.n_lags
        )
    has_point_mass = any(v.profile.point_mass is not None for v in dataset.variables)
    kind = MixedScore if arity.max() > 1 or has_point_mass else ContinuousScore
    sources = {
        node: own
        for node, own in source_numbers(dataset).items()
        if not dataset.arity[[node, *own]].any()
    }
    return replace(
        kind.of(scoring, dataset), n_exogenous=n_exogenous, n_lags=layout.n_lags, sources=sources
    )

"""Fit factors to a graph that is given, with no search."""

from dataclasses import replace

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import parent_lists
from islands.common.team import Team
from islands.data.schema.dataset import DataMatrix
from islands.learning.factors.choice import Wanted
from islands.learning.factors.extension import Factors, FactorValues, with_values
from islands.learning.factors.posterior import Posterior
from islands.learning.factors.referee import Referee
from islands.learning.factors.rotation import varimax
from islands.learning.imputation.completion import SWEEPS, Imputation, rounds_needed
from islands.learning.scores.score import Score
from islands.learning.search.streams import FACTORS, random_stream


def _drawn(
    score: Score, data: DataMatrix, arcs: Ints, wanted: Wanted, rng: np.random.Generator
) -> FactorValues:
    """Return values of a fixed number of factors, for a complete table."""
    referee = Referee(score, data, wanted, 0)
    fit = referee.analysis(arcs).with_more(np.zeros((0, data.n_rows)), wanted.most)
    posterior = fit.posterior.rotated(varimax(fit.loadings))
    values = posterior.draw(referee.columns, rng)
    return FactorValues(values, posterior.divergence(referee.columns))


def factors_of_graph(
    score: Score, data: DataMatrix, imputation: Imputation | None, arcs: Ints, wanted: Wanted
) -> tuple[FactorValues, Imputation | None]:
    """Return values of a fixed number of factors, and any missing values redrawn given them.

    Values that were imputed without the factors are unrelated to them, and would shrink the
    loadings. So the two are drawn in turn.
    """
    rng = random_stream(0, FACTORS)
    if not imputation:
        return _drawn(score, data, arcs, wanted, rng), None
    factors = Factors(wanted.most, wanted.children, len(score.arity))
    parents = parent_lists(factors.added_to_arcs(arcs), score.n_nodes)
    for _ in range(rounds_needed(data)):
        drawn = _drawn(score, imputation.fill(data), arcs, wanted, rng)
        extended = factors.added_to_score(score, drawn.divergence), with_values(data, drawn.values)
        redrawn = imputation.redrawn(*extended, parents, SWEEPS, rng, Team())
        imputation = replace(imputation, codes=redrawn.codes, values=redrawn.values)
    return _drawn(score, imputation.fill(data), arcs, wanted, rng), imputation


def loadings_of(
    score: Score, data: DataMatrix, arcs: Ints, wanted: Wanted, values: Floats
) -> Floats:
    """Return each child's slopes on factors of these values, given its parents.

    They are in standard deviations of the child. The score and the table are without the factors.
    """
    referee = Referee(score, data, wanted, 0)
    certain = np.zeros((len(referee.columns.experiments), len(values), len(values)))
    return referee.analysis(arcs).loadings(Posterior(values, certain))

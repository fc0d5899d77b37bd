"""Fit factors to a graph that is given, with no search."""

import numpy as np

from bncore.arrays import Floats, Ints
from islands.factors.choice import Wanted
from islands.factors.extension import FactorValues
from islands.factors.posterior import Posterior
from islands.factors.referee import Referee
from islands.factors.rotation import varimax
from islands.schema.dataset import DataMatrix
from islands.scores.score import Score
from islands.search.streams import FACTORS, random_stream


def factors_of_graph(score: Score, data: DataMatrix, arcs: Ints, wanted: Wanted) -> FactorValues:
    """Return values of a fixed number of factors, for a complete table."""
    referee = Referee(score, data, wanted, 0)
    fit = referee.analysis(arcs).with_more(np.zeros((0, data.n_rows)), wanted.most)
    posterior = fit.posterior.rotated(varimax(fit.loadings))
    values = posterior.draw(referee.columns, random_stream(0, FACTORS))
    return FactorValues(values, posterior.divergence(referee.columns))


def loadings_of(
    score: Score, data: DataMatrix, arcs: Ints, wanted: Wanted, values: Floats
) -> Floats:
    """Return each child's slopes on factors of these values, given its parents.

    They are in standard deviations of the child. The score and the table are without the factors.
    """
    referee = Referee(score, data, wanted, 0)
    certain = np.zeros((len(referee.columns.experiments), len(values), len(values)))
    return referee.analysis(arcs).loadings(Posterior(values, certain))

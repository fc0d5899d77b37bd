"""The values and the loadings of a fixed number of factors, given a graph."""

import numpy as np

from bncore.arrays import Floats, Ints
from islands.data.schema.dataset import DataMatrix
from islands.learning.factors.causes import NO_CAUSES
from islands.learning.factors.choice import Wanted
from islands.learning.factors.extension import FactorValues
from islands.learning.factors.posterior import FactorPosterior
from islands.learning.factors.rotation import varimax
from islands.learning.factors.selection import FactorSelection
from islands.learning.scores.score import Score


def values_given_graph(
    score: Score, data: DataMatrix, arcs: Ints, wanted: Wanted, rng: np.random.Generator
) -> FactorValues:
    """Return values of a fixed number of factors, for a complete table."""
    selection = FactorSelection(score, data, wanted, 0)
    fit = selection.analysis(arcs).with_more(np.zeros((0, data.n_rows)), wanted.most)
    return selection.drawn(fit.posterior.rotated(varimax(fit.loadings)), rng)


def loadings_of(
    score: Score, data: DataMatrix, arcs: Ints, wanted: Wanted, values: Floats
) -> Floats:
    """Return each child's slopes on factors of these values, given its parents.

    They are in standard deviations of the child. The score and the table are without the factors.
    """
    selection = FactorSelection(score, data, wanted, 0)
    certain = np.zeros((len(selection.columns.experiments), len(values), len(values)))
    return selection.analysis(arcs).loadings(FactorPosterior(values, certain, NO_CAUSES))

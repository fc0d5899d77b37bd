"""The measured causes of the factors, as in a MIMIC model (Jöreskog and Goldberger 1975).

Each factor is a linear function of the causes, plus standard normal noise of its own. Since the
factors can be rotated, a cause acts on all of them or on none.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.penalties import Penalties
from islands.data.tables.limits import MAX_PARENTS
from islands.learning.factors.columns import FactorDesign, parameter_penalty

NO_CAUSES = np.zeros(0, np.int64)


def causes_penalty(columns: FactorDesign, causes: Ints, number: int, penalties: Penalties) -> float:
    """Return what some causes pay for their effects on a `number` of factors."""
    n_slopes = number * int(np.diff(columns.first_feature)[causes].sum())
    return n_slopes * parameter_penalty(penalties, columns.n_rows) + len(causes) * penalties.per_arc


def chosen_causes(columns: FactorDesign, values: Floats, penalties: Penalties) -> Ints:
    """Return the upstream nodes that pay for their effects on factors of these values."""

    def score(causes: Ints) -> float:
        left = values - columns.explained(values, causes)
        likelihood = -columns.n_rows / 2 * np.linalg.slogdet(left @ left.T + np.eye(len(left)))[1]
        return float(likelihood) - causes_penalty(columns, causes, len(values), penalties)

    causes = NO_CAUSES
    candidates = columns.upstream if len(values) else NO_CAUSES
    while len(candidates) and len(causes) < MAX_PARENTS:
        gains = np.array([score(np.append(causes, own)) for own in candidates]) - score(causes)
        if gains.max() > 0:
            causes = np.append(causes, candidates[gains.argmax()])
        # There may be thousands, so one that does not pay is not tried again.
        candidates = np.setdiff1d(candidates[gains > 0], causes)
    return np.sort(causes)

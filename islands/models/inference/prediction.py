"""A variable's distribution in every row, each by the best method that can give it."""

import numpy as np

from bncore.arrays import Floats
from islands.data.new_rows import NewRows
from islands.models.inference.elimination import eliminate
from islands.models.inference.integration import integrate
from islands.models.inference.query import queries
from islands.models.inference.weighting import weigh_draws
from islands.models.model import Model


def predict(model: Model, rows: NewRows, target: int) -> Floats:
    """For each row, each state's probability, or a measurement's mean and standard deviation."""
    n_states = len(model.states[target])
    answers = np.empty((rows.n_rows, n_states or 2))
    for query in queries(model, rows, target):
        for found in eliminate(query) or integrate(query) or weigh_draws(query):
            answers[found.rows] = (
                found.chances(n_states) if n_states else found.moments(model.transforms[target])
            )
    return answers

"""Interventions on a model: Pearl's do operator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bncore.arrays import Floats
from islands.model.families.family import Continuous, Table, Transient
from islands.model.families.terms import Columns
from islands.model.network import Model


@dataclass
class Constant(Transient, Continuous):
    """A continuous variable that is held at one value."""

    value: float

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        return np.where(own == self.value, 0.0, -np.inf)

    def quantile(self, normal_scores: Floats, columns: Columns) -> Floats:
        return np.full(np.shape(normal_scores), self.value)


def mutilated(model: Model, values: Mapping[int, float]) -> Model:
    """Return the model in which some variables have lost their parents and are held at `values`.

    A categorical variable's value is the code of its state. The other families are shared.
    """
    families = list(model.families)
    for node, value in values.items():
        if n_states := len(model.states[node]):
            families[node] = Table([], (np.arange(n_states) == value).astype(np.float64))
        else:
            families[node] = Constant([], float(value))
    return replace(model, families=families)

"""How strong a hidden confounder would have to be, after Cinelli and Hazlett (2020)."""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.causal.effects.covariates import confounding
from islands.causal.effects.intervals import Estimate
from islands.causal.effects.sample import Sample


def _equal_shares(bias: Floats) -> Floats:
    """Return the partial R² with both ends that gives a confounder this bias."""
    return 2 / (1 + np.sqrt(1 + 4 / np.square(bias).clip(1e-300)))


def robustness_value(estimate: Estimate) -> Floats:
    """Return the partial R² that a confounder needs with both ends, to bring the estimate to 0."""
    n_rows = np.count_nonzero(estimate.influence.any(axis=0))
    spread = np.linalg.norm(estimate.influence, axis=1) * np.sqrt(n_rows)
    with np.errstate(divide="ignore", invalid="ignore"):
        return _equal_shares(estimate.value / spread)


class Benchmark(NamedTuple):
    """The measured covariate that would bias the estimate most if it were left out."""

    covariate: int
    of_cause: float  # its partial R²
    of_outcome: float
    strength: float  # on the scale of the robustness value


def strongest_confounder(sample: Sample, n_named: int) -> Benchmark | None:
    """Return the strongest of the first covariates, if there are any."""
    if not n_named:
        return None
    found = confounding(sample)
    place = int(found.bias[:n_named].argmax())
    strength = _equal_shares(found.bias)[place]
    return Benchmark(place, found.of_cause[place], found.of_outcome[place], strength)

"""Draw the rows of one replicate of the bootstrap."""

import numpy as np

from bncore.arrays import Ints
from islands.data.schema.dataset import DataMatrix

_SHARE_OF_ROWS = 0.75


def resampled_rows(data: DataMatrix, rng: np.random.Generator) -> Ints:
    """Draw three quarters of each experiment's rows, and at least one, in ascending order.

    They are drawn without replacement, because repeated rows would make a spurious dependence look
    stronger than it is. Dependent rows are drawn in whole blocks.
    """
    experiments = data.experiments if len(data.targets) else np.zeros(data.n_rows, np.int32)
    if not len(data.blocks):
        return _drawn_units(experiments, rng)
    units, unit_of = np.unique([data.blocks, experiments], axis=1, return_inverse=True)
    return np.flatnonzero(np.isin(unit_of, _drawn_units(units[1], rng)))


def _drawn_units(experiments: Ints, rng: np.random.Generator) -> Ints:
    """Draw from the rows or blocks, given the experiment that each of them belongs to."""
    n_units = len(experiments)
    shuffled = rng.permutation(n_units)
    by_experiment = shuffled[np.argsort(experiments[shuffled], kind="stable")]
    sizes = np.bincount(experiments)
    position_in_experiment = np.arange(n_units) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    n_kept = np.maximum(np.floor(_SHARE_OF_ROWS * sizes), 1)
    return np.sort(by_experiment[position_in_experiment < np.repeat(n_kept, sizes)])

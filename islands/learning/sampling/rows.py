"""Draw a sample of a table's rows."""

import numpy as np

from bncore.arrays import Ints
from islands.data.schema.dataset import DataMatrix
from islands.learning.scores.evidence import Tables

_PILOT_SIZE = 10_000
_DESCRIBED_SIZE = 30_000
_MAX_ROWS_DESCRIBED_IN_FULL = 2 * _DESCRIBED_SIZE
# An arc that gains this much in a sample needs no more rows: the gain is known to about a fifth.
CLEAR_GAIN = 50.0  # nats


def sampled_rows(data: DataMatrix, size: int, rng: np.random.Generator) -> Ints:
    """Draw `size` rows at random, in ascending order.

    A small experiment may be all that directs some arcs, so it is topped up to an equal share of
    the sample. That biases no family, since the choice does not depend on any outcome.
    """
    if size >= data.n_rows:
        return np.arange(data.n_rows)
    if not len(data.targets):
        return np.sort(rng.choice(data.n_rows, size, replace=False))
    shuffled = rng.permutation(data.n_rows)
    by_experiment = shuffled[np.argsort(data.experiments[shuffled], kind="stable")]
    sizes = np.bincount(data.experiments)
    places = np.arange(data.n_rows) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.union1d(shuffled[:size], by_experiment[places < size / len(sizes)])


def pilot_rows(data: DataMatrix, rng: np.random.Generator) -> Ints:
    """Return the rows on which a stage makes its many short searches: a sample of a tall table."""
    return sampled_rows(data, _PILOT_SIZE if data.n_rows > 2 * _PILOT_SIZE else data.n_rows, rng)


def described_sample(tables: Tables) -> Tables | None:
    """Return the sample from which a table's clear arcs are described, if it is tall."""
    if tables.observed.n_rows <= _MAX_ROWS_DESCRIBED_IN_FULL:
        return None
    rng = np.random.default_rng(0)
    return tables.take_rows(sampled_rows(tables.observed, _DESCRIBED_SIZE, rng))

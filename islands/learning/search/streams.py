"""Independent streams of random numbers, all derived from the run's seed."""

import math

import numpy as np

ISLAND, IMPUTATION, REPLICATE, FACTORS, REPLICATE_STAGES, SAMPLING = range(6)


def random_stream(seed: int, purpose: int, *place: int) -> np.random.Generator:
    """Return the generator for one purpose and one `place`, such as a rank and an epoch."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *place)))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Draw a number between `low` and `high` whose logarithm is uniformly distributed."""
    return low * math.pow(high / low, rng.random())

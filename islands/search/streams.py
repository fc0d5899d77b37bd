"""Independent random streams, all from the run's one seed."""

import math

import numpy as np

ISLAND, IMPUTATION, REPLICATE = range(3)


def random_stream(seed: int, purpose: int, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *place)))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * math.pow(high / low, rng.random())

"""Independent random streams, all from the run's one seed."""

import numpy as np

ISLAND, IMPUTATION, REPLICATE = range(3)


def random_stream(seed: int, purpose: int, *place: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose, *place)))

import numpy as np
import pandas as pd
import pytest

import islands
from support import noisy_copy


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A table whose names and labels would break a careless writer, and the folder of its run."""
    rng = np.random.default_rng(0)
    first, second = rng.integers(2, size=2000), rng.integers(3, size=2000)
    child = noisy_copy(first | (second == 2), rng)
    columns = {
        "IL-6": np.array(["(0, 5]", "(5, 9]"])[first],
        "0": np.array(["a b", "a_b", "007"])[second],
        "a b": np.array(["no", "yes"])[child],
        "IL_6": np.array(["-1", "table"])[noisy_copy(child, rng)],
        "variable table": rng.normal(first),
        '</script><img src=x onerror="document.title=1">': rng.integers(2, size=2000),
        "=SUM(A1) [µ|:\\": noisy_copy(first, rng),
        "constant": "k",
    }
    frame, folder = pd.DataFrame(columns), tmp_path_factory.mktemp("awkward")
    islands.learn(frame, out=folder, epochs=2, score="bic", bins=3)
    return frame, folder


@pytest.fixture(scope="session")
def garden_folder(tmp_path_factory, compiled_for_regressions):
    folder, tiers = tmp_path_factory.mktemp("garden"), {"season": 1, "rain": 2, "temperature": 2}
    islands.learn(islands.sample("garden", 2000), out=folder, epochs=2, tiers=tiers)
    return folder


@pytest.fixture(scope="session")
def garden(garden_folder):
    return islands.load(garden_folder)

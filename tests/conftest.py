import numpy as np
import pytest

from islands.models.network import random_network
from islands.search.warm_up import prepare, scoring_kernels, search_kernels
from support import frame_of


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """Compile once, so that no test's time-out has to allow for it."""
    prepare(search_kernels, quiet=True)
    prepare(scoring_kernels, quiet=True)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def hard_table(tmp_path_factory):
    """Wide and short, so that the search goes on improving for many epochs."""
    path = tmp_path_factory.mktemp("tables") / "hard.csv"
    frame_of(random_network(300, np.random.default_rng(1)), 200).to_csv(path, index=False)
    return path


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "small.csv"
    frame_of(random_network(10, np.random.default_rng(2)), 1000).to_csv(path, index=False)
    return path

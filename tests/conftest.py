from itertools import product

import numpy as np
import pytest

from islands.models.model import random_model
from islands.optimisers import OPTIMISERS
from islands.optimisers.settings import Breeding
from islands.scores import choose_score
from islands.scores.settings import Scoring
from islands.search.memetic import MemeticPlan
from islands.search.published import PublishedPlan
from islands.search.settings import Searching
from islands.search.warm_up import Compiler
from support import frame_of


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """Compile once, so that no test's time-out has to allow for it."""
    score = choose_score(Scoring(), np.full(3, 2), 10)
    compiler = Compiler(score, None)
    compiler.scoring()
    compiler.imputing()
    for form, algorithm in product((MemeticPlan, PublishedPlan), OPTIMISERS):
        compiler.searching(form(score, Searching(), Breeding()), algorithm)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def hard_table(tmp_path_factory):
    """Wide and short, so that the search goes on improving for many epochs."""
    path = tmp_path_factory.mktemp("tables") / "hard.csv"
    frame_of(random_model(300, np.random.default_rng(1)), 200).to_csv(path, index=False)
    return path


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "small.csv"
    frame_of(random_model(10, np.random.default_rng(2)), 1000).to_csv(path, index=False)
    return path

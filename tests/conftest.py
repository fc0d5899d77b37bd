"""Fixtures that all tests share."""

from itertools import product

import numpy as np
import pytest

from islands.models.model import random_model
from islands.optimisers import OPTIMISERS
from islands.optimisers.settings import Evolution
from islands.scores.continuous import ContinuousScore
from islands.scores.discrete import DiscreteScore
from islands.scores.mixed import MixedScore
from islands.scores.settings import Scoring
from islands.search.plan import MemeticPlan, PublishedPlan
from islands.search.settings import Searching
from islands.tasks.warm_up import Compiler
from support import frame_of


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of tests' names. Compressed ones hold the time, and workers must agree."""
    return argname if isinstance(val, bytes) else None


def compile_for(score):
    """Compile every kernel that a job with this score can use."""
    compiler = Compiler(score, None)
    compiler.scoring()
    compiler.imputing()
    for form, algorithm in product((MemeticPlan, PublishedPlan), OPTIMISERS):
        compiler.searching(form(score, Searching(), Evolution()), algorithm, is_shared=True)


@pytest.fixture(scope="session")
def compiled():
    """Compile the categorical kernels once, so that no job's time-out has to allow for that."""
    compile_for(DiscreteScore(Scoring(), np.full(3, 2), 10))


@pytest.fixture(scope="session")
def compiled_for_regressions():
    """Compile the kernels for continuous and mixed tables."""
    for kind in (ContinuousScore, MixedScore):
        compile_for(kind(Scoring(), np.zeros(3, np.int64), 10))


@pytest.fixture(autouse=True)
def compiled_outside_the_engine(request):
    if request.path.parent.name != "engine":
        request.getfixturevalue("compiled")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def hard_table(tmp_path_factory):
    """A table with many variables and few rows, on which the search improves for many epochs."""
    path = tmp_path_factory.mktemp("tables") / "hard.csv"
    frame_of(random_model(300, np.random.default_rng(1)), 200).to_csv(path, index=False)
    return path


@pytest.fixture
def table(tmp_path):
    """A small categorical table."""
    path = tmp_path / "small.csv"
    frame_of(random_model(10, np.random.default_rng(2)), 1000).to_csv(path, index=False)
    return path

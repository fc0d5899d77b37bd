"""Fixtures that all tests share."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import islands
from islands.learning.compiling.compiler import Compiler
from islands.learning.optimisers import OPTIMISERS
from islands.learning.optimisers.settings import Evolution
from islands.learning.scores.continuous import ContinuousScore
from islands.learning.scores.discrete import DiscreteScore
from islands.learning.scores.mixed import MixedScore
from islands.learning.scores.settings import Scoring
from islands.learning.search.plan import MemeticPlan, PublishedPlan
from islands.learning.search.settings import Searching
from islands.model.network import random_network
from support import frame_of, noisy_copy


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
def compiled_for_jobs(request):
    """The folders whose tests call the kernels themselves compile only what they use."""
    if request.path.parent.name not in ("core", "learning"):
        request.getfixturevalue("compiled")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def hard_table(tmp_path_factory):
    """A table with many variables and few rows, on which the search improves for many epochs."""
    path = tmp_path_factory.mktemp("tables") / "hard.csv"
    frame_of(random_network(300, np.random.default_rng(1)), 200).to_csv(path, index=False)
    return path


@pytest.fixture
def table(tmp_path):
    """A small categorical table."""
    path = tmp_path / "small.csv"
    frame_of(random_network(10, np.random.default_rng(2)), 1000).to_csv(path, index=False)
    return path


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


@pytest.fixture
def one_partition(monkeypatch):
    """Cross-fit once. More partitions lessen the seed's part in an effect, at thrice the time."""
    monkeypatch.setattr("islands.causal.effects.sample._MAX_PARTITIONS", 1)

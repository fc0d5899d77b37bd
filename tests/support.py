"""Helpers that make tables and islands, and that run real jobs."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numba
import numpy as np
import pandas as pd

from bncore.scores.evaluation import family_scores
from bncore.scores.interface import score_extensions
from islands.__main__ import main
from islands.learning.options import Options, parse_options
from islands.running.build_problem import read_problem

ROOT = Path(__file__).parent.parent
TIMEOUT = 120
NO_CANDIDATES = np.zeros(0, np.int32)
BIN = Path(sys.executable).parent
ENVIRONMENT = {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    # Open MPI refuses root, and more ranks than cores, without these.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}
os.environ.update(ENVIRONMENT)
MPIRUN = shutil.which("mpirun")


def frame_of(network, n_rows, seed=0):
    """Sample a frame of state labels from a categorical network."""
    codes = network.sample(n_rows, np.random.default_rng(seed)).codes
    columns = zip(network.names, network.states, codes, strict=True)
    return pd.DataFrame({name: np.array(states)[column] for name, states, column in columns})


def linear_values(n_nodes, n_rows, seed=0, density=0.5):
    """Sample a linear Gaussian network, as an array of shape (variables, rows)."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_nodes, n_rows))
    for node in range(n_nodes):
        weights = rng.uniform(0.4, 1, node) * rng.choice([-1, 1], node)
        values[node] += weights * (rng.random(node) < density) @ values[:node]
    return values


def linear_frame(n_nodes, n_rows, seed=0, density=0.5):
    """Sample a linear Gaussian network, as a frame with the columns v0, v1 and so on."""
    return pd.DataFrame(linear_values(n_nodes, n_rows, seed, density).T).add_prefix("v")


MIXED_ARCS = [
    ("soil", "yield"),
    ("seed", "yield"),
    ("dose", "yield"),
    ("yield", "outcome"),
    ("rain", "outcome"),
]


def mixed_frame(n_rows, seed=0):
    """Sample the network of `MIXED_ARCS`.

    Soil and seed interact in their effect on the yield. The outcome is categorical, with two
    continuous parents.
    """
    rng = np.random.default_rng(seed)
    soil = rng.integers(3, size=n_rows)
    kind = rng.integers(2, size=n_rows)
    dose, rain, noise = rng.normal(size=(3, n_rows))
    crop = np.array([[0, 2], [2, 0], [-1, -1]])[soil, kind] + dose + noise
    odds = np.outer(crop, [0, 0.7, -0.5]) + np.outer(rain, [0, -1, 1])
    outcome = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
    labels = np.array(["a", "b", "c"])
    states = {"soil": labels[soil], "seed": labels[kind], "outcome": labels[outcome]}
    return pd.DataFrame(states | {"dose": dose, "rain": rain, "yield": crop})


@numba.njit
def extensions(scorer, child, parents, n_nodes, candidates=NO_CANDIDATES):
    """Return a family's score, and its score with each further parent."""
    scores = np.zeros(n_nodes)
    return score_extensions(scorer, child, parents, candidates, scores), scores


def family_score(problem, child, parents, data=None):
    """Return one family's local score, on the problem's table or on other `data` of its shape."""
    scorer = problem.score.scorer_of(data or problem.dataset.data)
    return family_scores(scorer, np.array([child]), np.array([sorted(parents)], np.int32))[0]


def noisy_copy(values, rng, noise=0.1):
    """Return binary values with each one flipped with probability `noise`."""
    return np.where(rng.random(len(values)) < noise, 1 - values, values)


def island_on(frame, algorithm="wca", seed=0, **options):
    """Return an island with short epochs, and its problem."""
    problem = read_problem(frame, Options.of(**parse_options({"score": "bic"} | options)))
    plan = problem.plan
    knowledge = problem.knowledge
    plan.epoch_work = 2e6
    table = problem.score.prepare(problem.dataset.data)
    start = knowledge.parent_lists(knowledge.start)
    rng = np.random.default_rng(seed)
    return plan.island(table, knowledge.constraints, start, algorithm, rng), problem


def python_command(*arguments, ranks=None):
    """Return the command that runs Python with these arguments, under MPI if `ranks` is given."""
    launcher = [MPIRUN, "-n", ranks] if ranks else []
    return list(map(str, [*launcher, sys.executable, *arguments]))


def execute(command, **keywords):
    """Run a command to its end, and capture its output."""
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=TIMEOUT, **keywords
    )


def run(*arguments, ranks=None, status=0, module="islands.run", **keywords):
    """Run a real job, and check that it ends with `status` and no traceback."""
    done = execute(python_command("-m", module, *arguments, ranks=ranks), **keywords)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def wait_until(condition):
    """Poll until `condition()` is true, and fail after the time-out."""
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def searching(*arguments, ranks=None, module="islands.run", cue="Searching"):
    """Return a context in which a real job has begun its search."""
    return started(python_command("-m", module, *arguments, ranks=ranks), cue)


@contextmanager
def started(command, cue="Searching"):
    """Start a job, yield it once it has printed `cue`, and kill it afterwards."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as job:
        watchdog = threading.Timer(TIMEOUT, job.kill)
        watchdog.start()
        try:
            assert any(cue in line for line in job.stdout)
            yield job
        finally:
            watchdog.cancel()
            job.kill()


def command(capsys, *arguments, status=0):
    """Run an `islands` command in this process. Return its output, or its errors if it fails."""
    with patch.object(sys, "argv", ["islands", *map(str, arguments)]):
        assert main() == status
    printed = capsys.readouterr()
    return printed.err if status else printed.out


def summary(folder="run"):
    """Return a run's summary.json."""
    return json.loads(Path(folder, "summary.json").read_text())


def contents(folder="run"):
    """Return the bytes of every file in a folder, by name."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def write(name, text):
    """Write text or bytes to a file, and return its name."""
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def coins_with_triples(n_coins, n_rows, n_triples=1, seed=0):
    """Return a frame of fair coins, and of triples a0, b0, c0 and so on in which c is a xor b."""
    rng = np.random.default_rng(seed)
    columns = {f"v{number}": rng.integers(2, size=n_rows) for number in range(n_coins)}
    for number in range(n_triples):
        a, b = rng.integers(2, size=(2, n_rows))
        columns |= {f"a{number}": a, f"b{number}": b, f"c{number}": noisy_copy(a ^ b, rng)}
    return pd.DataFrame({name: np.array(["no", "yes"])[bits] for name, bits in columns.items()})

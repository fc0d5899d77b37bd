"""Measure the coverage of effects' intervals, and the time that an effect takes."""

import time
import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

import islands
from scripts.linear_tables import linear_table
from scripts.measuring import markdown

_N_TABLES = 200
_TRUTH_ROWS = 2_000_000
# z confounds x and y, and x acts on y both directly and through m.
_ARCS = [("z", "x"), ("z", "y"), ("x", "m"), ("x", "y"), ("m", "y")]

# Draws columns from a generator and a number of rows. It holds x at a value, unless that is None.
Draw = Callable[[np.random.Generator, int, float | None], dict[str, Any]]


def _held(natural: np.ndarray, value: float | None) -> np.ndarray:
    return natural if value is None else np.full_like(natural, value)


def _linear(noise: np.ndarray, value: float | None) -> dict[str, Any]:
    z = noise[0]
    x = _held(0.7 * z + noise[1], value)
    m = 0.8 * x + noise[2]
    return {"z": z, "x": x, "m": m, "y": 0.5 * x + 0.6 * m - z + noise[3]}


def _normal(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    return _linear(rng.normal(size=(4, n_rows)), value)


def _heavy(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    return _linear(rng.standard_t(4, size=(4, n_rows)), value)


def _categorical(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    z = rng.integers(3, size=n_rows)
    x = _held(1 * (rng.random(n_rows) < 0.25 + 0.2 * z), value)
    m = 1 * (rng.random(n_rows) < 0.2 + 0.5 * x)
    y = 1 * (rng.random(n_rows) < 0.1 + 0.15 * z + 0.1 * x + 0.2 * m + 0.15 * x * m)
    return {"z": z, "x": x, "m": m, "y": y}


def _mixed(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    z = rng.normal(size=n_rows)
    x = _held(0.7 * z + rng.normal(size=n_rows), value)
    m = 1 * (rng.logistic(size=n_rows) < 1.2 * x)
    return {"z": z, "x": x, "m": m, "y": 1 * (rng.logistic(size=n_rows) < 0.4 * x + m - z)}


def _curved(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    z, *noise = rng.normal(size=(4, n_rows))
    x = _held(0.7 * z + noise[0], value)
    m = 2 * np.tanh(x) + noise[1]
    return {"z": z, "x": x, "m": m, "y": 0.5 * x + m + 0.3 * m**2 - z + noise[2]}


def _skewed(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    columns = _normal(rng, n_rows, value)
    return columns | {"y": np.exp(columns["y"] / 2)}


def _series(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    """Draw one series or, with x held two steps before their end, the ends of many."""
    n_steps, n_series = (n_rows, 1) if value is None else (4, n_rows)
    x, y = rng.normal(size=(2, n_steps, n_series))
    for step in range(1, n_steps):
        x[step] += 0.6 * x[step - 1]
        x[step] = _held(x[step], value if step == 1 else None)
        y[step] += 0.5 * y[step - 1] + 0.4 * x[step - 1]
    return {"x": x[:, 0], "y": y[:, 0]} if value is None else {"y": y[-1]}


class _Case(NamedTuple):
    draw: Draw
    n_rows: int
    values: tuple[float, float] = (-1, 1)
    share_missing: float = 0.0
    arcs: Any = _ARCS
    cause: str = "x"


_CASES = {
    "linear": _Case(_normal, 500),
    "linear, short": _Case(_normal, 40),
    "heavy tails": _Case(_heavy, 500),
    "categorical": _Case(_categorical, 500, (0, 1)),
    "categorical, 20% missing": _Case(_categorical, 500, (0, 1), 0.2),
    "mixed": _Case(_mixed, 500),
    "curved": _Case(_curved, 500),
    "log-normal": _Case(_skewed, 500),
    "lagged": _Case(
        _series, 500, arcs=[("x", "x", 1), ("y", "y", 1), ("x", "y", 1)], cause="x[t-2]"
    ),
}
_SIMULATED = ("mixed", "curved", "log-normal")


def _coverage(case: _Case) -> list[object]:
    """Fit the true graph to many tables, and count the intervals that hold the true effect."""
    before, after = (case.draw(np.random.default_rng(0), _TRUTH_ROWS, at) for at in case.values)
    truth = np.mean(after["y"] - before["y"])
    found = []
    for seed in range(_N_TABLES):
        rng = np.random.default_rng(1 + seed)
        frame = pd.DataFrame(case.draw(rng, case.n_rows, None))
        if case.share_missing:
            frame = frame.mask(rng.random(frame.shape) < case.share_missing)
        effect = islands.fit(frame, case.arcs).effect(case.cause, "y", values=case.values)
        found.append(effect[["estimate", "low", "high"]].to_numpy()[0])
    estimates, lows, highs = np.array(found).T
    covered = np.mean((lows <= truth) & (truth <= highs))
    bias = (estimates.mean() - truth) / estimates.std()
    width = np.mean(highs - lows) / (2 * 1.96 * estimates.std())
    return [case.n_rows, f"{covered:.1%}", f"{bias:+.2f}", f"{width:.2f}"]


def _coverages(names: list[str]) -> str:
    with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
        rows = [[name, *_coverage(_CASES[name])] for name in names]
    return markdown(["tables", "rows", "covered", "bias, SDs", "width / ideal"], rows)


def coverage(_: Namespace) -> str:
    """Measure the coverage of total effects in the models that need little simulation."""
    return _coverages([name for name in _CASES if name not in _SIMULATED])


def simulated_coverage(_: Namespace) -> str:
    """Measure the coverage of total effects that are simulated."""
    return _coverages(list(_SIMULATED))


def _longest_reach(arcs: list[tuple[str, str]]) -> tuple[str, str, int]:
    """Return the variable with the most ancestors, after the ancestor that acts on most of them."""
    dag = nx.DiGraph(arcs)
    outcome = max(sorted(dag), key=lambda node: len(nx.ancestors(dag, node)))
    above = dag.subgraph(nx.ancestors(dag, outcome))
    return max(sorted(above), key=lambda n: len(nx.descendants(above, n))), outcome, len(above)


def effect_speed(_: Namespace) -> str:
    """Time the first effect of a fresh result, for the hardest pair among 1,000 variables."""
    linear = linear_table(1000, 4, 1000)
    frame = pd.read_csv(linear.path)
    mixed = frame.assign(**{name: frame[name] > 0 for name in frame.columns[::3]})
    arcs = list(pd.read_csv(linear.true_file).itertuples(index=False, name=None))
    rows = []
    for name, (table, graph) in {
        "linear": (frame, arcs),
        "a third binary": (mixed, arcs),
        "categorical": islands.sample(1000, 5000, return_arcs=True),
    }.items():
        with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
            result = islands.fit(table, graph)
        cause, outcome, n_ancestors = _longest_reach(graph)
        started = time.process_time()
        result.effect(cause, outcome)
        rows.append([name, n_ancestors, f"{time.process_time() - started:.2f}"])
    return markdown(["table", "ancestors of the outcome", "processor seconds"], rows)

"""Measure dynamic networks and the penalty factor: accuracy, speed beside PCMCI+, and forecasts."""

import time
import warnings
from argparse import Namespace
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

import islands
from bncore.arrays import Floats
from scripts.measuring import markdown
from scripts.tables import tables_in

Pair = tuple[str, str]

_ROWS = 1000
_LAGS = 3
_BURN_IN = 200
_FORECASTS = 200
_PCMCI_ALPHA = 0.01


def _autoregressions(noise: Floats, memory: Floats | float) -> Floats:
    """Return series, along the first axis, that add the noise to `memory` times the last value."""
    values = noise.copy()
    for row in range(1, len(values)):
        values[row] += memory * values[row - 1]
    return values


def linear_series(n_series: int, n_rows: int, seed: int) -> tuple[pd.DataFrame, set[Pair]]:
    """Simulate persistent series that are joined by 1.5 arcs each, with lags from 0 to 3."""
    rng = np.random.default_rng(seed)
    pairs = np.column_stack(np.triu_indices(n_series, 1))
    arcs = rng.choice(pairs, 3 * n_series // 2, replace=False)
    values = rng.normal(size=(n_series, _BURN_IN + n_rows))
    for child in range(n_series):
        for parent in arcs[arcs[:, 1] == child, 0]:
            weight = rng.uniform(0.25, 0.6) * rng.choice([-1, 1])
            values[child] += weight * np.roll(values[parent], rng.integers(_LAGS + 1))
        values[child] = _autoregressions(values[child], rng.uniform(0.3, 0.95))
        values[child] /= values[child].std()
    names = [f"x{number}" for number in rng.permutation(n_series)]
    frame = pd.DataFrame(values[:, _BURN_IN:].T, columns=names).assign(time=np.arange(n_rows))
    return frame, {(names[parent], names[child]) for parent, child in arcs}


def _learn(table: Any, **options: Any) -> islands.Result:
    with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
        return islands.learn(table, **options)


def _directed_f(directed: set[Pair], undirected: set[Pair], true: Iterable[Pair]) -> float:
    """Return the F score of a summary graph, in which an undirected edge counts as half right."""
    true = set(true)
    loose = {edge for edge in undirected if directed.isdisjoint((edge, edge[::-1]))}
    right = len(directed & true) + sum(not true.isdisjoint((e, e[::-1])) for e in loose) / 2
    return 2 * right / (len(directed) + len(loose) + len(true))


def _f_of(result: islands.Result, true: Iterable[Pair]) -> float:
    undirected = set(result.undirected)
    arcs = result.lagged_arcs
    directed = {(a, b) for a, b, lag in arcs if a != b and (lag or (a, b) not in undirected)}
    return _directed_f(directed, undirected, true)


def _pcmci(frame: pd.DataFrame, true: set[Pair]) -> tuple[float, float]:
    """Run PCMCI+ with partial correlations, and return its F score and its processor time."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    frame = frame.drop(columns="time")
    started = time.process_time()
    solver = PCMCI(DataFrame(frame.to_numpy()), ParCorr())
    graph = solver.run_pcmciplus(tau_max=_LAGS, pc_alpha=_PCMCI_ALPHA)["graph"]
    seconds = time.process_time() - started
    names = list(frame.columns)
    directed = {(names[a], names[b]) for a, b, _ in np.argwhere(graph == "-->") if a != b}
    unclear = np.argwhere(np.isin(graph, ["o-o", "x-x"]))
    return _directed_f(
        directed, {(names[a], names[b]) for a, b, _ in unclear if a < b}, true
    ), seconds


def unrelated(given: Namespace) -> str:
    """Count the arcs between 20 unrelated columns whose rows are dependent, for each seed."""
    counts: dict[str, list[str]] = {}
    for seed in range(given.seeds):
        rng = np.random.default_rng(seed)
        noise = rng.normal(size=(_ROWS, 20))
        frames = {"40 clusters": pd.DataFrame(noise + rng.normal(size=(40, 20)).repeat(25, axis=0))}
        for name, memory in (("random walks", 1.0), ("AR(0.9)", 0.9)):
            frames[name] = pd.DataFrame(_autoregressions(noise, memory))
            frames[f"{name}, with times"] = frames[name].assign(time=np.arange(_ROWS))
        for name, frame in frames.items():
            n_arcs = sum(parent != child for parent, child, _ in _learn(frame).lagged_arcs)
            counts.setdefault(name, []).append(str(n_arcs))
    return markdown(["rows", "arcs"], ([name, ", ".join(own)] for name, own in counts.items()))


def known_series(given: Namespace) -> str:
    """Learn each table of `--tables` with `--lags auto`. Its true arcs have no lags."""
    rows = []
    for table in tables_in(given.tables):
        if table.true_arcs and (not given.names or table.name in given.names.split(",")):
            result = _learn(table.path, lags="auto", time_limit=given.seconds)
            rows.append([table.name, result.lags, f"{_f_of(result, table.true_arcs):.2f}"])
    return markdown(["table", "lags", "directed F"], rows)


def race(given: Namespace) -> str:
    """Race one epoch on 30 series against PCMCI+, which is left out if tigramite is absent."""
    _learn(linear_series(30, _ROWS, 0)[0], epochs=1)  # loads the kernels
    rows = []
    for seed in range(given.seeds):
        frame, true = linear_series(30, _ROWS, seed)
        started = time.process_time()
        result = _learn(frame, epochs=1)
        whole = time.process_time() - started
        search = result.history[-1][0]  # when the final graph was found
        peer: list[str | None] = [None] * 3
        if find_spec("tigramite"):
            f, seconds = _pcmci(frame, true)
            peer = [f"{f:.2f}", f"{seconds:.1f}", f"{seconds / search:.0f}"]
        rows.append([seed, f"{_f_of(result, true):.2f}", f"{search:.3f}", f"{whole:.2f}", *peer])
    header = [
        "seed",
        "F",
        "found after, s",
        "whole call, s",
        "PCMCI+ F",
        "PCMCI+, s",
        "times sooner",
    ]
    return markdown(header, rows)


def many_series(given: Namespace) -> str:
    """Learn 1,000 series on one core within `--seconds`."""
    frame, true = linear_series(1000, _ROWS, 0)
    started = time.process_time()
    result = _learn(frame, time_limit=given.seconds)
    row = [result.lags, f"{_f_of(result, true):.3f}", time.process_time() - started]
    return markdown(["lags", "directed F", "processor time, s"], [row])


def _var_forecasts(values: Floats) -> Floats:
    """Fit a vector autoregression to the first rows, and forecast each later row one step ahead."""
    past = [values[_LAGS - lag : len(values) - lag] for lag in range(1, _LAGS + 1)]
    design = np.column_stack((np.ones(len(values) - _LAGS), *past))
    slopes = np.linalg.lstsq(design[: _ROWS - _LAGS], values[_LAGS:_ROWS])[0]
    return design[_ROWS - _LAGS :] @ slopes


def forecasts(given: Namespace) -> str:
    """Compare one-step forecasts of 30 series with those of a VAR of the true order."""
    rows = []
    for seed in range(given.seeds):
        frame, _ = linear_series(30, _ROWS + _FORECASTS, seed)
        result = _learn(frame[:_ROWS])
        names = result.variables
        ends = range(_ROWS, len(frame))
        found = pd.concat([result.forecast(frame[end - result.lags : end]) for end in ends])
        actual = frame[names].to_numpy()[_ROWS:]
        low, high = (found[[f"{q}({name})" for name in names]].to_numpy() for q in ("q05", "q95"))
        means = found[names].to_numpy(), _var_forecasts(frame[names].to_numpy())
        errors = [f"{np.mean((mean - actual) ** 2):.4f}" for mean in means]
        rows.append([seed, *errors, f"{np.mean((low <= actual) & (actual <= high)):.1%}"])
    return markdown(
        ["seed", "mean squared error", "that of a VAR", "within the 90% interval"], rows
    )

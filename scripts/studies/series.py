"""Measure dynamic networks and the penalty factor: false arcs, many series and forecasts."""

import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import islands
from bncore.arrays import Floats
from scripts.known_graphs import found_by
from scripts.measuring import markdown
from scripts.series_tables import MAX_LAG, autoregressions, linear_series

_ROWS = 1000
_FORECASTS = 200


def _learn(table: Any, **options: Any) -> islands.Result:
    with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
        return islands.learn(table, **options)


def unrelated(given: Namespace) -> str:
    """Count the arcs between 20 unrelated columns whose rows are dependent, for each seed."""
    counts: dict[str, list[str]] = {}
    for seed in range(given.seeds):
        rng = np.random.default_rng(seed)
        noise = rng.normal(size=(_ROWS, 20))
        frames = {"40 clusters": pd.DataFrame(noise + rng.normal(size=(40, 20)).repeat(25, axis=0))}
        for name, memory in (("random walks", 1.0), ("AR(0.9)", 0.9)):
            frames[name] = pd.DataFrame(autoregressions(noise, memory))
            frames[f"{name}, with times"] = frames[name].assign(time=np.arange(_ROWS))
        for name, frame in frames.items():
            n_arcs = sum(parent != child for parent, child, _ in _learn(frame).lagged_arcs)
            counts.setdefault(name, []).append(str(n_arcs))
    return markdown(["rows", "arcs"], ([name, ", ".join(own)] for name, own in counts.items()))


def many_series(given: Namespace) -> str:
    """Learn 1,000 series on one core within `--seconds`."""
    frame, true = linear_series(1000, _ROWS, 0)
    started = time.process_time()
    result = _learn(frame, time_limit=given.seconds)
    seconds = time.process_time() - started
    row = [result.lags, f"{found_by(result).directed_f(true):.3f}", seconds]
    return markdown(["lags", "directed F", "processor time, s"], [row])


def _var_forecasts(values: Floats) -> Floats:
    """Fit a vector autoregression to the first rows, and forecast each later row one step ahead."""
    past = [values[MAX_LAG - lag : len(values) - lag] for lag in range(1, MAX_LAG + 1)]
    design = np.column_stack((np.ones(len(values) - MAX_LAG), *past))
    slopes = np.linalg.lstsq(design[: _ROWS - MAX_LAG], values[MAX_LAG:_ROWS])[0]
    return design[_ROWS - MAX_LAG :] @ slopes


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

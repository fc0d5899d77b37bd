"""Time series and other dependent rows with known graphs, for the tests of time."""

import warnings

import numpy as np
import pandas as pd

import islands

DYNAMIC_ARCS = [("a", "a", 1), ("a", "b", 2), ("b", "b", 1), ("b", "c", 0), ("d", "c", 1)]


def autoregressions(n_series, n_rows, memory, seed=0):
    """Sample unrelated series, each `memory` times its last value plus noise."""
    values = np.random.default_rng(seed).normal(size=(n_rows, n_series))
    for row in range(1, n_rows):
        values[row] += memory * values[row - 1]
    return pd.DataFrame(values).add_prefix("x")


def dynamic_frame(n_rows, seed=0):
    """Sample the linear network of `DYNAMIC_ARCS`, whose noise has a variance of 1."""
    a, b, c, d = np.random.default_rng(seed).normal(size=(4, n_rows))
    for t in range(2, n_rows):
        a[t] += 0.8 * a[t - 1]
        b[t] += 0.5 * b[t - 1] + 0.6 * a[t - 2]
        c[t] += 0.7 * b[t] - 0.8 * d[t - 1]
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d})


def chain_frame(n_rows, seed=0):
    """Sample a weather that persists with probability 0.9, a road that follows it, and a coin."""
    rng = np.random.default_rng(seed)
    is_wet = np.cumsum(rng.random(n_rows) < 0.1) % 2
    is_closed = np.roll(is_wet, 1) ^ (rng.random(n_rows) < 0.1)
    return pd.DataFrame(
        {
            "weather": np.array(["dry", "wet"])[is_wet],
            "road": np.array(["open", "closed"])[is_closed],
            "coin": rng.choice(["heads", "tails"], n_rows),
        }
    )


def clustered_frame(n_columns, n_clusters, size, seed=0):
    """Sample unrelated columns, half of whose variance is between clusters of consecutive rows."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(n_clusters, n_columns)).repeat(size, axis=0)
    return pd.DataFrame(means + rng.normal(size=means.shape)).add_prefix("x")


def dated(frame):
    """Return the frame with a column of consecutive days."""
    return frame.assign(date=pd.date_range("2020-01-01", periods=len(frame)).astype(str))


def learn(table, **options):
    """Learn a network in two epochs, without the warnings about the table."""
    with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
        return islands.learn(table, **{"epochs": 2} | options)


def dataset_of(table, **options):
    """Return the table as a run would score it."""
    return islands.check(table, **options).problem.dataset

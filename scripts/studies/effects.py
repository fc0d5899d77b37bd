"""Measure the coverage of total effects' intervals, their accuracy, and the time that they take."""

import resource
import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import islands
from scripts.linear_tables import linear_table
from scripts.measuring import markdown

_N_TABLES = 120
_TRUTH_ROWS = 500_000
_N_ROWS = 500
# In most of the tables z confounds x and y, and x acts on y both directly and through m.
_TIERS = {"x": 1, "m": 2, "y": 3}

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


def _weak(
    count: int, on_x: float, on_y: float, rng: np.random.Generator, n_rows: int, value: float | None
) -> dict[str, Any]:
    """Draw confounders that are too weak for arcs."""
    z = rng.normal(size=(count, n_rows))
    x = _held(on_x * z.sum(axis=0) + rng.normal(size=n_rows), value)
    y = 0.1 * x + on_y * z.sum(axis=0) + rng.normal(size=n_rows)
    return {f"z{place}": own for place, own in enumerate(z)} | {"x": x, "y": y}


def _treatment(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    """Draw a binary cause with curved confounding, and an effect that differs between rows."""
    z = rng.normal(size=(8, n_rows))
    odds = 0.3 * z.sum(axis=0) + 0.5 * np.abs(z[0]) - 0.6
    x = _held(1 * (rng.logistic(size=n_rows) < odds), value)
    y = x * (1 + z[1]) + 0.2 * z.sum(axis=0) + np.abs(z[0]) + rng.normal(size=n_rows)
    return {f"z{place}": own for place, own in enumerate(z)} | {"x": x, "y": y}


def _dropout(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    """Draw the same, but lose the outcome more often where the effect is large."""
    columns = _treatment(rng, n_rows, value)
    is_lost = rng.logistic(size=n_rows) < columns["z1"] * columns["x"] - 1
    return columns | {"y": np.where(is_lost & (value is None), np.nan, columns["y"])}


def _panel(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    """Draw series of 20 rows, each with a level and a slope that were not measured."""
    unit = np.arange(n_rows) // 20
    level, slope = rng.normal(size=(2, unit[-1] + 1))[:, unit]
    x = _held(level + rng.normal(size=n_rows), value)
    return {"unit": unit, "x": x, "y": (1 + slope / 4) * x + 3 * level + rng.normal(size=n_rows)}


def _sites(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    """Draw a confounder with 40 states."""
    site = rng.integers(40, size=n_rows)
    level = rng.normal(size=40)[site]
    x = _held(1 * (rng.logistic(size=n_rows) < 0.7 * level), value)
    return {"site": np.char.add("s", site.astype(str)), "x": x, "y": x + rng.normal(level)}


def _three_arms(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    z = rng.normal(size=n_rows)
    x = _held(np.digitize(0.7 * z + rng.logistic(size=n_rows), [-0.7, 0.7]), value)
    return {"z": z, "x": x, "y": x**2 * (1 + z / 2) + z + rng.normal(size=n_rows)}


def _rare(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    """Draw an outcome that about one row in 30 has."""
    z = rng.normal(size=n_rows)
    x = _held(1 * (rng.logistic(size=n_rows) < 0.7 * z - 0.7), value)
    return {"z": z, "x": x, "y": 1 * (rng.logistic(size=n_rows) < 0.5 * (x + z) - 3.7)}


def _survey(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    """Draw the table of `_treatment`, with weights that are larger where the effect is."""
    columns = _treatment(rng, n_rows, value)
    return columns | {"weight": np.exp(columns["z1"] / 2)}


def _wide(rng: np.random.Generator, n_rows: int, value: float | None) -> dict[str, Any]:
    """Draw four confounders among more columns than the rows can adjust for."""
    columns = _weak(4, 0.5, 0.1, rng, n_rows, value)
    n_others = 150 if value is None else 0
    return {f"other{place}": rng.normal(size=n_rows) for place in range(n_others)} | columns


class _Case(NamedTuple):
    draw: Draw
    values: tuple[float, float] = (-1, 1)
    n_rows: int = _N_ROWS
    share_missing: float = 0.0
    cause: str = "x"
    options: Any = None  # of `learn`
    asked: Any = None  # the options of `effect`


_CASES = {
    "linear": _Case(_normal),
    "linear, short": _Case(_normal, n_rows=40),
    "heavy tails": _Case(_heavy),
    "curved": _Case(_curved),
    "log-normal": _Case(_skewed),
    "binary outcome": _Case(_mixed),
    "8 weak confounders": _Case(partial(_weak, 8, 0.5, 0.1)),
    "20 weak confounders": _Case(partial(_weak, 20, 0.12, 0.12)),
    "4 confounders in 154 columns": _Case(_wide),
    "lagged": _Case(_series, cause="x[t-2]", options={"lags": 1}),
    "panel": _Case(_panel, options={"series": "unit", "lags": 0}),
    "categorical": _Case(_categorical, (0, 1)),
    "categorical, 20% missing": _Case(_categorical, (0, 1), share_missing=0.2),
    "binary cause": _Case(_treatment, (0, 1)),
    "binary cause, outcomes lost": _Case(_dropout, (0, 1)),
    "binary cause, in the treated": _Case(_treatment, (0, 1), asked={"among": "treated"}),
    "binary cause, survey weights": _Case(_survey, (0, 1), asked={"weights": "weight"}),
    "40 sites": _Case(_sites, (0, 1)),
    "three arms": _Case(_three_arms, (0, 1)),
    "rare outcome": _Case(_rare, (0, 1)),
}


def _learned(frame: pd.DataFrame, **options: Any) -> "islands.Result":
    """Learn a table's graph, with the true order as tiers."""
    tiers = {name: _TIERS.get(name, 0) for name in frame.columns if name != "unit"}
    with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
        return islands.learn(frame, tiers=tiers, epochs=1, **options)


def _true_effect(case: _Case) -> float:
    """Return the mean effect in many rows, each drawn at both values of the cause."""

    def draw(value: float | None) -> dict[str, Any]:
        return case.draw(np.random.default_rng(0), _TRUTH_ROWS, value)

    before, after = (draw(value)["y"] for value in case.values)
    # A binary cause is the weight of each row among the treated.
    weights = draw(None)[case.asked.get("weights", "x")] if case.asked else None
    return float(np.average(after - before, weights=weights))


def _coverage(case: _Case, n_tables: int) -> list[object]:
    """Learn many tables, and count the intervals that hold the true effect."""
    truth = _true_effect(case)
    # Where the effect is a line, the default question, for its slope, has the same answer.
    is_line = case.draw not in (_curved, _skewed, _mixed) and case.values != (0, 1)
    found = []
    for seed in range(n_tables):
        rng = np.random.default_rng(1 + seed)
        frame = pd.DataFrame(case.draw(rng, case.n_rows, None))
        if case.share_missing:
            frame = frame.mask(rng.random(frame.shape) < case.share_missing)
        result = _learned(frame, **case.options or {})
        values = None if is_line else case.values
        effect = result.effect(case.cause, "y", values=values, **case.asked or {})
        step = np.ptp(case.values) if is_line else 1
        found.append(step * effect[["estimate", "low", "high"]].to_numpy()[0])
    estimates, lows, highs = np.array(found).T
    covered = np.mean((lows <= truth) & (truth <= highs))
    bias = (estimates.mean() - truth) / estimates.std()
    width = np.median(highs - lows) / (2 * 1.96 * estimates.std())
    return [case.n_rows, f"{covered:.1%}", f"{bias:+.2f}", f"{width:.2f}"]


def coverage(_: Namespace) -> str:
    """Measure the coverage of total effects, with the graph learned."""
    rows = [[name, *_coverage(case, _N_TABLES)] for name, case in _CASES.items()]
    return markdown(["tables", "rows", "covered", "bias, SDs", "width / ideal"], rows)


def _timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    started = time.process_time()
    return call(*arguments, **options), time.process_time() - started


def _replicates(folder: Path) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Yield each table's name, its frame with the cause `x`, and its rows' true effects."""
    for name in ("ihdp", "acic"):
        for number, own in pd.read_csv(folder / f"{name}.csv.gz").groupby("replicate"):
            frame = own.drop(columns="replicate").reset_index(drop=True).rename(columns={"t": "x"})
            if (shared := folder / f"{name}-covariates.csv.gz").exists():
                frame = pd.read_csv(shared).join(frame)
            yield f"{name} {number}", frame, frame.pop("true_effect").to_numpy()


def _causal_forest(frame: pd.DataFrame) -> np.ndarray:
    """Return the rows' effects by EconML's causal forest, with its default models."""
    from econml.dml import CausalForestDML

    covariates = pd.get_dummies(frame.drop(columns=["x", "y"])).to_numpy(float)
    forest = CausalForestDML(discrete_treatment=True, n_jobs=1, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return forest.fit(frame["y"], frame["x"], X=covariates).effect(covariates)


def known_effects(arguments: Namespace) -> str:
    """Compare with the true effects of the IHDP and ACIC tables in --tables, beside EconML."""
    rows: list[list[str]] = []
    for name, frame, truth in _replicates(arguments.tables):
        result = _learned(frame)
        if not rows:
            result.effect("x", "y")  # which loads the libraries
        effect, seconds = _timed(result.effect, "x", "y")
        estimate, low, high = effect[["estimate", "low", "high"]].to_numpy()[0] - truth.mean()
        own = result.row_effects("x", "y")["estimate"].to_numpy()
        forest, forest_seconds = _timed(_causal_forest, frame)
        pehe = [f"{np.sqrt(np.mean((found - truth) ** 2)):.2f}" for found in (own, forest)]
        errors = f"{estimate:+.3f}", f"{low:+.2f} to {high:+.2f}", f"{np.mean(forest - truth):+.3f}"
        rows.append([name, *errors, *pehe, f"{seconds:.1f}", f"{forest_seconds:.1f}"])
    header = ["table", "error", "interval", "forest's error", "PEHE", "forest's", "seconds"]
    return markdown([*header, "forest's"], rows)


def tree_libraries(_: Namespace) -> str:
    """Time 100 small trees from LightGBM and from scikit-learn, and compare their errors."""
    from lightgbm import LGBMRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor

    models = (
        LGBMRegressor(num_leaves=8, max_bin=63, n_jobs=1, force_col_wise=True, verbose=-1),
        HistGradientBoostingRegressor(max_leaf_nodes=8, max_bins=63, early_stopping=False),
    )
    rng = np.random.default_rng(0)
    rows = []
    for n_rows in (500, 5000, 200_000):
        training, new = (pd.DataFrame(_treatment(rng, n, None)) for n in (n_rows, 20_000))
        outcome, new_outcome = training.pop("y"), new.pop("y")
        row = [f"{n_rows:,}"]
        for model in models:
            with threadpool_limits(1):
                seconds = min(_timed(model.fit, training, outcome)[1] for _ in range(3))
            error = np.sqrt(np.mean((model.predict(new) - new_outcome) ** 2))
            row += [f"{1000 * seconds:.0f}", f"{error:.3f}"]
        rows.append(row)
    return markdown(["rows", "LightGBM, ms", "its RMSE", "scikit-learn, ms", "its RMSE"], rows)


def effect_speed(_: Namespace) -> str:
    """Time an effect on long tables and on a wide one."""
    rng = np.random.default_rng(0)
    _learned(pd.DataFrame(_treatment(rng, _N_ROWS, None))).effect("x", "y")
    wide = pd.read_csv(linear_table(1000, 4, 1000).path)
    wide.columns = pd.Index([*wide.columns[:-2], "x", "y"])
    rows = []
    for n_rows in (None, 1000, 10_000, 100_000, 1_000_000):
        frame = pd.DataFrame(_treatment(rng, n_rows, None)) if n_rows else wide
        seconds = _timed(_learned(frame).effect, "x", "y", quiet=True)[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        rows.append([f"{len(frame):,}", frame.shape[1], f"{seconds:.1f}", f"{peak:.1f}"])
    return markdown(["rows", "columns", "processor seconds", "peak so far, GB"], rows)

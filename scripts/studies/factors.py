"""Measure hidden factors: the graph and the model with them, and what looking for them costs."""

import tempfile
import time
import warnings
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

import islands
from scripts.linear_tables import confounded_frame
from scripts.measuring import markdown, run_islands

# Variables, mean degree, rows and factors.
_WITH_FACTORS = ((50, 2, 1000, 3), (200, 2, 200, 3), (30, 0, 1000, 1))
_WITHOUT_FACTORS = ((50, 2, 1000), (200, 2, 200), (50, 8, 1000), (50, 16, 1000), (20, 8, 200))
_WIDE = (5000, 2, 500, 3)
_HELD_OUT = 300


def _learn(table: Any, **options: Any) -> tuple[islands.Result, float]:
    """Return a result, and the processor time that it took."""
    started = time.process_time()
    with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
        result = islands.learn(table, **options)
    return result, time.process_time() - started


def _skeleton_f(result: islands.Result, true: list[tuple[str, str]]) -> float:
    found, wanted = ({frozenset(arc) for arc in arcs} for arcs in (result.arcs, true))
    return 2 * len(found & wanted) / (len(found) + len(wanted)) if wanted else np.nan


def factors(given: Namespace) -> str:
    """Compare the defaults with `--factors 0`, as means over the seeds."""
    rows = []
    for n_nodes, degree, n_rows, n_factors in _WITH_FACTORS:
        figures = []
        for seed in range(given.seeds):
            frame, true = confounded_frame(n_nodes, degree, n_rows + _HELD_OUT, n_factors, seed)
            both = [_learn(frame[:n_rows], factors=number)[0] for number in (None, 0)]
            likelihoods = [own.evaluate(frame[n_rows:]).log_likelihood for own in both]
            gain = likelihoods[0] - likelihoods[1]
            sizes = [both[0].summary["factors"], len(true), *(len(own.arcs) for own in both)]
            figures.append([*sizes, *(_skeleton_f(own, true) for own in both), gain])
        means = np.mean(figures, axis=0)
        shares = (None if np.isnan(value) else f"{value:.2f}" for value in means[4:])
        rows.append(
            [f"{n_nodes} × {n_rows:,}, {n_factors}", *(f"{v:.1f}" for v in means[:4]), *shares]
        )
    header = ["table, factors", "found", "true arcs", "arcs", "without", "skeleton F", "without"]
    return markdown([*header, "held-out gain"], rows)


def wide_factors(given: Namespace) -> str:
    """Learn 5,000 variables with three factors, on two ranks within `--seconds`."""
    frame, true = confounded_frame(*_WIDE, seed=0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wide.csv")
        frame.to_csv(path, index=False, float_format="%.7g")
        result, _ = run_islands(path, "--time-limit", given.seconds, ranks=2)
    first = f"{result.history[0][0]:.1f}"
    row = [result.summary["factors"], first, f"{_skeleton_f(result, true):.3f}"]
    return markdown(["factors", "seconds of search to fit them", "skeleton F"], [row])


def no_factors(given: Namespace) -> str:
    """Time the defaults against `--factors 0` on tables that have none, summed over the seeds."""
    _learn(confounded_frame(20, 2, 100, 0, 0)[0], epochs=1)  # loads the kernels
    rows = []
    for shape in _WITHOUT_FACTORS:
        n_found = 0
        seconds = np.zeros(2)
        for seed in range(given.seeds):
            frame, _ = confounded_frame(*shape, 0, seed)
            (result, own), (_, without) = (_learn(frame, factors=number) for number in (None, 0))
            n_found += result.summary["factors"]
            seconds += own, without
        rows.append([*shape, n_found, *(f"{v:.1f}" for v in seconds), f"{np.divide(*seconds):.2f}"])
    return markdown(["variables", "degree", "rows", "found", "seconds", "without", "ratio"], rows)

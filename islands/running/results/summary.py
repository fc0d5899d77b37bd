"""The content of a run's `summary.json`."""

import platform
from dataclasses import asdict
from typing import Any

import h5py
import numba
import numpy as np

from islands.common.units import counted
from islands.model.families.terms import transform_fields
from islands.running.tasks.record import Record
from islands.version import __version__


def scored_data(record: Record) -> str:
    """Describe the rows that the score refers to, and how their missing values were treated."""
    dataset = record.problem.dataset
    rows = counted(dataset.n_rows, "row")
    if dataset.n_missing:
        return f"{rows}, with {counted(dataset.n_missing, 'missing cell')} imputed by structural EM"
    if not any(variable.n_missing and variable.kind != "empty" for variable in dataset.variables):
        return f"{rows}, as read"
    how = {"drop": "those that are complete", "state": "with missing as a state"}
    return f"{rows}, {how.get(record.problem.options.reading.missing, 'as read')}"


def summary(record: Record) -> dict[str, Any]:
    """Return the content of `summary.json`."""
    problem = record.problem
    progress = record.progress
    variables = problem.dataset.in_file_order
    settings = problem.options.flat() | {"max_parents": problem.search_knowledge.max_parents}
    return {
        "score": record.score,
        "status": progress.status,
        "reason": progress.reason,
        "epochs": progress.epoch,
        f"{record.work_unit}s": record.work_done,
        "ranks": progress.ranks,
        "search_seconds": round(progress.seconds, 3),
        "arcs": len(record.arcs),
        "seed": problem.options.searching.seed,
        "table": problem.dataset.source,
        "rows": problem.dataset.n_rows,
        "data_hash": problem.dataset.digest,
        "score_refers_to": scored_data(record),
        "lags": problem.dataset.timing.n_lags,
        "time_column": problem.dataset.timing.time_column,
        "penalty_factor": problem.dataset.timing.penalty_factor,
        "factors": problem.factors.number,
        "settings": settings,
        "islands": list(map(asdict, record.islands)),
        "pair_scan": record.pair_scan.facts() if record.pair_scan else None,
        "variables": [variable.name for variable in variables],
        "states": {variable.name: variable.states for variable in variables if variable.states},
        "cut_points": {
            variable.name: variable.cut_points
            for variable in variables
            if variable.kind == "binned"
        },
        "measurements": {
            variable.name: transform_fields(variable.transform)
            | {name: getattr(variable.profile, name) for name in ("low", "high", "point_mass")}
            | {"sources": variable.sources}
            for variable in variables
            if variable.transform
        },
        "left_out": problem.dataset.left_out,
        "versions": {
            "islands": __version__,
            "python": platform.python_version(),
            **{library.__name__: library.__version__ for library in (np, numba, h5py)},
        },
    }

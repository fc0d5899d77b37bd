"""A fitted network, applied to rows that it has not seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bncore.arrays import Floats
from islands.api.frames import own_column
from islands.api.keywords import FileKeywords
from islands.errors import InputError, suggestion, warn_caller
from islands.models.inference import prediction
from islands.models.likelihood import log_likelihoods
from islands.models.model import Model
from islands.runs.findings import Findings
from islands.schema.arcs import node_numbers
from islands.schema.new_rows import NewRows, count_rows, open_rows, read_rows
from islands.tables.settings import Reading
from islands.tables.sheet import Sheet, normalised
from islands.tasks.options import parse_options
from islands.tasks.problem import Problem
from islands.units import counted

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(eq=False)
class Evaluation:
    """Log-likelihoods are in nats, and means for a row. Higher is better."""

    log_likelihood: float
    log_likelihood_no_arcs: float  # of the graph with no arcs, fitted to the same table
    rows: int
    blank_cells: int
    unseen_cells: int  # new states and outliers
    variables: "DataFrame" = field(repr=False)  # each one's part of the above
    by_row: Floats = field(repr=False)


def _reading(problem: Problem, options: Mapping[str, Any]) -> Reading:
    """The run's own, but for what differs from one file to the next."""
    for name in options.keys() - (known := FileKeywords.__annotations__):
        raise InputError(f"there is no option {name!r} for new rows{suggestion(name, known)}")
    return replace(replace(problem.options.reading, sheet=None), **parse_options(options))


def _warn(sheet: Sheet, rows: NewRows, rule: str) -> None:
    """`rule` is what becomes of unseen cells."""
    for line in sheet.warnings:
        warn_caller(line)
    if number := sum(len(unseen.rows) for unseen in rows.unseen):
        warn_caller(
            f"{rows.first_unseen} is unlike anything that the run learned from; "
            f"{rule} ({counted(number, 'cell')} in all)"
        )


def evaluate(problem: Problem, findings: Findings, table: Any, options: FileKeywords) -> Evaluation:
    import pandas as pd

    dataset, reading = problem.dataset, _reading(problem, options)
    model = findings.model()
    sheet = open_rows(table, dataset, reading)
    counts = count_rows(sheet, reading)
    rows = read_rows(sheet, dataset, reading)
    is_filled = np.array(rows.is_known.any(axis=0))
    is_filled[np.concatenate([unseen.rows for unseen in rows.unseen])] = True
    if not (counts := counts * is_filled).any():  # a blank row would flatter the mean
        raise InputError(f"every cell of {sheet.source} is blank")
    n_cases = int(counts.sum())
    _warn(sheet, rows, f"such a cell counts as 1 row in {dataset.n_rows + 1:,}")
    logs = log_likelihoods(model, findings.model_without_arcs, rows, dataset.n_rows)
    parts = {}
    for node, variable in enumerate(dataset.variables):
        n_unseen = counts[rows.unseen[node].rows].sum()
        parts[variable.name] = {
            "log_likelihood": logs.with_arcs[node] @ counts / n_cases,
            "log_likelihood_no_arcs": logs.no_arcs[node] @ counts / n_cases,
            "blank_cells": n_cases - counts @ rows.is_known[node] - n_unseen,
            "unseen_cells": n_unseen,
        }
    names = pd.Index([variable.name for variable in dataset.in_file_order], name="variable")
    variables = pd.DataFrame([parts[name] for name in names], names)
    totals = {str(column): part.sum().item() for column, part in variables.items()}
    return Evaluation(
        rows=n_cases, variables=variables, by_row=logs.with_arcs.sum(axis=0), **totals
    )


def predict(
    problem: Problem, model: Model, table: Any, target: str, options: FileKeywords
) -> "DataFrame":
    import pandas as pd

    dataset, reading = problem.dataset, _reading(problem, options)
    (node,) = node_numbers([normalised(target)], dataset, "--target").tolist()
    sheet = open_rows(table, dataset, reading, dataset.variables[node])
    rows = read_rows(sheet, dataset, reading, ignored=node)
    _warn(sheet, rows, "such a cell is taken for blank")
    answers, states = prediction.predict(model, rows, node), model.states[node]
    index = None
    if isinstance(table, pd.DataFrame) and not reading.variables_in_rows:
        index = table.index
    if states:
        frame = pd.DataFrame(answers, columns=[f"P({target}={state})" for state in states])
        estimates = answers.argmax(axis=1)
    else:
        frame = pd.DataFrame({f"sd({target})": answers[:, 1]})
        estimates = answers[:, 0]
    frame.insert(0, target, own_column(dataset.variables[node], estimates))
    return frame if index is None else frame.set_axis(index)

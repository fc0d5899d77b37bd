"""What becomes of a dataset's missing cells, and of the variables that do not vary without them."""

import numpy as np

from bncore.arrays import Bools
from islands.data.dataset import MISSING, Dataset
from islands.data.sources import cell_text
from islands.errors import InputError
from islands.units import counted

_MISSING_STATE = "(missing)"


def _keep_rows(dataset: Dataset, is_kept: Bools, others: str) -> None:
    if is_kept.all():
        return
    dataset.notes.append(f"Dropped {counted(int((~is_kept).sum()), others)}.")
    dataset.codes, dataset.values, _, dataset.experiments, _ = dataset.cells.take_rows(
        np.flatnonzero(is_kept)
    )


def _drop_incomplete_rows(dataset: Dataset) -> None:
    complete = ~(dataset.codes == MISSING).any(axis=0)
    if not complete.any():
        raise InputError(f"no row of {dataset.source} is complete, so --missing drop leaves none")
    _keep_rows(dataset, complete, "incomplete row")
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if variable.kind == "category":
            kept, codes[:] = np.unique(codes, return_inverse=True)
            variable.states = [variable.states[state] for state in kept]


def _mark_constants(dataset: Dataset) -> None:
    least, most = np.fmin.reduce(dataset.values, axis=1), np.fmax.reduce(dataset.values, axis=1)
    if not (varies := least < most).all():
        for node, value in zip(dataset.cells.measured[~varies], least[~varies], strict=True):
            dataset.variables[node].states = [cell_text(float(value))]
        dataset.values = dataset.values[varies]
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if len(variable.states) == 1 and variable.kind != "empty":
            variable.kind, codes[:] = "constant", 0


def settle_missing(dataset: Dataset, method: str) -> None:
    """Leave MISSING only in the cells that are to be imputed."""
    if method == "impute" and all(variable.n_missing for variable in dataset.variables):
        n_rows, has_value = dataset.n_rows, (dataset.codes != MISSING).any(axis=0)
        if has_value.any():
            _keep_rows(dataset, has_value, "wholly missing row")
        for variable in dataset.variables:
            variable.n_missing -= n_rows - dataset.n_rows
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if not variable.states and variable.kind != "measurement":
            variable.kind, variable.states, codes[:] = "empty", [_MISSING_STATE], 0
        elif variable.n_missing and method == "state":
            codes[codes == MISSING] = len(variable.states)
            label = _MISSING_STATE
            while label in variable.states:
                label = f"({label})"
            variable.states.append(label)
    if method == "drop":
        _drop_incomplete_rows(dataset)
    _mark_constants(dataset)

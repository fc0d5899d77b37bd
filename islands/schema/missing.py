"""What becomes of a dataset's missing cells, and of the variables that do not vary without them."""

import numpy as np

from bncore.arrays import Bools
from islands.errors import InputError
from islands.schema.dataset import MISSING, Dataset
from islands.tables.sheet import Sheet
from islands.tables.sources import cell_text
from islands.units import counted

_MISSING_STATE = "(missing)"


def _drop_unseen_states(dataset: Dataset) -> None:
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if variable.kind == "category":
            kept, codes[:] = np.unique(codes, return_inverse=True)
            variable.states = [variable.states[state] for state in kept]
            if variable.dtype:
                variable.dtype["values"] = [variable.dtype["values"][state] for state in kept]


def _mark_constants(dataset: Dataset) -> None:
    least, most = np.fmin.reduce(dataset.values, axis=1), np.fmax.reduce(dataset.values, axis=1)
    if not (varies := least < most).all():
        for node, value in zip(dataset.data.continuous[~varies], least[~varies], strict=True):
            dataset.variables[node].states = [cell_text(float(value))]
            dataset.variables[node].dtype = None
        dataset.values = dataset.values[varies]
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if len(variable.states) == 1 and variable.kind != "empty":
            variable.kind, codes[:] = "constant", 0


def _rows_to_keep(dataset: Dataset, method: str, sheet: Sheet) -> Bools:
    is_kept = np.ones(dataset.n_rows, bool)
    if method == "drop":
        filled = [variable.kind != "empty" for variable in dataset.variables]
        is_kept = (dataset.codes != MISSING)[filled].all(axis=0)
        if not is_kept.any():
            raise InputError(
                f"no row of {dataset.source} is complete, so --missing drop leaves none"
            )
    elif method == "impute" and all(variable.n_missing for variable in dataset.variables):
        has_value = (dataset.codes != MISSING).any(axis=0)
        is_kept = has_value if has_value.any() else is_kept
        for variable in dataset.variables:
            variable.n_missing -= sheet.count_cases(~is_kept)
    return is_kept


def settle_missing(dataset: Dataset, method: str, sheet: Sheet) -> Bools:
    """Leave MISSING only in the cells that are to be imputed. Returns which rows are kept."""
    for variable in dataset.variables:
        if not variable.states and variable.kind != "measurement":
            variable.kind = "empty"
    if not (is_kept := _rows_to_keep(dataset, method, sheet)).all():
        dropped = "incomplete row" if method == "drop" else "wholly missing row"
        dataset.notes.append(f"Dropped {counted(sheet.count_cases(~is_kept), dropped)}.")
        dataset.codes, dataset.values, *_ = dataset.data.take_rows(np.flatnonzero(is_kept))
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if variable.kind == "empty":
            variable.states, codes[:] = [_MISSING_STATE], 0
        elif variable.n_missing and method == "state":
            codes[codes == MISSING] = len(variable.states)
            label = _MISSING_STATE
            while label in variable.states:
                label = f"({label})"
            variable.states.append(label)
    if method == "drop":
        _drop_unseen_states(dataset)
    _mark_constants(dataset)
    return is_kept

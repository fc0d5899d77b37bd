"""Apply the --missing option to a dataset, and mark the variables that are constant or empty."""

import numpy as np

from bncore.arrays import Bools
from islands.common.errors import InputError
from islands.common.units import counted
from islands.data.schema.dataset import MISSING_CODE, Dataset
from islands.data.tables.sheet import Sheet
from islands.data.tables.sources import cell_text

_MISSING_STATE = "(missing)"


def _drop_unseen_states(dataset: Dataset) -> None:
    """Remove the states that no longer occur once incomplete rows have been dropped."""
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if variable.kind == "category":
            kept, codes[:] = np.unique(codes, return_inverse=True)
            variable.states = [variable.states[state] for state in kept]
            if variable.dtype:
                variable.dtype["values"] = [variable.dtype["values"][state] for state in kept]


def _mark_constants(dataset: Dataset) -> None:
    """Turn each variable that has only one value into a constant, which has a single state."""
    minimum = np.fmin.reduce(dataset.values, axis=1)
    maximum = np.fmax.reduce(dataset.values, axis=1)
    varies = minimum < maximum
    if not varies.all():
        for node, value in zip(dataset.data.continuous[~varies], minimum[~varies], strict=True):
            dataset.variables[node].states = [cell_text(float(value))]
            dataset.variables[node].dtype = None
        dataset.values = dataset.values[varies]
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if len(variable.states) == 1 and variable.kind != "empty":
            variable.kind = "constant"
            codes[:] = 0


def _rows_to_keep(dataset: Dataset, method: str, sheet: Sheet) -> Bools:
    """Return the rows to keep: complete ones under "drop", those with any value under "impute".

    The rows that "impute" drops are also subtracted from each variable's count of missing values.
    """
    is_kept = np.ones(dataset.n_rows, bool)
    if method == "drop":
        filled = [variable.kind != "empty" for variable in dataset.variables]
        is_kept = (dataset.codes != MISSING_CODE)[filled].all(axis=0)
        if not is_kept.any():
            raise InputError(
                f"no row of {dataset.source} is complete, so --missing drop leaves none"
            )
    elif method == "impute" and all(variable.n_missing for variable in dataset.variables):
        has_value = (dataset.codes != MISSING_CODE).any(axis=0)
        is_kept = has_value if has_value.any() else is_kept
        for variable in dataset.variables:
            variable.n_missing -= sheet.count_cases(~is_kept)
    return is_kept


def settle_missing(dataset: Dataset, method: str, sheet: Sheet) -> Bools:
    """Handle the missing values by `method`, in place, and return which rows are kept.

    Afterwards, the code MISSING_CODE remains only in the cells that are to be imputed.
    """
    for variable in dataset.variables:
        if not variable.states and variable.kind != "measurement":
            variable.kind = "empty"
    is_kept = _rows_to_keep(dataset, method, sheet)
    if not is_kept.all():
        dropped = "incomplete row" if method == "drop" else "wholly missing row"
        dataset.notes.append(f"Dropped {counted(sheet.count_cases(~is_kept), dropped)}.")
        kept = dataset.data.take_rows(np.flatnonzero(is_kept))
        dataset.codes = kept.codes
        dataset.values = kept.values
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if variable.kind == "empty":
            variable.states = [_MISSING_STATE]
            codes[:] = 0
        elif variable.n_missing and method == "state":
            codes[codes == MISSING_CODE] = len(variable.states)
            label = _MISSING_STATE
            while label in variable.states:
                label = f"({label})"
            variable.states.append(label)
            variable.is_ordinal = False  # that state has no place in the order
    if method == "drop":
        _drop_unseen_states(dataset)
    _mark_constants(dataset)
    for variable in dataset.variables:
        variable.is_ordinal &= len(variable.states) > 2  # two states are in order either way
    return is_kept

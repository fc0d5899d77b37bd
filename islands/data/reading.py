"""From a user's table to a Dataset."""

from typing import Any

import numpy as np

from bncore.arrays import Bools
from islands.data.columns import Column, NumberColumn, TextColumn
from islands.data.dataset import MISSING, Dataset
from islands.data.limits import MOST_BITSET_BYTES
from islands.data.numbers import fitting_marks, is_number
from islands.data.settings import Reading
from islands.data.sheet import Sheet, read_sheet
from islands.data.variables import interpret
from islands.errors import InputError, suggestion
from islands.settings import flag
from islands.units import counted

_MISSING_STATE = "(missing)"
_NEVER_LABELS = {"?", "*"}  # unlike NA, which may be North America


def _check_names(sheet: Sheet, reading: Reading) -> None:
    places: dict[str, int] = {}
    for place, name in enumerate(sheet.names, 1):
        if name and places.setdefault(name, place) != place:
            hint = "; is the header row missing?" if fitting_marks([name]) else ""
            raise InputError(
                f"{sheet.source}: columns {places[name]} and {place} are both named {name!r}{hint}"
            )
    for option in ("columns", "exclude", "categorical", "numeric"):
        for name in getattr(reading, option):
            if name not in places and (option, name) != ("categorical", "*"):
                raise InputError(
                    f"{flag(option)}: {sheet.source} has no column {name!r}"
                    + suggestion(name, places)
                )
    for name in set(reading.categorical) & set(reading.numeric):
        raise InputError(f"{name!r} is in both --categorical and --numeric")


def _wanted_columns(sheet: Sheet, reading: Reading) -> dict[int, Column]:
    """By their places, each with its missing values found."""
    wanted = set(reading.columns or sheet.names) - set(reading.exclude)
    columns: dict[int, Column] = {}
    for place, (name, (_, cells)) in enumerate(zip(sheet.names, sheet.frame.items(), strict=True)):
        if name in wanted:
            kind = NumberColumn if cells.dtype.kind in "iuf" else TextColumn
            columns[place] = kind(name, cells, sheet, reading.missing_values)
    return columns


def _note_doubts(sheet: Sheet, columns: list[Column], reading: Reading) -> None:
    texts = [column for column in columns if isinstance(column, TextColumn)]
    like_data = {c.name for c in columns if "." in c.name and is_number(c.name, ".")}
    if len(like_data | {c.name for c in texts if c.name in c.texts}) > len(columns) / 2:
        sheet.notes.append("The columns' names look like data: is the header row missing?")
    labels = (column for column in texts if not column.marks)
    if mixed := [
        c.name for c in labels if len({*map(str.casefold, c.present)}) < len({*c.present})
    ]:
        sheet.notes.append(
            f"Labels that differ only in case are kept apart in {counted(len(mixed), 'column')}, "
            f"such as {mixed[0]!r}."
        )
    for token in reading.missing_values or ():
        if not is_number(token, ".") and not any(token in column.tokens for column in columns):
            sheet.notes.append(f"No cell is {token!r}, which --missing-values lists.")


def _decimal_mark(columns: list[Column], sheet: Sheet) -> str | None:
    """The mark that the table as a whole shows, if it shows one."""
    shown = [mark for mark in ",." if any(column.shows(mark) for column in columns)]
    if len(shown) == 1:
        return shown[0]
    return "." if sheet.delimiter in (",", None) else None


def _keep_rows(dataset: Dataset, is_kept: Bools, others: str) -> None:
    if is_kept.all():
        return
    dataset.notes.append(f"Dropped {counted(int((~is_kept).sum()), others)}.")
    dataset.codes, dataset.values, _ = dataset.cells.take_rows(np.flatnonzero(is_kept))


def _drop_incomplete_rows(dataset: Dataset) -> None:
    complete = ~(dataset.codes == MISSING).any(axis=0)
    if not complete.any():
        raise InputError(f"no row of {dataset.source} is complete, so --missing drop leaves none")
    _keep_rows(dataset, complete, "incomplete row")
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if variable.kind == "category":
            kept, codes[:] = np.unique(codes, return_inverse=True)
            variable.states = [variable.states[state] for state in kept]


def _settle_missing(dataset: Dataset, method: str) -> None:
    """Leave MISSING only in the cells that are to be imputed."""
    if method == "impute" and all(variable.n_missing for variable in dataset.variables):
        n_rows, has_value = dataset.n_rows, (dataset.codes != MISSING).any(axis=0)
        if has_value.any():
            _keep_rows(dataset, has_value, "wholly missing row")
        for variable in dataset.variables:
            variable.n_missing -= n_rows - dataset.n_rows
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if not variable.states:
            variable.kind, variable.states, codes[:] = "empty", [_MISSING_STATE], 0
        elif variable.n_missing and method == "state":
            codes[codes == MISSING] = len(variable.states)
            label = _MISSING_STATE
            while label in variable.states:
                label = f"({label})"
            variable.states.append(label)
    if method == "drop":
        _drop_incomplete_rows(dataset)
    for variable, codes in zip(dataset.variables, dataset.codes, strict=True):
        if len(variable.states) == 1 and variable.kind != "empty":
            variable.kind, codes[:] = "constant", 0


def read_dataset(table: Any, reading: Reading) -> Dataset:
    """Read a file or a data frame as `reading` says."""
    sheet = read_sheet(table, reading.encoding, reading.sheet)
    if not len(sheet.frame):
        raise InputError(f"{sheet.source} has a header but no rows")
    _check_names(sheet, reading)
    columns = _wanted_columns(sheet, reading)
    _note_doubts(sheet, list(columns.values()), reading)
    shown_missing = _NEVER_LABELS & {token for c in columns.values() for token in c.tokens}
    mark = reading.decimal or _decimal_mark(list(columns.values()), sheet)
    left_out = {name: "as asked" for place, name in enumerate(sheet.names) if place not in columns}
    kept = []
    for place, column in columns.items():
        if isinstance(column, TextColumn) and shown_missing - column.tokens:
            column.set_missing(shown_missing)
        found = interpret(column, reading, mark) if column.name else "for having no name"
        if not isinstance(found, str):
            variable, codes = found
            variable.place, variable.missing_tokens = place, sorted(column.tokens)
            variable.n_missing = int(np.count_nonzero(codes == MISSING))
            kept.append(found)
        elif column.name or column.count_distinct():
            left_out[column.name or f"column {place + 1}"] = found
    if len(kept) < 2:
        reasons = "".join(
            f"; {name!r} is left out {why}" for name, why in list(left_out.items())[:5]
        )
        raise InputError(
            f"{sheet.source} has {counted(len(kept), 'usable column')}, and a network needs two"
            + (reasons or "; are its cells split by commas, semicolons or tabs?")
        )
    kept.sort(key=lambda found: found[0].name)
    codes = np.stack([codes for _, codes in kept])
    variables, values = [variable for variable, _ in kept], np.zeros((0, codes.shape[1]))
    dataset = Dataset(sheet.source, variables, codes, values, left_out, sheet.notes)
    _settle_missing(dataset, reading.missing)
    if dataset.arity.sum() * dataset.n_rows > 8 * MOST_BITSET_BYTES:
        raise InputError(
            f"{sheet.source} has {dataset.arity.sum():,} states in all and {dataset.n_rows:,} "
            f"rows; their product is past the limit of {8 * MOST_BITSET_BYTES:,}"
        )
    return dataset

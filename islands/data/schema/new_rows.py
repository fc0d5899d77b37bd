"""Read new rows for `evaluate`, `predict` and `impute`, using the variables of the training table.

Nothing is inferred from the new rows: kinds, states, bins and transforms stay as they were learned.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bncore.arrays import Bools, Floats, Ints, Unsigned
from islands.common.errors import InputError, suggestion
from islands.common.units import some
from islands.data.rows import MISSING, SET, UNSEEN, Rows
from islands.data.schema.columns import Column, TextColumn, make_column
from islands.data.schema.counts import read_counts
from islands.data.schema.dataset import Dataset, Variable
from islands.data.schema.dates import dates_as_numbers
from islands.data.schema.experiments import read_interventions
from islands.data.schema.reading import decimal_mark
from islands.data.schema.transform import Transform
from islands.data.tables.loading import frame_of_rows, read_sheet
from islands.data.tables.numbers import MISSING_AMONG_NUMBERS, is_number, to_number
from islands.data.tables.settings import Reading
from islands.data.tables.sheet import ColumnCells, Sheet

_NO_VALUE = -1
_NO_SUCH_STATE = -2
# A value so many standard deviations from the mean is an outlier, even if the training table had
# no outliers and so set no bounds.
_MAX_STANDARD_DEVIATIONS = 1e6


def _sheet_of_array(table: Any, dataset: Dataset, target: Variable | None) -> Sheet:
    """Name an array's columns, which are those of the training table, or all but the target."""
    frame = frame_of_rows(table)
    at_place = {variable.place: variable.name for variable in dataset.variables}
    width = max(len(at_place) + len(dataset.left_out), max(at_place) + 1)
    names = [at_place.get(place, "") for place in range(width)]
    if target and frame.shape[1] == width - 1:
        names.remove(target.name)
    if frame.shape[1] != len(names):
        raise InputError(f"the array has shape {frame.shape}, and the run's table {width} columns")
    return Sheet("the array", frame.set_axis(names, axis=1).set_axis(range(1, len(frame) + 1)))


def open_rows(
    table: Any,
    dataset: Dataset,
    reading: Reading,
    target: Variable | None = None,
    as_text: bool = False,
) -> Sheet:
    """Open a table of new rows. Even empty rows are kept, so that the results line up with it.

    With `as_text`, the numbers of a text file stay as they are written.
    """
    if isinstance(table, list | tuple) or (isinstance(table, np.ndarray) and not table.dtype.names):
        table = _sheet_of_array(table, dataset, target)
    labelled = tuple(v.name for v in dataset.variables if v.states and not v.cut_points)
    known = {*dataset.names, *dataset.left_out}
    sheet = read_sheet(
        table, replace(reading, categorical=("*",) if as_text else labelled, bins=None), known
    )
    if not len(sheet.frame):
        raise InputError(f"{sheet.source} has a header but no rows")
    return sheet


def count_rows(sheet: Sheet, reading: Reading) -> Ints:
    """Return the number of cases that each row stands for, which may be 0."""
    if reading.counts in sheet.names:
        return read_counts(sheet, reading.counts, reading.decimal or ".", 1)
    return np.ones(len(sheet.frame), np.int64)


def _is_missing(text: str, variable: Variable, column: TextColumn, reading: Reading) -> bool:
    """Return whether a text means a missing value, here or in the training table."""
    is_default_word = reading.missing_values is None and text.lower() in MISSING_AMONG_NUMBERS
    return is_default_word or text in column.tokens or text in variable.missing_tokens


def label_key(text: str, mark: str) -> str | float:
    """Return a key that ignores a label's spelling, so that 1 matches 1.0 and TRUE matches True."""
    if is_number(text, mark):
        return to_number(text, mark)
    return text.lower() if text.lower() in ("true", "false") else text


def _states(column: TextColumn, variable: Variable, reading: Reading, mark: str) -> Ints:
    """Return each row's state code, which is negative for a missing value or an unseen state."""
    exact = {label: code for code, label in enumerate(variable.states)}
    alike = {label_key(label, m): code for m in ",." for label, code in exact.items()}

    def code_of(text: str) -> int:
        if text in exact:
            return exact[text]
        if _is_missing(text, variable, column, reading):
            return _NO_VALUE
        return alike.get(label_key(text, mark), _NO_SUCH_STATE)

    return np.array(list(map(code_of, column.texts)), np.int32)[column.rows]


def _numbers(column: Column, variable: Variable, reading: Reading, mark: str | None) -> Floats:
    """Return each row's number, or NaN if it is missing. Dates are converted as in training."""
    if isinstance(column, TextColumn):
        column.set_missing({t for t in column.texts if _is_missing(t, variable, column, reading)})
        if not column.marks and variable.date_format is not None:
            if (dates := dates_as_numbers(column.present, variable.date_format)) is None:
                raise InputError(
                    f"{column.place_of(column.present[0])}: write its dates as 2021-03-25"
                )
            return column.by_row(dates.numbers)
        if not column.marks:
            words = [text for text in column.present if not is_number(text, mark or ".")]
            if words:
                raise InputError(
                    f"{column.place_of(words[0])} is not a number, as it was in the run"
                )
    numbers = column.numbers(mark, is_continuous=True)
    values = np.full(len(column.sheet.frame), np.nan) if numbers is None else column.by_row(numbers)
    if variable.transform and np.isinf(values).any():
        place = column.as_text_column().place_of_row(int(np.isinf(values).argmax()))
        raise InputError(f"{place} is infinite, which a continuous variable cannot be")
    return values


def is_beyond_model(values: Floats, transform: Transform) -> Bools:
    """Tell which values have no logarithm where one is taken, or are absurdly far out."""
    with np.errstate(over="ignore"):
        is_far = np.abs(transform.standardise(values)) > _MAX_STANDARD_DEVIATIONS
    return is_far if transform.log_shift is None else is_far | (values <= -transform.log_shift)


def _read_column(
    column: Column, variable: Variable, reading: Reading, mark: str | None
) -> tuple[np.ndarray, Unsigned]:
    """Return a column's codes or values, and the status of each."""
    if transform := variable.transform:
        values = _numbers(column, variable, reading, mark)
        is_missing = np.isnan(values)
        status = is_missing * MISSING | is_beyond_model(values, transform) * UNSEEN
        return np.where(is_missing, transform.invert(np.zeros(1)), values), status
    has_labels = isinstance(column, TextColumn) and not {*column.present}.isdisjoint(
        variable.states
    )
    if variable.cut_points and not has_labels:  # sampled rows hold the labels of the bins
        values = _numbers(column, variable, reading, mark)
        codes = np.where(np.isnan(values), _NO_VALUE, np.searchsorted(variable.cut_points, values))
    elif variable.kind == "empty":
        codes = np.full(len(column.sheet.frame), _NO_VALUE)
    else:
        codes = _states(column.as_text_column(), variable, reading, mark or ".")
    if reading.missing == "state" and variable.n_missing and variable.kind != "empty":
        codes[codes == _NO_VALUE] = len(variable.states) - 1
    status = (codes == _NO_VALUE) * MISSING | (codes == _NO_SUCH_STATE) * UNSEEN
    return codes.clip(0).astype(np.uint16), status


def _find_columns(sheet: Sheet, dataset: Dataset, ignored: int | None) -> dict[int, ColumnCells]:
    """Return the cells of each variable that the sheet has, by node, and warn of absent ones."""
    number_of = {name: node for node, name in enumerate(dataset.names) if node != ignored}
    found: dict[int, ColumnCells] = {}
    for name, cells in zip(sheet.names, sheet.every_column(), strict=True):
        if name in number_of and found.setdefault(number_of[name], cells) is not cells:
            raise InputError(f"{sheet.source} has two columns named {name!r}")
    if set(sheet.names).isdisjoint(dataset.names):
        raise InputError(
            f"{sheet.source} has none of the run's variables ({some(dataset.names, 4)}); "
            f"its columns are named {some(sheet.names, 4)}"
        )
    absent = [
        name
        for name, node in number_of.items()
        if node not in found and len(dataset.variables[node].states) != 1
    ]
    if absent:
        others = set(sheet.names) - {*dataset.names, *dataset.left_out}
        sheet.warnings.append(
            f"{sheet.source} has no column {some(list(map(repr, absent)))}, "
            "so those values count as missing"
            + (suggestion(absent[0], others) or ". Add an empty column if that is intended.")
        )
    return found


def _mark_interventions(
    status: Unsigned, sheet: Sheet, dataset: Dataset, column: str, missing_texts: list[str]
) -> None:
    """Mark the cells that the `column` of interventions says were set."""
    experiments = read_interventions(sheet, column, missing_texts, dataset.names)
    for own, name in zip(status, dataset.names, strict=True):
        own[np.array([name in names for names in experiments.names])[experiments.rows]] |= SET


def read_rows(
    sheet: Sheet, dataset: Dataset, reading: Reading, ignored: int | None = None
) -> tuple[Rows, str]:
    """Read each variable but the `ignored` one. A column that is absent counts as missing.

    Return the rows, and for messages a description of one unseen cell, if there is any.
    """
    columns: dict[int, Column] = {}
    codes = reading.missing_codes({*sheet.names, *dataset.names, *dataset.left_out})
    reading = replace(reading, missing_values=codes.everywhere)
    for node, cells in _find_columns(sheet, dataset, ignored).items():
        columns[node] = make_column(dataset.variables[node].name, cells, sheet, codes)
    mark = reading.decimal or decimal_mark(list(columns.values()), sheet)

    status = np.full((len(dataset.variables), len(sheet.frame)), MISSING)
    found: list[np.ndarray] = [np.zeros(len(sheet.frame), np.uint16)] * len(status)
    for node, column in columns.items():
        found[node], status[node] = _read_column(column, dataset.variables[node], reading, mark)
    if (name := reading.interventions) is not None and name in sheet.names:
        _mark_interventions(status, sheet, dataset, name, codes.of(name))

    rows = Rows(found, status)
    for node, column in columns.items():
        if (is_unseen := rows.is_unseen[node]).any():
            return rows, column.as_text_column().place_of_row(int(is_unseen.argmax()))
    return rows, ""

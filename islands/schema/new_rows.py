"""Rows that a run has not seen, read by its own schema: nothing is decided anew from them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.errors import InputError, suggestion
from islands.schema.columns import Column, NumberColumn, TextColumn
from islands.schema.counts import read_counts
from islands.schema.dataset import Dataset, Variable
from islands.schema.dates import as_moments
from islands.schema.experiments import read_interventions
from islands.schema.reading import decimal_mark
from islands.tables.loading import frame_of_rows, read_sheet
from islands.tables.numbers import MISSING_AMONG_NUMBERS, is_number, to_number
from islands.tables.settings import Reading
from islands.tables.sheet import ColumnCells, Sheet
from islands.units import some

_BLANK, _UNSEEN = -1, -2
_MOST_DEVIATIONS = 1e6  # a value further out is wild, though the run saw none and set no bounds


class Unseen(NamedTuple):
    """A column's cells that the model has no place for: new states, or wild values."""

    rows: Ints
    values: Floats  # a measurement's


@dataclass
class NewRows:
    columns: list[np.ndarray]  # by variable: codes, or values in own units; any where not known
    is_known: Bools  # (variables, rows); neither blank nor unseen
    is_natural: Bools  # known, and not set by an experimenter
    unseen: list[Unseen]
    first_unseen: str = ""  # where one is, in words

    @property
    def n_rows(self) -> int:
        return self.is_known.shape[1]


def _named(table: Any, dataset: Dataset, target: Variable | None) -> Sheet:
    """Name an array's columns. It has those of the run's table, or all but the target."""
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
    table: Any, dataset: Dataset, reading: Reading, target: Variable | None = None
) -> Sheet:
    """Open a table with every row that it has, blank or not, so that the answers line up."""
    if isinstance(table, list | tuple) or (isinstance(table, np.ndarray) and not table.dtype.names):
        table = _named(table, dataset, target)
    labelled = tuple(v.name for v in dataset.variables if v.states and not v.cut_points)
    known = {*dataset.names, *dataset.left_out}
    sheet = read_sheet(table, replace(reading, categorical=labelled, bins=None), known)
    if not len(sheet.frame):
        raise InputError(f"{sheet.source} has a header but no rows")
    return sheet


def count_rows(sheet: Sheet, reading: Reading) -> Ints:
    """The number of cases that each row stands for, which may be 0."""
    if reading.counts in sheet.names:
        return read_counts(sheet, reading.counts, reading.decimal or ".", 1)
    return np.ones(len(sheet.frame), np.int64)


def _is_blank(text: str, variable: Variable, column: TextColumn, reading: Reading) -> bool:
    is_usual = reading.missing_values is None and text.lower() in MISSING_AMONG_NUMBERS
    return is_usual or text in column.tokens or text in variable.missing_tokens


def _sense(text: str, mark: str) -> str | float:
    """What a label is, however it is spelled: 1 is 1.0, and a spreadsheet's TRUE is True."""
    if is_number(text, mark):
        return to_number(text, mark)
    return text.lower() if text.lower() in ("true", "false") else text


def _states(column: TextColumn, variable: Variable, reading: Reading, mark: str) -> Ints:
    exact = {label: code for code, label in enumerate(variable.states)}
    alike = {_sense(label, m): code for m in ",." for label, code in exact.items()}
    codes = [
        exact.get(text, _BLANK)
        if text in exact or _is_blank(text, variable, column, reading)
        else alike.get(_sense(text, mark), _UNSEEN)
        for text in column.texts
    ]
    return np.array(codes, np.int32)[column.rows]


def _numbers(column: Column, variable: Variable, reading: Reading, mark: str | None) -> Floats:
    if isinstance(column, TextColumn):
        column.set_missing({t for t in column.texts if _is_blank(t, variable, column, reading)})
        if not column.marks and variable.date_format is not None:
            if (moments := as_moments(column.present, variable.date_format)) is None:
                raise InputError(
                    f"{column.place_of(column.present[0])}: write its dates as 2021-03-25"
                )
            return column.by_row(moments.numbers)
        for text in () if column.marks else column.present:
            if not is_number(text, mark or "."):
                raise InputError(f"{column.place_of(text)} is not a number, as it was in the run")
    numbers = column.numbers(mark, is_continuous=True)
    values = np.full(len(column.sheet.frame), np.nan) if numbers is None else column.by_row(numbers)
    if variable.transform and np.isinf(values).any():
        place = column.spelled().place_of_row(int(np.isinf(values).argmax()))
        raise InputError(f"{place} is infinite, which a measurement cannot be")
    return values


def _read_column(
    column: Column, variable: Variable, reading: Reading, mark: str | None
) -> tuple[np.ndarray, Bools, Unseen]:
    """Its codes or values, which of them are known, and the unseen cells."""
    if transform := variable.transform:
        values = _numbers(column, variable, reading, mark)
        with np.errstate(over="ignore"):
            modelled = transform.apply(values)
        is_unseen = transform.is_wild(values) | (np.abs(modelled) > _MOST_DEVIATIONS)
        if transform.log_shift is not None:
            is_unseen |= values <= -transform.log_shift
        is_known = ~(is_unseen | np.isnan(values))
        known = np.where(is_known, values, transform.invert(np.zeros(1)))
        return known, is_known, Unseen(np.flatnonzero(is_unseen), values[is_unseen])
    has_labels = isinstance(column, TextColumn) and not {*column.present}.isdisjoint(
        variable.states
    )
    if variable.cut_points and not has_labels:  # drawn rows have the bins' own
        values = _numbers(column, variable, reading, mark)
        codes = np.where(np.isnan(values), _BLANK, np.searchsorted(variable.cut_points, values))
    elif variable.kind == "empty":
        codes = np.full(len(column.sheet.frame), _BLANK)
    else:
        codes = _states(column.spelled(), variable, reading, mark or ".")
    if reading.missing == "state" and variable.n_missing and variable.kind != "empty":
        codes[codes == _BLANK] = len(variable.states) - 1
    unseen = Unseen(np.flatnonzero(codes == _UNSEEN), np.zeros(0))
    return codes.clip(0).astype(np.uint16), codes >= 0, unseen


def _find_columns(sheet: Sheet, dataset: Dataset, ignored: int | None) -> dict[int, ColumnCells]:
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
            + (suggestion(absent[0], others) or ". Add a blank column if that is intended.")
        )
    return found


def _take_out_set_cells(
    rows: NewRows, sheet: Sheet, dataset: Dataset, reading: Reading, blanks: list[str]
) -> None:
    assert reading.interventions
    experiments = read_interventions(sheet, reading.interventions, blanks, dataset.names)
    for node, name in enumerate(dataset.names):
        is_set = np.array([name in names for names in experiments.names])[experiments.rows]
        rows.is_natural[node] &= ~is_set
        unseen, values = rows.unseen[node]
        is_kept = ~is_set[unseen]
        rows.unseen[node] = Unseen(unseen[is_kept], values[is_kept] if len(values) else values)


def read_rows(
    sheet: Sheet,
    dataset: Dataset,
    reading: Reading,
    ignored: int | None = None,
) -> NewRows:
    """Read each variable but the `ignored` one. A column that is absent counts as missing."""
    columns: dict[int, Column] = {}
    codes = reading.missing_codes({*sheet.names, *dataset.names, *dataset.left_out})
    reading = replace(reading, missing_values=codes.everywhere)
    for node, cells in _find_columns(sheet, dataset, ignored).items():
        kind = NumberColumn if cells.dtype.kind in "iuf" else TextColumn
        name = dataset.variables[node].name
        columns[node] = kind(name, cells, sheet, codes.everywhere, codes.by_column.get(name, ()))
    mark = reading.decimal or decimal_mark(list(columns.values()), sheet)
    n_nodes, n_rows = len(dataset.variables), len(sheet.frame)
    found: list[np.ndarray] = [np.zeros(n_rows, np.uint16)] * n_nodes
    is_known, unseen = (
        np.zeros((n_nodes, n_rows), bool),
        [Unseen(np.zeros(0, int), np.zeros(0))] * n_nodes,
    )
    for node, column in columns.items():
        read = _read_column(column, dataset.variables[node], reading, mark)
        found[node], is_known[node], unseen[node] = read
    rows = NewRows(found, is_known, is_known.copy(), unseen)
    for node in [node for node in columns if len(unseen[node].rows)][:1]:
        rows.first_unseen = columns[node].spelled().place_of_row(unseen[node].rows[0])
    if reading.interventions is not None and reading.interventions in sheet.names:
        _take_out_set_cells(rows, sheet, dataset, reading, codes.of(reading.interventions))
    return rows

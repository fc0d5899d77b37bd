"""From a user's table to a Dataset."""

from itertools import islice
from typing import Any

import numpy as np

from islands.data.columns import Column, NumberColumn, TextColumn
from islands.data.counts import expand, take_counts
from islands.data.dataset import MISSING, Dataset
from islands.data.description import some
from islands.data.experiments import number_experiments, read_interventions
from islands.data.limits import check_states
from islands.data.missing import settle_missing
from islands.data.numbers import FEW_WHOLE_NUMBERS, fitting_marks, is_number
from islands.data.settings import AS_ASKED, Reading
from islands.data.sheet import Sheet, read_sheet
from islands.data.variables import Coded, as_measurement, doubt_of_labels, interpret
from islands.data.whole_numbers import are_measurements, gains_as_measurements
from islands.errors import InputError, suggestion
from islands.settings import flag
from islands.units import counted

_MOST_DOUBTS = 3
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
    for option in ("interventions", "counts"):
        if (name := getattr(reading, option)) is not None and name not in places:
            raise InputError(
                f"{flag(option)}: {sheet.source} has no column {name!r}{suggestion(name, places)}"
            )
    if reading.counts is not None and reading.counts == reading.interventions:
        raise InputError(f"{reading.counts!r} is given to both --counts and --interventions")
    for name in set(reading.categorical) & set(reading.numeric):
        raise InputError(f"{name!r} is in both --categorical and --numeric")


def _wanted_columns(sheet: Sheet, wanted: set[str], reading: Reading) -> dict[int, Column]:
    """By their places, each with its missing values found."""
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
    if reading.bins is None and "*" not in reading.categorical:
        doubts = (doubt_of_labels(c) for c in texts if c.name not in reading.categorical)
        sheet.notes += islice(filter(None, doubts), _MOST_DOUBTS)
    for token in reading.missing_values or ():
        if not is_number(token, ".") and not any(token in column.tokens for column in columns):
            sheet.notes.append(f"No cell is {token!r}, which --missing-values lists.")


def decimal_mark(columns: list[Column], sheet: Sheet) -> str | None:
    """The mark that the table as a whole shows, if it shows one."""
    shown = [mark for mark in ",." if any(column.shows(mark) for column in columns)]
    if len(shown) == 1:
        return shown[0]
    return "." if sheet.delimiter in (",", None) else None


def _tell_counts_from_codes(
    found: dict[Column, Coded], sheet: Sheet, reading: Reading, mark: str | None
) -> None:
    """Make a measurement of each column of states that is better read as one."""
    numeric = {column: coded.values for column, coded in found.items() if coded.values is not None}
    doubtful = {
        column: numeric.pop(column) for column in list(numeric) if found[column].variable.states
    }
    gains = gains_as_measurements(list(doubtful.values()), list(numeric.values()), sheet.counts)
    taken, kept = [], []
    for column, gain, is_taken in zip(doubtful, gains, are_measurements(gains), strict=True):
        if is_taken:
            found[column] = as_measurement(column, reading, mark)
            taken.append(column.name)
        elif gain > 0 or len(found[column].variable.states) > FEW_WHOLE_NUMBERS:
            kept.append(column.name)
    if taken:
        sheet.notes.append(f"Taken for measurements, not codes (see --categorical): {some(taken)}.")
    if kept:
        sheet.notes.append(f"Taken for codes, not measurements (see --numeric): {some(kept)}.")


def _gather(sheet: Sheet, found: dict[Column, Coded], left_out: dict[str, str]) -> Dataset:
    places = {name: place for place, name in enumerate(sheet.names)}
    for column, coded in found.items():
        variable = coded.variable
        variable.place, variable.missing_tokens = places[column.name], sorted(column.tokens)
        variable.n_missing = sheet.count_cases(coded.codes == MISSING) if column.tokens else 0
    variables = [coded.variable for coded in found.values()]
    codes = np.array([coded.codes for coded in found.values()])
    measured = [coded.values for coded in found.values() if coded.variable.kind == "measurement"]
    values = np.array(measured, float).reshape(-1, len(sheet.frame))
    return Dataset(sheet.source, variables, codes, values, left_out, sheet.notes)


def read_dataset(table: Any, reading: Reading) -> Dataset:
    """Read a file or a data frame as `reading` says."""
    sheet = read_sheet(table, reading)
    if not len(sheet.frame):
        raise InputError(f"{sheet.source} has a header but no rows")
    _check_names(sheet, reading)
    wanted = set(reading.columns or sheet.names) - {*reading.exclude, *reading.roles}
    if reading.counts is not None:
        take_counts(sheet, reading.counts, reading.decimal or ".", len(wanted))
    interventions = None
    if reading.interventions is not None:
        blanks = reading.missing_values or ()
        interventions = read_interventions(sheet, reading.interventions, blanks)
    columns = _wanted_columns(sheet, wanted, reading)
    _note_doubts(sheet, list(columns.values()), reading)
    shown_missing = _NEVER_LABELS & {token for c in columns.values() for token in c.tokens}
    mark = reading.decimal or decimal_mark(list(columns.values()), sheet)
    left_out = {name: AS_ASKED for name in sheet.names if name not in wanted} | reading.roles
    kept: dict[Column, Coded] = {}
    for place, column in columns.items():
        if isinstance(column, TextColumn) and shown_missing - column.tokens:
            column.set_missing(shown_missing)
        found = interpret(column, reading, mark) if column.name else "for having no name"
        if not isinstance(found, str):
            kept[column] = found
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
    kept = dict(sorted(kept.items(), key=lambda item: item[0].name))
    _tell_counts_from_codes(kept, sheet, reading, mark)
    dataset = _gather(sheet, kept, left_out)
    is_kept = settle_missing(dataset, reading.missing, sheet)
    check_states(sheet.source, int(dataset.arity.sum()), sheet.count_cases(is_kept))
    if interventions:
        number_experiments(dataset, interventions, is_kept)
    if sheet.counts is not None:
        expand(dataset, sheet.counts[is_kept])
    return dataset

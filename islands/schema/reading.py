"""From a user's table to a Dataset."""

from itertools import compress
from typing import Any

import numpy as np

from islands.errors import InputError, suggestion
from islands.schema.columns import Column, NumberColumn, TextColumn
from islands.schema.counts import expand, take_counts
from islands.schema.dataset import MISSING, Dataset
from islands.schema.experiments import number_experiments, read_interventions
from islands.schema.input_warnings import doubts_of_columns, doubts_of_shape
from islands.schema.missing import settle_missing
from islands.schema.variables import Coded, as_continuous, interpret
from islands.schema.whole_numbers import are_measurements, gains_as_measurements
from islands.settings import flag
from islands.tables.limits import check_states
from islands.tables.loading import read_sheet
from islands.tables.numbers import FEW_WHOLE_NUMBERS, fitting_marks
from islands.tables.other_formats import refuse_covariance
from islands.tables.settings import AS_ASKED, AS_UNNAMED, MissingCodes, Reading
from islands.tables.sheet import Sheet
from islands.units import counted, some

_NEVER_LABELS = {"?", "*"}  # unlike NA, which may be North America


def _check_names(sheet: Sheet, reading: Reading) -> None:
    places: dict[str, int] = {}
    for place, name in enumerate(sheet.names, 1):
        if name and places.setdefault(name, place) != place:
            is_like_data = fitting_marks([name]) or name in sheet.column(place - 1)
            hint = "; is the header row missing? See --no-header" if is_like_data else ""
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


def _wanted_columns(sheet: Sheet, wanted: set[str], codes: MissingCodes) -> dict[int, Column]:
    """By their places, each with its missing values found."""
    columns: dict[int, Column] = {}
    for place, (name, cells) in enumerate(zip(sheet.names, sheet.every_column(), strict=True)):
        if name in wanted:
            kind = NumberColumn if cells.dtype.kind in "iuf" else TextColumn
            columns[place] = kind(
                name, cells, sheet, codes.everywhere, codes.by_column.get(name, ())
            )
    for item in codes.everywhere or ():
        name = item.rpartition("=")[0].strip("<> ")
        if name and not any(item in column.tokens for column in columns.values()):
            raise InputError(
                f"--missing-values: {sheet.source} has no column {name!r}"
                + suggestion(name, sheet.names)
            )
    shown_missing = _NEVER_LABELS & {
        token
        for c in columns.values()
        for token in c.tokens
        if token not in codes.by_column.get(c.name, ())
    }
    for column in columns.values():
        if isinstance(column, TextColumn) and shown_missing - column.tokens:
            column.set_missing(shown_missing)
    return columns


def decimal_mark(columns: list[Column], sheet: Sheet) -> str | None:
    """The mark that the table as a whole shows, if it shows one."""
    shown = [mark for mark in ",." if any(column.shows(mark) for column in columns)]
    if len(shown) == 1:
        return shown[0]
    return "." if sheet.delimiter in (",", None) else None


def _check_rows_are_cases(sheet: Sheet, columns: list[Column]) -> None:
    """A table with as many rows as numeric columns may be a covariance matrix."""
    if len(columns) - len(sheet.frame) in (0, 1):
        square = columns[-len(sheet.frame) :]
        found = [(column, column.numbers(".")) for column in square]
        values = [column.by_row(numbers) for column, numbers in found if numbers is not None]
        if len(values) == len(square):
            refuse_covariance(sheet.source, np.array(values))


def _tell_counts_from_codes(
    found: dict[Column, Coded], sheet: Sheet, reading: Reading, mark: str | None
) -> None:
    """Make a measurement of each column of states that is better read as one."""
    numeric = {column: coded.values for column, coded in found.items() if coded.values is not None}
    doubtful = {
        column: numeric.pop(column)
        for column in list(numeric)
        if found[column].variable.kind == "category"
    }
    # A continuous variable has no state to spare for "missing".
    open_ones = [c for c in doubtful if not (c.tokens and reading.missing == "state")]
    gains = gains_as_measurements(
        [doubtful[c] for c in open_ones], list(numeric.values()), sheet.counts
    )
    continuous = list(compress(open_ones, are_measurements(gains)))
    for column in continuous:
        found[column] = as_continuous(column, reading, mark)
    smooth = set(compress(open_ones, gains > 0))
    taken = [column.name for column in continuous]
    kept = [
        column.name
        for column in doubtful
        if found[column].variable.kind == "category"
        and (column in smooth or len(found[column].variable.states) > FEW_WHOLE_NUMBERS)
    ]
    if taken:
        sheet.warnings.append(
            f"Taken for measurements, not codes (see --categorical): {some(taken)}."
        )
    if kept:
        sheet.warnings.append(f"Taken for codes, not measurements (see --numeric): {some(kept)}.")


def _gather(sheet: Sheet, found: dict[Column, Coded], left_out: dict[str, str]) -> Dataset:
    places = {name: place for place, name in enumerate(sheet.names)}
    for column, coded in found.items():
        variable = coded.variable
        variable.place = places[column.name]
        variable.missing_tokens = sorted({token or sheet.empty for token in column.tokens})
        variable.n_missing = sheet.count_cases(coded.codes == MISSING) if column.tokens else 0
    variables = [coded.variable for coded in found.values()]
    codes = np.array([coded.codes for coded in found.values()])
    measured = [coded.values for coded in found.values() if coded.variable.kind == "measurement"]
    values = np.array(measured, float).reshape(-1, len(sheet.frame))
    return Dataset(
        sheet.source, variables, codes, values, left_out, sheet.notes, warnings=sheet.warnings
    )


def read_dataset(table: Any, reading: Reading) -> Dataset:
    """Read a file or a data frame as `reading` says."""
    sheet = read_sheet(table, reading)
    if not len(sheet.frame):
        raise InputError(f"{sheet.source} has a header but no rows")
    _check_names(sheet, reading)
    wanted = set(reading.columns or sheet.names) - {*reading.exclude, *reading.roles}
    if reading.counts is not None:
        take_counts(sheet, reading.counts, reading.decimal or ".", len(wanted))
    codes, interventions = reading.missing_codes(sheet.names), None
    if reading.interventions is not None:
        blanks = codes.of(reading.interventions)
        interventions = read_interventions(sheet, reading.interventions, blanks)
    columns = _wanted_columns(sheet, wanted, codes)
    _check_rows_are_cases(sheet, list(columns.values()))
    sheet.warnings += doubts_of_columns(sheet, list(columns.values()), reading)
    mark = reading.decimal or decimal_mark(list(columns.values()), sheet)
    left_out = {name: AS_ASKED for name in sheet.names if name not in wanted} | reading.roles
    kept: dict[Column, Coded] = {}
    for place, column in columns.items():
        found = interpret(column, reading, mark) if column.name else AS_UNNAMED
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
            + (reasons or "; are its cells split by commas, semicolons, tabs or spaces?")
        )
    kept = dict(sorted(kept.items(), key=lambda item: item[0].name))
    _tell_counts_from_codes(kept, sheet, reading, mark)
    dataset = _gather(sheet, kept, left_out)
    dataset.warnings += doubts_of_shape(list(columns.values()), dataset, reading)
    is_kept = settle_missing(dataset, reading.missing, sheet)
    check_states(sheet.source, int(dataset.arity.sum()), sheet.count_cases(is_kept))
    if interventions:
        number_experiments(dataset, interventions, is_kept)
    if sheet.counts is not None:
        expand(dataset, sheet.counts[is_kept])
    return dataset

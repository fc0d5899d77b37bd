"""Read a user's table into a `Dataset`. `read_dataset` runs the steps in order."""

from typing import Any

import numpy as np

from bncore.arrays import Bools
from islands.common.errors import InputError, suggestion
from islands.common.settings import flag
from islands.common.units import counted
from islands.data.schema.columns import Column, TextColumn, make_column
from islands.data.schema.counts import expand, take_counts
from islands.data.schema.dataset import MISSING_CODE, Dataset
from islands.data.schema.experiments import number_experiments, read_interventions
from islands.data.schema.input_warnings import column_warnings, shape_warnings
from islands.data.schema.missing import settle_missing
from islands.data.schema.second_look import settle_whole_numbers
from islands.data.schema.variables import EncodedColumn, interpret
from islands.data.tables.limits import check_states
from islands.data.tables.loading import read_sheet
from islands.data.tables.numbers import fitting_marks
from islands.data.tables.other_formats import refuse_covariance
from islands.data.tables.settings import AS_ASKED, AS_UNNAMED, ROLES, MissingCodes, Reading
from islands.data.tables.sheet import Sheet

# If these mean a missing value in one column, they do so in all. NA is not among them, because
# it may be a label, as for North America.
_NEVER_LABELS = {"?", "*"}


def _check_names(sheet: Sheet, reading: Reading) -> None:
    """Raise InputError if two columns share a name, or an option names a column wrongly."""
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
    role_of: dict[str, str] = {}
    for option in ROLES:
        if (name := getattr(reading, option)) is None:
            continue
        if name not in places:
            raise InputError(
                f"{flag(option)}: {sheet.source} has no column {name!r}{suggestion(name, places)}"
            )
        if role_of.setdefault(name, option) != option:
            raise InputError(f"{name!r} is given to both {flag(option)} and {flag(role_of[name])}")
    if reading.counts is not None and (reading.time or reading.series or reading.lags):
        raise InputError(
            "the cases that --counts stands for have no order, so it cannot be combined with "
            "--time, --series or --lags"
        )
    if in_both := set(reading.categorical) & set(reading.numeric):
        raise InputError(f"{min(in_both)!r} is in both --categorical and --numeric")


def _wanted_columns(sheet: Sheet, wanted: set[str], codes: MissingCodes) -> dict[int, Column]:
    """Return the wanted columns by position, each with its missing values marked."""
    columns: dict[int, Column] = {}
    for place, (name, cells) in enumerate(zip(sheet.names, sheet.every_column(), strict=True)):
        if name in wanted:
            columns[place] = make_column(name, cells, sheet, codes)
    # An item such as agee=-99 that matches no cell is taken for a misspelt column name.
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
    """Return the decimal mark of the table as a whole, or None if it is ambiguous."""
    shown = [mark for mark in ",." if any(column.settles_mark(mark) for column in columns)]
    if len(shown) == 1:
        return shown[0]
    return "." if sheet.delimiter in (",", None) else None


def _check_rows_are_cases(sheet: Sheet, columns: list[Column]) -> None:
    """Raise InputError if the table is a covariance matrix, with or without row names."""
    if len(columns) - len(sheet.frame) in (0, 1):
        square = columns[-len(sheet.frame) :]
        parsed = [(column, column.numbers(".")) for column in square]
        values = [column.by_row(numbers) for column, numbers in parsed if numbers is not None]
        if len(values) == len(square):
            refuse_covariance(sheet.source, np.array(values))


def _gather(
    sheet: Sheet, encoded: dict[Column, EncodedColumn], left_out: dict[str, str]
) -> Dataset:
    """Assemble the encoded columns into a dataset."""
    places = {name: place for place, name in enumerate(sheet.names)}
    for column, coded in encoded.items():
        variable = coded.variable
        variable.place = places[column.name]
        variable.missing_tokens = sorted({token or sheet.empty for token in column.tokens})
        variable.n_missing = sheet.count_cases(coded.codes == MISSING_CODE) if column.tokens else 0
    variables = [coded.variable for coded in encoded.values()]
    # A complete continuous column's codes are zeros, which take no memory until they are written.
    codes = np.zeros((len(encoded), len(sheet.frame)), np.uint16)
    for own, coded in zip(codes, encoded.values(), strict=True):
        if coded.codes.any():
            own[:] = coded.codes
    continuous = [
        coded.values for coded in encoded.values() if coded.variable.kind == "measurement"
    ]
    values = np.array(continuous, float).reshape(-1, len(sheet.frame))
    return Dataset(
        sheet.source, variables, codes, values, left_out, sheet.notes, warnings=sheet.warnings
    )


def read_dataset(table: Any, reading: Reading) -> Dataset:
    """Read a file, a data frame or an array into a dataset, with the settings in `reading`."""
    return encode_sheet(read_sheet(table, reading), reading)[0]


def encode_sheet(sheet: Sheet, reading: Reading) -> tuple[Dataset, Bools]:
    """Turn a sheet into a dataset, and return that with a mask of the sheet's rows that it has."""
    if not len(sheet.frame):
        raise InputError(f"{sheet.source} has a header but no rows")
    _check_names(sheet, reading)
    wanted = set(reading.columns or sheet.names) - {*reading.exclude, *reading.roles}
    if reading.counts is not None:
        take_counts(sheet, reading.counts, reading.decimal or ".", len(wanted))
    codes = reading.missing_codes(sheet.names)
    interventions = None
    if reading.interventions is not None:
        missing_texts = codes.of(reading.interventions)
        interventions = read_interventions(sheet, reading.interventions, missing_texts)
    columns = _wanted_columns(sheet, wanted, codes)
    _check_rows_are_cases(sheet, list(columns.values()))
    sheet.warnings += column_warnings(sheet, list(columns.values()), reading)
    mark = reading.decimal or decimal_mark(list(columns.values()), sheet)
    left_out = {name: AS_ASKED for name in sheet.names if name not in wanted} | reading.roles
    kept: dict[Column, EncodedColumn] = {}
    for place, column in columns.items():
        outcome = interpret(column, reading, mark) if column.name else AS_UNNAMED
        if not isinstance(outcome, str):
            kept[column] = outcome
        elif column.name or column.count_distinct():  # an unnamed, empty column is not mentioned
            left_out[column.name or f"column {place + 1}"] = outcome
    if len(kept) < 2:
        reasons = "".join(
            f"; {name!r} is left out {why}" for name, why in list(left_out.items())[:5]
        )
        raise InputError(
            f"{sheet.source} has {counted(len(kept), 'usable column')}, and a network needs two"
            + (reasons or "; are its cells split by commas, semicolons, tabs or spaces?")
        )
    kept = dict(sorted(kept.items(), key=lambda item: item[0].name))
    settle_whole_numbers(kept, sheet, reading, mark)
    dataset = _gather(sheet, kept, left_out)
    dataset.warnings += shape_warnings(list(columns.values()), dataset, reading)
    is_kept = settle_missing(dataset, reading.missing, sheet)
    check_states(sheet.source, int(dataset.arity.sum()), sheet.count_cases(is_kept))
    if interventions:
        number_experiments(dataset, interventions, is_kept)
    if sheet.counts is not None:
        expand(dataset, sheet.counts[is_kept])
    elif not is_kept.all():
        dataset.positions = np.flatnonzero(is_kept)
    return dataset, is_kept

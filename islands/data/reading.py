"""From a user's table to a Dataset."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bncore.arrays import Bools, Floats, Unsigned
from islands.data.columns import (
    Column,
    are_codes,
    as_category,
    as_measurement,
    reason_to_leave_out,
)
from islands.data.dataset import MISSING, Dataset, Variable
from islands.data.limits import MOST_BITSET_BYTES
from islands.data.numbers import fitting_marks, is_number, to_number
from islands.data.settings import Reading
from islands.data.sheet import Sheet, read_sheet
from islands.errors import InputError, suggestion
from islands.settings import flag
from islands.units import counted

_MISSING_STATE = "(missing)"
_NEVER_LABELS = {"?", "*"}  # unlike NA, which may be North America
_MOST_STRAYS = 5


def _check_names(sheet: Sheet, options: Reading) -> None:
    places: dict[str, int] = {}
    for place, name in enumerate(sheet.names, 1):
        if name and places.setdefault(name, place) != place:
            hint = "; is the header row missing?" if fitting_marks([name]) else ""
            raise InputError(
                f"{sheet.source}: columns {places[name]} and {place} are both named {name!r}{hint}"
            )
    for option in ("columns", "exclude", "categorical", "numeric"):
        for name in getattr(options, option):
            if name not in places and (option, name) != ("categorical", "*"):
                raise InputError(
                    f"{flag(option)}: {sheet.source} has no column {name!r}"
                    + suggestion(name, places)
                )
    for name in set(options.categorical) & set(options.numeric):
        raise InputError(f"{name!r} is in both --categorical and --numeric")


def _columns(sheet: Sheet, options: Reading) -> Iterator[tuple[int, Column]]:
    """The wanted columns and their places, each with its missing values found."""
    wanted = set(options.columns or sheet.names) - set(options.exclude)
    for place, name in enumerate(sheet.names):
        if name in wanted:
            cells = np.ascontiguousarray(sheet.cells[place])
            if len(sheet.texts) <= len(cells):  # spares a sort
                occurs = np.bincount(cells) > 0
                used, rows = np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[cells]
            else:
                used, rows = np.unique(cells, return_inverse=True)
            texts = [sheet.texts[text] for text in used.tolist()]
            column = Column(name, texts, rows.astype(np.min_scalar_type(-len(texts))))
            if options.missing_values is None:
                column.find_missing_among_numbers()
            else:
                column.set_missing_as_told(options.missing_values)
            yield place, column


def _note_doubts(sheet: Sheet, columns: list[Column], options: Reading) -> None:
    like_data = [c.name in c.texts or ("." in c.name and is_number(c.name, ".")) for c in columns]
    if sum(like_data) > len(columns) / 2:
        sheet.notes.append("The columns' names look like data: is the header row missing?")
    if mixed := [
        c.name
        for c in columns
        if not c.marks and len({*map(str.casefold, c.present)}) < len({*c.present})
    ]:
        sheet.notes.append(
            f"Labels that differ only in case are kept apart in {counted(len(mixed), 'column')}, "
            f"such as {mixed[0]!r}."
        )
    for token in options.missing_values or ():
        if not is_number(token, ".") and not any(token in column.tokens for column in columns):
            sheet.notes.append(f"No cell is {token!r}, which --missing-values lists.")


def _place_of(text: str, column: Column, sheet: Sheet) -> str:
    row = np.argmax(column.rows == column.texts.index(text))
    return f"{sheet.source}, line {sheet.lines[row]}: {text!r} in column {column.name!r}"


def _numbers(column: Column, sheet: Sheet, table_mark: str | None) -> Floats | None:
    """The column's texts as numbers, if they all are."""
    if not column.marks or not column.present:
        return None
    if len(column.marks) == 1:
        return column.numbers(column.marks)
    if table_mark is None:
        by_point, by_comma = column.numbers("."), column.numbers(",")
        if (by_point.argsort() != by_comma.argsort()).any():
            text = column.present[np.argmax(by_point != by_comma)]
            raise InputError(
                f"{_place_of(text, column, sheet)} may be {to_number(text, '.'):g} or "
                f"{to_number(text, ','):g}; give --decimal . or --decimal ,"
            )
    return column.numbers(table_mark or ".")


def _decimal_mark(columns: list[Column], sheet: Sheet) -> str | None:
    """The mark that the table as a whole shows, if it shows one."""
    shown = {
        column.marks
        for column in columns
        if len(column.marks) == 1 and any(column.marks in text for text in column.present)
    }
    if len(shown) == 1:
        return shown.pop()
    return "." if sheet.delimiter in (",", None) else None


def _refuse_strays(column: Column, sheet: Sheet, must_be_numeric: bool) -> None:
    """A measurement with a few words in it is neither labels nor numbers."""
    if not must_be_numeric and len(column.present) <= 4 * _MOST_STRAYS:
        return
    strays, numbers = column.strays()
    are_few = len(strays) <= _MOST_STRAYS and not any(text.isdigit() for text in strays)
    if must_be_numeric or (are_few and not are_codes(numbers, len(column.rows))):
        raise InputError(
            f"{_place_of(strays[0], column, sheet)} is not a number. List it in --missing-values, "
            "or name the column in --categorical or --exclude"
        )


def _interpret(
    column: Column, sheet: Sheet, options: Reading, mark: str | None
) -> tuple[Variable, Unsigned] | str:
    """The column as a variable and its codes, or the reason to leave it out."""
    is_numeric = column.name in options.numeric
    if {column.name, "*"} & set(options.categorical) and not is_numeric:
        return as_category(column, _numbers(column, sheet, mark or "."))
    numbers = _numbers(column, sheet, mark)
    if numbers is None and column.present:
        _refuse_strays(column, sheet, is_numeric)
    if not (is_numeric or options.columns) and (reason := reason_to_leave_out(column, numbers)):
        return reason
    if numbers is None or (not is_numeric and are_codes(numbers, len(column.rows))):
        return as_category(column, numbers)
    return as_measurement(column, numbers, options.bins)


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


def read_dataset(table: Any, options: Reading) -> Dataset:
    """Read a file or a data frame as `options` say."""
    sheet = read_sheet(table, options.encoding, options.sheet)
    if not len(sheet.lines):
        raise InputError(f"{sheet.source} has a header but no rows")
    _check_names(sheet, options)
    columns = dict(_columns(sheet, options))
    _note_doubts(sheet, list(columns.values()), options)
    shown_missing = _NEVER_LABELS & {token for c in columns.values() for token in c.tokens}
    mark = options.decimal or _decimal_mark(list(columns.values()), sheet)
    left_out = {name: "as asked" for place, name in enumerate(sheet.names) if place not in columns}
    kept = []
    for place, column in columns.items():
        if shown_missing - column.tokens:
            column.set_missing(shown_missing)
        reading = _interpret(column, sheet, options, mark) if column.name else "for having no name"
        if isinstance(reading, str):
            if column.name or column.present:
                left_out[column.name or f"column {place + 1}"] = reading
        else:
            reading[0].place = place
            kept.append(reading)
    if len(kept) < 2:
        reasons = "".join(
            f"; {name!r} is left out {why}" for name, why in list(left_out.items())[:5]
        )
        raise InputError(
            f"{sheet.source} has {counted(len(kept), 'usable column')}, and a network needs two"
            + (reasons or "; are its cells split by commas, semicolons or tabs?")
        )
    kept.sort(key=lambda reading: reading[0].name)
    codes = np.stack([codes for _, codes in kept])
    variables, values = [variable for variable, _ in kept], np.zeros((0, codes.shape[1]))
    dataset = Dataset(sheet.source, variables, codes, values, left_out, sheet.notes)
    _settle_missing(dataset, options.missing)
    if dataset.arity.sum() * dataset.n_rows > 8 * MOST_BITSET_BYTES:
        raise InputError(
            f"{sheet.source} has {dataset.arity.sum():,} states in all and {dataset.n_rows:,} "
            f"rows; their product is past the limit of {8 * MOST_BITSET_BYTES:,}"
        )
    return dataset

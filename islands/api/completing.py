"""Put imputed values into a user's own table, in the way that its other cells are written."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bncore.arrays import Bools, Ints
from islands.api.frames import own_column, typed_labels
from islands.api.keywords import seeded
from islands.api.new_table import NewTable
from islands.api.training import Training
from islands.common.errors import InputError
from islands.common.files import from_text_cell
from islands.common.settings import parse_value, whole
from islands.data.schema.dataset import Dataset, Variable
from islands.data.tables.limits import check_shape
from islands.data.tables.numbers import is_number, to_number
from islands.data.tables.settings import Reading
from islands.data.tables.sheet import Sheet
from islands.data.tables.sources import cell_text
from islands.inference.filling import Filled, best_guesses, multiple_imputation
from islands.model.network import Network
from islands.model.parameter_draws import network_draws

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_NO_DONOR = -1
_MAX_DRAWS = 1000


def _donors(
    variable: Variable, cells: np.ndarray, codes: np.ndarray, known: Ints, rows: Ints
) -> Ints:
    """Return, for each of `rows`, one of the `known` rows whose cell can be copied, if any can.

    A copy spells a state as the table does. It gives a bin a number, the median of those in the
    table, and a date the table's own format, at the cost of being only the nearest one.
    """
    import pandas as pd

    if not len(known):
        return np.full(len(rows), _NO_DONOR)
    if variable.cut_points:
        known = known[pd.to_numeric(cells[known], errors="coerce").argsort(kind="stable")]
    known = known[codes[known].argsort(kind="stable")]
    first, after = (np.searchsorted(codes[known], codes[rows], side) for side in ("left", "right"))
    if variable.states:
        return np.where(
            after > first, known[((first + after) // 2).clip(max=len(known) - 1)], _NO_DONOR
        )
    below, above = known[np.clip([first - 1, first], 0, len(known) - 1)]
    return np.where(codes[rows] - codes[below] < codes[above] - codes[rows], below, above)


def _as_texts(variable: Variable, values: np.ndarray, mark: str) -> list[str]:
    if variable.states:
        return [variable.states[code] for code in values.tolist()]
    return [cell_text(float(f"{value:.12g}")).replace(".", mark) for value in values.tolist()]


def _in_dtype(cells: np.ndarray, dtype: Any) -> "Series":
    """Return objects as a column of the table's own dtype, or of a wider one if they need it."""
    import pandas as pd

    column = pd.Series(cells, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        new = column[~column.isin(dtype.categories)].dropna().unique().tolist()
        return column.astype(
            pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered) if new else dtype
        )
    with suppress(TypeError, ValueError):
        if dtype.kind not in "iub" or (column.astype(dtype) == column).all():
            return column.astype(dtype)
    return column.infer_objects()


def _mark_of(texts: list[str]) -> str:
    """Return the decimal mark of a column that is written as text."""
    return "," if any(is_number(text, ",") and not is_number(text, ".") for text in texts) else "."


def _completed(
    column: "Series",
    variable: Variable,
    values: np.ndarray,
    is_known: Bools,
    is_missing: Bools,
    is_text: bool,
) -> "Series":
    """Return a column whose missing cells have these codes or values."""
    cells = column.to_numpy(object, copy=True)
    rows = np.flatnonzero(is_missing)
    texts = list({cell.strip() for cell in cells[is_known] if isinstance(cell, str)})
    if is_text or texts:
        cells[rows] = _as_texts(variable, values[rows], _mark_of(texts))
    else:
        cells[rows] = own_column(variable, values[rows]).to_numpy(object)
    is_dated = variable.date_format is not None and (texts or not variable.dtype)
    if variable.states or is_dated:
        donors = _donors(variable, cells, values, np.flatnonzero(is_known), rows)
        cells[rows[donors != _NO_DONOR]] = cells[donors[donors != _NO_DONOR]]
    return _in_dtype(cells, column.dtype)


def _completed_frame(
    sheet: Sheet, schema: Dataset, columns: list[np.ndarray], is_known: Bools, is_missing: Bools
) -> "DataFrame":
    """Return copies of a sheet's rows, one for each draw in `columns`, with no missing cells.

    A variable that the sheet lacks gets a column at the end. A text file's cells stay text.
    """
    import pandas as pd

    n_copies = len(columns[0]) // len(sheet.frame)
    frame = sheet.frame.iloc[np.tile(np.arange(len(sheet.frame)), n_copies)].reset_index(drop=True)
    names = list(sheet.names)
    node_of = {name: node for node, name in enumerate(schema.names)}
    for variable in schema.in_file_order:
        node = node_of[variable.name]
        if not is_missing[node].any():
            continue
        if variable.name not in names:
            names.append(variable.name)
            frame[variable.name] = np.nan if sheet.is_typed else pd.Series(dtype=object)
        place = names.index(variable.name)
        known, missing = (np.tile(own[node], n_copies) for own in (is_known, is_missing))
        column = _completed(
            frame.iloc[:, place], variable, columns[node], known, missing, not sheet.is_typed
        )
        frame.isetitem(place, column)  # type: ignore[arg-type]
    if sheet.is_typed:
        return frame
    unescaped = frame.fillna("").map(lambda cell: from_text_cell(str(cell)))
    return unescaped.rename(columns=lambda name: from_text_cell(str(name)))


def _with_types(texts: "DataFrame", schema: Dataset) -> "DataFrame":
    """Convert the cells of a text file to numbers, or to the types of their labels."""
    import pandas as pd

    numeric = {own.name for own in schema.variables if own.cut_points or not own.states}
    typed = texts.copy()
    for place, (name, column) in enumerate(texts.items()):
        codes, distinct = pd.factorize(column.astype(str).str.strip().replace("", None))
        labels = distinct.tolist()
        mark = _mark_of(labels)
        if name in numeric and all(is_number(label, mark) for label in labels):
            values = [to_number(label, mark) for label in labels]
        else:
            values = typed_labels(labels)
        typed.isetitem(place, pd.Series(values).reindex(codes).set_axis(texts.index))  # type: ignore[arg-type]
    return typed


def _like_table(
    frame: "DataFrame", table: Any, sheet: Sheet, reading: Reading, is_numbered: bool
) -> "DataFrame":
    """Give copies of a sheet's rows the index and the labels of the frame that it came from.

    With `is_numbered`, a first column tells the copies apart.
    """
    import pandas as pd

    copies, places = np.divmod(np.arange(len(frame)), len(sheet.frame))
    if isinstance(table, pd.DataFrame) and not reading.variables_in_rows:
        frame = frame.iloc[:, len(sheet.names) - table.shape[1] :]  # the rest was its index
        added = frame.columns[table.shape[1] :]
        labels = table.columns.append(added) if len(added) else table.columns
        frame = frame.set_axis(table.index[places]).set_axis(labels, axis=1)
    if is_numbered:
        name = "draw"
        while name in frame.columns:
            name = f"_{name}"
        frame = frame.copy()  # which joins its many separate columns, or pandas would warn
        frame.insert(0, name, copies + 1)
    return frame


class Completed(NamedTuple):
    """A table whose missing cells have been filled."""

    cells: "DataFrame"  # a text file's are the texts that it had
    is_text: bool
    n_imputed: int  # the number of cells, in each draw
    schema: Dataset

    def typed(self) -> "DataFrame":
        """Return the table for use in Python."""
        return _with_types(self.cells, self.schema) if self.is_text else self.cells


def _parameter_draws(
    network: Network, training: Training, rng: np.random.Generator
) -> Iterator[Network]:
    """Return draws of the network, or just itself if nothing is known of its training."""
    if not training.no_arcs:
        return repeat(network)
    schema = training.schema
    shares = [min(variable.n_missing / training.n_rows, 1.0) for variable in schema.variables]
    return network_draws(network, training.n_rows / schema.timing.penalty_factor, shares, rng)


def _filled(network: Network, table: NewTable, is_missing: Bools, draws: Any, seed: Any) -> Filled:
    rng = seeded(seed)
    if draws is None:
        return best_guesses(network, table.rows, is_missing, table.timeline)
    n_draws = parse_value("draws", draws, whole(1, _MAX_DRAWS))
    check_shape("the imputed table", n_draws * table.rows.n_rows, len(table.sheet.names))
    networks = _parameter_draws(network, table.training, rng)
    return multiple_imputation(networks, table.rows, is_missing, table.timeline, n_draws, rng)


def completed(network: Network, table: NewTable, draws: Any, seed: Any) -> Completed:
    """Fill in the missing cells of a table that was opened as text."""
    schema = table.schema
    sheet = table.sheet
    if table.reading.missing == "state" and any(own.n_missing for own in schema.variables):
        raise InputError(
            "this network has a state for a missing value, so it has nothing to impute. "
            "Learn it again without --missing state"
        )
    table.warn("such a cell is left as it is, and tells nothing of the others")
    is_missing = table.rows.is_missing
    is_missing[[variable.kind == "empty" for variable in schema.variables]] = False
    filled = _filled(network, table, is_missing, draws, seed)
    if len(filled.impossible):
        raise InputError(
            f"{sheet.source}: the values in {sheet.place(filled.impossible[0])} are impossible "
            "under the network, so its missing ones cannot be imputed"
        )
    frame = _completed_frame(sheet, schema, filled.columns, table.rows.is_known, is_missing)
    frame = _like_table(frame, table.source, sheet, table.reading, is_numbered=draws is not None)
    return Completed(frame, not sheet.is_typed, int(is_missing.sum()), schema)

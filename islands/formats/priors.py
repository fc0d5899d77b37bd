"""Read a prior from a list of pairs or a square matrix, in a file or a Python object.

A prior may have millions of rows, so it is handled by columns, and each distinct text only once.
"""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.common.errors import InputError
from islands.common.units import counted, some
from islands.data.knowledge.prior_matching import ANY_LAG, NamedPrior
from islands.data.tables.loading import read_sheet
from islands.data.tables.numbers import MISSING_AMONG_NUMBERS, fitting_marks, to_number
from islands.data.tables.sheet import Sheet
from islands.formats.edges import (
    ARC_HEADERS,
    WEIGHT_HEADER,
    end_places,
    lag_of,
    marks_an_arc,
    matrix_names,
    named_places,
    networkx_edges,
)

UNSTATED_PROBABILITY = 0.5  # of each pair in a list that has no probabilities
_HEADER = ["from", "to", "probability"]
# The column of probabilities is the one that the first of these patterns to match any name names.
_PROBABILITY_HEADERS = (
    re.compile(r"(prior[ _.]?)?prob(ability|abilities)?|prior"),
    re.compile(rf"{WEIGHT_HEADER.pattern}|combined[ _.]score|strength"),
)
_DIRECTION_HEADERS = ("directed", "is_directed", "type")
_EXPECTED = (
    "--prior takes a file's name, a data frame, a networkx graph, a mapping from pairs to "
    "probabilities, or a list of (from, to, probability)"
)


class _Cells(NamedTuple):
    """Some cells, as their distinct texts and each cell's index among those."""

    texts: list[str]
    codes: Ints

    @classmethod
    def of(cls, sheet: Sheet, cells: np.ndarray) -> "_Cells":
        import pandas as pd

        codes, distinct = pd.factorize(cells.ravel())
        texts = [*map(sheet.text, distinct.tolist()), *[""] * bool((codes < 0).any())]
        return cls(texts, codes.reshape(cells.shape))  # an empty cell's code, -1, is the last

    def converted(self, convert: Callable[[str], Any], dtype: type) -> np.ndarray:
        return np.array(list(map(convert, self.texts)), dtype)[self.codes]


def _number(text: str) -> float:
    """Convert a text such as 0.8, 0,8 or 80%. Anything else gives NaN."""
    if not (marks := fitting_marks([text])):
        return np.nan
    return to_number(text, marks[-1] if "," in text else ".") / (100 if "%" in text else 1)


def _numbers(sheet: Sheet, cells: np.ndarray) -> Floats:
    with suppress(TypeError, ValueError):
        return cells.astype(float)
    return _Cells.of(sheet, cells).converted(_number, float)


def _probabilities(sheet: Sheet, cells: np.ndarray, place_of: Callable[[int], str]) -> Floats:
    """Convert cells that must all be probabilities. `place_of` says where one is, by its index."""
    numbers = _numbers(sheet, cells)
    if (is_wrong := ~((numbers >= 0) & (numbers <= 1))).any():
        index = int(is_wrong.argmax())
        text = _Cells.of(sheet, cells[index : index + 1]).texts[0]
        advice = ". Scale other weights to that range, and remember that 1 requires an arc"
        raise InputError(
            f"{sheet.source}, {place_of(index)}: a probability is a number from 0 to 1, not "
            f"{repr(text) if text else 'an empty cell'}{advice * bool(np.isfinite(numbers[index]))}"
        )
    return numbers


def _from_matrix(sheet: Sheet, rows: list[str]) -> NamedPrior:
    """Read a matrix whose rows are parents. Its diagonal and its empty cells state nothing."""
    names = sheet.names[-len(rows) :]
    row_of = {name: row for row, name in enumerate(rows)}
    cells = sheet.frame.to_numpy()[[row_of[name] for name in names], -len(rows) :]
    is_stated = ~np.eye(len(rows), dtype=bool)
    unread = np.isnan(_numbers(sheet, cells))
    is_stated[unread] &= _Cells.of(sheet, cells[unread]).converted(_is_stated, bool)
    ends = np.argwhere(is_stated)
    probabilities = _probabilities(
        sheet, cells[is_stated], lambda index: " to ".join(names[end] for end in ends[index])
    )
    is_directed = np.ones(len(ends), bool)
    notes = ["Took the rows of its matrix for the parents."]
    lags = np.full(len(ends), ANY_LAG)
    return NamedPrior(sheet.source, names, ends, probabilities, is_directed, lags, notes)


def _is_stated(text: str) -> bool:
    return text.lower() not in MISSING_AMONG_NUMBERS | {""}


def _with_header(sheet: Sheet, known: Collection[str]) -> Sheet:
    """Return a list under its own header, without any title above it, or under the usual one."""
    import pandas as pd

    first = sheet.names
    second = [sheet.text(cell) for row in sheet.frame[:1].to_numpy() for cell in row]
    if named_places(second, ARC_HEADERS) and not named_places(first, ARC_HEADERS):
        return Sheet(sheet.source, sheet.frame[1:].set_axis(second, axis=1), sheet.delimiter)
    has_number = len(first) == len(_HEADER) and not np.isnan(_number(first[-1]))
    if named_places(first, ARC_HEADERS) or not (has_number or any(n in known for n in first[:2])):
        return sheet
    if not (has_number or len(first) == 2):
        raise InputError(
            f"{sheet.source} must have the header {','.join(_HEADER)}: its first row, "
            f"{','.join(first[:5])!r}, looks like a pair"
        )
    header = _HEADER if has_number else ["one", "other"]
    line = min(sheet.frame.index, default=2) - 1
    rows = (pd.DataFrame([first], [line], header, object), sheet.frame.set_axis(header, axis=1))
    return Sheet(sheet.source, pd.concat(rows), sheet.delimiter)


def _probability_place(sheet: Sheet, ends: tuple[int, int]) -> int | None:
    """Return the position of the column of probabilities, or None if the list has no numbers."""
    others = {
        place: name.lower()
        for place, name in enumerate(sheet.names)
        if place not in ends and name.lower() not in ("", "lag", *_DIRECTION_HEADERS)
    }
    for pattern in _PROBABILITY_HEADERS:
        if places := [place for place, name in others.items() if pattern.fullmatch(name)]:
            break
    if len(places) == 1:
        return places[0]
    places = places or [p for p in others if np.isfinite(_numbers(sheet, _column(sheet, p))).any()]
    if places:
        raise InputError(
            f"{sheet.source} has numbers under {some([sheet.names[p] for p in places], 4)}. Head "
            "one column probability if it holds the probabilities, and otherwise remove them"
        )
    return None


def _column(sheet: Sheet, place: int) -> np.ndarray:
    return sheet.frame.iloc[:, place].to_numpy()


def _directions(sheet: Sheet, notes: list[str]) -> Bools:
    """Return whether each row is an arc. The header says so, unless a column does."""
    folded = [name.lower() for name in sheet.names]
    has_arcs = named_places(sheet.names, ARC_HEADERS) is not None
    for heading in _DIRECTION_HEADERS:
        if heading in folded and (has_arcs or heading != "type"):
            marks = _Cells.of(sheet, _column(sheet, folded.index(heading)))
            return marks.converted(partial(marks_an_arc, heading, where=sheet.source), bool)
    if not has_arcs:
        notes.append("Its pairs have no direction, as its columns are not headed from and to.")
    return np.full(len(sheet.frame), has_arcs)


def _lags(sheet: Sheet) -> Ints:
    folded = [name.lower() for name in sheet.names]
    if "lag" not in folded:
        return np.full(len(sheet.frame), ANY_LAG)
    cells = _Cells.of(sheet, _column(sheet, folded.index("lag")))
    return cells.converted(lambda lag: lag_of(lag, "a row", sheet.source) if lag else ANY_LAG, int)


def _from_list(sheet: Sheet) -> NamedPrior:
    places = end_places(sheet.names, sheet.source)
    names, ends = _Cells.of(sheet, sheet.frame.iloc[:, list(places)].to_numpy(object))
    notes = []
    # A database leaves a name empty where it has no symbol for an identifier.
    if (is_blank := np.array([not name for name in names], bool)[ends].any(axis=1)).any():
        if is_blank.all():
            raise InputError(f"{sheet.source}: every pair lacks one of its ends")
        notes.append(f"Ignored {counted(int(is_blank.sum()), 'row')} with an empty name.")
        sheet = replace(sheet, frame=sheet.frame.iloc[np.flatnonzero(~is_blank)])
        ends = ends[~is_blank]
    if (column := _probability_place(sheet, places)) is None:
        probabilities = np.full(len(ends), UNSTATED_PROBABILITY)
        notes.append(f"It has no column of probabilities, so each is {UNSTATED_PROBABILITY}.")
    else:
        probabilities = _probabilities(sheet, _column(sheet, column), sheet.place)
        if (heading := sheet.names[column]).lower() != _HEADER[-1]:
            notes.append(f"Took its column {heading!r} for the probabilities.")
    is_directed = _directions(sheet, notes)
    return NamedPrior(sheet.source, names, ends, probabilities, is_directed, _lags(sheet), notes)


def _from_sheet(sheet: Sheet, known: Collection[str]) -> NamedPrior:
    is_square = len(sheet.names) - len(sheet.frame) in (0, 1)
    if is_square and (rows := matrix_names(sheet.names, [sheet.column(0)])):
        return _from_matrix(sheet, list(rows))
    return _from_list(_with_header(sheet, known))


def read_prior(file: str, known: Collection[str]) -> NamedPrior:
    """Read a prior's file. `known` are the table's columns, which tell a header from a pair."""
    return _from_sheet(read_sheet(file), known)


def _frame_of_graph(graph: Any) -> Any:
    """Return a networkx graph's edges with their attributes, as a frame."""
    import pandas as pd

    edges = list(networkx_edges(graph))
    frame = pd.DataFrame([attributes for *_, attributes in graph.edges(data=True)])
    frame["from"] = [edge[0] for edge in edges]
    frame["to"] = [edge[1] for edge in edges]
    frame["directed"] = [len(edge) == 2 for edge in edges]
    return frame


def _frame_of_rows(rows: Any) -> Any:
    import pandas as pd

    if hasattr(rows, "items"):
        if not all(isinstance(pair, tuple) for pair, _ in rows.items()):
            raise InputError(_EXPECTED)
        rows = [(*pair, probability) for pair, probability in rows.items()]
    rows = list(rows) if isinstance(rows, Iterable) else [rows]
    widths = {len(row) if isinstance(row, tuple | list | np.ndarray) else 0 for row in rows}
    if len(widths) > 1 or not widths <= {2, 3}:
        raise InputError(_EXPECTED)
    return pd.DataFrame(rows, columns=_HEADER[: max(widths, default=3)], dtype=object)


def as_prior(value: Any) -> NamedPrior:
    """Convert a data frame, a networkx graph, a mapping from pairs, or a list of rows."""
    is_matrix = False
    if hasattr(value, "iloc") and hasattr(value, "columns"):
        # Numbers in both indexes are more likely pandas' defaults than the names of variables.
        is_named = len(value) > 1 and value.index.is_unique and value.index.dtype.kind == "O"
        if is_matrix := is_named and sorted(map(str, value.index)) == sorted(map(str, value)):
            value = value.rename(index=str).loc[list(map(str, value))].reset_index(drop=True)
    elif hasattr(value, "edges") and hasattr(value, "is_directed"):
        value = _frame_of_graph(value)
    elif not hasattr(value, "get_columns"):
        value = _frame_of_rows(value)
    sheet = read_sheet(value)
    sheet.source = "the given prior"
    return _from_matrix(sheet, sheet.names) if is_matrix else _from_sheet(sheet, ())

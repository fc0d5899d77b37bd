"""Graphs as lists of edges, from a table's columns or from Python's objects.

An edge is (parent, child), or (one, other, UNDIRECTED). Plain tuples can be saved with the options.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from islands.data.numbers import fitting_marks, is_number, to_number
from islands.data.sources import cell_text
from islands.errors import InputError

Edge = tuple[str, ...]
Headers = tuple[tuple[str, str], ...]
Columns = Sequence[Sequence[str]]

UNDIRECTED = "--"
ARC_HEADERS = (("from", "to"), ("source", "target"), ("parent", "child"))
TIER_HEADERS = (("variable", "tier"), ("node", "tier"), ("name", "tier"), ("column", "tier"))
_YES, _NO = ("true", "t", "yes", "1", "directed"), ("false", "f", "no", "0", "undirected")
_ENTRIES = {"": 0.0, "true": 1.0, "false": 0.0}


def edge(one: str, other: str, is_directed: bool) -> Edge:
    return (one, other) if is_directed else (one, other, UNDIRECTED)


def named_pairs(header: Sequence[str], columns: Columns, headers: Headers) -> list[Edge] | None:
    """The two columns that one of `headers` names."""
    folded = [name.lower() for name in header]
    for first, second in headers:
        if first in folded and second in folded:
            return list(
                zip(columns[folded.index(first)], columns[folded.index(second)], strict=True)
            )
    return None


def listed_edges(header: Sequence[str], columns: Columns, where: str) -> list[Edge] | None:
    """A from,to table, which may tell the directed edges as cpdag.csv or Gephi does."""
    if (pairs := named_pairs(header, columns, ARC_HEADERS)) is None:
        return None
    by_name = dict(zip(map(str.lower, header), columns, strict=True))
    marks = by_name.get("directed", by_name.get("type", ["true"] * len(pairs)))
    for (one, other), mark in zip(pairs, marks, strict=True):
        if "directed" in by_name and mark.lower() not in (*_YES, *_NO):
            raise InputError(
                f"{where}: 'directed' must be TRUE or FALSE, but is {mark!r} for {one}, {other}"
            )
    undirected = _NO if "directed" in by_name else ("undirected",)
    return [
        edge(one, other, mark.lower() not in undirected)
        for (one, other), mark in zip(pairs, marks, strict=True)
    ]


def _entry(text: str, where: str) -> float:
    if marks := fitting_marks([text]):
        return to_number(text, marks[0])
    if text.lower() not in _ENTRIES:
        raise InputError(f"{where}: {text!r} in an adjacency matrix is not a number")
    return _ENTRIES[text.lower()]


def matrix_names(header: Sequence[str], columns: Columns) -> Sequence[str] | None:
    """The names of an adjacency matrix's rows, if the table is one. They may be left unsaid."""
    rows = columns[0] if columns else ()
    if len(rows) > 1 and sorted(rows) == sorted(set(header[1:])) and len(rows) == len(header) - 1:
        return rows
    if not len(rows) == len(set(header)) == len(header) > 1 or not all(header):
        return None
    has_entries = all(is_number(text, ".") or text.lower() in _ENTRIES for text in rows)
    return header if has_entries and named_pairs(header, columns, ARC_HEADERS) is None else None


def matrix_edges(
    rows: Sequence[str], header: Sequence[str], columns: Columns, where: str
) -> list[Edge]:
    """Rows are parents, and an entry on both sides is an undirected edge."""
    by_name = dict(zip(header[-len(rows) :], columns[-len(rows) :], strict=True))
    entries = {text: _entry(text, where) for column in by_name.values() for text in set(column)}
    matrix = np.array([[entries[text] for text in by_name[name]] for name in rows]).T
    is_mutual = (matrix != 0) & (matrix.T != 0)
    if (
        (is_mutual == (matrix != 0)).all()
        and {*entries.values()} <= {-1, 0, 1}
        and matrix.min() < 0
    ):
        # causal-learn marks each end of an edge: -1 for a tail, and 1 for a head.
        is_mutual &= matrix == matrix.T
        matrix, is_unclear = matrix < 0, is_mutual & (matrix > 0)
    else:
        is_unclear = is_mutual & (matrix != matrix.T)
    for one, other in np.argwhere(is_unclear):
        raise InputError(
            f"{where}: {rows[one]} and {rows[other]} are joined by neither an arc "
            "nor an undirected edge"
        )
    return [edge(rows[a], rows[b], a == b or not is_mutual[a, b]) for a, b in np.argwhere(matrix)]


def _frame_cells(frame: Any) -> tuple[list[str], Columns]:
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().T.tolist()
    return list(map(str, frame.columns)), [list(map(cell_text, column)) for column in cells]


def as_pairs(value: Any, headers: Headers = TIER_HEADERS) -> list[Edge]:
    """From pairs, a mapping or a frame. Raises TypeError or ValueError."""
    if hasattr(value, "itertuples"):
        header, columns = _frame_cells(value)
        value = named_pairs(header, columns, headers) or zip(*columns, strict=True)
    elif hasattr(value, "items") and not isinstance(value, Set):  # networkx's edges are both
        value = value.items()
    pairs = list(value)
    if any(isinstance(pair, str | bytes | Set | Mapping) for pair in pairs):
        raise TypeError("a string is no pair, and a set has no order")
    return [(str(first), str(second)) for first, second in pairs]


def drawn_edge(one: str, other: str, attributes: Mapping[str, Any], default_dir: str) -> Edge:
    """The edge that Graphviz draws for these attributes: `dir`, `arrowtail` and `arrowhead`."""
    direction, tail, head = (
        str(attributes.get(key) or "").strip('"') for key in ("dir", "arrowtail", "arrowhead")
    )
    if direction not in ("forward", "back", "both", "none"):
        direction = default_dir
    if direction not in ("back", "both"):
        tail = "none"
    if direction not in ("forward", "both"):
        head = "none"
    for name, shape in ((one, tail), (other, head)):
        if "dot" in shape or shape == "circle":
            raise InputError(
                f"the edge between {one} and {other} has a circle mark at {name} ({shape}), as in "
                "a partial ancestral graph. Only arcs and undirected edges can be read"
            )
    if tail == "none":
        return edge(one, other, head != "none")
    if head == "none":
        return (other, one)
    # A bare dir=both is a common way to draw an undirected edge. causal-learn names both shapes
    # instead, and means a hidden common cause.
    if tail and head:
        raise InputError(
            f"the edge between {one} and {other} is bidirected (arrowtail={tail}, "
            f"arrowhead={head}). Only arcs and undirected edges can be read"
        )
    return edge(one, other, is_directed=False)


def networkx_edges(graph: Any) -> Iterable[Edge]:
    for one, other, attributes in graph.edges(data=True):
        drawn = drawn_edge(str(one), str(other), attributes, "forward")
        is_directed = graph.is_directed() and str(attributes.get("directed")).lower() not in _NO
        yield drawn if is_directed else edge(str(one), str(other), is_directed=False)


def as_edges(value: Any) -> Collection[Edge]:
    """From pairs, a frame, a networkx graph or a result. Raises TypeError or ValueError."""
    if hasattr(value, "is_directed"):
        return list(networkx_edges(value))
    if hasattr(value, "itertuples"):
        where, (header, columns) = "the data frame", _frame_cells(value)
        if (edges := listed_edges(header, columns, where)) is not None:
            return edges
        index = list(map(str, value.index))
        is_labelled = sorted(index) == sorted(header) and value.index.dtype.kind == "O"
        if (
            rows := index
            if is_labelled
            else matrix_names(header, columns)
            if len(header) > 2
            else None
        ):
            return matrix_edges(rows, header, columns, where)
    elif hasattr(value, "structure"):
        return value.arcs
    return as_pairs(value, ARC_HEADERS)

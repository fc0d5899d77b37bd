"""Convert arc lists, adjacency matrices and Python objects to lists of edges.

An edge is (parent, child), or (one, other, UNDIRECTED), or in a partial ancestral graph (one,
other, the mark at each). Edges are plain tuples so that they can be saved with a run's options.
Throughout, `where` names the source for error messages.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any

import numpy as np

from islands.common.errors import InputError
from islands.data.schema.arcs import Edge
from islands.data.schema.timing import lagged_name
from islands.data.tables.limits import MAX_ROWS
from islands.data.tables.numbers import fitting_marks, is_number, to_number
from islands.data.tables.sources import cell_text
from islands.model.graphs.pag import ARROW, CIRCLE, MARKS, TAIL

Headers = tuple[tuple[str, str], ...]  # the accepted pairs of column names, in lower case
TextColumns = Sequence[Sequence[str]]  # a table's cells, column by column

UNDIRECTED = "--"
ARC_HEADERS = (
    ("from", "to"),
    ("source", "target"),
    ("parent", "child"),
    ("cause", "effect"),
    ("regulator", "target"),
    ("tf", "target"),
)
TIER_HEADERS = (("variable", "tier"), ("node", "tier"), ("name", "tier"), ("column", "tier"))
_YES = ("true", "t", "yes", "1", "directed")
_NO = ("false", "f", "no", "0", "undirected")
WEIGHT_HEADER = re.compile(r".*weight.*|prob|probability|confidence|importance|score")
_ENTRIES = {"": 0.0, "true": 1.0, "false": 0.0}  # the words that an adjacency matrix may hold
_CAUSAL_LEARN_MARKS = {-1: TAIL, 1: ARROW, 2: CIRCLE}  # at the row's variable


def edge(one: str, other: str, is_directed: bool) -> Edge:
    """Return the arc from `one` to `other`, or the undirected edge between them."""
    return (one, other) if is_directed else (one, other, UNDIRECTED)


def marked_edge(one: str, other: str, at_one: str, at_other: str) -> Edge:
    """Return the edge with these marks, as an arc or an undirected edge if it is one."""
    if at_one == TAIL and at_other != CIRCLE:
        return edge(one, other, at_other == ARROW)
    return (other, one) if (at_one, at_other) == (ARROW, TAIL) else (one, other, at_one, at_other)


def named_places(header: Sequence[str], headers: Headers) -> tuple[int, int] | None:
    """Return the positions of the two columns that one of `headers` names, or None."""
    folded = [name.lower() for name in header]
    for first, second in headers:
        if first in folded and second in folded:
            return folded.index(first), folded.index(second)
    return None


def named_pairs(header: Sequence[str], columns: TextColumns, headers: Headers) -> list[Edge] | None:
    """Return the rows of the two columns that one of `headers` names, or None."""
    if places := named_places(header, headers):
        return list(zip(columns[places[0]], columns[places[1]], strict=True))
    return None


def end_places(header: Sequence[str], where: str) -> tuple[int, int]:
    """Return the positions of an arc list's columns of parents and of children.

    If the header is not one of `ARC_HEADERS`, they are the first two columns that have names.
    """
    if places := named_places(header, ARC_HEADERS):
        return places
    named = [place for place, name in enumerate(header) if name]
    parent_words, child_words = zip(*ARC_HEADERS, strict=True)
    # A header such as target,gene or id,gene,target suggests that the columns are in another order.
    is_contradicted = any(
        (header[place].lower() in parent_words and position != 0)
        or (header[place].lower() in child_words and position != 1)
        for position, place in enumerate(named)
    )
    if len(named) < 2 or is_contradicted:
        raise InputError(
            f"{where} must have the header from,to, but begins with {','.join(header[:5])!r}"
        )
    return named[0], named[1]


def _refuse_weights(header: Sequence[str], columns: TextColumns, where: str) -> None:
    """Refuse a column of weights, unless they are all 1, as Gephi writes for an unweighted graph.

    If the header is not one of `ARC_HEADERS`, any further numeric column is taken for weights.
    """
    ends = end_places(header, where)
    is_standard = named_places(header, ARC_HEADERS) is not None
    for place, (name, column) in enumerate(zip(header, columns, strict=True)):
        if place in ends or name.lower() in ("", "lag"):
            continue
        values = [text for text in set(column) if text]
        marks = fitting_marks(values)  # the decimal marks under which all are numbers
        if marks and all(to_number(text, marks[0]) == 1 for text in values):
            continue
        if values and (WEIGHT_HEADER.fullmatch(name.lower()) or (marks and not is_standard)):
            raise InputError(
                f"{where}, read as arcs from {header[ends[0]]!r} to {header[ends[1]]!r}, has "
                f"weights in its column {name!r}. Every row would count as an arc, whatever its "
                "weight. Give it to --prior if the weights are probabilities. Otherwise keep only "
                "the rows that you mean as arcs, and remove that column"
            )


def lag_of(text: str, owner: str, where: str) -> int:
    """Convert a cell of an arc list's column `lag`."""
    number = to_number(text, ".") if is_number(text, ".") else -1.0
    if not (0 <= number <= MAX_ROWS and number.is_integer()):
        raise InputError(f"{where}: a lag is a whole number from 0 up, but {owner} has {text!r}")
    return int(number)


def _lagged_parent(parent: str, lag: str, where: str) -> str:
    """Return the name of a parent at the lag that an arc list gives it, which may be empty."""
    return lagged_name(parent, lag_of(lag, parent, where)) if lag else parent


def marks_an_arc(heading: str, mark: str, where: str, owner: str = "a row") -> bool:
    """Return whether a cell of the column `directed`, or of Gephi's `type`, stands for an arc."""
    if heading == "type":
        return mark.lower() != "undirected"
    if mark.lower() not in (*_YES, *_NO):
        raise InputError(f"{where}: {heading!r} must be TRUE or FALSE, but is {mark!r} for {owner}")
    return mark.lower() in _YES


def listed_edges(header: Sequence[str], columns: TextColumns, where: str) -> list[Edge]:
    """Return the edges of an arc list.

    Undirected edges may be marked in a column `directed`, as in cpdag.csv, or `type`, as in Gephi.
    With a column `lag`, the edges are those of the unrolled graph.
    """
    _refuse_weights(header, columns, where)
    parents, children = (columns[place] for place in end_places(header, where))
    by_name = dict(zip(map(str.lower, header), columns, strict=True))
    if "lag" in by_name:
        lags = zip(parents, by_name["lag"], strict=True)
        parents = [_lagged_parent(parent, lag, where) for parent, lag in lags]
    pairs = list(zip(parents, children, strict=True))
    if "from_mark" in by_name and "to_mark" in by_name:
        ends = [[mark.lower() for mark in by_name[name]] for name in ("from_mark", "to_mark")]
        if unknown := {*ends[0], *ends[1]}.difference(MARKS):
            raise InputError(f"{where}: a mark is tail, arrow or circle, not {min(unknown)!r}")
        return [(*pair, *own) for pair, *own in zip(pairs, *ends, strict=True)]
    heading = "directed" if "directed" in by_name else "type"
    marks = by_name.get(heading, [""] * len(pairs))
    return [
        edge(one, other, marks_an_arc(heading, mark, where, f"{one}, {other}"))
        for (one, other), mark in zip(pairs, marks, strict=True)
    ]


def _entry(text: str, where: str) -> float:
    if marks := fitting_marks([text]):
        return to_number(text, marks[0])
    if text.lower() not in _ENTRIES:
        raise InputError(f"{where}: {text!r} in an adjacency matrix is not a number")
    return _ENTRIES[text.lower()]


def matrix_names(header: Sequence[str], columns: TextColumns) -> Sequence[str] | None:
    """Return the names of an adjacency matrix's rows, or None if the table is not one.

    The names are in the first column. A square table of numbers may omit them, and its rows are
    then in the order of its columns.
    """
    rows = columns[0] if columns else ()
    if len(rows) > 1 and sorted(rows) == sorted(set(header[1:])) and len(rows) == len(header) - 1:
        return rows
    if not len(rows) == len(set(header)) == len(header) > 1 or not all(header):
        return None
    has_entries = all(is_number(text, ".") or text.lower() in _ENTRIES for text in rows)
    return header if has_entries and named_places(header, ARC_HEADERS) is None else None


def matrix_edges(
    rows: Sequence[str], header: Sequence[str], columns: TextColumns, where: str
) -> list[Edge]:
    """Return the edges of an adjacency matrix, whose rows are parents and columns are children.

    Equal nonzero entries at (i, j) and (j, i) are an undirected edge.
    """
    by_name = dict(zip(header[-len(rows) :], columns[-len(rows) :], strict=True))
    entries = {text: _entry(text, where) for column in by_name.values() for text in set(column)}
    matrix = np.array([[entries[text] for text in by_name[name]] for name in rows]).T
    is_mutual = (matrix != 0) & (matrix.T != 0)
    found = {*entries.values()} - {0}
    has_both_ends = (is_mutual == (matrix != 0)).all() and found <= _CAUSAL_LEARN_MARKS.keys()
    if has_both_ends and (-1 in found or (matrix != matrix.T).any()):
        marks = _CAUSAL_LEARN_MARKS
        return [
            marked_edge(rows[a], rows[b], marks[matrix[a, b]], marks[matrix[b, a]])
            for a, b in np.argwhere(np.triu(matrix))
        ]
    is_unclear = is_mutual & (matrix != matrix.T)
    if is_unclear.any():
        one, other = np.argwhere(is_unclear)[0]
        raise InputError(
            f"{where}: {rows[one]} and {rows[other]} are joined by neither an arc "
            "nor an undirected edge"
        )
    return [edge(rows[a], rows[b], a == b or not is_mutual[a, b]) for a, b in np.argwhere(matrix)]


def _frame_cells(frame: Any) -> tuple[list[str], TextColumns]:
    cells = frame.astype(object).where(frame.notna(), "").to_numpy().T.tolist()
    return list(map(str, frame.columns)), [list(map(cell_text, column)) for column in cells]


def as_pairs(value: Any, headers: Headers = TIER_HEADERS) -> list[Edge]:
    """Convert pairs, a mapping or a data frame to pairs of strings.

    Anything else raises TypeError or ValueError.
    """
    if hasattr(value, "itertuples"):
        header, columns = _frame_cells(value)
        value = named_pairs(header, columns, headers) or zip(*columns, strict=True)
    elif hasattr(value, "items") and not isinstance(value, Set):  # networkx's edges are both
        value = value.items()
    pairs = list(value)
    if any(isinstance(pair, str | bytes | Set | Mapping) for pair in pairs):
        raise TypeError("a string is not a pair, and a set has no order")
    return [(str(first), str(second)) for first, second in pairs]


def drawn_edge(one: str, other: str, attributes: Mapping[str, Any], default_dir: str) -> Edge:
    """Return the edge that Graphviz draws, given its `dir`, `arrowtail` and `arrowhead`."""
    direction, tail, head = (
        str(attributes.get(key) or "").strip('"') for key in ("dir", "arrowtail", "arrowhead")
    )
    if direction not in ("forward", "back", "both", "none"):
        direction = default_dir
    if direction not in ("back", "both"):
        tail = "none"
    if direction not in ("forward", "both"):
        head = "none"
    at_one, at_other = (
        TAIL if shape == "none" else CIRCLE if "dot" in shape or shape == "circle" else ARROW
        for shape in (tail, head)
    )
    # A bare dir=both is a common way to draw an undirected edge. causal-learn names both shapes
    # instead, and means a hidden common cause.
    if at_one == at_other == ARROW and not (tail and head):
        return edge(one, other, is_directed=False)
    return marked_edge(one, other, at_one, at_other)


def networkx_edges(graph: Any) -> Iterable[Edge]:
    """Yield the edges of a networkx graph, respecting `directed` and Graphviz's attributes."""
    for one, other, attributes in graph.edges(data=True):
        drawn = drawn_edge(str(one), str(other), attributes, "forward")
        is_directed = graph.is_directed() and str(attributes.get("directed")).lower() not in _NO
        yield drawn if is_directed else edge(str(one), str(other), is_directed=False)


def _frame_edges(frame: Any) -> list[Edge]:
    """Return the edges of a data frame that is an arc list or an adjacency matrix."""
    where = "the data frame"
    header, columns = _frame_cells(frame)
    if named_places(header, ARC_HEADERS) is None:
        index = list(map(str, frame.index))
        if sorted(index) == sorted(header) and frame.index.dtype.kind == "O":
            return matrix_edges(index, header, columns, where)
        if len(header) > 2 and (rows := matrix_names(header, columns)):
            return matrix_edges(rows, header, columns, where)
    return listed_edges(header, columns, where)


def _unrolled_pair(arc: Any) -> Any:
    """Turn a (parent, child, lag) triple into a pair. Anything else is returned as it is."""
    if isinstance(arc, list | tuple) and len(arc) == 3 and isinstance(arc[2], Integral):
        return _lagged_parent(str(arc[0]), str(arc[2]), "the list of arcs"), arc[1]
    return arc


def as_edges(value: Any) -> Collection[Edge]:
    """Convert pairs, a data frame, a networkx graph or a `Result` to edges.

    A list may also hold (parent, child, lag) triples. Anything else raises TypeError or ValueError.
    """
    if hasattr(value, "is_directed"):
        return list(networkx_edges(value))
    if hasattr(value, "itertuples"):
        return _frame_edges(value)
    if hasattr(value, "structure"):
        return value.arcs
    if isinstance(value, list | tuple):
        value = list(map(_unrolled_pair, value))
    return as_pairs(value, ARC_HEADERS)

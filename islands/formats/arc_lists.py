"""Read arc lists, and other tables whose two columns name variables, from delimited files."""

from collections.abc import Collection
from string import digits

from islands.common.console import warn
from islands.common.errors import InputError
from islands.data.schema.arcs import Arc, Edge
from islands.data.tables.loading import read_sheet
from islands.data.tables.sheet import Sheet
from islands.formats.edges import (
    ARC_HEADERS,
    Headers,
    end_places,
    listed_edges,
    named_pairs,
    named_places,
)


def sheet_pairs(sheet: Sheet, known: Collection[str], headers: Headers) -> list[Arc]:
    """Return the rows of the two columns that one of `headers` names.

    A file of two columns that begins with one of the `known` variables is read as having no header.
    """
    columns = sheet.columns()
    pairs = named_pairs(sheet.names, columns, headers)
    if pairs is None and len(sheet.names) == 2 and sheet.names[0] in known:
        pairs = [tuple(sheet.names), *zip(*columns, strict=True)]
    if pairs is not None:
        return [(first, second) for first, second in pairs]
    raise InputError(
        f"{sheet.source} must have the header {','.join(headers[0])}, "
        f"but begins with {','.join(sheet.names[:5])!r}"
    )


def sheet_edges(sheet: Sheet, known: Collection[str]) -> list[Edge]:
    """Return the edges of an arc list, whose first row is a header unless it names variables.

    `known` holds the variables of the data table, and is empty if the graph comes without one.
    """
    header = sheet.names
    columns = sheet.columns()
    if named_places(header, ARC_HEADERS):
        return listed_edges(header, columns, sheet.source)
    if len(header) == 2 and any(name in known for name in header):
        return [tuple(header), *zip(*columns, strict=True)]
    places = end_places(header, sheet.source)
    first, second = (header[place] for place in places)
    if known:
        may_be_an_arc = first in known or second in known
    else:
        # With no table to consult, a first row such as x1,x2 is an arc if later rows have x3.
        stems = {name.rstrip(digits) for place in places for name in columns[place]}
        may_be_an_arc = not stems.isdisjoint(name.rstrip(digits) for name in (first, second))
    if may_be_an_arc:
        raise InputError(
            f"{sheet.source} must have the header from,to: its first row, "
            f"{','.join(header[:5])!r}, looks like an arc"
        )
    edges = listed_edges(header, columns, sheet.source)
    if not known:
        warn(
            f"{sheet.source}: took the first row for a header, and the arcs to run from {first!r} "
            f"to {second!r}. To say otherwise, head the two columns from and to"
        )
    return edges


def read_pairs(file: str) -> list[Arc]:
    """Read the arcs from a file with the columns from and to."""
    return sheet_pairs(read_sheet(file), (), ARC_HEADERS)

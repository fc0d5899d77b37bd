"""Read and write dagitty's format, which is like DOT but has arrows that Graphviz refuses."""

import re
from collections.abc import Iterator
from itertools import product

from islands.data.schema.arcs import Edge
from islands.formats.dot import quoted
from islands.formats.edges import edge
from islands.model.graphs.structure import Structure

_QUOTED = r'"(?:\\"|[^"])*"'
_NAME = rf"{_QUOTED}|[\w.]+"
_ARROW = r"<->|[<@]?--?[>@]?"
# Options are matched first and ignored: [exposure,pos="1,2"], bb="0,0,1,1" and graph [bb=...].
_OPTIONS = rf'(?:graph\s*)?\[(?:{_QUOTED}|[^]"])*\]|\w+\s*=\s*(?:{_NAME})'
_TOKEN = re.compile(rf"{_OPTIONS}|[;,]|({_NAME}|{_ARROW}|\S)")


def dagitty_lines(structure: Structure) -> Iterator[str]:
    """Yield the lines of a dagitty graph, which is a pdag if it has undirected edges."""
    yield "pdag {" if structure.undirected else "dag {"
    written = {n: n if re.fullmatch(r"[\w.]+", n, re.ASCII) else quoted(n) for n in structure.names}
    yield from written.values()
    for parent, child in structure.arcs:
        arrow = "--" if (parent, child) in structure.undirected else "->"
        yield f"{written[parent]} {arrow} {written[child]}"
    yield "}"


def _joined(one: str, arrow: str, other: str) -> Edge:
    if arrow not in ("->", "<-", "--"):
        raise ValueError(f"{one} {arrow} {other} is neither an arc nor an undirected edge")
    return (other, one) if arrow == "<-" else edge(one, other, arrow == "->")


def _read_group(tokens: Iterator[str], edges: list[Edge]) -> list[str]:
    """Read tokens up to the closing brace, append their edges to `edges`, and return their names.

    Either side of an arrow may be a group in braces, so `a -> {b c}` is two arcs.
    """
    names: list[str] = []
    last: list[str] = []
    arrow = ""
    for token in tokens:
        if token == "}" and not arrow:
            return names
        if re.fullmatch(_ARROW, token) and last and not arrow:
            arrow = token
            continue
        if token != "{" and not re.fullmatch(_NAME, token):
            raise ValueError(f"{token!r} is out of place" + (f" after {last[-1]}" if last else ""))
        name = token[1:-1].replace('\\"', '"') if token[0] == '"' else token
        side = _read_group(tokens, edges) if token == "{" else [name]
        if arrow:
            edges += (_joined(one, arrow, other) for one, other in product(last, side))
        names += side
        last = side
        arrow = ""
    raise ValueError("a closing brace is missing")


def parse_dagitty(text: str) -> Structure:
    """Parse a dagitty graph. A fault in the text raises ValueError."""
    edges: list[Edge] = []
    names = _read_group(filter(None, _TOKEN.findall(text.partition("{")[2])), edges)
    return Structure.of(dict.fromkeys(names), edges)

"""dagitty's text: like DOT, but with arrows of its own, which Graphviz refuses."""

import re
from collections.abc import Iterator
from itertools import product

from islands.formats.dot import quoted
from islands.formats.edges import edge
from islands.graphs.structure import Structure
from islands.schema.arcs import Edge

_QUOTED = r'"(?:\\"|[^"])*"'
_NAME = rf"{_QUOTED}|[\w.]+"
_ARROW = r"<->|[<@]?--?[>@]?"
# Options are matched first and passed over: [exposure,pos="1,2"], bb="0,0,1,1" and graph [bb=...].
_OPTIONS = rf'(?:graph\s*)?\[(?:{_QUOTED}|[^]"])*\]|\w+\s*=\s*(?:{_NAME})'
_TOKEN = re.compile(rf"{_OPTIONS}|[;,]|({_NAME}|{_ARROW}|\S)")


def dagitty_lines(structure: Structure) -> Iterator[str]:
    yield "pdag {" if structure.undirected else "dag {"
    written = {n: n if re.fullmatch(r"[\w.]+", n, re.ASCII) else quoted(n) for n in structure.names}
    yield from written.values()
    for arc in structure.arcs:
        yield f" {'--' if arc in structure.undirected else '->'} ".join(
            map(written.__getitem__, arc)
        )
    yield "}"


def _joined(one: str, arrow: str, other: str) -> Edge:
    if arrow not in ("->", "<-", "--"):
        raise ValueError(f"{one} {arrow} {other} is neither an arc nor an undirected edge")
    return (other, one) if arrow == "<-" else edge(one, other, arrow == "->")


def _read_group(tokens: Iterator[str], edges: list[Edge]) -> list[str]:
    """The names up to the closing brace. An arrow joins all that stand on its two sides."""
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
        last, arrow = side, ""
    raise ValueError("a closing brace is missing")


def parse_dagitty(text: str) -> Structure:
    """Raises ValueError."""
    edges: list[Edge] = []
    names = _read_group(filter(None, _TOKEN.findall(text.partition("{")[2])), edges)
    return Structure.of(dict.fromkeys(names), edges)

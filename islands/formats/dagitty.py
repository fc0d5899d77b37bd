"""Read and write dagitty's format, which is like DOT but has arrows that Graphviz refuses."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from islands.data.schema.arcs import Edge
from islands.formats.dot import quoted
from islands.formats.edges import edge
from islands.model.graphs.structure import Structure

_QUOTED = r'"(?:\\"|[^"])*"'
_NAME = rf"{_QUOTED}|[\w.]+"
_ARROW = r"<->|[<@]?--?[>@]?"
_OPTIONS = rf'\[(?:{_QUOTED}|[^]"])*\]'  # such as [exposure,pos="1,2"]
# The graph's own options are matched first and ignored: bb="0,0,1,1" and graph [bb=...].
_IGNORED = rf"graph\s*{_OPTIONS}|\w+\s*=\s*(?:{_NAME})|[;,]"
_TOKEN = re.compile(rf"{_IGNORED}|({_OPTIONS}|{_NAME}|{_ARROW}|\S)")
_HIDDEN = re.compile(r"[\[,;\s](latent|l|unobserved|u)\s*[],;\s]")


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


def _read_group(tokens: Iterator[str], edges: list[Edge], graph: Structure) -> list[str]:
    """Read tokens up to the closing brace, append their edges to `edges`, and return their names.

    Either side of an arrow may be a group in braces, so `a -> {b c}` is two arcs. Hidden nodes and
    bidirected edges are added to `graph`.
    """
    names: list[str] = []
    last: list[str] = []
    arrow = ""
    for token in tokens:
        if token == "}" and not arrow:
            return names
        if re.fullmatch(_OPTIONS, token):
            graph.hidden.update(last if _HIDDEN.search(re.sub(_QUOTED, "", token)) else ())
            continue
        if re.fullmatch(_ARROW, token) and last and not arrow:
            arrow = token
            continue
        if token != "{" and not re.fullmatch(_NAME, token):
            raise ValueError(f"{token!r} is out of place" + (f" after {last[-1]}" if last else ""))
        name = token[1:-1].replace('\\"', '"') if token[0] == '"' else token
        side = _read_group(tokens, edges, graph) if token == "{" else [name]
        if arrow == "<->":
            graph.bidirected += product(last, side)
        elif arrow:
            edges += (_joined(one, arrow, other) for one, other in product(last, side))
        names += side
        last = side
        arrow = ""
    raise ValueError("a closing brace is missing")


def parse_dagitty(text: str) -> Structure:
    """Parse a dagitty graph. A fault in the text raises ValueError."""
    edges: list[Edge] = []
    kind, _, body = text.partition("{")
    extras = Structure([], [])
    names = _read_group(filter(None, _TOKEN.findall(body)), edges, extras)
    if extras.bidirected and re.search(r"^\s*[mp]ag\b", kind, re.MULTILINE):
        raise ValueError("in a mag or a pag even an arc may be confounded, so <-> needs a dag")
    graph = Structure.of(dict.fromkeys(names), edges)
    return replace(graph, hidden=extras.hidden, bidirected=extras.bidirected)

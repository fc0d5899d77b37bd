"""Graphviz's DOT."""

from collections.abc import Iterator

from islands.data.edges import edge, is_undirected_in_dot
from islands.errors import import_extra
from islands.graphs.structure import Structure


def quoted(name: str) -> str:
    return '"' + name.replace('"', '\\"') + '"'


def dot_lines(structure: Structure) -> Iterator[str]:
    yield "digraph islands {"
    yield from (f"  {quoted(name)};" for name in structure.names)
    for parent, child in structure.arcs:
        style = " [style=dashed, dir=none]" if (parent, child) in structure.undirected else ""
        yield f"  {quoted(parent)} -> {quoted(child)}{style};"
    yield "}"


def parse_dot(text: str) -> Structure:
    graph, edges = import_extra("pygraphviz", "report").AGraph(string=text), []
    for found in graph.edges():
        attributes = {key: found.attr[key] for key in ("dir", "arrowhead", "style")}
        attributes["dir"] = attributes["dir"] or ("forward" if graph.is_directed() else "none")
        # The first release drew an edge of unknown direction as a dashed arrow.
        is_ours = graph.name == "islands" and attributes["style"] == "dashed"
        one, other = map(str, found[::-1] if attributes["dir"] == "back" else found)
        edges.append(edge(one, other, not (is_ours or is_undirected_in_dot(attributes))))
    return Structure.of(map(str, graph.nodes()), edges)

"""Read and write Graphviz's DOT language."""

import re
from collections.abc import Iterator
from typing import Any

from islands.common.errors import import_extra
from islands.formats.edges import drawn_edge
from islands.model.graphs.structure import Structure


def quoted(name: str) -> str:
    """Return a name in double quotes, with its own quotes escaped."""
    return '"' + name.replace('"', '\\"') + '"'


def dot_lines(structure: Structure) -> Iterator[str]:
    """Yield the lines of a DOT graph, in which undirected edges are dashed and have no arrow."""
    yield "digraph islands {"
    yield from (f"  {quoted(name)};" for name in structure.names)
    for parent, child in structure.arcs:
        style = " [style=dashed, dir=none]" if (parent, child) in structure.undirected else ""
        yield f"  {quoted(parent)} -> {quoted(child)}{style};"
    yield "}"


def _variable_name(node: Any) -> str:
    """Return the name of the variable that a node stands for, which is normally its label.

    A record or an HTML label lays out several fields, so for those the node's identifier is used.
    """
    label = node.attr.get("label") or r"\N"
    is_record = node.attr.get("shape") in ("record", "Mrecord") and re.search("[|{]", label)
    if is_record or re.search(r"</\w+>|/>", label):
        return str(node)
    one_line = re.sub(r"\\[nlr]", " ", label)
    return one_line.replace(r"\N", str(node)).strip() or str(node)


def parse_dot(text: str) -> Structure:
    """Parse DOT into the graph that Graphviz would draw. A fault in the text raises ValueError."""
    graph = import_extra("pygraphviz", "report").AGraph(string=text)
    names = {str(node): _variable_name(node) for node in graph.nodes()}
    node_named: dict[str, str] = {}
    for node, name in names.items():
        if node_named.setdefault(name, node) != node:
            raise ValueError(f"the nodes {node_named[name]} and {node} have one label, {name!r}")
    default_dir = "forward" if graph.is_directed() else "none"
    edges = [
        drawn_edge(names[found[0]], names[found[1]], found.attr, default_dir)
        for found in graph.edges()
    ]
    return Structure.of(names.values(), edges)

"""Draw a network as SVG, for display in a notebook."""

from islands.model.graphs.structure import Structure
from islands.reporting.graphviz import drawing
from islands.reporting.labels import label_of
from islands.reporting.placement import choose_engine

MAX_NODES = 2000
_LOOK = """size="10,10" bgcolor=white
node[shape=box style="rounded,filled" height=0.3 color="#2a6fbb" fillcolor="#e9f1fa"
     fontname=Helvetica fontsize=11]
edge[color="#5b6773" arrowsize=0.6]"""
_DOTS = 'ratio=fill node[width=0.05 height=0.05] edge[color="#5b677380" arrowsize=0.3]'


def _quoted(text: str) -> str:
    """Quote a label, escaping the backslashes and HTML entities that Graphviz would expand."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def as_svg(structure: Structure) -> str:
    """Return an SVG picture of a graph.

    A graph that is too large to draw in layers is drawn as dots, each with its name as a tooltip.
    """
    number_of = {name: number for number, name in enumerate(structure.names)}
    arcs = {arc: (number_of[arc[0]], number_of[arc[1]]) for arc in structure.arcs}
    engine, statements = choose_engine(len(number_of), list(arcs.values()))
    lines = [_LOOK, "" if engine == "dot" else _DOTS, statements]
    for name, number in number_of.items():
        label = _quoted(label_of(name))
        lines.append(f"{number}[label={label} tooltip={label}]")
    for arc, (parent, child) in arcs.items():
        style = "[style=dashed dir=none]" if arc in structure.undirected else ""
        lines.append(f"{parent}->{child}{style}")
    with drawing("digraph network {\n" + "\n".join(lines) + "\n}", engine, "svg") as wait:
        return "<svg" + wait().partition("<svg")[2]

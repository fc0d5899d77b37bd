"""A network as a picture for a notebook's cell."""

from islands.graphs.structure import Structure
from islands.reporting.graphviz import drawing
from islands.reporting.labels import label_of
from islands.reporting.placement import plan

MOST_NODES = 2000
_LOOK = """size="10,10" bgcolor=white
node[shape=box style="rounded,filled" height=0.3 color="#2a6fbb" fillcolor="#e9f1fa"
     fontname=Helvetica fontsize=11]
edge[color="#5b6773" arrowsize=0.6]"""
_DOTS = 'ratio=fill node[width=0.05 height=0.05] edge[color="#5b677380" arrowsize=0.3]'


def _quoted(text: str) -> str:
    """Graphviz expands both backslashes and HTML's entities in a label."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def as_svg(structure: Structure) -> str:
    """In a graph that is too large for layers, a name shows when the pointer is over its dot."""
    number_of = {name: number for number, name in enumerate(structure.names)}
    arcs = {arc: (number_of[arc[0]], number_of[arc[1]]) for arc in structure.arcs}
    engine, statements = plan(len(number_of), list(arcs.values()))
    lines = [_LOOK, _DOTS * (engine != "dot"), statements]
    for name, number in number_of.items():
        label = _quoted(label_of(name))
        lines.append(f"{number}[label={label} tooltip={label}]")
    for arc, (parent, child) in arcs.items():
        lines.append(
            f"{parent}->{child}" + "[style=dashed dir=none]" * (arc in structure.undirected)
        )
    with drawing("digraph network {\n" + "\n".join(lines) + "\n}", engine, "svg") as wait:
        return "<svg" + wait().partition("<svg")[2]

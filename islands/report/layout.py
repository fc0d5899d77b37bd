"""Where to draw each node, by Graphviz. It sees only numbers, never the user's names."""

from collections.abc import Sequence

from islands.errors import import_extra

_MOST_LAYERED_NODES = 150  # past this, layers are too wide to read
_POINTS_PER_INCH = 72
NODE_HEIGHT = 26


def lay_out(
    widths: Sequence[float], arcs: Sequence[Sequence[int]]
) -> tuple[list[list[float]], list[str | None]]:
    """Each node's centre, and each arc's SVG path, or None for a straight line."""
    is_layered = len(widths) <= _MOST_LAYERED_NODES
    graph = import_extra("pygraphviz", "report").AGraph(directed=True, nodesep=0.2, ranksep=0.4)
    graph.node_attr.update(
        shape="box", label="", fixedsize=True, height=NODE_HEIGHT / _POINTS_PER_INCH
    )
    if not is_layered:
        graph.graph_attr.update(overlap="true", splines="false", K=1.6, pack=40)
    elif len({node for arc in arcs for node in arc}) < len(widths) - 4:
        graph.graph_attr.update(pack=12)  # isolated nodes would all widen the top layer
    for node, width in enumerate(widths):
        graph.add_node(node, width=width / _POINTS_PER_INCH)
    graph.add_edges_from(arcs)
    graph.layout("dot" if is_layered else "sfdp")
    centres = [_point(graph.get_node(node).attr["pos"]) for node in range(len(widths))]
    return centres, [
        _path(graph.get_edge(*arc).attr["pos"]) if is_layered else None for arc in arcs
    ]


def _point(text: str) -> list[float]:
    x, y = map(float, text.split(",")[-2:])
    return [round(x, 1), round(-y, 1)]


def _path(spline: str) -> str:
    tip, start, *controls = ("{},{}".format(*_point(point)) for point in spline.split())
    return f"M{start}C{' '.join(controls)}L{tip}"

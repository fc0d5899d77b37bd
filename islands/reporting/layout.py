"""Where to draw each node, by Graphviz. It sees only numbers, never the user's names."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from islands.errors import import_extra

NODE_HEIGHT = 26
_MOST_LAYERED_NODES = 150  # past this, layers are too wide to read
_POINTS_PER_INCH = 72
_SAMPLED_NODES = 300

Arcs = Sequence[Sequence[int]]
Layout = tuple[list[list[float]], list[str | None]]


def lay_out(widths: Sequence[float], arcs: Arcs) -> Layout:
    """Each node's centre, and each arc's SVG path, or None for a straight line."""
    graph = import_extra("pygraphviz", "report").AGraph(directed=True)
    graph.node_attr.update(shape="box", label="", fixedsize=True)
    graph.add_nodes_from(range(len(widths)))
    graph.add_edges_from(arcs)
    return (_in_layers if len(widths) <= _MOST_LAYERED_NODES else _by_forces)(graph, widths, arcs)


def _in_layers(graph: Any, widths: Sequence[float], arcs: Arcs) -> Layout:
    graph.graph_attr.update(nodesep=0.2, ranksep=0.4)
    if len({node for arc in arcs for node in arc}) < len(widths) - 4:
        graph.graph_attr.update(pack=12)  # isolated nodes would all widen the top layer
    for node, width in zip(graph.nodes(), widths, strict=True):
        node.attr.update(width=width / _POINTS_PER_INCH, height=NODE_HEIGHT / _POINTS_PER_INCH)
    graph.layout("dot")
    centres = [_point(node.attr["pos"]) for node in graph.nodes()]
    return centres, [_path(graph.get_edge(*arc).attr["pos"]) for arc in arcs]


def _by_forces(graph: Any, widths: Sequence[float], arcs: Arcs) -> Layout:
    """Lay out points, and spread them until most boxes are clear of their nearest neighbour."""
    graph.node_attr.update(width=0.01, height=0.01)
    graph.graph_attr.update(overlap="true", splines="false", repulsiveforce=2)
    with _without_error_output():
        graph.layout("sfdp")
    centres = np.array([_point(node.attr["pos"]) for node in graph.nodes()])
    sampled = centres[:: len(centres) // _SAMPLED_NODES + 1, np.newaxis]
    gaps = np.partition(np.linalg.norm(sampled - centres, axis=2), 1, axis=1)[:, 1]
    spread = 0.8 * np.median(widths) / max(np.quantile(gaps, 0.25), 0.1)
    return (spread * centres).round().tolist(), [None] * len(arcs)


@contextmanager
def _without_error_output() -> Iterator[None]:
    """The wheels' Graphviz reports that it cannot remove overlaps, even when told not to."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _point(text: str) -> list[float]:
    x, y = map(float, text.split(",")[-2:])
    return [round(x, 2), round(-y, 2)]


def _path(spline: str) -> str:
    tip, start, *controls = ("{},{}".format(*_point(point)) for point in spline.split())
    return f"M{start}C{' '.join(controls)}L{tip}"

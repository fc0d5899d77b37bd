"""Decide where the report draws each node and arc.

Graphviz is given node numbers only, so the user's names need no escaping.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from islands.reporting.graphviz import drawing
from islands.reporting.spacing import spaced_out

NODE_HEIGHT = 26
_MAX_LAYERED_NODES = 150  # past this, layers are too wide to read
_MAX_CROSSED_LAYERS = 3500  # by all arcs together; dot's time grows with its square or worse
_FORCE_WORK = 150_000  # nodes times sfdp's iterations
_POINTS_PER_INCH = 72

Arcs = Sequence[Sequence[int]]
# Each node's centre, and each arc's SVG path, which is None if the page is to route the arc.
Placement = tuple[list[list[float]], list[str | None]]
_Paths = dict[
    tuple[int, int], list[str]
]  # a pair may be joined both within a step and across steps


def _crossed_layers(arcs: Arcs) -> int:
    """Return the total number of layers that the arcs span in a layered drawing.

    The search goes depth first, and passes over any arc that would close a cycle, as dot does.
    """
    parents = defaultdict(list)
    for parent, child in arcs:
        parents[child].append(parent)
    depths: dict[int, int] = {}

    def depth(node: int) -> int:
        if node not in depths:
            depths[node] = -1
            depths[node] = max((depth(parent) + 1 for parent in parents[node]), default=0)
        return depths[node]

    return sum(abs(depth(child) - depth(parent)) for parent, child in arcs)


def _bridges(n_nodes: int, arcs: Arcs) -> list[tuple[int, int]]:
    """Return invisible arcs that join the connected components in a tree.

    They are needed because sfdp is slow to pack many components. The components are found by
    union-find.
    """
    leader = list(range(n_nodes))

    def part_of(node: int) -> int:
        while leader[node] != node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    for parent, child in arcs:
        leader[part_of(parent)] = part_of(child)
    parts = [part for part, _ in Counter(map(part_of, range(n_nodes))).most_common()]
    return [(parts[(place - 1) // 8], part) for place, part in enumerate(parts) if place]


def choose_engine(n_nodes: int, arcs: Arcs) -> tuple[str, str]:
    """Return the Graphviz engine that suits a graph, and the DOT statements that configure it.

    A small graph is drawn in layers by dot, and a large one by sfdp's force-directed layout.
    """
    if n_nodes <= _MAX_LAYERED_NODES and _crossed_layers(arcs) <= _MAX_CROSSED_LAYERS:
        # Isolated nodes would all widen the top layer.
        has_isolated = len({node for arc in arcs for node in arc}) < n_nodes - 4
        statements = "nodesep=0.3 ranksep=0.55 nslimit=10"
        return "dot", f"{statements} pack=12" if has_isolated else statements
    n_iterations = min(max(_FORCE_WORK // n_nodes, 10), 300)
    bridges = " ".join(f"{a}->{b}[style=invis]" for a, b in _bridges(n_nodes, arcs))
    forces = f"overlap=true quadtree=fast repulsiveforce=2 maxiter={n_iterations}"
    return "sfdp", f"{forces} node[shape=point] {bridges}"


def _points(inches: list[str]) -> list[list[float]]:
    """Convert Graphviz's coordinates to SVG's, which are in points and have y pointing down."""
    return (
        (np.array(inches, float).reshape(-1, 2) * [_POINTS_PER_INCH, -_POINTS_PER_INCH])
        .round(1)
        .tolist()
    )


def _read_plain(text: str, n_nodes: int) -> tuple[list[list[float]], _Paths]:
    """Parse Graphviz's plain output into the nodes' centres and the arcs' SVG paths."""
    centres = ["0"] * (2 * n_nodes)
    paths: _Paths = defaultdict(list)
    for kind, *words in filter(None, map(str.split, text.splitlines())):
        if kind == "node":
            centres[2 * int(words[0]) : 2 * int(words[0]) + 2] = words[1:3]
        elif kind == "edge":
            start, *controls = (f"{x},{y}" for x, y in _points(words[3:][: 2 * int(words[2])]))
            paths[int(words[0]), int(words[1])].append(f"M{start}C{' '.join(controls)}")
    return _points(centres), paths


@contextmanager
def laying_out(widths: Sequence[float], arcs: Arcs) -> Iterator[Callable[[], Placement]]:
    """Start laying out boxes of these widths, and yield a function that waits for the result."""
    engine, statements = choose_engine(len(widths), arcs)
    nodes = " ".join(map(str, range(len(widths)))) + " splines=none"
    if engine == "dot":
        nodes = f"node[shape=box fixedsize=true height={NODE_HEIGHT / _POINTS_PER_INCH}] "
        nodes += " ".join(f"{n}[width={w / _POINTS_PER_INCH}]" for n, w in enumerate(widths))
    edges = " ".join(f"{parent}->{child}" for parent, child in arcs)
    dot = f'digraph {{ node[label=""] edge[dir=none] {statements} {nodes} {edges} }}'

    def finish(plain: str) -> Placement:
        if engine == "dot":
            centres, paths = _read_plain(plain, len(widths))
            return centres, [paths[parent, child].pop() for parent, child in arcs]
        centres, _ = _read_plain(plain.partition("\nedge")[0], len(widths))
        cell = np.array([math.ceil(max(widths)) + 10, NODE_HEIGHT + 14])
        return spaced_out(np.array(centres), cell).tolist(), [None] * len(arcs)

    with drawing(dot, engine, "plain") as wait:
        yield lambda: finish(wait())

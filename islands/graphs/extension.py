"""From a graph with undirected edges to a DAG that it stands for."""

import heapq
from collections import defaultdict

from bncore.graphs.dag import NONE
from islands.graphs.structure import Arc, Structure
from islands.schema.arcs import find_cycle


def elimination_order(
    directed: list[tuple[int, int]], open_pairs: list[tuple[int, int]], n_nodes: int
) -> list[int]:
    """Each node's rank in an order that orients the open pairs with few new colliders or none.

    Dor and Tarsi (1992): take off a node with no children whose open neighbours are joined to all
    of its other neighbours. Where there is none, the least bad one goes.
    """
    adjacent: list[set[int]] = [set() for _ in range(n_nodes)]
    children: list[set[int]] = [set() for _ in range(n_nodes)]
    loose: list[set[int]] = [set() for _ in range(n_nodes)]
    for pairs, links in ((directed, children), (open_pairs, loose)):
        for first, second in pairs:
            adjacent[first].add(second)
            adjacent[second].add(first)
            links[first].add(second)
    for first, second in open_pairs:
        loose[second].add(first)

    def harm(node: int) -> tuple[int, int]:
        near = adjacent[node]
        new_colliders = sum(len(near) - len(near & adjacent[other]) - 1 for other in loose[node])
        return len(children[node]), new_colliders

    queue, ranks = [(harm(node), node) for node in range(n_nodes)], [NONE] * n_nodes
    heapq.heapify(queue)
    rank = n_nodes
    while queue:
        _, node = heapq.heappop(queue)
        if ranks[node] == NONE:
            rank -= 1
            ranks[node] = rank
            for other in adjacent[node]:
                for links in (adjacent, children, loose):
                    links[other].discard(node)
            for other in adjacent[node]:
                heapq.heappush(queue, (harm(other), other))
    return ranks


def is_extension(arcs: list[Arc], graph: Structure) -> bool:
    """Whether these directions for its edges make neither a cycle nor a new collider."""
    parents, joined = defaultdict(set), {*arcs, *(arc[::-1] for arc in arcs)}
    for parent, child in arcs:
        parents[child].add(parent)
    return not find_cycle(arcs) and all(
        other == parent or (other, parent) in joined
        for parent, child in set(arcs).difference(graph.directed)
        for other in parents[child]
    )


def extended(graph: Structure) -> list[Arc]:
    """A DAG that keeps the directed arcs, which must have no cycle. It is an extension if any is.

    The edges stay as they are listed if they can, since our own files list a DAG.
    """
    if not graph.undirected or is_extension(graph.arcs, graph):
        return graph.arcs
    names = sorted({name for arc in graph.arcs for name in arc})
    number = {name: place for place, name in enumerate(names)}
    directed, open_pairs = (
        [(number[a], number[b]) for a, b in arcs] for arcs in (graph.directed, graph.undirected)
    )
    ranks = dict(zip(names, elimination_order(directed, open_pairs, len(names)), strict=True))
    return list(dict.fromkeys((a, b) if ranks[a] < ranks[b] else (b, a) for a, b in graph.arcs))

"""Extend a partially directed graph to a DAG, by giving its undirected edges directions."""

import heapq
from collections import defaultdict
from collections.abc import Collection

from bncore.graphs.dag import NONE
from islands.data.schema.arcs import Arc, find_cycle
from islands.model.graphs.structure import Structure


def elimination_order(
    directed: list[tuple[int, int]],
    undirected: list[tuple[int, int]],
    n_nodes: int,
    preferred: Collection[tuple[int, int]] = (),
) -> list[int]:
    """Return each node's position in an ordering that orients the undirected edges.

    The algorithm of Dor and Tarsi (1992) fills the ordering from the end. It removes a node that
    has no children, and whose undirected neighbours are adjacent to all of its other neighbours, so
    that no new collider arises. If there is no such node, this version removes the one with the
    fewest children, and among those the one that makes the fewest new colliders. Among equals, it
    removes the one that reverses the fewest `preferred` arcs.
    """
    adjacent: list[set[int]] = [set() for _ in range(n_nodes)]
    children: list[set[int]] = [set() for _ in range(n_nodes)]
    neighbours: list[set[int]] = [set() for _ in range(n_nodes)]
    for pairs, links in ((directed, children), (undirected, neighbours)):
        for first, second in pairs:
            adjacent[first].add(second)
            adjacent[second].add(first)
            links[first].add(second)
    for first, second in undirected:
        neighbours[second].add(first)

    def removal_cost(node: int) -> tuple[int, int, int]:
        near = adjacent[node]
        new_colliders = sum(
            len(near) - len(near & adjacent[other]) - 1 for other in neighbours[node]
        )
        n_reversed = sum((node, other) in preferred for other in neighbours[node])
        return len(children[node]), new_colliders, n_reversed

    queue = [(removal_cost(node), node) for node in range(n_nodes)]
    ranks = [NONE] * n_nodes
    heapq.heapify(queue)
    rank = n_nodes
    while queue:
        _, node = heapq.heappop(queue)
        if ranks[node] == NONE:
            rank -= 1
            ranks[node] = rank
            for other in adjacent[node]:
                for links in (adjacent, children, neighbours):
                    links[other].discard(node)
            for other in adjacent[node]:
                heapq.heappush(queue, (removal_cost(other), other))
    return ranks


def is_extension(arcs: list[Arc], graph: Structure) -> bool:
    """Return whether `arcs` orient the graph's edges without a cycle or a new collider."""
    parents = defaultdict(set)
    joined = {*arcs, *(arc[::-1] for arc in arcs)}
    for parent, child in arcs:
        parents[child].add(parent)
    return not find_cycle(arcs) and all(
        other == parent or (other, parent) in joined
        for parent, child in set(arcs).difference(graph.directed)
        for other in parents[child]
    )


def extended(graph: Structure) -> list[Arc]:
    """Return a DAG that keeps the graph's directed arcs, which must have no cycle.

    It is a consistent extension if one exists. The edges keep the directions in which they are
    listed if those are one, since the files that islands writes list a DAG.
    """
    if not graph.undirected or is_extension(graph.arcs, graph):
        return graph.arcs
    names = sorted({name for arc in graph.arcs for name in arc})
    number = {name: place for place, name in enumerate(names)}
    directed = [(number[a], number[b]) for a, b in graph.directed]
    undirected = [(number[a], number[b]) for a, b in graph.undirected]
    ranks = dict(zip(names, elimination_order(directed, undirected, len(names)), strict=True))
    return list(dict.fromkeys((a, b) if ranks[a] < ranks[b] else (b, a) for a, b in graph.arcs))

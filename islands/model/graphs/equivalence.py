"""Find the CPDAG of a DAG: which arcs point the same way in every Markov equivalent DAG."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from graphlib import TopologicalSorter
from itertools import combinations
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)


class Pattern(Generic[Node]):
    """A partially directed graph, which begins as a DAG's skeleton."""

    def __init__(self, arcs: list[tuple[Node, Node]]) -> None:
        self.parents: dict[Node, set[Node]] = defaultdict(set)
        self.neighbours: dict[Node, set[Node]] = defaultdict(set)  # across undirected edges
        self.adjacent: dict[Node, set[Node]] = defaultdict(set)
        for tail, head in arcs:
            for one, other in ((tail, head), (head, tail)):
                self.neighbours[one].add(other)
                self.adjacent[one].add(other)

    def copy(self) -> "Pattern[Node]":
        """Return a pattern whose edges can be directed without changing this one's."""
        other: Pattern[Node] = Pattern([])
        other.adjacent = self.adjacent
        other.parents.update((node, set(own)) for node, own in self.parents.items())
        other.neighbours.update((node, set(own)) for node, own in self.neighbours.items())
        return other

    def direct(self, tail: Node, head: Node) -> None:
        """Turn an undirected edge into the arc from `tail` to `head`."""
        self.neighbours[tail].discard(head)
        self.neighbours[head].discard(tail)
        self.parents[head].add(tail)

    def is_implied(self, tail: Node, head: Node) -> bool:
        """Return whether one of Meek's (1995) four rules directs the edge from `tail` to `head`.

        The rules are in his order. The fourth applies only with background knowledge.
        """
        into_head = self.parents[head]
        beside_tail = self.neighbours[tail]
        return (
            any(parent not in self.adjacent[head] for parent in self.parents[tail])
            or any(tail in self.parents[parent] for parent in into_head)
            or any(a not in self.adjacent[b] for a, b in combinations(into_head & beside_tail, 2))
            or any(
                (self.parents[parent] & beside_tail) - self.adjacent[head] - {head}
                for parent in into_head & self.adjacent[tail]
            )
        )


def reversible_arcs(
    arcs: Iterable[tuple[Node, Node]],
    is_fixed: Callable[[Node, Node], bool] = lambda tail, head: False,
    identities: Collection[tuple[Node, Node]] = (),
) -> set[tuple[Node, Node]]:
    """Return the arcs of a DAG that are reversed in some equivalent DAG that keeps the fixed ones.

    These are the undirected edges of its CPDAG. `is_fixed` tells whether prior knowledge gives an
    arc its direction.

    `identities` holds, in both orders, the pairs that are related by definition. Such a pair counts
    as adjacent, so it is never the two parents of a collider. Its own arc is undirected unless it
    is fixed, and implies no direction for any other arc.
    """
    all_arcs = list(arcs)
    open_arcs = [arc for arc in all_arcs if arc not in identities]
    tied = {arc for arc in all_arcs if arc in identities and not is_fixed(*arc)}
    pattern = Pattern(open_arcs)
    for one, other in identities:
        pattern.adjacent[one].add(other)
    parents = defaultdict(set)
    for tail, head in open_arcs:
        parents[head].add(tail)
    # Directions spread downward, so in this order a long chain takes one pass.
    order = TopologicalSorter(parents).static_order()
    open_arcs = [(tail, head) for head in order for tail in parents[head]]
    # Direct the fixed arcs and those of v-structures, and then apply Meek's rules until none fires.
    for tail, head in open_arcs:
        if is_fixed(tail, head) or parents[head] - pattern.adjacent[tail] - {tail}:
            pattern.direct(tail, head)
    # The rules are sound, so each edge need only be tried in the direction that the DAG gives it.
    while True:
        n_open = len(open_arcs)
        for tail, head in open_arcs:
            if head in pattern.neighbours[tail] and pattern.is_implied(tail, head):
                pattern.direct(tail, head)
        open_arcs = [(tail, head) for tail, head in open_arcs if head in pattern.neighbours[tail]]
        if len(open_arcs) == n_open:
            return tied.union(open_arcs)

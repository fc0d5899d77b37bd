"""Partial ancestral graphs, which allow for unmeasured causes, and the rules that orient them.

An arrowhead at a variable says that it is no cause of the edge's other end, a tail that it is one,
and a circle that either may hold (Zhang 2008).
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from graphlib import TopologicalSorter
from itertools import combinations
from typing import Generic, Protocol, TypeVar

TAIL = "tail"
ARROW = "arrow"
CIRCLE = "circle"
MARKS = (TAIL, ARROW, CIRCLE)

_NEAR_SYMBOLS = {TAIL: "-", ARROW: "<", CIRCLE: "o"}
_FAR_SYMBOLS = {TAIL: "-", ARROW: ">", CIRCLE: "o"}
# Each kind of edge as Tetrad writes it, such as `o->`, by its two marks.
SYMBOLS = {(a, b): f"{_NEAR_SYMBOLS[a]}-{_FAR_SYMBOLS[b]}" for a in MARKS for b in MARKS}

Node = TypeVar("Node", bound=Hashable)
_Asked = TypeVar("_Asked", bound=Hashable, contravariant=True)


class Evidence(Protocol[_Asked]):
    """What the data say of a `middle` node, given two ends that are not adjacent.

    Where they leave that open, both answers are False.
    """

    def is_collider(self, one: _Asked, middle: _Asked, other: _Asked) -> bool:
        """Return whether it is known to be absent from the sets that separate the ends."""

    def is_non_collider(self, one: _Asked, middle: _Asked, other: _Asked) -> bool:
        """Return whether it is known to be in those sets."""


class Pag(Generic[Node]):
    """A graph with a mark at each end of each edge."""

    def __init__(self, edges: Iterable[tuple[Node, Node, str, str]] = ()) -> None:
        """Make a graph from rows of (one end, the other end, the mark at each)."""
        self.marks: dict[Node, dict[Node, str]] = defaultdict(dict)  # [a][b] is the mark at b
        for one, other, at_one, at_other in edges:
            self.marks[other][one] = at_one
            self.marks[one][other] = at_other

    def mark(self, one: Node, at: Node) -> str | None:
        """Return the mark at the end `at` of an edge, or None if there is no such edge."""
        return self.marks[one].get(at)

    def is_arc(self, tail: Node, head: Node) -> bool:
        return self.mark(tail, head) == ARROW and self.mark(head, tail) == TAIL

    def settle(self, one: Node, at: Node, mark: str) -> None:
        """Replace a circle by a mark. Where errors make two rules conflict, the first stands."""
        if self.marks[one][at] == CIRCLE:
            self.marks[one][at] = mark

    def ends(self, mark: str) -> list[tuple[Node, Node]]:
        """Return the edges that have a mark, each with that end last."""
        return [
            (a, b) for a, own in self.marks.items() for b, found in own.items() if found == mark
        ]


class Separators(Generic[Node]):
    """For each pair that is not adjacent, some variables given which the two are independent.

    They come from a DAG that the data obey, unless a test has `found` them.
    """

    def __init__(self, arcs: Iterable[tuple[Node, Node]]) -> None:
        self.parents: dict[Node, set[Node]] = defaultdict(set)
        for parent, child in arcs:
            self.parents[child].add(parent)
        order = TopologicalSorter(self.parents).static_order()
        self.rank = {node: place for place, node in enumerate(order)}
        self.found: dict[frozenset[Node], Collection[Node]] = {}

    def __call__(self, one: Node, other: Node) -> Collection[Node]:
        if (found := self.found.get(frozenset((one, other)))) is not None:
            return found
        return self.parents[one if self.rank[one] > self.rank[other] else other]

    def is_collider(self, one: Node, middle: Node, other: Node) -> bool:
        return middle not in self(one, other)

    def is_non_collider(self, one: Node, middle: Node, other: Node) -> bool:
        return middle in self(one, other)


class _Rules(Generic[Node]):
    """Zhang's orientation rules, without those for selection bias. Each looks at one circle."""

    def __init__(self, pag: Pag[Node], evidence: Evidence[Node]) -> None:
        self._pag = pag
        self._marks = pag.marks
        self._evidence = evidence

    def _passes(self, one: Node, middle: Node, other: Node) -> bool:
        """Return whether a triple is unshielded, and known to be no collider."""
        is_unshielded = one != other and other not in self._marks[one]
        return is_unshielded and self._evidence.is_non_collider(one, middle, other)

    def _into(self, node: Node) -> list[Node]:
        return [other for other in self._marks[node] if self._marks[other][node] == ARROW]

    def _direct(self, tail: Node, head: Node) -> None:
        self._pag.settle(head, tail, TAIL)
        self._pag.settle(tail, head, ARROW)

    def _discriminating_path(self, far: Node, node: Node) -> tuple[Node, Node] | None:
        """Return the start of a path to `far` that discriminates `node`, and its node before that.

        All its nodes between the start and `node` are colliders, and parents of `far`.
        """
        is_arc = self._pag.is_arc
        queue = [
            (n, n) for n, mark in self._marks[node].items() if mark == ARROW and is_arc(n, far)
        ]
        seen = {far, node, *(collider for collider, _ in queue)}
        for collider, last in queue:
            for before in self._into(collider):
                if before in seen:
                    continue
                if far not in self._marks[before]:
                    return before, last
                if is_arc(before, far) and self._marks[collider][before] == ARROW:
                    seen.add(before)
                    queue.append((before, last))
        return None

    def _is_no_cause(self, far: Node, node: Node) -> bool:
        """Return whether R2 or R3 puts an arrowhead at `node`."""
        pag = self._pag
        shared = [other for other in self._into(node) if other in self._marks[far]]
        if any(
            pag.is_arc(far, other) or (pag.mark(far, other) == ARROW and pag.is_arc(other, node))
            for other in shared
        ):
            return True
        open_at_far = (other for other in shared if pag.mark(other, far) == CIRCLE)
        return any(self._passes(a, far, b) for a, b in combinations(open_at_far, 2))

    def apply_local(self, far: Node, node: Node) -> None:
        """Apply R1 to R4 to the circle at `node`, on its edge with `far`."""
        if any(self._passes(other, node, far) for other in self._into(node)):
            self._direct(node, far)
        elif self._is_no_cause(far, node):
            self._pag.settle(far, node, ARROW)
        elif path := self._discriminating_path(far, node):
            start, last = path
            if self._evidence.is_non_collider(start, node, far):
                self._direct(node, far)
            elif self._evidence.is_collider(start, node, far):
                for one, other in ((last, node), (far, node), (node, far)):
                    self._pag.settle(one, other, ARROW)

    def _may_cause(self, one: Node, other: Node) -> bool:
        return self._marks[one][other] != TAIL and self._marks[other][one] != ARROW

    def _possible_ancestors(self, nodes: list[Node], avoided: Node) -> set[Node]:
        found = {*nodes, avoided}
        queue = list(nodes)
        for node in queue:
            new = [n for n in self._marks[node] if n not in found and self._may_cause(n, node)]
            found.update(new)
            queue += new
        return found - {avoided}

    def _uncovered_reach(self, start: Node, second: Node, within: set[Node]) -> set[Node]:
        """Return the ends of the uncovered, potentially directed paths that begin with an edge."""
        edges = [(start, second)]
        seen = set(edges)
        for before, node in edges:
            for after in self._marks[node]:
                is_new = after in within and (node, after) not in seen
                if is_new and self._may_cause(node, after) and self._passes(before, node, after):
                    seen.add((node, after))
                    edges.append((node, after))
        return {node for _, node in edges}

    def apply_tails(self, node: Node) -> None:
        """Apply R8 to R10 to each edge that has a circle at `node` and an arrowhead beyond."""
        pag = self._pag
        near = self._marks[node]
        heads = [far for far in near if near[far] == ARROW and pag.mark(far, node) == CIRCLE]
        if not heads or len(near) < 2:
            return
        within = self._possible_ancestors(heads, node)
        seconds = [other for other in near if other in within and self._may_cause(node, other)]
        reach = {second: self._uncovered_reach(node, second, within) for second in seconds}
        for far in heads:
            parents = {other for other in self._marks[far] if pag.is_arc(other, far)}
            others = {second: ends for second, ends in reach.items() if second != far}
            met = {second: own for second, ends in others.items() if (own := ends & parents)}
            if (
                any(pag.is_arc(node, parent) for parent in parents)
                or any(far in others[n] and self._passes(n, node, far) for n in others)
                or any(
                    len(met[a] | met[b]) > 1 and self._passes(a, node, b)
                    for a, b in combinations(met, 2)
                )
            ):
                pag.settle(far, node, TAIL)


def orient_colliders(pag: Pag[Node], evidence: Evidence[Node]) -> None:
    """Put the arrowheads of each unshielded collider in place, which is Zhang's rule R0."""
    for middle, near in list(pag.marks.items()):
        for one, other in combinations(near, 2):
            if other not in pag.marks[one] and evidence.is_collider(one, middle, other):
                pag.settle(one, middle, ARROW)
                pag.settle(other, middle, ARROW)


def propagate(pag: Pag[Node], evidence: Evidence[Node]) -> None:
    """Replace each circle that the evidence and the marks so far decide, in place."""
    rules = _Rules(pag, evidence)
    circles = pag.ends(CIRCLE)
    is_stuck = False
    while True:
        if is_stuck:  # these rules follow long paths, so they wait for the others
            for node in dict.fromkeys(node for _, node in circles):
                rules.apply_tails(node)
        for far, node in circles:
            if pag.mark(far, node) == CIRCLE:
                rules.apply_local(far, node)
        left = [end for end in circles if pag.mark(*end) == CIRCLE]
        if is_stuck and len(left) == len(circles):
            return
        is_stuck = len(left) == len(circles)
        circles = left


def skeleton(arcs: Iterable[tuple[Node, Node]]) -> Pag[Node]:
    """Return the graph that joins these pairs, with a circle at every end."""
    return Pag((one, other, CIRCLE, CIRCLE) for one, other in arcs)


def orient(pag: Pag[Node], evidence: Evidence[Node]) -> None:
    """Apply all the rules, in place."""
    orient_colliders(pag, evidence)
    propagate(pag, evidence)

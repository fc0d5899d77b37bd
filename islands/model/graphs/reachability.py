"""Ancestors, descendants and d-separation in a DAG."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from islands.model.graphs.equivalence import Node

Parents = Mapping[int, Collection[int]]


def reached(starts: Iterable[Node], beyond: Callable[[Node], Iterable[Node]]) -> dict[Node, int]:
    """Return the nodes that a breadth-first search reaches, each with its number of steps."""
    steps = dict.fromkeys(starts, 0)
    queue = list(steps)
    for node in queue:
        for other in beyond(node):
            if other not in steps:
                steps[other] = steps[node] + 1
                queue.append(other)
    return steps


def children_of(parents: Parents) -> dict[int, list[int]]:
    """Return each node's children. A node that has none may be looked up too."""
    children = defaultdict(list)
    for child, own in parents.items():
        for parent in own:
            children[parent].append(child)
    return children


def ancestors(parents: Parents, nodes: Iterable[int]) -> set[int]:
    """Return some nodes and their ancestors."""
    return set(reached(nodes, parents.__getitem__))


def descendants(parents: Parents, nodes: Iterable[int]) -> set[int]:
    """Return some nodes and their descendants."""
    return set(reached(nodes, children_of(parents).__getitem__))


def is_separated(
    parents: Parents, these: Collection[int], those: Collection[int], given: Collection[int]
) -> bool:
    """Return whether some nodes d-separate two sets, by the moral graph of all their ancestors."""
    relevant = {node: parents[node] for node in ancestors(parents, [*these, *those, *given])}
    children = children_of(relevant)

    def neighbours(node: int) -> Iterator[int]:
        for child in (node, *children[node]):
            yield from (other for other in (child, *relevant[child]) if other not in given)

    return reached(these, neighbours).keys().isdisjoint(those)

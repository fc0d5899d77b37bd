"""The part of a DAG that bears on a total effect, and a set of variables to adjust for."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

Parents = Mapping[int, Collection[int]]


def reached(starts: Iterable[int], beyond: Callable[[int], Iterable[int]]) -> dict[int, int]:
    """Return the nodes that a breadth-first search reaches, each with its number of steps."""
    steps = dict.fromkeys(starts, 0)
    queue = list(steps)
    for node in queue:
        for other in beyond(node):
            if other not in steps:
                steps[other] = steps[node] + 1
                queue.append(other)
    return steps


def _children(parents: Parents) -> dict[int, list[int]]:
    children = defaultdict(list)
    for child, own in parents.items():
        for parent in own:
            children[parent].append(child)
    return children


def causal_nodes(parents: Parents, cause: int, outcome: int) -> set[int]:
    """Return the nodes on directed paths from the cause to the outcome, but for the cause."""
    ancestors = reached([outcome], parents.__getitem__)
    children = _children({node: parents[node] for node in ancestors})
    return set(reached([cause], children.__getitem__)) - {cause}


def adjustment_set(parents: Parents, cause: int, outcome: int) -> set[int] | None:
    """Return a valid adjustment set with no member to spare, or None if there is no valid set.

    `parents` must hold the ancestors of both nodes. The other parents of the causal nodes are the
    valid set that gives the least variance (Henckel, Perković and Maathuis 2022). Those of them
    are kept which the cause reaches in the moral graph, once its causal arcs are cut, as in the
    minimal separator of van der Zander and Liśkiewicz (2020).
    """
    if outcome in parents[cause]:
        return None
    causal = causal_nodes(parents, cause, outcome)
    candidates = {parent for node in causal for parent in parents[node]} - causal - {cause}
    families = [
        {node, *parents[node]} - ({cause} if node in causal else set())
        for node in reached([cause, outcome], parents.__getitem__)
    ]
    moral: dict[int, set[int]] = defaultdict(set)
    for family in families:
        for member in family:
            moral[member] |= family

    def met_from(start: int, barrier: set[int]) -> set[int]:
        return barrier & reached([start], lambda n: () if n in barrier else moral[n]).keys()

    return met_from(cause, candidates if causal else met_from(outcome, set(parents[cause])))

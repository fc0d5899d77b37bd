"""The ways of directing a CPDAG's edges that give different answers about one cause."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import copy
from typing import NamedTuple, Self

from islands.model.graphs.equivalence import Pattern
from islands.model.graphs.reachability import reached

Link = tuple[int, int]


class Orientation(NamedTuple):
    """One DAG of a class, and the directions at the cause that were assumed to reach it."""

    assumed: list[Link]
    parents: dict[int, set[int]]
    pattern: Pattern[int]  # has the directions that all DAGs with those assumptions share


class EquivalenceClass:
    """The DAGs that agree with a CPDAG, which may have further directions from prior knowledge.

    One of them is *preferred*: the DAG that was learned or given.
    """

    def __init__(self, arcs: list[Link], undirected: Collection[Link]) -> None:
        self._pattern = Pattern(arcs)
        self._preferred = [arc for arc in arcs if arc in undirected]
        for arc in arcs:
            if arc not in undirected:
                self._pattern.direct(*arc)

    def _with_arcs(self, arcs: Iterable[Link]) -> Self:
        """Return the class in which each of these edges, if it is still open, is so directed."""
        narrowed = copy(self)
        narrowed._pattern = pattern = self._pattern.copy()
        for arc in arcs:
            pending = [arc] if arc[1] in pattern.neighbours[arc[0]] else []
            while pending:
                tail, head = pending.pop()
                if head in pattern.neighbours[tail] and (
                    (tail, head) == arc or pattern.is_implied(tail, head)
                ):
                    pattern.direct(tail, head)
                    # Each of Meek's rules spans four nodes at most, all near its newest arc.
                    for node in {tail, head, *pattern.neighbours[tail], *pattern.neighbours[head]}:
                        for other in pattern.neighbours[node]:
                            pending += [(node, other), (other, node)]
        return narrowed

    def _first_open_edge(self, cause: int, outcome: int, lag: int, n_nodes: int) -> int | None:
        """Return the cause's neighbour on the shortest possibly causal path that begins undirected.

        A node at lag k is numbered k `n_nodes` higher, and the cause acts `lag` steps back.
        """
        pattern = self._pattern
        start = lag * n_nodes
        barred = {start + node for node in (cause, *pattern.parents[cause])}

        def possible_parents(later: int) -> Iterator[int]:
            node = later % n_nodes
            for other in (*pattern.parents[node], *pattern.neighbours[node]):
                if (earlier := later - node + other) < start + n_nodes and earlier not in barred:
                    yield earlier

        steps = {} if outcome in barred else reached([outcome], possible_parents)
        found = [(steps[start + n], n) for n in pattern.neighbours[cause] if start + n in steps]
        return min(found)[1] if found else None

    def orientations(
        self,
        cause: int,
        outcome: int,
        lag: int,
        n_nodes: int,
        choose: Callable[[Sequence[Link]], Sequence[Link]] = lambda both: both,
    ) -> Iterator[Orientation]:
        """Yield a DAG for each total effect that the class allows (Guo and Perković 2021).

        Each is as near to the preferred DAG as it can be, and that one comes first. `choose` is
        given both directions of an edge, and returns those to follow.
        """
        neighbour = self._first_open_edge(cause, outcome, lag, n_nodes)
        if neighbour is None:
            yield Orientation([], self._with_arcs(self._preferred)._pattern.parents, self._pattern)
            return
        both = [(cause, neighbour), (neighbour, cause)]
        for arc in choose(both if both[0] in self._preferred else both[::-1]):
            narrowed = self._with_arcs([arc])
            for found in narrowed.orientations(cause, outcome, lag, n_nodes, choose):
                yield found._replace(assumed=[arc, *found.assumed])

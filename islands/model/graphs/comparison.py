"""Compare two graphs by structural Hamming distance, precision and recall."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass

from islands.data.schema.arcs import Arc
from islands.data.schema.timing import split_lag
from islands.model.graphs.equivalence import reversible_arcs
from islands.model.graphs.extension import extended, is_extension
from islands.model.graphs.structure import Structure


@dataclass(frozen=True)
class Agreement:
    """The precision, recall and F1 score of one set against a reference set."""

    precision: float
    recall: float
    f: float

    @classmethod
    def of(cls, found: Collection[Hashable], wanted: Collection[Hashable]) -> "Agreement":
        """Measure `found` against `wanted`. A ratio whose denominator is zero counts as 1."""
        shared = len(set(found) & set(wanted))
        return cls(
            shared / len(found) if found else 1.0,
            shared / len(wanted) if wanted else 1.0,
            2 * shared / (len(found) + len(wanted)) if found or wanted else 1.0,
        )


@dataclass(frozen=True)
class Difference:
    """A pair of variables that two CPDAGs join differently.

    `first` and `second` are its marks in the two graphs: `->`, `<-`, `--`, or None for no edge.
    In a summary graph, `<->` marks two variables that act on each other.
    """

    pair: Arc
    first: str | None
    second: str | None


@dataclass(frozen=True)
class Comparison:
    """The result of comparing a graph with a reference graph."""

    shd: int  # structural Hamming distance: the number of pairs that the CPDAGs join differently
    arcs: Agreement  # on the arcs of the two DAGs
    skeleton: Agreement  # on which pairs are adjacent
    cpdag: Agreement  # on the adjacent pairs together with their marks
    differences: list[Difference]


def differences_between(first: dict[Arc, str], second: dict[Arc, str]) -> list[Difference]:
    """Return the pairs that two graphs join differently, given each one's marks by pair."""
    return [
        Difference(pair, first.get(pair), second.get(pair))
        for pair in sorted(first.keys() | second.keys())
        if first.get(pair) != second.get(pair)
    ]


def cpdag_marks(arcs: Collection[Arc], reversible: Collection[Arc]) -> dict[Arc, str]:
    """Map each adjacent pair, in alphabetical order, to its mark: `->`, `<-` or `--`."""
    return {
        (min(arc), max(arc)): "--" if arc in reversible else "->" if arc[0] < arc[1] else "<-"
        for arc in arcs
    }


def _dag_and_marks(graph: Structure) -> tuple[set[Arc], dict[Arc, str]]:
    """Return a DAG that the graph represents, and the marks of its CPDAG.

    An edge that is given as undirected stays so. If the graph has no consistent extension, all of
    its marks stay as they are given.
    """
    arcs = extended(graph)
    undirected = {*graph.undirected, *(edge[::-1] for edge in graph.undirected)}
    if not undirected or is_extension(arcs, graph):
        undirected |= reversible_arcs(arcs, lambda parent, _: split_lag(parent)[1] > 0)
    return set(arcs), cpdag_marks(arcs, undirected)


def _summary_and_marks(graph: Structure) -> tuple[set[Arc], dict[Arc, str]]:
    """Return the arcs and marks of the summary graph, which says who acts on whom at any lag.

    A graph without lags is taken for a summary already, and may have cycles.
    """
    arcs = {(split_lag(parent)[0], child) for parent, child in graph.directed}
    arcs = {(parent, child) for parent, child in arcs if parent != child}
    undirected = {edge for edge in graph.undirected if arcs.isdisjoint((edge, edge[::-1]))}
    mutual = {(min(arc), max(arc)): "<->" for arc in arcs if arc[::-1] in arcs}
    return arcs | undirected, cpdag_marks(arcs | undirected, undirected) | mutual


def compare(found: Iterable[Arc] | Structure, reference: Iterable[Arc] | Structure) -> Comparison:
    """Compare a graph with a reference. Neither may have a directed cycle, unless it is a summary.

    In the agreement on `arcs`, an undirected edge matches an arc in either direction. If only one
    graph has lags, the two are compared as summary graphs.
    """
    graphs = [g if isinstance(g, Structure) else Structure.of([], g) for g in (found, reference)]
    marked = _dag_and_marks if graphs[0].has_lags == graphs[1].has_lags else _summary_and_marks
    arcs, first = marked(graphs[0])
    true_arcs, second = marked(graphs[1])
    undirected = {frozenset(edge) for graph in graphs for edge in graph.undirected}
    arcs = {
        arc[::-1] if frozenset(arc) in undirected and arc not in true_arcs else arc for arc in arcs
    }
    differences = differences_between(first, second)
    return Comparison(
        len(differences),
        Agreement.of(arcs, true_arcs),
        Agreement.of(first, second),
        Agreement.of(first.items(), second.items()),
        differences,
    )

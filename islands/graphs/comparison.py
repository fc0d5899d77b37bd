"""How far one graph is from another."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass

from islands.graphs.equivalence import reversible_arcs
from islands.graphs.extension import extended, is_extension
from islands.graphs.structure import Arc, Structure


@dataclass(frozen=True)
class Agreement:
    precision: float
    recall: float
    f: float

    @classmethod
    def of(cls, found: Collection[Hashable], wanted: Collection[Hashable]) -> "Agreement":
        """Finding nothing is precise, and nothing to find is fully recalled."""
        shared = len(set(found) & set(wanted))
        return cls(
            shared / len(found) if found else 1.0,
            shared / len(wanted) if wanted else 1.0,
            2 * shared / (len(found) + len(wanted)) if found or wanted else 1.0,
        )


@dataclass(frozen=True)
class Difference:
    """How each CPDAG joins two variables: `->`, `<-`, `--` or not at all."""

    pair: Arc
    first: str | None
    second: str | None


@dataclass(frozen=True)
class Comparison:
    shd: int  # the pairs that the two CPDAGs join differently
    arcs: Agreement
    skeleton: Agreement
    cpdag: Agreement
    differences: list[Difference]


def cpdag_marks(arcs: Collection[Arc], reversible: Collection[Arc]) -> dict[Arc, str]:
    """Each joined pair, in alphabetical order, with its mark."""
    return {
        (min(arc), max(arc)): "--" if arc in reversible else "->" if arc[0] < arc[1] else "<-"
        for arc in arcs
    }


def _dag_and_marks(graph: Structure) -> tuple[set[Arc], dict[Arc, str]]:
    """An undirected edge stays one. So do all the marks of a graph that stands for no DAG."""
    arcs = extended(graph)
    undirected = {*graph.undirected, *(edge[::-1] for edge in graph.undirected)}
    if not undirected or is_extension(arcs, graph):
        undirected |= reversible_arcs(arcs)
    return set(arcs), cpdag_marks(arcs, undirected)


def compare(found: Iterable[Arc] | Structure, reference: Iterable[Arc] | Structure) -> Comparison:
    """Neither may have a cycle of directed arcs. Among `arcs`, an edge agrees with either way."""
    graphs = [g if isinstance(g, Structure) else Structure.of([], g) for g in (found, reference)]
    (arcs, first), (true_arcs, second) = map(_dag_and_marks, graphs)
    undirected = {frozenset(edge) for graph in graphs for edge in graph.undirected}
    arcs = {a[::-1] if frozenset(a) in undirected and a not in true_arcs else a for a in arcs}
    differences = [
        Difference(pair, first.get(pair), second.get(pair))
        for pair in sorted(first.keys() | second.keys())
        if first.get(pair) != second.get(pair)
    ]
    return Comparison(
        len(differences),
        Agreement.of(arcs, true_arcs),
        Agreement.of(first, second),
        Agreement.of(first.items(), second.items()),
        differences,
    )

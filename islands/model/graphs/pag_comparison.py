"""Compare two partial ancestral graphs, by their adjacencies and their marks."""

from dataclasses import dataclass

from islands.data.schema.arcs import Arc
from islands.data.schema.timing import split_lag
from islands.model.graphs.comparison import Agreement, Comparison, differences_between
from islands.model.graphs.extension import extended
from islands.model.graphs.pag import ARROW, SYMBOLS, TAIL, Pag, Separators, orient, skeleton
from islands.model.graphs.structure import Structure


@dataclass(frozen=True)
class PagComparison(Comparison):
    """The result of comparing a PAG with a reference PAG.

    Its `arcs` are the edges from a tail to an arrowhead, and `cpdag` is on edges with both marks.
    """

    arrowheads: Agreement
    tails: Agreement


def as_pag(graph: Structure) -> Pag[str]:
    """Return a graph with marks as it is, and for any other the PAG of its DAG."""
    if graph.marks:
        plain = {arc: (TAIL, TAIL if arc in graph.undirected else ARROW) for arc in graph.arcs}
        return Pag((*arc, *marks) for arc, marks in (plain | graph.marks).items())
    arcs = extended(graph)
    pag = skeleton(arcs)
    for parent, child in arcs:
        if split_lag(parent)[1]:
            pag.settle(parent, child, ARROW)
    orient(pag, Separators(arcs))
    return pag


def _symbols(pag: Pag[str]) -> dict[Arc, str]:
    pairs = ((one, other) for one, near in pag.marks.items() for other in near if one < other)
    return {(a, b): SYMBOLS[pag.marks[b][a], pag.marks[a][b]] for a, b in pairs}


def compare_pags(found: Pag[str], reference: Pag[str]) -> PagComparison:
    """Compare a PAG with a reference. A mark on an edge that the other lacks counts as wrong."""
    first = _symbols(found)
    second = _symbols(reference)
    differences = differences_between(first, second)
    arcs = ([end for end in pag.ends(ARROW) if pag.is_arc(*end)] for pag in (found, reference))
    return PagComparison(
        len(differences),
        Agreement.of(*arcs),
        Agreement.of(first, second),
        Agreement.of(first.items(), second.items()),
        differences,
        Agreement.of(found.ends(ARROW), reference.ends(ARROW)),
        Agreement.of(found.ends(TAIL), reference.ends(TAIL)),
    )

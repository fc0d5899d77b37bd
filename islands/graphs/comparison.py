"""How far one DAG is from another."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass

from islands.graphs.equivalence import reversible_arcs
from islands.graphs.structure import Arc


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


def compare(found: Iterable[Arc], reference: Iterable[Arc]) -> Comparison:
    graphs = set(found), set(reference)
    first, second = (cpdag_marks(arcs, reversible_arcs(arcs)) for arcs in graphs)
    differences = [
        Difference(pair, first.get(pair), second.get(pair))
        for pair in sorted(first.keys() | second.keys())
        if first.get(pair) != second.get(pair)
    ]
    return Comparison(
        len(differences),
        Agreement.of(*graphs),
        Agreement.of(first, second),
        Agreement.of(first.items(), second.items()),
        differences,
    )

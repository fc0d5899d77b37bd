"""A partially directed graph whose nodes are the names of variables."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from islands.common.errors import InputError
from islands.data.schema.arcs import Arc, Edge
from islands.data.schema.timing import split_lag
from islands.model.graphs.pag import ARROW, SYMBOLS, TAIL


@dataclass
class Structure:
    """A graph as it is read from a file or written to one, without any probabilities."""

    names: list[str]  # empty if the source is a list of arcs, which has no list of variables
    arcs: list[Arc]
    undirected: set[Arc] = field(default_factory=set)  # those of `arcs` that could be reversed
    # Attributes of each arc, such as its strength, for the formats that can store them.
    facts: dict[Arc, dict[str, Any]] = field(default_factory=dict)
    # In a partial ancestral graph, the marks at the two ends of some or all of the `arcs`.
    marks: dict[Arc, tuple[str, str]] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)  # those of `names` that are not measured
    bidirected: list[Arc] = field(default_factory=list)  # pairs with an unnamed hidden cause

    @classmethod
    def of(cls, names: Iterable[str], edges: Iterable[Edge]) -> Self:
        """Build a graph from edges. An undirected edge is kept once, as it is first listed."""
        arcs: dict[Arc, None] = {}
        undirected: set[Arc] = set()
        marks = {}
        for one, other, *kind in edges:
            is_undirected = len(kind) == 1
            if len(kind) == 2:
                marks[one, other] = kind[0], kind[1]
            if not is_undirected or (other, one) not in undirected:
                arcs[one, other] = None
                if is_undirected:
                    undirected.add((one, other))
        return cls(list(names), list(arcs), undirected, marks=marks)

    @property
    def directed(self) -> list[Arc]:
        """The arcs whose direction is known."""
        return [arc for arc in self.arcs if arc not in self.undirected]

    @property
    def has_lags(self) -> bool:
        """Whether some arc comes from a lagged copy, as in the unrolled graph of a time series."""
        return any(split_lag(parent)[1] for parent, _ in self.arcs)

    def refuse_marks(self, where: str) -> None:
        """Raise InputError if this is a partial ancestral graph."""
        if self.marks:
            arc = max(self.marks, key=lambda arc: set(self.marks[arc]) != {TAIL, ARROW})
            raise InputError(
                f"{where} is a partial ancestral graph, with the edge {arc[0]} "
                f"{SYMBOLS[self.marks[arc]]} {arc[1]}. Only `compare` reads one; here, give arcs "
                "and undirected edges"
            )

    def renamed(self, new: dict[str, str]) -> Self:
        """Return a copy in which each name that is a key of `new` is replaced by its value."""

        def rename(arcs: Iterable[Arc]) -> list[Arc]:
            return [(new.get(one, one), new.get(other, other)) for one, other in arcs]

        names = [new.get(name, name) for name in self.names]
        facts = dict(zip(rename(self.facts), self.facts.values(), strict=True))
        marks = dict(zip(rename(self.marks), self.marks.values(), strict=True))
        undirected = set(rename(self.undirected))
        hidden = {new.get(name, name) for name in self.hidden}
        return type(self)(
            names, rename(self.arcs), undirected, facts, marks, hidden, rename(self.bidirected)
        )


def markov_blanket(parents: list[list[int]], node: int) -> list[int]:
    """Return a node's parents, its children and its children's other parents, in order."""
    families = ({child, *of} for child, of in enumerate(parents) if node == child or node in of)
    return sorted(set().union(*families) - {node})

"""A graph in the user's names."""

from dataclasses import dataclass, field
from typing import Any

Arc = tuple[str, str]


@dataclass
class Structure:
    names: list[str]
    arcs: list[Arc]
    undirected: set[Arc] = field(default_factory=set)  # those of `arcs` that could be reversed
    facts: dict[Arc, dict[str, Any]] = field(default_factory=dict)  # for formats that hold them


def markov_blanket(parents: list[list[int]], node: int) -> list[int]:
    """All that share a family with the node."""
    families = ({child, *of} for child, of in enumerate(parents) if node == child or node in of)
    return sorted(set().union(*families) - {node})

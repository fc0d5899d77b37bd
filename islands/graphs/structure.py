"""A graph in the user's names."""

from dataclasses import dataclass, field

Arc = tuple[str, str]


@dataclass
class Structure:
    names: list[str]
    arcs: list[Arc]
    undirected: set[Arc] = field(default_factory=set)  # those of `arcs` that could be reversed

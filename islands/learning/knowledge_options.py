"""The options that give prior knowledge about the arcs."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from islands.common.errors import InputError
from islands.common.settings import Parser, option, whole
from islands.data.knowledge.prior_matching import NamedPrior
from islands.data.schema.arcs import Edge
from islands.formats.edges import as_edges, as_pairs
from islands.formats.priors import as_prior

Source = str | tuple[Edge, ...] | None  # a file's name, or the pairs themselves


def _file_or(convert: Callable[[Any], Iterable[Edge]], expected: str) -> Parser:
    """Return a parser that keeps a file's name, and passes any other value to `convert`."""

    def parse(value: Any) -> Source:
        if isinstance(value, str | os.PathLike):
            return str(os.fspath(value))
        try:
            return tuple(convert(value))
        except InputError:
            raise
        except (TypeError, ValueError):
            raise ValueError(expected) from None

    return parse


graph_source = _file_or(
    as_edges, "a file's name or a list of pairs, or a frame, a networkx graph or a result"
)
_tier_source = _file_or(as_pairs, "a file's name or a list of pairs, or a mapping or a frame")


def _prior_source(value: Any) -> str | NamedPrior:
    return str(os.fspath(value)) if isinstance(value, str | os.PathLike) else as_prior(value)


@dataclass(frozen=True)
class KnowledgeOptions:
    """prior knowledge"""

    max_parents: int | None = option(
        None,
        whole(0),
        "N",
        "maximum parents of a variable (default: set by the score and the rows)",
    )
    require: Source = option(
        None, graph_source, "FILE", "arcs that must be present, as from,to rows"
    )
    forbid: Source = option(None, graph_source, "FILE", "arcs that must be absent, as from,to rows")
    tiers: Source = option(
        None,
        _tier_source,
        "FILE",
        "variable,tier rows or a Tetrad knowledge file; no arc may point to an earlier tier",
    )
    start: Source = option(None, graph_source, "FILE", "the graph to start from, as from,to rows")
    prior: str | NamedPrior | None = option(
        None,
        _prior_source,
        "FILE",
        "from,to,probability rows, which the data can overrule; 0 forbids and 1 requires",
    )

    def for_saving(self) -> Self:
        """Return the options with a prior's name in place of its rows, which may be millions."""
        return (
            replace(self, prior=self.prior.source) if isinstance(self.prior, NamedPrior) else self
        )

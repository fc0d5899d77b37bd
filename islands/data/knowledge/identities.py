"""Identities are columns that are related by definition, rather than by anything to discover.

They are derived columns with their sources, copies, one-hot indicators and numeric recodings. The
network needs arcs among them to fit the table, but those are not findings and have no direction.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

from islands.common.units import some
from islands.data.schema.dataset import Dataset
from islands.data.schema.encodings import find_copies, find_one_hot, find_recodings

MAX_ROUNDING = 0.002  # the fraction of a derived column's variance that may be rounding error


@dataclass
class Identities:
    """The identities of one table, with each variable given by its number."""

    sources: dict[int, list[int]]  # the columns that each derived column or copy is computed from
    copies: list[list[int]]  # groups of categorical copies; only some scores give them `sources`
    one_hot: list[list[int]]
    recodings: list[tuple[int, int]]  # (categorical, continuous)

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Find the identities of a dataset."""
        dataset = dataset.without_copies()
        return cls(
            source_numbers(dataset),
            find_copies(dataset),
            find_one_hot(dataset),
            find_recodings(dataset),
        )

    @property
    def _unmarked_copies(self) -> list[list[int]]:
        """The groups of copies that have not been given `sources`."""
        return [group for group in self.copies if group[-1] not in self.sources]

    @cached_property
    def pairs(self) -> set[tuple[int, int]]:
        """Every pair of variables that an identity relates, in both orders."""
        pairs = {(source, node) for node, sources in self.sources.items() for source in sources}
        pairs.update(self.recodings)
        # A copy that has a source is joined to that alone, so its group needs no other pairs.
        for group in (*self.one_hot, *self._unmarked_copies):
            pairs.update(combinations(group, 2))
        return pairs | {(second, first) for first, second in pairs}

    def warnings(self, names: list[str]) -> list[str]:
        """Return a warning for each kind of identity that has no `sources`.

        Those that have sources are reported by `islands.data.schema.description`.
        """

        def listed(groups: list[list[int]]) -> str:
            return some([f"({some([names[node] for node in group], 4)})" for group in groups])

        lines = []
        if copies := self._unmarked_copies:
            lines.append(
                f"Columns that differ only in their labels: {listed(copies)}. Arcs between them "
                "are left undirected and are not findings. --exclude leaves a column out."
            )
        if self.one_hot:
            lines.append(
                f"One-hot columns, of which each group is one variable: {listed(self.one_hot)}. "
                "Arcs within a group are left undirected and are not findings. For a simpler "
                "network, give each group as one categorical column."
            )
        if pairs := [f"{names[number]} (of {names[label]})" for label, number in self.recodings]:
            lines.append(
                f"Columns with one number for each state of another: {some(pairs)}. An arc between "
                "the two is left undirected and is not a finding. --exclude leaves one out."
            )
        return lines


def source_numbers(dataset: Dataset) -> dict[int, list[int]]:
    """Return the sources of each variable that has any."""
    number_of = {name: number for number, name in enumerate(dataset.names)}
    return {
        node: [number_of[name] for name in variable.sources]
        for node, variable in enumerate(dataset.variables)
        if variable.sources
    }

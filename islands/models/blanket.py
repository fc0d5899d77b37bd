"""One variable given the rest of its row, through the families of its Markov blanket."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.models.families import Family, Regression, draw_states
from islands.models.terms import Columns


@dataclass
class Blanket:
    node: int
    n_states: int  # 0 for a measurement
    families: Mapping[int, Family]  # its own, and its children's

    def columns_of(self, columns: Columns, rows: Ints | slice) -> dict[int, np.ndarray]:
        members = {
            member for node, family in self.families.items() for member in (node, *family.parents)
        }
        return {member: columns[member][rows] for member in members}

    def log_weight(
        self, value: np.ndarray, columns: dict[int, np.ndarray], is_set: Mapping[int, Bools]
    ) -> Floats:
        """Of the variable having `value`, less a constant. A child that was set tells nothing."""
        columns, total = columns | {self.node: value}, np.zeros(len(value))
        for node, family in self.families.items():
            density = family.log_density(columns[node], columns)
            total += np.where(is_set[node], 0.0, density) if node in is_set else density
        return total

    def chances(self, columns: dict[int, np.ndarray], is_set: Mapping[int, Bools]) -> Floats:
        """Of shape (rows, states)."""
        own = columns[self.node]
        values = (np.full_like(own, state) for state in range(self.n_states))
        weights = np.column_stack([self.log_weight(value, columns, is_set) for value in values])
        chances = np.exp(weights - weights.max(axis=1, keepdims=True))
        return chances / chances.sum(axis=1, keepdims=True)

    def normal(
        self, columns: dict[int, np.ndarray], is_set: Mapping[int, Bools]
    ) -> tuple[Floats, Floats]:
        """A mean and a deviation, by a parabola through three points: exact if all is linear."""
        own = self.families[self.node]
        assert isinstance(own, Regression)
        centre, step = own.mean(columns) + np.zeros_like(columns[self.node]), own.deviation
        below, at, above = (self.log_weight(centre + k * step, columns, is_set) for k in (-1, 0, 1))
        precision = np.maximum(2 * at - below - above, 1.0)
        return centre + step * (above - below) / (2 * precision), step / np.sqrt(precision)

    def redraw(
        self, columns: dict[int, np.ndarray], is_set: Mapping[int, Bools], rng: np.random.Generator
    ) -> np.ndarray:
        """A Gibbs step, which for a measurement is a Metropolis-Hastings step from `normal`."""
        old = columns[self.node]
        if self.n_states:
            return draw_states(self.chances(columns, is_set), len(old), rng)
        mean, deviation = self.normal(columns, is_set)
        new = mean + deviation * rng.normal(size=len(old))
        odds = [
            self.log_weight(x, columns, is_set) + ((x - mean) / deviation) ** 2 / 2
            for x in (new, old)
        ]
        return np.where(odds[0] - odds[1] > -rng.exponential(size=len(old)), new, old)

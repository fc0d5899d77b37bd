"""One variable given the rest of its row, through the families of its Markov blanket."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.models.families import Continuous, Family, draw_states
from islands.models.normal_scores import normal_scores_of
from islands.models.terms import Columns


@dataclass
class Blanket:
    node: int
    n_states: int  # 0 for a continuous variable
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

    def _metropolis_step(
        self,
        own: Continuous,
        columns: dict[int, np.ndarray],
        is_set: Mapping[int, Bools],
        rng: np.random.Generator,
    ) -> Floats:
        """Take a Metropolis-Hastings step in the variable's normal score.

        The proposal is the normal whose log density passes through three points of the target's.
        It is the target itself where the families are linear and Gaussian.
        """
        old = columns[self.node]
        others = {node: family for node, family in self.families.items() if node != self.node}
        children = Blanket(self.node, 0, others)

        def log_target(scores: Floats) -> Floats:
            values = own.quantile(scores, columns)
            return children.log_weight(values, columns, is_set) - scores**2 / 2

        below, at, above = (log_target(np.full(len(old), score)) for score in (-1.0, 0.0, 1.0))
        precision = np.maximum(2 * at - below - above, 1.0)
        mean = (above - below) / (2 * precision)
        is_usable = np.isfinite(mean)  # a child may rule out one of the three points
        precision = np.where(is_usable, precision, 1.0)
        mean = np.where(is_usable, mean, 0.0)
        proposed = mean + rng.normal(size=len(old)) / np.sqrt(precision)
        new_odds, old_odds = (
            log_target(scores) + precision * (scores - mean) ** 2 / 2
            for scores in (proposed, normal_scores_of(own, old, columns, rng))
        )
        is_accepted = new_odds - old_odds > -rng.exponential(size=len(old))
        return np.where(is_accepted, own.quantile(proposed, columns), old)

    def redraw(
        self, columns: dict[int, np.ndarray], is_set: Mapping[int, Bools], rng: np.random.Generator
    ) -> np.ndarray:
        """Return the variable's column after one step of a Gibbs sampler."""
        if own := self.families[self.node].continuous:
            with np.errstate(invalid="ignore"):
                return self._metropolis_step(own, columns, is_set, rng)
        return draw_states(self.chances(columns, is_set), len(columns[self.node]), rng)

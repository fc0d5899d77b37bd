"""The distribution of one variable given the rest of its row, through its Markov blanket."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bncore.arrays import Bools, Floats, Ints, Unsigned
from islands.model.families.family import Continuous, Family, draw_states
from islands.model.families.terms import ROW, Columns

_MAX_LISTED_STATES = 64  # beyond this, weighing every state costs more than trying some
_PROPOSALS = 32
_DEFENSIVE_SHARE = 0.02
_DEFENSIVE_LOG_ODDS = math.log(_DEFENSIVE_SHARE / (1 - _DEFENSIVE_SHARE))


def _matched_normal(
    log_target: Callable[[Floats], Floats], mean: Floats, precision: Floats
) -> tuple[Floats, Floats]:
    """Return the normal that fits a target at another normal's mean, and one deviation each way."""
    width = precision**-0.5
    below, at, above = (log_target(mean + step * width) for step in (-1, 0, 1))
    # The precision is at least that of the score's standard normal prior.
    new_precision = np.maximum((2 * at - below - above) * precision, 1.0)
    new_mean = mean + (above - below) / (2 * width * new_precision)
    is_usable = np.isfinite(new_mean)  # a child may rule out one of the three points
    return np.where(is_usable, new_mean, mean), np.where(is_usable, new_precision, precision)


@dataclass
class Blanket:
    """The families in which one variable appears.

    In the methods, `columns` has the values of some rows by node. `is_intervened` says, for the
    children that have interventions, in which of those rows the child was set.
    """

    node: int
    n_states: int  # 0 for a continuous variable
    families: Mapping[int, Family]  # by node: its own family and those of its children

    def columns_of(self, columns: Columns, rows: Ints | slice) -> dict[int, np.ndarray]:
        """Return these rows of the variable and of every member of its Markov blanket."""
        members = {
            member for node, family in self.families.items() for member in (node, *family.parents)
        }
        return {member: columns[member][rows] for member in members}

    def given(self, columns: dict[int, np.ndarray]) -> tuple[Self, dict[int, np.ndarray]]:
        """Return the blanket with all other variables' terms summed, and the columns that it reads.

        A step tries several values of the variable, between which those terms do not change.
        """
        others = {node: column for node, column in columns.items() if node != self.node}
        families = {node: family.given(others) for node, family in self.families.items()}
        n_rows = max(map(len, columns.values()), default=0)
        return replace(self, families=families), columns | {ROW: np.arange(n_rows)}

    def log_weight(
        self, value: np.ndarray, columns: dict[int, np.ndarray], is_intervened: Mapping[int, Bools]
    ) -> Floats:
        """Return each row's log conditional density of `value`, up to a constant.

        A child that was set by an intervention carries no information about its parents.
        """
        columns = columns | {self.node: value}
        total = np.zeros(len(value))
        for node, family in self.families.items():
            density = family.log_density(columns[node], columns)
            total += (
                np.where(is_intervened[node], 0.0, density) if node in is_intervened else density
            )
        return total

    def probabilities(
        self, columns: dict[int, np.ndarray], is_intervened: Mapping[int, Bools]
    ) -> Floats:
        """Return a categorical variable's conditional probabilities, of shape (rows, states)."""
        own = columns[self.node]
        values = (np.full_like(own, state) for state in range(self.n_states))
        weights = np.column_stack(
            [self.log_weight(value, columns, is_intervened) for value in values]
        )
        probabilities = np.exp(weights - weights.max(axis=1, keepdims=True))
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def _try_states(
        self,
        columns: dict[int, np.ndarray],
        is_intervened: Mapping[int, Bools],
        rng: np.random.Generator,
    ) -> Unsigned:
        """Take Metropolis-Hastings steps that propose states from the variable's own family."""
        children = self._children()
        states = columns[self.node]
        weights = children.log_weight(states, columns, is_intervened)
        for _ in range(_PROPOSALS if children.families else 1):
            proposed = self.families[self.node].sample(columns, len(states), rng)
            new_weights = children.log_weight(proposed, columns, is_intervened)
            is_accepted = new_weights >= weights - rng.exponential(size=len(states))
            states = np.where(is_accepted, proposed, states)
            weights = np.where(is_accepted, new_weights, weights)
        return states

    def _children(self) -> "Blanket":
        others = {node: family for node, family in self.families.items() if node != self.node}
        return replace(self, families=others)

    def _metropolis_step(
        self,
        own: Continuous,
        columns: dict[int, np.ndarray],
        is_intervened: Mapping[int, Bools],
        rng: np.random.Generator,
    ) -> Floats:
        """Take a Metropolis-Hastings step for a continuous variable, and return its new values.

        The step is taken in the variable's normal score given its parents. The proposal is the
        normal distribution that matches the target near its mode, which two of Newton's steps find.
        Where the families are linear and Gaussian, that is the target itself. A few proposals come
        from the variable's own family (Hesterberg 1995), or else a value that lies where the
        target's tail is the heavier would never move.
        """
        old = columns[self.node]
        children = self._children()

        def log_target(scores: Floats) -> Floats:
            values = own.quantile(scores, columns)
            return children.log_weight(values, columns, is_intervened) - scores**2 / 2

        standard = np.zeros(len(old)), np.ones(len(old))
        mean, precision = _matched_normal(log_target, *_matched_normal(log_target, *standard))

        def log_proposal(scores: Floats) -> Floats:
            matched = (np.log(precision) - precision * (scores - mean) ** 2) / 2
            return np.logaddexp(matched, _DEFENSIVE_LOG_ODDS - scores**2 / 2)

        normal = rng.normal(size=len(old))
        is_defensive = rng.random(len(old)) < _DEFENSIVE_SHARE
        proposed = np.where(is_defensive, normal, mean + normal / np.sqrt(precision))
        new_log_ratio, old_log_ratio = (
            log_target(scores) - log_proposal(scores)
            for scores in (proposed, own.draw_normal_scores(old, columns, rng))
        )
        is_accepted = new_log_ratio - old_log_ratio > -rng.exponential(size=len(old))
        return np.where(is_accepted, own.quantile(proposed, columns), old)

    def redraw(
        self,
        columns: dict[int, np.ndarray],
        is_intervened: Mapping[int, Bools],
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return the variable's column after one step of a Gibbs sampler."""
        own = self.families[self.node].continuous
        if own:
            with np.errstate(invalid="ignore"):
                return self._metropolis_step(own, columns, is_intervened, rng)
        if self.n_states > _MAX_LISTED_STATES:
            return self._try_states(columns, is_intervened, rng)
        return draw_states(self.probabilities(columns, is_intervened), len(columns[self.node]), rng)

"""Simulate an outcome with its cause held at each of some levels.

All levels, called *arms*, share their random numbers. What the cause does not change then cancels
exactly, so a linear effect has no simulation error at all.
"""

from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.causal.pathway import Pathway, Step
from islands.model.families.coefficients import DRAW
from islands.model.families.family import Family
from islands.model.families.terms import ColumnDict

_EXCESS_WEIGHT = -1  # the key of a column, which no source of a step has


class _Noise(NamedTuple):
    """The random numbers of one step."""

    scores: Floats  # standard normal
    seed: int  # of any others

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


# Returns a step's values, given its parents' columns. It may add to the arm's own columns.
_Sampler = Callable[[Step, ColumnDict, _Noise, MutableMapping[int, np.ndarray]], np.ndarray]


def _twice(values: np.ndarray, n_rows: int) -> np.ndarray:
    return np.tile(np.broadcast_to(values, n_rows), 2)


@dataclass
class Simulation:
    """A pathway, with the table that its past comes from."""

    pathway: Pathway
    columns: Sequence[np.ndarray]
    # The least value of each variable that its children may take the logarithm of.
    floors: Mapping[int, float]

    def work_per_row(self, families: Mapping[int, Family]) -> int:
        """Return about how many terms are evaluated for one row."""
        n_arms = len(self.pathway.question.levels)
        total = 0
        for step in self.pathway.steps:
            family = families[step.variable]
            n_outputs = len(family.log_odds.constant) if family.log_odds else 1
            total += (n_arms if step.is_causal else 1) * n_outputs * (2 + len(step.parents))
        return total

    def _roots(self, n_rows: int, rng: np.random.Generator) -> ColumnDict:
        """Draw the past as whole rows of the table, and each hidden factor by itself."""
        rows = rng.integers(len(self.columns[0]), size=n_rows)
        past = {node: self.columns[column][rows] for node, column in self.pathway.past.items()}
        factors = self.pathway.factors.items()
        return past | {node: rng.choice(self.columns[column], n_rows) for node, column in factors}

    def _arms(
        self,
        shared: ColumnDict,
        n_rows: int,
        n_copies: int,
        sample: _Sampler,
        rng: np.random.Generator,
    ) -> list[ChainMap[int, np.ndarray]]:
        """Simulate every step. The rows come in `n_copies` that share their random numbers."""
        pathway = self.pathway
        dtype = self.columns[pathway.question.cause].dtype
        arms = [
            ChainMap({pathway.cause: np.full(n_copies * n_rows, level, dtype)}, shared)
            for level in pathway.question.levels
        ]
        for step in pathway.steps:
            noise = _Noise(np.tile(rng.standard_normal(n_rows), n_copies), int(rng.integers(2**63)))
            for arm in arms if step.is_causal else [shared]:
                columns = dict(zip(step.parents, map(arm.__getitem__, step.sources), strict=True))
                values = sample(step, columns, noise, arm)
                floor = self.floors.get(step.variable)
                arm[step.node] = values if floor is None else np.maximum(values, floor)
        return arms

    def contrasts(
        self, families: Mapping[int, Family], n_rows: int, rng: np.random.Generator
    ) -> Floats:
        """Return each row's change from the baseline, of shape (contrasts, outputs, rows).

        The outputs are the outcome's value, or the probability of each of its states.
        """
        outcome = self.pathway.question.outcome

        def sample(step: Step, columns: ColumnDict, noise: _Noise, _: object) -> np.ndarray:
            family = families[step.variable]
            if own := family.continuous:
                return own.for_moments(own.quantile(noise.scores, columns))
            if step.node == outcome:
                return family.probabilities(columns)
            return family.sample(columns, n_rows, noise.rng)

        arms = self._arms(self._roots(n_rows, rng), n_rows, 1, sample, rng)
        outputs = np.array([np.atleast_2d(arm[outcome]) for arm in arms])
        return outputs[1:] - outputs[0]

    def deviations(
        self, drawn: Mapping[int, Family], draws: Ints, rng: np.random.Generator
    ) -> Floats:
        """Return how each row's contrasts change, when its parameters go from the fit to a draw.

        Each row is simulated under both. Continuous values follow the parameters. A state would
        change only rarely and then by a whole step, which is noisy, so it stays and the row is
        weighted by its likelihood ratio. So does a point mass.
        """
        outcome = self.pathway.question.outcome
        n_rows = len(draws)
        shared = {node: _twice(own, n_rows) for node, own in self._roots(n_rows, rng).items()}
        draw_of = np.append(np.zeros_like(draws), draws)

        def weigh(log_probabilities: Floats, arm: MutableMapping[int, np.ndarray]) -> None:
            # An arm's own part is kept apart from the shared part, which may yet grow.
            own = arm.maps[0] if isinstance(arm, ChainMap) else arm
            excess = np.expm1(log_probabilities[n_rows:] - log_probabilities[:n_rows])
            own[_EXCESS_WEIGHT] = own.get(_EXCESS_WEIGHT, 0.0) + excess

        def sample(
            step: Step, columns: ColumnDict, noise: _Noise, arm: MutableMapping[int, np.ndarray]
        ) -> np.ndarray:
            family = drawn[step.variable]
            columns[DRAW] = draw_of
            if (own := family.continuous) and own.point_mass is not None:
                log_rest, log_mass = np.log(own.probabilities(columns))
                rest = own.without_point_mass.quantile(noise.scores, columns)
                if step.node == outcome:
                    return own.point_mass + np.exp(log_rest) * (rest - own.point_mass)
                is_mass = _twice(noise.rng.random(n_rows) < np.exp(log_mass[:n_rows]), n_rows)
                weigh(np.where(is_mass, log_mass, log_rest), arm)
                return np.where(is_mass, own.point_mass, rest)
            if own:
                return own.quantile(noise.scores, columns)
            if step.node == outcome:
                return family.probabilities(columns)
            fitted = {parent: column[:n_rows] for parent, column in columns.items()}
            states = _twice(family.sample(fitted, n_rows, noise.rng), n_rows)
            weigh(family.log_density(states, columns), arm)
            return states

        changes = []
        for arm in self._arms(shared, n_rows, 2, sample, rng):
            fitted, moved = np.split(np.atleast_2d(arm[outcome]), 2, axis=1)
            excess = sum(own.get(_EXCESS_WEIGHT, 0.0) for own in arm.maps)
            changes.append(moved - fitted + excess * (moved - moved.mean(axis=1, keepdims=True)))
        return np.array(changes[1:]) - changes[0]

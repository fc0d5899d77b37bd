"""Each total effect that a learned graph allows, with its interval."""

from collections.abc import Collection, Hashable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.causal.estimation import N_DRAWS, Estimate, Estimator
from islands.causal.pathway import Pathway, Question, Step
from islands.data.layout import Layout
from islands.model.graphs.orientations import EquivalenceClass, Link

MAX_ANSWERS = 64
_TAILS = (0.025, 0.975)
_FULL_EFFORT_ANSWERS = 2  # more answers than this share the effort of so many
_MIN_SHARE = 0.25
_BOOTSTRAP_EFFORT = 2.0  # of all the replicates together, against that of one graph


class TooManyAnswersError(Exception):
    """So many directions at the cause are unknown that the answers cannot all be given."""


class TotalEffect(NamedTuple):
    """One possible answer. Its arrays have shape (contrasts, outputs)."""

    directions: list[list[Link]]  # at the cause: the answer holds under any one of these lists
    has_path: bool
    estimate: Floats
    low: Floats
    high: Floats
    simulation_error: Floats
    adjustment: set[int] | None
    strength: float | None  # the share of a bootstrap's graphs that have a causal path


class TotalEffects:
    """Answers questions from a class of graphs, and from those of any bootstrap replicates."""

    def __init__(
        self,
        estimator: Estimator,
        layout: Layout,
        factor_children: Collection[int],
        graphs: EquivalenceClass,
        replicates: Sequence[EquivalenceClass],
    ) -> None:
        self._estimator = estimator
        self._layout = layout
        self._factor_children = factor_children
        self._graphs = graphs
        self._replicates = replicates

    def _resampled(
        self, question: Question, assumed: list[Link], rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """Return draws of the effect from all the replicates, and the share that have a path.

        An edge that a replicate leaves open is directed as `assumed`, or else at random.
        """

        def choose(both: Sequence[Link]) -> list[Link]:
            return [arc for arc in both if arc in assumed] or [both[int(rng.integers(2))]]

        alike: dict[tuple[Step, ...], list[Pathway]] = {}
        for replicate in self._replicates:
            _, dag = next(replicate.orientations(*question[:3], self._layout.n_nodes, choose))
            pathway = Pathway(dag, self._layout, self._factor_children, question)
            alike.setdefault(pathway.steps, []).append(pathway)
        draws = []
        for pathways in alike.values():
            share = _BOOTSTRAP_EFFORT * len(pathways) / len(self._replicates)
            found = self._estimator.estimate(pathways[0], share, rng).draws
            # Every replicate counts equally, however many draws could be afforded.
            draws.append(np.resize(found, (len(pathways) * self._draws_each, *found.shape[1:])))
        return np.concatenate(draws), 1 - len(alike.get((), ())) / len(self._replicates)

    @property
    def _draws_each(self) -> int:
        return max(round(_BOOTSTRAP_EFFORT * N_DRAWS / len(self._replicates)), 2)

    def _answer(
        self,
        pathway: Pathway,
        directions: list[list[Link]],
        found: Estimate,
        rng: np.random.Generator,
    ) -> TotalEffect:
        ends = [found.value, *np.quantile(found.draws, _TAILS, axis=0)]
        strength = None
        if self._replicates:
            draws, strength = self._resampled(pathway.question, directions[0], rng)
            ends += list(np.quantile(draws, _TAILS, axis=0))
        # Directions that differ call for different sets, though they agree that there is no effect.
        adjustment = pathway.adjustment if pathway.steps or len(directions) == 1 else None
        low = np.min(ends, axis=0)
        high = np.max(ends, axis=0)
        has_path = bool(pathway.steps)
        return TotalEffect(
            directions, has_path, found.value, low, high, found.error, adjustment, strength
        )

    def answers(self, question: Question, seed: int) -> list[TotalEffect]:
        """Return each possible answer, beginning with that of the learned DAG itself."""
        orientations = self._graphs.orientations(*question[:3], self._layout.n_nodes)
        alike: dict[Hashable, tuple[Pathway, list[list[Link]]]] = {}
        for number, (assumed, dag) in enumerate(islice(orientations, MAX_ANSWERS + 1)):
            if number == MAX_ANSWERS:
                raise TooManyAnswersError
            pathway = Pathway(dag, self._layout, self._factor_children, question)
            key = pathway.steps and (pathway.steps, frozenset(pathway.adjustment or ()))
            alike.setdefault(key, (pathway, []))[1].append(assumed)
        share = float(np.clip(_FULL_EFFORT_ANSWERS / len(alike), _MIN_SHARE, 1))
        rng = np.random.default_rng(seed)
        return [
            self._answer(pathway, directions, self._estimator.estimate(pathway, share, rng), rng)
            for pathway, directions in alike.values()
        ]

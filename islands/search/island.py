"""One island, advanced an epoch at a time. It knows nothing of ranks, files or the clock."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

import numpy as np

from bncore.graphs.dag import Graph
from bncore.scores.interface import TOLERANCE
from islands.optimisers.optimiser import Optimiser
from islands.state import State, as_bytes, from_bytes, part, under


@dataclass
class Counts:
    descents: int = 0  # as published, generations
    kicks: int = 0  # descents of the second local search, if there is one
    migrants: int = 0
    useful_migrants: int = 0  # those that raised the island's best score
    migrant_gain: float = 0.0  # and by how much, in nats
    turn: int = 0  # which of the offspring is next, or in hand
    is_descending: bool = False


class Island(ABC):
    def __init__(self, optimiser: Optimiser, start: Graph) -> None:
        self.best, self.counts = start, Counts()
        self._optimiser, self._operators = optimiser, optimiser.operators

    @abstractmethod
    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        """`after_step` is called whenever the best graph may have changed."""

    @property
    def score(self) -> float:
        """Minus infinity before the first epoch."""
        score = self.best.score
        return -np.inf if np.isnan(score) else score

    def _keep_if_best(self, graph: Graph) -> bool:
        is_best = graph.score > self.score + TOLERANCE
        if is_best:
            self.best = graph.copy()
        return is_best

    def elites(self, number: int) -> list[Graph]:
        """The best graph and the population's next best, up to `number` in all."""
        if self.score == -np.inf:
            return []
        if not self.counts.descents:
            return [self.best]
        population = self._optimiser.population
        return [self.best, *map(population.graph, population.ranking()[1:number].tolist())]

    def receive(self, migrants: list[Graph]) -> None:
        """Merge migrants by blocks, so that the islands' gains add up."""
        for migrant in migrants:
            merged = self._operators.merge(self.best, migrant) if self.score > -np.inf else migrant
            self.counts.migrants += 1
            before = self.score
            if self._keep_if_best(merged):
                self.counts.useful_migrants += 1
                self.counts.migrant_gain += self.score - before if before > -np.inf else 0.0
                if self.counts.descents:
                    self._optimiser.receive(merged)

    def state(self) -> State:
        """Everything that steers the search. The arrays are live: save them before going on."""
        counters = asdict(self.counts) | {"generator": self._operators.rng.bit_generator.state}
        state = {"counters": as_bytes(counters)} | under("best", self.best._asdict())
        return state | under("optimiser", self._optimiser.state() if self.counts.descents else {})

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        counters = from_bytes(state["counters"])
        self._operators.rng.bit_generator.state = counters.pop("generator")
        self.counts, self.best = Counts(**counters), Graph(**part("best", state))
        if self.counts.descents:
            self._optimiser.restore(part("optimiser", state))

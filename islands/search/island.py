"""One island, advanced an epoch at a time. It knows nothing of ranks, files or the clock."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import Graph
from bncore.scores.interface import TOLERANCE
from islands.optimisers.optimiser import Optimiser
from islands.search.opening import Opening
from islands.state import State, as_bytes, from_bytes, part, under
from islands.team import Team


@dataclass
class Counts:
    descents: int = 0  # as published, generations
    kicks: int = 0  # descents of the second local search, if there is one
    migrants: int = 0
    useful_migrants: int = 0  # those that raised the island's best score
    migrant_gain: float = 0.0  # what they, and graphs from further round, added in nats
    turn: int = 0  # which of the offspring is next, or in hand
    is_descending: bool = False
    returns: int = 0  # descents since the last gain that reheated all nodes, and came back to it

    @property
    def all_descents(self) -> int:
        return self.descents + self.kicks


class Island(ABC):
    is_wide = False

    def __init__(self, optimiser: Optimiser, start: Graph) -> None:
        self.best, self.counts = start, Counts()
        self._optimiser, self._operators = optimiser, optimiser.operators

    @abstractmethod
    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        """`after_step` is called whenever the best graph may have changed."""

    def opening(self, team: Team) -> Opening | None:
        """A first descent for all ranks to share, if this kind of island has one to share."""
        return None

    def follow_opening(self) -> None:  # noqa: B027
        """Called when that has ended, with its graph as the best."""

    def focus_on(self, nodes: Ints) -> None:  # noqa: B027
        """Spend the effort around these nodes, as other islands have others."""

    @property
    def score(self) -> float:
        """Minus infinity before the first epoch."""
        score = self.best.score
        return -np.inf if np.isnan(score) else score

    def keep_if_best(self, graph: Graph) -> bool:
        is_best = graph.score > self.score + TOLERANCE
        if is_best:
            self.best, self.counts.returns = graph.copy(), 0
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
        for migrant in migrants:
            self.counts.migrants += 1
            self.counts.useful_migrants += self.take_gains(migrant)

    def take_gains(self, graph: Graph) -> bool:
        """Merge by blocks, so that the islands' gains add up. Returns whether there were any."""
        merged = self._operators.merge(self.best, graph) if self.score > -np.inf else graph
        before, has_gained = self.score, self.keep_if_best(merged)
        self.counts.migrant_gain += self.score - before if before > -np.inf else 0.0
        if has_gained and self.counts.descents:
            self._optimiser.receive(merged)
        return has_gained

    def state(self) -> State:
        """Everything that steers the search. The arrays are live: save them before going on."""
        counters = asdict(self.counts) | {"generator": self._operators.rng.bit_generator.state}
        state = {"counters": as_bytes(counters)} | under("best", self.best._asdict())
        return state | under("optimiser", self._optimiser.state() if self.counts.descents else {})

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Returns whether all of it could be used."""
        counters = from_bytes(state["counters"])
        self._operators.rng.bit_generator.state = counters.pop("generator")
        self.counts, self.best = Counts(**counters), Graph(**part("best", state))
        if self.counts.descents:
            self._optimiser.restore(part("optimiser", state))
        return True

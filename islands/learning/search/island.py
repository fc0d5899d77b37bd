"""An island is one rank's search, which advances an epoch at a time.

It knows nothing of other ranks, files or the clock.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import Graph
from bncore.scores.interface import TOLERANCE
from islands.common.state import State, as_bytes, from_bytes, part, under
from islands.common.team import Team
from islands.learning.optimisers.optimiser import Optimiser
from islands.learning.optimisers.population import Population
from islands.learning.search.opening import Opening

# The gain in nats that shows a search to be still advancing. A relative threshold would depend on
# the columns' units and on unrelated columns.
MIN_REAL_GAIN = 1.0


@dataclass
class Counts:
    """An island's counters, which are saved with its state."""

    descents: int = 0  # completed descents, or generations under --plain
    kicks: int = 0  # completed descents of the search for dense linear graphs
    migrants: int = 0  # graphs received from the previous rank
    useful_migrants: int = 0  # those that raised the island's best score
    migrant_gain: float = 0.0  # the score added by graphs from all other ranks, in nats
    turn: int = 0  # the index of the offspring that is being improved, or is next
    is_descending: bool = False  # whether a descent was paused at the end of an epoch
    # Descents since the last gain that perturbed every node and still returned to the best score.
    returns: int = 0

    @property
    def all_descents(self) -> int:
        """The number of descents that both local searches have completed."""
        return self.descents + self.kicks


class Island(ABC):
    """An optimiser with its population, and the best graph that it knows.

    `best` includes the gains of other islands, and its exact score never falls.
    """

    is_wide = False

    def __init__(self, optimiser: Optimiser, start: Graph) -> None:
        self.best = start
        self.counts = Counts()
        self._optimiser = optimiser
        self._operators = optimiser.operators

    @abstractmethod
    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        """Search for one epoch, calling `after_step` whenever the best graph may have changed."""

    @abstractmethod
    def _rescore(self, graphs: Population) -> None:
        """Replace the NaN among the local scores of `graphs`, in place."""

    def opening(self, team: Team) -> Opening | None:
        """Return a first descent for all ranks to share, or None if this island has none."""
        return None

    def exactly_scored(self, graph: Graph) -> Graph:
        """Return a graph of this or another island with its exact scores, or a better one.

        Early in a search they may be estimates, from the score's plain forms.
        """
        return graph

    def exact_best(self) -> Graph:
        """Return the best graph, with its exact scores if it has any."""
        return self.best

    def leave_plain_forms(self, graph: Graph) -> None:  # noqa: B027
        """Replace the best graph, whose scores were estimates, by an exact one."""

    def follow_opening(self) -> None:  # noqa: B027
        """Prepare to search on from the best graph, once the opening has ended."""

    def focus_on(self, nodes: Ints) -> None:  # noqa: B027
        """Concentrate the search around these nodes, because other islands cover the rest."""

    @property
    def score(self) -> float:
        """The score of the best graph, which is minus infinity before the first epoch."""
        score = self.best.score
        return -np.inf if math.isnan(score) else score

    def keep_if_best(self, graph: Graph) -> bool:
        """Keep a copy of `graph` if it beats the best graph, and return whether it does."""
        if not graph.score > self.score + TOLERANCE:
            return False
        self.best = graph.copy()
        self.counts.returns = 0
        return True

    def _offer(self, graph: Graph) -> bool:
        """Keep a graph from outside the population if it is the best, and then put it in."""
        is_best = self.keep_if_best(graph)
        if is_best and self.counts.descents:
            self._optimiser.receive(graph)
        return is_best

    def elites(self, number: int) -> list[Graph]:
        """Return the best graph and the population's next best, up to `number` in all."""
        if self.score == -np.inf:
            return []
        if not self.counts.descents:
            return [self.best]
        population = self._optimiser.population
        return [self.best, *map(population.graph, population.ranking()[1:number].tolist())]

    def receive(self, migrants: list[Graph]) -> None:
        """Merge migrants into the best graph, and count them."""
        for migrant in migrants:
            self.counts.migrants += 1
            self.counts.useful_migrants += self.take_gains(migrant)

    def take_gains(self, graph: Graph) -> bool:
        """Merge the better blocks of `graph` into the best graph, and return whether it gained.

        Merging by blocks lets the gains of different islands add up.
        """
        before = self.score
        merged = self._operators.merge(self.best, graph) if before > -np.inf else graph
        has_gained = self._offer(merged)
        if before > -np.inf:
            self.counts.migrant_gain += self.score - before
        return has_gained

    def state(self) -> State:
        """Return all that determines how the search continues.

        The arrays are not copies, so they must be saved before the next epoch.
        """
        counters = asdict(self.counts)
        counters["generator"] = self._operators.rng.bit_generator.state
        counters["has_begun"] = not math.isnan(self.best.score)
        state = {"counters": as_bytes(counters)} | under("best", self.best._asdict())
        if self.counts.descents:
            state |= under("optimiser", self._optimiser.state())
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Continue from a saved state, and return whether it continues exactly.

        Only `best/` is required, since a checkpoint of another release keeps little else. Unknown
        counters are ignored, missing ones start afresh, and scores that are NaN are recomputed.
        """
        counters = from_bytes(state["counters"]) if "counters" in state else {}
        if "generator" in counters:
            self._operators.rng.bit_generator.state = counters["generator"]
        known = counters.keys() & {field.name for field in fields(Counts)}
        self.counts = Counts(**{name: counters[name] for name in known})
        self.best = Graph(**part("best", state))
        if math.isnan(self.best.score) and counters.get("has_begun", True):
            graphs = Population.copies(self.best, 1)
            self._rescore(graphs)
            self.best = graphs.graph(0)
        self._restore_optimiser(part("optimiser", state))
        return True

    def _restore_optimiser(self, saved: State) -> None:
        # An island has a population exactly when it has completed a descent.
        if not saved:
            self.counts.descents = 0
            return
        self.counts.descents = max(self.counts.descents, 1)
        self._optimiser.restore(saved)
        population = self._optimiser.population
        if np.isnan(population.scores).any():
            self._rescore(population)
            self._optimiser.population = population.take(population.ranking())


def lasting_state(state: Mapping[str, np.ndarray]) -> State:
    """Return the part of an island's state that does not depend on the local search's internals."""
    lasting = ("best", "optimiser", "counters")
    return {name: array for name, array in state.items() if name.partition("/")[0] in lasting}

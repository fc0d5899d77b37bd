"""One island, advanced an epoch at a time.

An epoch is a fixed amount of counted work, so the seed and the epochs fix the result. Under
`--plain` it is one generation.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import Graph, unscored
from bncore.scores.discrete import new_discrete_scorer
from bncore.scores.evaluation import new_memo, score_graphs
from bncore.scores.interface import TOLERANCE, WORK
from bncore.scores.table import Table
from islands.optimisers import new_optimiser
from islands.optimisers.operators import Operators, Population
from islands.optimisers.optimiser import Brood, State
from islands.options import Options
from islands.search.local_search import LocalSearch
from islands.search.memory import split_memory
from islands.search.state import as_bytes, from_bytes, part, under

EPOCH_WORK = 4e7
_NODES_PER_EPOCH_WORK = 2000  # past this, epochs lengthen, so that migration stays a small share
_MEMO_ENTRIES = 1 << 16


@dataclass
class Tally:
    descents: int = 0  # under --plain, generations
    migrants: int = 0
    useful_migrants: int = 0  # those that raised the island's best score
    turn: int = 0  # the member of the brood that is next, or in hand
    is_descending: bool = False


class Island:
    def __init__(
        self,
        table: Table,
        constraints: Constraints,
        start: Ints,
        options: Options,
        algorithm: str,
        rng: np.random.Generator,
        epoch_work: float = EPOCH_WORK,
    ) -> None:
        term_bytes, cache_bytes = split_memory(options)
        self.algorithm, self.tally = algorithm, Tally()
        self.scorer = new_discrete_scorer(table, options.score, options.ess, term_bytes)
        self.best = unscored(start)
        self._rng, self._is_plain = rng, options.plain
        self._has_start = options.start is not None
        self._operators = Operators(constraints, options, rng, self.scorer.meter)
        self._optimiser = new_optimiser(algorithm, self._operators)
        self._local_search = LocalSearch(self.scorer, constraints, cache_bytes, rng)
        self._memo = new_memo(_MEMO_ENTRIES if options.plain else 1)
        self._brood: Brood | None = None
        self._epoch_work = epoch_work * max(1.0, len(start) / _NODES_PER_EPOCH_WORK)

    @property
    def score(self) -> float:
        """Minus infinity before the first epoch."""
        score = self.best.score
        return -np.inf if np.isnan(score) else score

    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        """`after_step` is called whenever the best graph may have changed."""
        if self._is_plain:
            self._run_generation()
        else:
            while self.scorer.meter[WORK] < self._epoch_work:
                self._run_descent()
                after_step()
            self.scorer.meter[WORK] -= self._epoch_work
        after_step()

    def _keep_if_best(self, graph: Graph) -> bool:
        is_best = graph.score > self.score + TOLERANCE
        if is_best:
            self.best = graph.copy()
        return is_best

    def _run_generation(self) -> None:
        optimiser = self._optimiser
        if not self.tally.descents:
            population = self._operators.random_graphs(optimiser.size)
            if self._has_start:
                population.put(0, self.best)
            population.scores[:] = score_graphs(self.scorer, population.parents, self._memo)
            optimiser.populate(population)
        brood = optimiser.ask()
        brood.offspring.scores[:] = score_graphs(self.scorer, brood.offspring.parents, self._memo)
        optimiser.tell(brood)
        self._keep_if_best(optimiser.population.graph(0))
        self.tally.descents += 1

    def _run_descent(self) -> None:
        """Begin or go on with a descent, until it or the epoch ends."""
        tally, search = self.tally, self._local_search
        if not tally.is_descending:
            self._begin_descent()
        tally.is_descending = not search.advance(self._epoch_work)
        if self._brood is None:  # the first descent, which can span many epochs on a large table
            self._keep_if_best(search.graph())
            if not tally.is_descending:
                self._optimiser.populate(Population.copies(self.best, self._optimiser.size))
        elif not tally.is_descending:
            self._take_offspring(self._brood, search.graph())
        tally.descents += not tally.is_descending

    def _begin_descent(self) -> None:
        if not self.tally.descents:
            self._local_search.begin(unscored(self.best.parents))
            return
        if self._brood is None or self.tally.turn == self._brood.offspring.size:
            self._brood, self.tally.turn = self._optimiser.ask(), 0
        self._local_search.begin(self._brood.offspring.graph(self.tally.turn))
        self._local_search.reheat(whole=self._brood.is_fresh[self.tally.turn])

    def _take_offspring(self, brood: Brood, graph: Graph) -> None:
        optimiser, turn = self._optimiser, self.tally.turn
        before = brood.offspring.graph(turn)
        if not np.isnan(before.score) and not brood.is_fresh[turn]:
            graph = self._operators.merge(graph, before)
        brood.offspring.put(turn, graph)
        self._keep_if_best(
            self._operators.merge(graph, self.best) if optimiser.merges_offspring else graph
        )
        self.tally.turn += 1
        if self.tally.turn == brood.offspring.size:
            optimiser.tell(brood)
            optimiser.receive(self.best)

    def elites(self, number: int) -> list[Graph]:
        """The best graph and the population's next best, up to `number` in all."""
        if self.score == -np.inf:
            return []
        if not self.tally.descents:
            return [self.best]
        population = self._optimiser.population
        return [self.best, *map(population.graph, population.ranking()[1:number].tolist())]

    def receive(self, migrants: list[Graph]) -> None:
        """Merge migrants by blocks, so that the islands' gains add up."""
        for migrant in migrants:
            merged = self._operators.merge(self.best, migrant) if self.score > -np.inf else migrant
            self.tally.migrants += 1
            if self._keep_if_best(merged):
                self.tally.useful_migrants += 1
                if self.tally.descents:
                    self._optimiser.receive(merged)

    def state(self) -> State:
        """Everything that steers the search. The arrays are live: save them before going on."""
        counters = {"tally": asdict(self.tally), "generator": self._rng.bit_generator.state}
        state = {"counters": as_bytes(counters)} | under("best", self.best._asdict())
        if not self._is_plain:
            state |= {"meter": self.scorer.meter} | self._local_search.state()
        if self.tally.descents:
            state |= under("optimiser", self._optimiser.state())
        if self._brood:
            arrays = self._brood.offspring._asdict() | {"is_fresh": self._brood.is_fresh}
            state |= under("brood", arrays)
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        counters = from_bytes(state["counters"])
        self.tally, self._rng.bit_generator.state = (
            Tally(**counters["tally"]),
            counters["generator"],
        )
        self.best = Graph(**part("best", state))
        if not self._is_plain:
            self.scorer.meter[:] = state["meter"]
            self.tally.is_descending &= self._local_search.restore(state)
        if self.tally.descents:
            self._optimiser.restore(part("optimiser", state))
        if brood := part("brood", state):
            self._brood = Brood(Population(brood["parents"], brood["scores"]), brood["is_fresh"])

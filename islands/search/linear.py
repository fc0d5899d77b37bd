"""An island for linear Gaussian tables, which gives part of each epoch to a second local search.

Cached parent sets cannot keep up from a mean degree of about 8, so the denser the best graph is,
the larger that part. The second search kicks the best graph, lets it settle, and keeps what gains.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from bncore.graphs.dag import NONE, Graph, random_order
from bncore.scores.evaluation import local_scores
from bncore.scores.interface import WORK, Scorer
from bncore.scores.stepwise import Fits
from bncore.search import reinsertion
from bncore.search.agenda import new_agenda, set_queue, set_schedule
from islands.optimisers.optimiser import Optimiser
from islands.search.local_search import DESCENT_OVERHEAD, LocalSearch
from islands.search.memetic import MemeticIsland
from islands.search.opening import Opening
from islands.search.streams import log_uniform
from islands.state import State, part, under
from islands.team import Team

_PARENTS_PER_NODE, _SHARE_OF_EPOCH = (1.0, 4.0), (0.5, 0.9)
_SWEEPS, _COOLED_TO = (1, 8), 0.1
_SMALLEST_REGION = 30
_RANDOM_MOVES = 1e9  # a heat
_FEWEST_FOR_OPENING = 300  # variables; with fewer, the first descent takes under an epoch


class LinearIsland(MemeticIsland):
    def __init__(
        self,
        optimiser: Optimiser,
        start: Graph,
        local_search: LocalSearch,
        epoch_work: float,
        scorer: Scorer,
        fits: Fits,
    ) -> None:
        super().__init__(optimiser, start, local_search, epoch_work)
        self._scorer, self._fits, self._rng = scorer, fits, self._operators.rng
        self._lineup = reinsertion.new_dense_order(*start.parents.shape)
        self._agenda = new_agenda(len(start.scores))
        self._begin(start)
        set_queue(self._agenda, self._lineup.sequence)

    def opening(self, team: Team) -> Opening | None:
        return super().opening(team) if len(self.best.scores) >= _FEWEST_FOR_OPENING else None

    def follow_opening(self) -> None:
        self._begin(self.best)

    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        self._lineup.is_stale[:] = True  # so that a resumed run has the same rounding errors
        density = np.count_nonzero(self.best.parents != NONE) / len(self.best.scores)
        share = np.interp(density, _PARENTS_PER_NODE, _SHARE_OF_EPOCH) if self.counts.kicks else 1
        until, rules = share * self._epoch_work, self._operators.constraints
        while self._meter[WORK] < until:
            has_ended = reinsertion.advance(
                self._lineup, self._fits, rules, self._agenda, until, self._rng
            )
            if has_ended or not self.counts.kicks:
                self._take_graph(has_ended)
                after_step()
        super().run_epoch(after_step)

    def _take_graph(self, has_ended: bool) -> None:
        parents = self._lineup.parents.copy()
        graph = Graph(parents, local_scores(self._scorer, parents))
        if self.score > -np.inf:
            graph = self._operators.merge(graph, self.best)
        self.keep_if_best(graph)
        if has_ended:
            self._begin(graph)
            self._kick()
            self.counts.kicks += 1

    def _begin(self, graph: Graph) -> None:
        lineup = self._lineup
        lineup.sequence[:] = random_order(graph.parents, self._rng)
        lineup.position[lineup.sequence] = np.arange(len(graph.scores))
        lineup.parents[:], lineup.is_stale[:] = graph.parents, True
        self._meter[WORK] += DESCENT_OVERHEAD

    def _kick(self) -> None:
        """Move a few nodes at random, or anneal many."""
        agenda, rng, n_nodes = self._agenda, self._rng, len(self.best.scores)
        agenda.region[:] = rng.permutation(n_nodes)
        if rng.random() < 0.5:
            size = min(n_nodes, int(log_uniform(rng, 3, 3 * math.log(n_nodes + 1))))
            set_schedule(agenda, _RANDOM_MOVES, _RANDOM_MOVES, size)
        else:
            size = min(
                n_nodes, int(log_uniform(rng, _SMALLEST_REGION, 3 * n_nodes + _SMALLEST_REGION))
            )
            heat = log_uniform(
                rng, 1 + self._fits.penalty, 2 + self._fits.penalty + self._fits.n_rows / 8
            )
            set_schedule(agenda, heat, heat * _COOLED_TO, int(size * log_uniform(rng, *_SWEEPS)))
        agenda.progress["region_size"] = size

    def _arrays(self) -> State:
        lineup = self._lineup
        order = {
            "sequence": lineup.sequence,
            "position": lineup.position,
            "parents": lineup.parents,
        }
        return order | self._agenda._asdict()

    def state(self) -> State:
        return super().state() | under("reinsertion", self._arrays())

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """A job with less `--memory` may have saved no such search."""
        arrays = self._arrays()
        for name, array in part("reinsertion", state).items():
            arrays[name][:] = array
        return super().restore(state)

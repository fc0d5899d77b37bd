"""An island that gives part of each epoch to a second local search, on linear regressions.

Cached parent sets cannot keep up from a mean degree of about 8, so the denser the best graph is,
the larger that part. The second search perturbs the best graph, which is called a *kick*, and lets
it settle. It needs only a correlation matrix, and its graphs are only proposals: the run's own
score judges them. The less they agree with the best graph, the less time it gets.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.arc_sets import hamming_distance
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import NONE, Graph, random_order, unscored
from bncore.scores.interface import TOLERANCE, WORK
from bncore.scores.stepwise import Fits
from bncore.search import reinsertion
from bncore.search.agenda import new_agenda, set_queue, set_schedule
from islands.common.state import State, part, under
from islands.common.team import Team
from islands.learning.optimisers.optimiser import Optimiser
from islands.learning.search.local_search import DESCENT_OVERHEAD, LocalSearch
from islands.learning.search.memetic import MemeticIsland
from islands.learning.search.opening import Opening
from islands.learning.search.streams import log_uniform

# The second search's share of an epoch rises between these densities.
_PARENTS_PER_NODE = (1.0, 4.0)
_SHARE_OF_EPOCH = (0.5, 0.9)
# It is multiplied by a trust, which falls with the share of the arcs in which a proposal differs.
_DISAGREEMENT = (0.03, 0.25)
_TRUST = (1.0, 0.1)
_SWEEPS = (1, 8)  # moves for each node of an annealed region
_FINAL_TEMPERATURE_RATIO = 0.1
_MIN_REGION = 30
_RANDOM_MOVES = 1e9  # a temperature at which every position is as likely
_MIN_VARIABLES_FOR_OPENING = 300  # with fewer, the first descent takes under an epoch


def may_pay(start: Graph, constraints: Constraints) -> bool:
    """Return whether the second search may be of use: not if a good start leaves few arcs open."""
    n_open = np.count_nonzero(start.parents != NONE) - np.count_nonzero(
        constraints.required != NONE
    )
    return math.isnan(start.score) or bool(n_open >= _PARENTS_PER_NODE[0] * len(start.scores))


class LinearIsland(MemeticIsland):
    """A memetic island that also runs the search for dense linear graphs."""

    def __init__(
        self,
        optimiser: Optimiser,
        start: Graph,
        local_search: LocalSearch,
        epoch_work: float,
        fits: Fits,
    ) -> None:
        super().__init__(optimiser, start, local_search, epoch_work)
        self._fits = fits
        self._rng = self._operators.rng
        n_nodes, max_parents = start.parents.shape
        n_exogenous = self._operators.constraints.n_exogenous
        self._order = reinsertion.new_dense_order(n_nodes, max_parents, n_exogenous)
        self._agenda = new_agenda(n_nodes)
        self._trust = np.ones(1)
        # The work that it has had beyond its share. On many rows the exact score of one proposal
        # takes many epochs, and without this account the first search would never get a turn.
        self._debt = np.zeros(1)
        self._hold_start()
        self._begin(start.parents)
        set_queue(self._agenda, self._order.sequence)

    def opening(self, team: Team) -> Opening | None:
        is_wide_enough = len(self.best.scores) >= _MIN_VARIABLES_FOR_OPENING
        has_fits_to_share = self._local_search.has_flexible_forms and not self._start
        return super().opening(team) if is_wide_enough or has_fits_to_share else None

    def follow_opening(self) -> None:
        self._begin(self.best.parents)
        sequence = self._order.sequence
        if len(sequence) >= _MIN_VARIABLES_FOR_OPENING:
            # A descent over all the nodes takes many epochs, and every rank would make the same.
            set_queue(self._agenda, sequence[np.isin(sequence, self._local_search.home_nodes)])

    def run_epoch(self, after_step: Callable[[], None] = lambda: None) -> None:
        self._order.is_stale[:] = True  # so that a resumed run has the same rounding errors
        constraints = self._operators.constraints
        began = self._meter[WORK]
        while self._meter[WORK] < (until := min(began + self._allowance(), self._epoch_work)):
            has_ended = reinsertion.advance(
                self._order, self._fits, constraints, self._agenda, until, self._rng
            )
            if self._is_in_first_descent:
                self._take_first_graph(has_ended, after_step)
            elif has_ended:
                self._take_proposal()
            if has_ended:
                self._kick()
                self.counts.kicks += 1
            after_step()
        self._debt[0] = self._meter[WORK] - began - self._allowance()
        super().run_epoch(after_step)

    @property
    def _is_in_first_descent(self) -> bool:
        """Whether the second search is still finding the island's first graph."""
        is_plain = self._start is not None or not self._local_search.has_flexible_forms
        return is_plain and not self.counts.kicks

    def _allowance(self) -> float:
        """Return the work that the second search may have in this epoch."""
        return float(self._epoch_work * self._share_of_epoch() - self._debt[0])

    def _share_of_epoch(self) -> float:
        if self._is_in_first_descent:
            return 1.0
        density = np.count_nonzero(self._order.parents != NONE) / len(self._order.parents)
        return float(np.interp(density, _PARENTS_PER_NODE, _SHARE_OF_EPOCH) * self._trust[0])

    def _plainly_scored(self, parents: Ints) -> Graph:
        """Score a graph in its plain forms. A family that cannot be fitted loses its parents."""
        search = self._local_search
        graph = search.scored(unscored(parents), is_plain=True)
        is_too_large = graph.scores == -np.inf
        graph.parents[is_too_large] = self._operators.constraints.required[is_too_large]
        graph.scores[is_too_large] = np.nan
        return search.scored(graph, is_plain=True)

    def _take_first_graph(self, has_ended: bool, after_step: Callable[[], None]) -> None:
        """Keep where the first descent stands. It has its plain score, until it ends."""
        graph = self._plainly_scored(self._order.parents)
        if self.score > -np.inf:
            graph = self._operators.merge(graph, self.best)
        elif (self.best.parents != self._operators.constraints.required).any():
            # The descent keeps only the ordering of the starting graph, and may do worse with it.
            graph = self._operators.merge(graph, self._plainly_scored(self.best.parents))
        self.keep_if_best(graph)
        after_step()
        if has_ended:
            self.leave_plain_forms(self._local_search.scored(unscored(self.best.parents)))
            self._begin(self.best.parents)

    def _take_proposal(self) -> None:
        """Keep what a kick has gained. Only a gain in the plain forms is scored exactly."""
        search = self._local_search
        best = self.best
        before = self._plainly_scored(best.parents) if search.has_flexible_forms else best
        proposal = self._operators.merge(self._plainly_scored(self._order.parents), before)
        disagreement = 0.0
        if proposal.score > before.score + TOLERANCE:
            is_same = (proposal.parents == best.parents).all(axis=1)
            proposal = search.scored(
                Graph(proposal.parents, np.where(is_same, best.scores, np.nan))
            )
            n_arcs = np.count_nonzero(proposal.parents != NONE) + np.count_nonzero(
                best.parents != NONE
            )
            self.keep_if_best(self._operators.merge(proposal, best))
            disagreement = hamming_distance(proposal.parents, self.best.parents) / max(
                int(n_arcs), 1
            )
        self._trust[0] = (self._trust[0] + np.interp(disagreement, _DISAGREEMENT, _TRUST)) / 2
        self._begin(proposal.parents)

    def _begin(self, parents: Ints) -> None:
        """Make the second search start from a graph."""
        order = self._order
        order.sequence[:] = random_order(parents, self._rng)
        order.position[order.sequence] = np.arange(len(parents))
        order.parents[:] = parents
        order.is_stale[:] = True
        self._meter[WORK] += DESCENT_OVERHEAD

    def _kick(self) -> None:
        """Move a few nodes at random, or anneal many."""
        agenda = self._agenda
        rng = self._rng
        n_nodes = len(self.best.scores)
        agenda.region[:] = rng.permutation(n_nodes)
        if rng.random() < 0.5:
            size = min(n_nodes, int(log_uniform(rng, 3, 3 * math.log(n_nodes + 1))))
            set_schedule(agenda, _RANDOM_MOVES, _RANDOM_MOVES, size)
        else:
            size = min(n_nodes, int(log_uniform(rng, _MIN_REGION, 3 * n_nodes + _MIN_REGION)))
            penalty = self._fits.penalty
            temperature = log_uniform(rng, 1 + penalty, 2 + penalty + self._fits.n_rows / 8)
            n_moves = int(size * log_uniform(rng, *_SWEEPS))
            set_schedule(agenda, temperature, temperature * _FINAL_TEMPERATURE_RATIO, n_moves)
        agenda.progress["region_size"] = size

    def _arrays(self) -> State:
        order = self._order
        own = {"sequence": order.sequence, "position": order.position, "parents": order.parents}
        return own | {"trust": self._trust, "debt": self._debt} | self._agenda._asdict()

    def state(self) -> State:
        return super().state() | under("reinsertion", self._arrays())

    def restore(self, state: Mapping[str, np.ndarray]) -> bool:
        """Continue from a saved state, which lacks the second search if `--memory` was smaller."""
        arrays = self._arrays()
        for name, array in part("reinsertion", state).items():
            arrays[name][:] = array
        return super().restore(state)

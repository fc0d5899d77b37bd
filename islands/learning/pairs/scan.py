"""The pair scan looks for two parents that are informative only together, as in an exclusive or.

The local search adds one parent at a time, and so cannot see them. The scan first tries the
likeliest pairs (`near_misses.py`), and then screens every triple of categorical variables
(`bncore.pairs.synergy`). A triple that passes is scored exactly, with each member as the child.

All ranks work out the same division of the work, so they exchange no messages once it has begun.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import arc_list
from bncore.pairs.families import FAMILIES_PER_TRIPLE, Families, confirm_triples, new_families
from bncore.pairs.planes import Planes, build_planes
from bncore.pairs.synergy import Screen, new_screen, screen_tiles
from bncore.scores.discrete import DiscreteScorer
from bncore.scores.penalties import Penalties
from islands.common.team import Team
from islands.data.schema.dataset import DataMatrix
from islands.learning.pairs.near_misses import NearMisses, batch_work, plan_batches
from islands.learning.pairs.progress import ScanProgress
from islands.learning.pairs.tiles import TileRuler
from islands.learning.pairs.variables import screened_columns, screened_states, screening_order

SECONDS_PER_WORK = 1e-9  # assumed until the screen has been timed

# The scan's share of an epoch. It is small while the rest of the search still gains. The first
# near misses are likely to gain too, so they get the large share, which falls as they are used up.
SHARE_WHILE_GAINING = 1 / 8
_SHARE_WHEN_STALLED = 7 / 8
# The scan begins after an epoch that gains less than this for each variable, or than 1 nat in all.
_RARE_GAIN = 0.01

# Where very many triples pass the screen, each rank scores only the strongest of each epoch, so
# that scoring them takes about as long as the screen did.
_SCORING_WORK_PER_ROW = 30
_MIN_HITS = 32
_MAX_HITS = 1024
_MAX_SCORING_WORK = 3e7


def can_scan(arity: Ints, max_parents: int) -> bool:
    """Return whether some categorical variable could have two categorical parents."""
    return max_parents >= 2 and int(np.count_nonzero(arity > 1)) >= 3


def screen_work(data: DataMatrix) -> int:
    """Return the work of screening all the triples of a table."""
    n_states = screened_states(data)
    return TileRuler.of_work(np.sort(n_states[n_states > 0]), data.n_rows).total


def chance_margin(n_variables: int, penalties: Penalties) -> float:
    """Return how much a pair of parents must gain, beyond the score's own penalty, to be adopted.

    The scan meets about n³ families, so the best of them by chance gains about 3 ln n. The margin
    raises the penalty for the two arcs to that.
    """
    return max(3 * penalties.factor * math.log(n_variables) - 2 * penalties.per_arc, 0.0)


class _Schedule:
    """The order of the scan's work, which the variables that have no arcs determine."""

    def __init__(self, n_states: Ints, scorer: DiscreteScorer, isolated: list[int]) -> None:
        is_isolated: Bools = np.zeros(len(n_states), np.bool_)
        is_isolated[isolated] = True
        arity = scorer.table.arity
        n_rows = scorer.table.codes.shape[1]
        self.nodes = screening_order(n_states, is_isolated)
        self.work = TileRuler.of_work(n_states[self.nodes], n_rows)
        self.count = TileRuler.of_count(n_states[self.nodes])
        self.batches = plan_batches(arity, is_isolated, n_rows, self.work.total)
        self.batch_work = batch_work(arity, n_rows)


class PairScan:
    """One rank's part in the pair scan. Every rank must make the same calls.

    `n_states` is the result of `screened_states`. `read_data` returns the complete table, and is
    called on rank 0 only. `progress` is updated in place.
    """

    def __init__(
        self,
        team: Team,
        scorer: DiscreteScorer,
        constraints: Constraints,
        n_states: Ints,
        read_data: Callable[[], DataMatrix],
        progress: ScanProgress,
    ) -> None:
        self.progress = progress
        # Whether the last epoch ended the scan. Other ranks have yet to hear what it found.
        self.has_just_ended = False
        self._team = team
        self._scorer = scorer
        self._constraints = constraints
        self._n_states = n_states
        self._read_data = read_data
        self._n_rows = scorer.table.codes.shape[1]
        self._margin = chance_margin(len(n_states), scorer.formula.penalties)
        self._schedule = _Schedule(n_states, scorer, progress.isolated or [])
        self._screening: tuple[Planes, Screen] | None = None
        self._estimate_rest(is_stalled=False)

    @property
    def work_left(self) -> float:
        """The work that each rank has still to do."""
        schedule = self._schedule
        work = self._batches_left * schedule.batch_work
        return (work + schedule.work.left_from(self.progress.position)) / self._team.size

    @property
    def _batches_left(self) -> int:
        return max(len(self._schedule.batches) - self.progress.batches_done, 0)

    def plan_epoch(self, score: float, has_opened: bool, is_stalled: bool) -> None:
        """Set the scan's share of the next epoch, given the best score of all islands.

        `has_opened` tells whether every island has completed its first descent.
        """
        progress = self.progress
        gain = math.inf if progress.last_score is None else score - progress.last_score
        progress.last_score = score if has_opened else None
        self.has_just_ended = progress.share_of_epoch > 0 and not self.work_left
        are_gains_rare = gain < max(_RARE_GAIN * len(self._n_states), 1.0)
        if not (has_opened and self.work_left):
            progress.share_of_epoch = 0.0
        elif is_stalled:
            progress.share_of_epoch = _SHARE_WHEN_STALLED
        elif progress.share_of_epoch or are_gains_rare:
            untried = self._batches_left / max(len(self._schedule.batches), 1)
            extra = untried * (_SHARE_WHEN_STALLED - SHARE_WHILE_GAINING)
            progress.share_of_epoch = SHARE_WHILE_GAINING + extra
        self._estimate_rest(is_stalled)

    def _estimate_rest(self, is_stalled: bool) -> None:
        """Update the share of the triples that has been screened, and the time for the others."""
        progress = self.progress
        count = self._schedule.count
        progress.share_done = 1 - count.left_from(progress.position) / count.total
        pace = progress.seconds / progress.timed_work if progress.timed_work else SECONDS_PER_WORK
        share = _SHARE_WHEN_STALLED if is_stalled else SHARE_WHILE_GAINING
        progress.ranks = self._team.size
        progress.seconds_left = self.work_left * pace / share

    def advance(self, work: float, parents: Ints) -> Families:
        """Do about `work` on each rank, and return the families that this rank finds.

        `parents` are the parent lists of this rank's best graph.
        """
        if self.progress.isolated is None:
            isolated = np.setdiff1d(np.arange(len(parents)), arc_list(parents))
            self.progress.isolated = self._team.broadcast(isolated.tolist())
            self._schedule = _Schedule(self._n_states, self._scorer, self.progress.isolated)
        if self._screening is None:
            self._screening = self._prepare_screen()
        planes, screen = self._screening
        if self._batches_left:
            triples = self._try_near_misses(work, screen)
        else:
            triples = self._screen_triples(work, planes, screen)
        found = new_families(FAMILIES_PER_TRIPLE * len(triples), parents.shape[1])
        n_found = confirm_triples(
            self._scorer, self._constraints, parents, triples, self._margin, found
        )
        return Families(found.children[:n_found], found.parents[:n_found], found.scores[:n_found])

    def _prepare_screen(self) -> tuple[Planes, Screen]:
        """Lay the table out in the order of the scan, once for the ranks of each node."""
        nodes = self._schedule.nodes

        def build() -> Planes:
            return build_planes(screened_columns(self._read_data(), nodes), self._n_states[nodes])

        planes = Planes(*self._team.share(build))
        affordable = _MAX_SCORING_WORK / (_SCORING_WORK_PER_ROW * self._n_rows)
        max_hits = int(np.clip(affordable, _MIN_HITS, _MAX_HITS))
        return planes, new_screen(planes, self._n_rows, max_hits)

    def _try_near_misses(self, work: float, screen: Screen) -> Ints:
        """Try this rank's next batches of near misses, and return the triples that pass."""
        team = self._team
        start = self.progress.batches_done
        n_each = max(int(work / self._schedule.batch_work), 1)
        end = start + min(n_each * team.size, self._batches_left)
        self.progress.batches_done = end
        near_misses = NearMisses(self._scorer, screen.thresholds)
        triples = []
        for child, batch in self._schedule.batches[start + team.rank : end : team.size].tolist():
            triples += near_misses.triples(child, batch)
            team.nudge()
        return np.array(triples, np.int64).reshape(-1, 3)

    def _screen_triples(self, work: float, planes: Planes, screen: Screen) -> Ints:
        """Screen this rank's next tiles, and return the triples that pass, the strongest first."""
        progress = self.progress
        ruler = self._schedule.work
        start, end, progress.position = ruler.deal(
            progress.position, int(work), self._team.rank, self._team.size
        )
        screen.excess[:] = 0.0
        started = time.perf_counter()
        screen_tiles(planes, screen, start, end)
        progress.seconds += time.perf_counter() - started
        progress.timed_work += ruler.left_from(start) - ruler.left_from(end)
        strongest = np.argsort(-screen.excess, kind="stable")[: np.count_nonzero(screen.excess)]
        return self._schedule.nodes[screen.hits[strongest]]

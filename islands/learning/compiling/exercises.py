"""Exercises that each call a group of kernels, on a toy table."""

from functools import partial

import numpy as np

from bncore.graphs.constraints import no_constraints
from bncore.pairs.adoption import add_acyclic_arcs, store_families
from bncore.pairs.families import score_all_extensions
from bncore.search.cache import new_cache
from bncore.search.order import new_order
from bncore.search.sweep import choose_again
from islands.common.team import Team
from islands.data.schema.dataset import MISSING_CODE
from islands.learning.imputation.completion import complete_from
from islands.learning.optimisers.settings import Evolution
from islands.learning.pairs.progress import ScanProgress
from islands.learning.pairs.scan import PairScan
from islands.learning.pairs.variables import screened_states
from islands.learning.ranking.posterior import arc_probabilities
from islands.learning.scores.discrete import DiscreteScore
from islands.learning.scores.score import Score
from islands.learning.scores.settings import Scoring
from islands.learning.search.local_search import LocalSearch
from islands.learning.search.memetic import MemeticIsland
from islands.learning.search.plan import Plan
from islands.learning.search.settings import Searching

_EPOCH_WORK = 5e6  # a few generations
_TOY_BYTES = 1 << 20
_NO_ARCS = np.zeros((0, 2), np.int64)


def score_graph(score: Score) -> None:
    """Score a graph."""
    toy, data = score.example()
    toy.of_graph(data, _NO_ARCS)


def extend(score: Score) -> None:
    """Try every further parent of a family."""
    toy, data = score.example()
    score_all_extensions(toy.scorer_of(data), 0, np.zeros(0, np.int32), np.zeros(len(data.arity)))


def rank(score: Score) -> None:
    """Rank some arcs, as a bootstrap does."""
    extend(score)
    toy, data = score.example()
    free = no_constraints(len(data.arity), 2)
    candidates = np.roll(np.arange(len(data.arity), dtype=np.int32), 1)[:, np.newaxis]
    rebates = np.zeros(candidates.shape)
    rng = np.random.default_rng(0)
    arc_probabilities(toy.scorer_of(data), free, candidates, rebates, free.required, rng)


def impute(score: Score) -> None:
    """Draw missing values from a given graph."""
    toy, data = score.example()
    data.codes[:, 0] = MISSING_CODE
    data.values[:, 0] = np.nan
    complete_from(toy, data, np.array([(0, 1)]))


def search(plan: Plan, algorithm: str, is_shared: bool) -> None:
    """Run an island until it has made a descent, and perhaps its opening too."""
    toy, data = plan.score.example()
    small = type(plan)(toy, Searching(memory=1.0), Evolution(population=8, selected=8))
    small.epoch_work = _EPOCH_WORK
    free = no_constraints(len(data.arity), 2)
    rng = np.random.default_rng(0)
    build = partial(small.island, toy.prepare(data), free, free.required, algorithm, rng)
    island = build()
    while not island.counts.descents:
        island.run_epoch()
    # A subclass may see no need for an opening on so small a table.
    if is_shared and isinstance(island := build(), MemeticIsland):
        opening = MemeticIsland.opening(island, Team())
        assert opening
        opening.run_epoch(lambda: free.required, lambda _: None, lambda _: None)
        opening.end()


def scan() -> None:
    """Call the pair scan's kernels, which are the same for every score."""
    toy, data = DiscreteScore(Scoring(), np.zeros(0, np.int64), 0).example()
    free = no_constraints(len(data.arity), 2)
    scorer = toy.categorical_scorer(toy.prepare(data))
    scan = PairScan(Team(), scorer, free, screened_states(data), lambda: data, ScanProgress())
    found = scan.advance(_EPOCH_WORK, free.required)
    score_all_extensions(scorer, 0, free.required[0, :0], np.zeros(len(data.arity)))
    add_acyclic_arcs(free.required, found)
    cache = new_cache(len(data.arity), 2)
    store_families(cache, found)
    choose_again(cache, new_order(len(data.arity)), found.children)


def build_descent(score: Score) -> None:
    """Call the local search with no work to do, so that it needs none of the shared routines."""
    toy, data = score.example()
    scorer = toy.unlinked_scorer(toy.prepare(data), _TOY_BYTES)
    free = no_constraints(len(data.arity), 2)
    LocalSearch(scorer, free, _TOY_BYTES, False, np.random.default_rng(0)).advance(0.0)

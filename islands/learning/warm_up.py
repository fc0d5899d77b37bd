"""Compile, or load, the kernels that a job will use before its clock starts, on a toy table."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import ClassVar

import numpy as np

from bncore.compile_cache import folder, load_or_compile
from bncore.graphs.constraints import no_constraints
from bncore.numba_support import UnusableNumbaError
from bncore.pairs.adoption import add_acyclic_arcs, store_families
from bncore.pairs.families import score_all_extensions
from bncore.search.cache import new_cache
from bncore.search.order import new_order
from bncore.search.sweep import choose_again
from islands.common.console import activity_notices, say
from islands.common.errors import InputError, explained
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
from islands.learning.search.memetic import MemeticIsland
from islands.learning.search.plan import Plan
from islands.learning.search.settings import Searching

_EPOCH_WORK = 5e6  # a few generations
_NO_ARCS = np.zeros((0, 2), np.int64)


def _score(score: Score) -> None:
    toy, data = score.example()
    toy.of_graph(data, _NO_ARCS)


def _extend(score: Score) -> None:
    toy, data = score.example()
    score_all_extensions(toy.scorer_of(data), 0, np.zeros(0, np.int32), np.zeros(len(data.arity)))


def _rank(score: Score) -> None:
    _extend(score)
    toy, data = score.example()
    free = no_constraints(len(data.arity), 2)
    candidates = np.roll(np.arange(len(data.arity), dtype=np.int32), 1)[:, np.newaxis]
    rebates = np.zeros(candidates.shape)
    rng = np.random.default_rng(0)
    arc_probabilities(toy.scorer_of(data), free, candidates, rebates, free.required, rng)


def _impute(score: Score) -> None:
    toy, data = score.example()
    data.codes[:, 0] = MISSING_CODE
    data.values[:, 0] = np.nan
    complete_from(toy, data, np.array([(0, 1)]))


def _search(plan: Plan, algorithm: str, is_shared: bool) -> None:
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


def _scan() -> None:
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


class Compiler:
    """Has groups of kernels ready for one score.

    If it has to compile, it says so in the name of `process_name`, or nothing if that is None.
    """

    _loaded: ClassVar[set[str]] = set()

    def __init__(self, score: Score, process_name: str | None) -> None:
        self._score = score
        self._process_name = process_name
        self._has_spoken = False

    def scoring(self) -> None:
        """Have the kernels ready that score and fit given families."""
        self._prepare("scoring", partial(_score, self._score))

    def extending(self) -> None:
        """Have the kernel ready that tries every further parent of a given family."""
        self._prepare("extending", partial(_extend, self._score))

    def ranking(self) -> None:
        """Have the kernels ready that rank a bootstrap's weak arcs."""
        self._prepare("ranking", partial(_rank, self._score))

    def imputing(self) -> None:
        """Have the kernels ready that draw missing values from a given graph."""
        self._prepare("imputing", partial(_impute, self._score))

    def searching(self, plan: Plan, algorithm: str, is_shared: bool = False) -> None:
        """Have the kernels ready that one island uses, with the opening's if it `is_shared`."""
        is_shared |= plan.score.is_wide
        purpose = f"{type(plan).__name__} {algorithm} {'shared' if is_shared else 'alone'}"
        self._prepare(purpose, partial(_search, plan, algorithm, is_shared))

    def scanning(self) -> None:
        """Have the kernels of the pair scan ready."""
        self._prepare("scanning", _scan)

    def _prepare(self, purpose: str, exercise: Callable[[], None]) -> None:
        group = f"{self._score.kernel_name} {purpose}"
        if group in self._loaded:
            return
        action = f"keep compiled code in {folder()} (NUMBA_CACHE_DIR names another place)"
        try:
            with ExitStack() as stack, explained(action):
                load_or_compile(group, exercise, partial(self._announce, stack))
        except UnusableNumbaError as error:
            raise InputError(str(error)) from None
        self._loaded.add(group)

    def _announce(self, stack: ExitStack) -> None:
        if self._process_name and not self._has_spoken:
            say(f"{self._process_name} is compiling for this processor, once for each kind of job.")
        self._has_spoken = True
        stack.enter_context(activity_notices("compiling", quiet=not self._process_name))

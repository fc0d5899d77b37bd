"""One replicate of the bootstrap, an epoch at a time."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import arc_list
from islands.imputation.completion import Imputation, rounds_needed
from islands.imputation.imputer import Imputer
from islands.knowledge.knowledge import Knowledge
from islands.schema.dataset import MISSING, DataMatrix
from islands.search.plan import Plan
from islands.search.quick_search import QuickSearch
from islands.search.streams import REPLICATE, random_stream
from islands.state import State, part, under
from islands.team import Team

_SHARE_OF_ROWS = 0.75


def resampled_rows(data: DataMatrix, rng: np.random.Generator) -> Ints:
    """Three quarters of each experiment's rows, and at least one.

    None is drawn twice, since a repeated row would make a chance pattern look stronger than it is.
    """
    experiments = data.experiments if len(data.targets) else np.zeros(data.n_rows, np.int32)
    shuffled = rng.permutation(data.n_rows)
    by_experiment, sizes = (
        shuffled[np.argsort(experiments[shuffled], kind="stable")],
        np.bincount(experiments),
    )
    place = np.arange(data.n_rows) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(
        by_experiment[place < np.repeat(np.maximum(_SHARE_OF_ROWS * sizes // 1, 1), sizes)]
    )


class Replicate:
    """It depends on the seed and its own number alone."""

    def __init__(
        self, number: int, plan: Plan, data: DataMatrix, knowledge: Knowledge, n_epochs: int | None
    ) -> None:
        self.number, self._n_epochs = number, n_epochs
        self._rng = rng = random_stream(plan.searching.seed, REPLICATE, number)
        self._data = data.take_rows(resampled_rows(data, rng))
        self._plan = replace(plan, score=replace(plan.score, n_rows=self._data.n_rows))
        self._constraints, self._start = (
            knowledge.constraints,
            knowledge.parent_lists(knowledge.start),
        )
        self._imputation = None
        if (self._data.codes == MISSING).any():  # imputed anew, so that strengths show that doubt
            self._imputation = Imputation.first(self._data, self._start, rng)
        self._begin_stage()

    def _begin_stage(self) -> None:
        plan, rules, rng, imputation = self._plan, self._constraints, self._rng, self._imputation
        self._stage: Imputer | QuickSearch
        if imputation and imputation.rounds < rounds_needed(self._data):
            self._stage = Imputer(plan, self._data, rules, imputation, lambda *_: rng, Team())
            return
        table = plan.score.prepare(imputation.fill(self._data) if imputation else self._data)
        start = imputation.start_or(self._start) if imputation else self._start
        island = plan.island(table, rules, start, plan.searching.algorithm(self.number), rng)
        self._stage = QuickSearch(island, self._n_epochs)

    def step(self) -> Ints | None:
        """The arcs that were learned, once there is no more to do."""
        stage = self._stage
        stage.step()
        if isinstance(stage, QuickSearch):
            return arc_list(stage.parents()) if stage.is_done else None
        self._imputation = stage.imputation
        if stage.is_done:
            self._begin_stage()
        return None

    def state(self) -> State:
        imputation = under("imputation", self._imputation.arrays() if self._imputation else {})
        return self._stage.state() | imputation | {"replicate": np.array([self.number])}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        if self._imputation:
            self._imputation = Imputation.from_arrays(part("imputation", state))
            self._begin_stage()
        self._stage.restore(state)

"""One replicate of the bootstrap, an epoch at a time."""

from collections.abc import Mapping

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import arc_list
from islands.data.dataset import MISSING, Cells
from islands.data.knowledge import Knowledge
from islands.search.imputation import ROUNDS, Imputation, Imputer
from islands.search.plan import Plan
from islands.search.quick_search import QuickSearch
from islands.search.streams import REPLICATE, random_stream
from islands.state import State, part, under


def resampled_rows(cells: Cells, rng: np.random.Generator) -> Ints:
    """Drawn with replacement, each experiment keeping its number of rows."""
    if not len(cells.targets):
        return np.sort(rng.integers(cells.n_rows, size=cells.n_rows))
    by_experiment, sizes = (
        np.argsort(cells.experiments, kind="stable"),
        np.bincount(cells.experiments),
    )
    ends = np.cumsum(sizes)
    return np.sort(
        by_experiment[rng.integers(np.repeat(ends - sizes, sizes), np.repeat(ends, sizes))]
    )


class Replicate:
    """It depends on the seed and its own number alone."""

    def __init__(
        self, number: int, plan: Plan, cells: Cells, knowledge: Knowledge, n_epochs: int | None
    ) -> None:
        self.number, self._plan, self._n_epochs = number, plan, n_epochs
        self._rng = rng = random_stream(plan.searching.seed, REPLICATE, number)
        self._cells = cells.take_rows(resampled_rows(cells, rng))
        self._constraints, start = knowledge.constraints, knowledge.parent_lists(knowledge.start)
        if (self._cells.codes == MISSING).any():  # imputed anew, so that strengths show that doubt
            self._go_on_from(Imputation.first(self._cells, start, rng))
        else:
            self._go_on_from(Imputation(np.zeros(0, np.uint16), np.zeros(0), start, ROUNDS))

    def _go_on_from(self, imputation: Imputation) -> None:
        plan, rules, rng = self._plan, self._constraints, self._rng
        self._imputation = imputation
        self._stage: Imputer | QuickSearch
        if imputation.rounds < ROUNDS:
            self._stage = Imputer(plan, self._cells, rules, imputation, lambda _: rng)
        else:
            table = plan.score.prepare(imputation.fill(self._cells))
            algorithm = plan.searching.algorithm(self.number)
            island = plan.island(table, rules, imputation.parents, algorithm, rng)
            self._stage = QuickSearch(island, self._n_epochs)

    def step(self) -> Ints | None:
        """The arcs that were learned, once there is no more to do."""
        stage = self._stage
        stage.step()
        if isinstance(stage, QuickSearch):
            return arc_list(stage.island.best.parents) if stage.is_done else None
        self._imputation = stage.imputation
        if stage.is_done:
            self._go_on_from(stage.imputation)
        return None

    def state(self) -> State:
        imputation = under("imputation", self._imputation.arrays())
        return self._stage.state() | imputation | {"replicate": np.array([self.number])}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._go_on_from(Imputation.from_arrays(part("imputation", state)))
        self._stage.restore(state)
